"""Steps 1 and 4: the plan and the reflection. Neither can end the run by being unreadable."""

from typing import Any

from iterant import events
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.events import PlanTask
from iterant.models.base import Message, ModelError, Reply, estimate_prompt
from iterant.outcome import Completion
from iterant.strategies import feedback
from iterant.strategies.goal import policy, prompts, thoughts
from iterant.strategies.goal.state import State

RECORD_TOKENS = 3000  # so that a reflection costs no more late in a run than early
KEPT_INSIGHTS = 6


async def decompose(run: Run, site: Workspace, state: State, setback: str = "") -> None:
    """Make the plan, or after a setback remake the part of it that is still open."""
    again = f"The agent {setback}. Plan what remains, by another way." if setback else ""
    reply = await _consider(
        run,
        state,
        "plan",
        feedback.paragraphs(prompts.PLAN, prompts.tools(site.tools.specs)),
        feedback.paragraphs(prompts.plan(state.plan) if state.plan else "", again),
        thoughts.PLAN,
    )
    tasks = thoughts.read_plan(reply)
    if not tasks and not state.plan:
        tasks = [PlanTask(prompts.gist(run.settings.task), "pending")]
    if set_plan(run, state, policy.revised(state.plan, remaining=tasks)):
        state.talk.say(prompts.plan(state.plan))


async def reflect(run: Run, state: State, number: int) -> Completion | None:
    """Returns the claim that the reflection amounts to, where one may finish the goal."""
    may_finish = not run.settings.require_explicit_completion
    reply = await _consider(
        run,
        state,
        "reflection",
        f"{prompts.REFLECT}\n{prompts.REFLECT_RESULT}" if may_finish else prompts.REFLECT,
        feedback.paragraphs(
            prompts.plan(state.plan),
            state.progress and f"The last review: {state.progress}",
            prompts.listed("Known already:", state.insights),
        ),
        thoughts.reflection_shape(with_result=may_finish),
    )
    fields = thoughts.read_fields(reply)
    seen = thoughts.reflection(number, fields)
    take_in(run, state, seen)
    plan = policy.revised(
        state.plan,
        done=thoughts.numbers(fields.get("done_tasks")),
        failed=thoughts.numbers(fields.get("failed_tasks")),
        remaining=thoughts.tasks(fields.get("new_tasks")),
    )
    if news := feedback.paragraphs(
        seen.progress and f"A review of your work so far: {seen.progress}",
        prompts.listed("Insights:", seen.insights),
        prompts.listed("Challenges:", seen.challenges),
        prompts.plan(plan) if set_plan(run, state, plan) else "",
    ):
        state.talk.say(news)
    if not may_finish or seen.achieved != "yes" or seen.confidence is None:
        return None
    done = [task.text for task in plan if task.state == "done"]
    result = "\n".join(thoughts.notes(fields.get("result")))
    return Completion(seen.progress, result, seen.confidence, done, seen.challenges)


def take_in(run: Run, state: State, seen: events.Reflected) -> None:
    run.emit(seen)
    state.progress = seen.progress or state.progress
    state.insights = policy.latest(state.insights, seen.insights, KEPT_INSIGHTS)


def set_plan(run: Run, state: State, plan: list[PlanTask]) -> bool:
    """True if it differs from the plan in force."""
    before, state.plan = state.plan, plan
    if plan != before:
        rewritten = [task.text for task in plan] != [task.text for task in before]
        run.emit(events.Planned(tasks=plan, revised=bool(before) and rewritten))
    return plan != before


async def _consider(
    run: Run, state: State, purpose: str, system: str, question: str, schema: dict[str, Any]
) -> Reply:
    """One call about the work, outside its conversation.

    Tools open a prompt, so a request without them could not share the conversation's cached
    prefix anyway, and a history of calls would tempt the model to make another.
    """
    talk, traits = state.talk, await run.traits()
    brief = feedback.paragraphs(prompts.brief(run, state), feedback.guidance(run.guidance))
    room = RECORD_TOKENS
    if context := talk.context or traits.context:
        rest = estimate_prompt([Message("user", system + brief + question)])
        room = min(room, max(int(context * 0.7 / talk.scale) - rest, 0))
    for tokens in (room, room // 4):
        record = prompts.record(talk.messages[talk.pinned :], tokens)
        messages = [
            Message("system", feedback.paragraphs(run.settings.system or "", system)),
            Message("user", feedback.paragraphs(brief, record, question)),
        ]
        try:
            return await run.reply(purpose, messages, schema=schema, variation=run.state.iterations)
        except ModelError as error:
            if error.kind != "overflow":
                raise
            talk.context = error.context or talk.context
    return Reply(Message("assistant"))
