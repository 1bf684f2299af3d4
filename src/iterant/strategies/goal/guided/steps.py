"""The plan, the action and the reflection, for a small model."""

from dataclasses import replace
from functools import partial
from typing import Any

from iterant import task_files
from iterant.checks.reading import reply_schema
from iterant.engine.run import Run
from iterant.engine.site import Site
from iterant.events import PlanTask
from iterant.models.base import Message, ModelError, Reply, ToolCall, ToolSpec
from iterant.models.replies import read_json
from iterant.strategies import feedback, shrinking
from iterant.strategies.attempt import score
from iterant.strategies.goal import claims, policy, thinking, thoughts
from iterant.strategies.goal import prompts as usual
from iterant.strategies.goal.guided import choices, prompts, rewriting
from iterant.strategies.goal.state import State, Turn

MOST_STEPS = 6
INSIGHT_TOKENS = 60
TRIES = 2  # of one task, before the plan is made again
FINISH = "Give the result"
_SENTENCE = {"type": "string", "maxLength": 200}


def opening(run: Run, site: Site, state: State) -> list[Message]:
    return prompts.opening(run, state)


async def decompose(run: Run, site: Site, state: State, setback: str = "") -> None:
    lead, folder, goal = state.lead, await _look(run, site), run.settings.task
    specs = choices.for_planning(site.tools.specs, goal, folder, first=not state.plan)
    if lead.may_give_up or run.standing.threshold_lowered:
        specs.append(claims.GIVE_UP)
    steps: list[choices.Step] = []
    if specs:
        news = feedback.paragraphs(
            usual.listed("Done already:", lead.effects),
            setback and usual.gist(f"Last time, the agent {setback}", 600),
            feedback.guidance(run.guidance),
        )
        unnamed = folder.files if folder and set(folder.files) - set(folder.named) else ()
        messages = prompts.planning(goal, specs, unnamed, news)
        steps = await _ask_for_steps(run, state, messages, [spec.name for spec in specs])
    steps = [(f"Call {tool}" if task == FINISH else task, tool) for task, tool in steps]
    steps = choices.sound(steps, folder, lead.read)
    lead.tools, lead.tries, lead.setback = dict(steps), 0, ""
    tasks = [PlanTask(text, "pending") for text in (*lead.tools, FINISH)]
    thinking.set_plan(run, state, policy.revised(state.plan, remaining=tasks))


async def execute(run: Run, site: Site, state: State, number: int) -> Turn:
    lead, talk = state.lead, state.talk
    task = policy.current(state.plan)
    # The plan may be another model's, or be over and the run resumed.
    if lead.setback or task is None or task.text not in (*lead.tools, FINISH):
        await decompose(run, site, state, lead.setback)
    folder = await _look(run, site)
    text = _next_task(run, state, folder)
    name = choices.tool_for((text, lead.tools.get(text, "")), folder)
    spec = next((s for s in (*site.tools.specs, claims.GIVE_UP) if s.name == name), None)
    schema = None
    if rewrite := rewriting.for_step((text, name), folder, lead):
        talk.say(rewrite.request(text, run.settings.task, "".join(state.insights[-1:])))
    elif spec:
        known = any(prompts.signature(spec) in message.text for message in talk.messages)
        aim = run.settings.task if name in choices.WRITERS else ""
        talk.say(prompts.step(text, spec, goal=aim, known=known))
        schema = choices.arguments(spec, text, folder, lead.read)
    else:
        wanted = reply_schema(state.ratchet.criteria)
        talk.say(prompts.finish(run.settings.task, wanted))
        schema = _claim_shape(wanted)
    reply = await talk.turn(
        run,
        purpose="action",
        schema=schema,
        temperature=_temperature(run, state),
        variation=number - 1,
        keep=usual.reminder(run, state),
    )
    call = (rewrite.as_call if rewrite else partial(_as_call, spec or claims.COMPLETE))(
        reply, number
    )
    return Turn(number, "", reply.cut_off, (call,))


def _next_task(run: Run, state: State, folder: choices.Folder | None) -> str:
    lead, plan = state.lead, state.plan
    while (task := policy.current(plan)) and choices.is_needless(
        (task.text, lead.tools.get(task.text, "")), folder, lead.read
    ):
        plan = policy.revised(plan, done=[plan.index(task) + 1])
    thinking.set_plan(run, state, plan)
    return task.text if task else FINISH


async def take_results(run: Run, site: Site, state: State, turn: Turn) -> None:
    """A task is over when its call has worked: such a model's own word says little."""
    lead, (call,), (result,) = state.lead, turn.calls, turn.results
    state.talk.say(shrinking.as_result(call.name, result))
    now = [n for n, task in enumerate(state.plan, 1) if task.state == "active"]
    if not result.is_error:
        lead.tries, path = 0, call.arguments.get("path")
        lead.read = {each: text for each, text in lead.read.items() if each != path}
        if call.name == "read_file" and isinstance(path, str):
            lead.read[path] = rewriting.rewritable(result.text)
        elif not site.tools.is_read_only(call.name) and call.name not in choices.WRITERS:
            lead.effects = policy.latest(lead.effects, [state.plan[now[0] - 1].text], MOST_STEPS)
            lead.read = {}  # it may have changed any of them
        thinking.set_plan(run, state, policy.revised(state.plan, done=now))
        return
    lead.tries, lead.setbacks = lead.tries + 1, lead.setbacks + 1
    if call.name != claims.COMPLETE.name:
        if lead.tries >= TRIES:
            lead.setback, lead.may_give_up = f"got this from {call.name}: {result.text}", True
            thinking.set_plan(run, state, policy.revised(state.plan, failed=now))
    elif lead.tries >= TRIES or not (call.problem or _passing(state)):
        lead.setback = f"claimed to be done. {result.text}"
        if not lead.effects:
            _start_afresh(state, result)
            await _take_back_files(run, site, state)


def _passing(state: State) -> bool:
    return bool(state.ratchet.criteria) and state.ratchet.finished


def _start_afresh(state: State, rejection: Message) -> None:
    """A small model copies its own wrong answer for as long as it can see it."""
    talk = state.talk
    del talk.messages[talk.pinned :]
    talk.say(f"An earlier try ended thus: {rejection.text}")
    state.lead.read, state.insights, state.heard = {}, [], 0


async def _take_back_files(run: Run, site: Site, state: State) -> None:
    """It would read them, and what it dropped from a file that it rewrote would stay lost."""
    ratchet, files = state.ratchet, site.files
    floor, best = ratchet.floor, ratchet.best
    if not (files and floor and best) or best.snapshot == files.start:
        return
    now, before = ([each.verdicts[at] for at in ratchet.on_files] for each in (best, floor))
    if not all(verdict.passed for verdict in now) and score(now, before) <= score(before, before):
        await files.roll_back(files.start)
        state.measured = files.start
        run.notice("The changes gained nothing, so the next try starts from the original files.")


async def reflect(run: Run, site: Site, state: State, turn: Turn) -> None:
    """The model says what it found, which the next action builds on.

    Code keeps the score: asked whether the goal is reached, such a model says yes at every step.
    """
    (call,), (result,), talk = turn.calls, turn.results, state.talk
    done = [task.text for task in state.plan if task.state == "done"]
    following, insight = policy.current(state.plan), ""
    at_the_end = following is None or following.text == FINISH
    # Asked about a file that it is to rewrite, it states the old content as the answer.
    of_product = call.arguments.get("path", "") == task_files.product_file(run.settings.task)
    if not (result.is_error or at_the_end or of_product or call.name in choices.WRITERS):
        latest = state.insights[-1] if state.insights else ""
        talk.say(prompts.review(done[-1], run.settings.task, latest))
        reply = await talk.turn(
            run,
            purpose="reflection",
            temperature=_temperature(run, state),
            max_tokens=INSIGHT_TOKENS,
            variation=turn.number - 1,
            keep=usual.reminder(run, state),
        )
        insight = reply.message.text
    passing = at_the_end and not result.is_error and _passing(state)
    fields = {
        "progress": f"{len(done)} of {len(state.plan)} tasks are done.",
        "achieved": "yes" if passing else "partly" if done else "no",
        "insights": insight,
        "challenges": result.text if result.is_error else None,
    }
    thinking.take_in(run, state, thoughts.reflection(turn.number, fields))


def _temperature(run: Run, state: State) -> float | None:
    """Cool while things go well. After a setback, only warmth makes the next try differ."""
    if run.settings.temperature is not None:
        return None
    return 0.7 if state.lead.setbacks else 0.2


async def _ask_for_steps(
    run: Run, state: State, messages: list[Message], names: list[str]
) -> list[choices.Step]:
    tool = {"type": "string", "enum": names}
    one = thoughts.shape(task=_SENTENCE, tool=tool)
    steps = {"type": "array", "items": one, "minItems": 1, "maxItems": MOST_STEPS}
    try:
        reply = await run.reply(
            "plan",
            messages,
            schema=thoughts.shape(final_tool=tool, steps=steps),
            temperature=_temperature(run, state),
            variation=run.standing.iterations,
        )
    except ModelError as error:
        if error.kind != "overflow":
            raise
        return []
    found, final_tool = thoughts.read_steps(reply, names)
    return choices.up_to(final_tool, found)


def _claim_shape(result: dict[str, Any] | None) -> dict[str, Any]:
    """The result comes first, so that the confidence is about something already written."""
    wanted = dict(result or {"type": "string"})
    shared = {key: wanted.pop(key) for key in ("$defs", "definitions") if key in wanted}
    confidence = {"type": "number", "minimum": 0, "maximum": 1}
    return thoughts.shape(result_content=wanted, summary=_SENTENCE, confidence=confidence) | shared


def _as_call(spec: ToolSpec, reply: Reply, number: int) -> ToolCall:
    call = ToolCall(f"step{number}", spec.name)
    try:
        arguments = read_json(reply)
    except ValueError as error:
        return replace(call, problem=str(error))
    if not isinstance(arguments, dict):
        return replace(call, problem="The arguments must be one JSON object.")
    return replace(call, arguments=arguments)


async def _look(run: Run, site: Site) -> choices.Folder | None:
    if (files := site.files) is None:
        return None

    def look() -> choices.Folder:
        now, goal = files.snapshots.take(), run.settings.task
        every = files.snapshots.files(now)
        named = [path for path in task_files.named_paths(goal, files.root) if path in every]
        listed = [path for path in every if path in named or not files.is_protected(path)]
        listed = listed if len(listed) <= choices.MOST_LISTED else []
        sizes = {path: len(files.snapshots.read(now, path) or b"") for path in (*listed, *named)}
        long = [path for path, size in sizes.items() if size > choices.MOST_REWRITTEN]
        return choices.Folder(listed, named, long, task_files.product_file(goal))

    return await run.once("folder", choices.Folder, lambda: files.work(look))
