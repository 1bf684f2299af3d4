"""From the next task to its one call."""

from dataclasses import replace
from functools import partial
from typing import Any

from iterant.checks.criteria import reply_schema
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.models.base import Message, Reply, ToolCall, ToolSpec
from iterant.models.replies import read_json
from iterant.strategies.goal import claims, policy, thoughts
from iterant.strategies.goal import prompts as usual
from iterant.strategies.goal.guided import choices, composing, prompts, rewriting
from iterant.strategies.goal.guided.bearings import FINISH, SENTENCE, look, temperature
from iterant.strategies.goal.guided.planning import decompose, next_task
from iterant.strategies.goal.state import State, Turn


def opening(run: Run, site: Workspace, state: State) -> list[Message]:
    return prompts.opening(run, state)


async def execute(run: Run, site: Workspace, state: State, number: int) -> Turn:
    lead, talk = state.lead, state.talk
    task = policy.current(state.plan)
    # The plan may be another model's, or be over and the run resumed.
    if lead.setback or task is None or task.text not in (*lead.tools, FINISH):
        await decompose(run, site, state, lead.setback)
    folder = await look(run, site)
    text = next_task(run, state, folder)
    name = choices.tool_for((text, lead.tools.get(text, "")), folder)
    spec = next((s for s in (*site.tools.specs, claims.GIVE_UP) if s.name == name), None)
    path = choices.target(text, folder) if folder and name == "write_file" else None
    schema, rewrite = None, rewriting.of(path, lead)
    # Where either would do they take turns, since they fail on different files.
    if path and composing.is_possible(state, path) and (not rewrite or lead.redone % 2):
        call = await composing.compose(run, state, path, number, temperature(run, state))
        lead.composed = "" if call.problem else path
        return Turn(number, "", False, (call,))
    if rewrite:
        talk.say(rewrite.request(text, run.settings.task, "".join(state.insights[-1:])))
    elif spec:
        schema = choices.arguments(spec, text, folder, lead.read)
        if name == "read_file" and (arguments := choices.only_arguments(schema)):
            talk.say(f"Next step: Read {arguments['path']}")
            return Turn(number, "", False, (ToolCall(f"step{number}", name, arguments),))
        known = any(prompts.signature(spec) in message.text for message in talk.messages)
        aim = run.settings.task if name in choices.WRITERS else ""
        talk.say(prompts.step(text, spec, goal=aim, known=known))
    else:
        wanted = reply_schema(state.ratchet.criteria)
        talk.say(prompts.finish(run.settings.task, wanted))
        schema = _claim_shape(wanted)
    reply = await talk.turn(
        run,
        purpose="action",
        schema=schema,
        temperature=temperature(run, state),
        variation=number - 1,
        keep=usual.reminder(run, state),
    )
    call = (rewrite.as_call if rewrite else partial(_as_call, spec or claims.COMPLETE))(
        reply, number
    )
    return Turn(number, "", reply.cut_off, (call,))


def _claim_shape(result: dict[str, Any] | None) -> dict[str, Any]:
    """The result comes first, so that the confidence is about something already written."""
    wanted = dict(result or {"type": "string"})
    shared = {key: wanted.pop(key) for key in ("$defs", "definitions") if key in wanted}
    confidence = {"type": "number", "minimum": 0, "maximum": 1}
    return thoughts.shape(result_content=wanted, summary=SENTENCE, confidence=confidence) | shared


def _as_call(spec: ToolSpec, reply: Reply, number: int) -> ToolCall:
    call = ToolCall(f"step{number}", spec.name)
    try:
        arguments = read_json(reply)
    except ValueError as error:
        return replace(call, problem=str(error))
    if not isinstance(arguments, dict):
        return replace(call, problem="The arguments must be one JSON object.")
    return replace(call, arguments=arguments)
