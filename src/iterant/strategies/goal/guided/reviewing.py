"""Taking in a call's result, and reflecting on it."""

from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.models.base import Message
from iterant.strategies import shrinking
from iterant.strategies.attempt import score
from iterant.strategies.goal import claims, policy, thinking, thoughts
from iterant.strategies.goal import prompts as usual
from iterant.strategies.goal.guided import choices, composing, prompts, rewriting
from iterant.strategies.goal.guided.bearings import FINISH, MOST_STEPS, look, temperature
from iterant.strategies.goal.state import State, Turn
from iterant.task import heuristics

INSIGHT_TOKENS = 60
TRIES = 2  # of one task, before the plan is made again


async def take_results(run: Run, site: Workspace, state: State, turn: Turn) -> None:
    """A task is over when its call has worked: such a model's own word says little."""
    lead, (call,), (result,) = state.lead, turn.calls, turn.results
    state.talk.say(shrinking.as_result(call.name, result))
    now = [n for n, task in enumerate(state.plan, 1) if task.state == "active"]
    if not result.is_error:
        lead.tries, path = 0, call.arguments.get("path")
        lead.read = {each: text for each, text in lead.read.items() if each != path}
        if call.name == "read_file" and isinstance(path, str):
            lead.read[path] = rewriting.rewritable(result.text)
            if path not in lead.written:
                lead.sources[path], lead.composed = lead.read[path], ""
        elif call.name == "write_file" and isinstance(path, str):
            lead.written.pop(path, None)
            lead.written[path] = rewriting.fingerprint(str(call.arguments.get("content")))
        elif not site.tools.is_read_only(call.name) and call.name not in choices.WRITERS:
            lead.effects = policy.latest(lead.effects, [state.plan[now[0] - 1].text], MOST_STEPS)
            lead.read, lead.sources = {}, {}  # it may have changed any of them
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
    lead = state.lead
    lead.read, lead.sources, lead.written, lead.composed = {}, {}, {}, ""
    state.insights, state.heard, state.faults = [], 0, ""


async def _take_back_files(run: Run, site: Workspace, state: State) -> None:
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


async def reflect(run: Run, site: Workspace, state: State, turn: Turn) -> None:
    """The model says what it found, which the next action builds on.

    Code keeps the score: asked whether the goal is reached, such a model says yes at every step.
    """
    (call,), (result,), talk = turn.calls, turn.results, state.talk
    done = [task.text for task in state.plan if task.state == "done"]
    following, insight = policy.current(state.plan), ""
    at_the_end = following is None or following.text == FINISH
    # Asked about a file that it is to rewrite, it states the old content as the answer.
    of_product = call.arguments.get("path", "") == heuristics.product_file(run.settings.task)
    is_idle = result.is_error or at_the_end or of_product or call.name in choices.WRITERS
    if not (is_idle or await _is_led_to_a_write(run, site, state)):
        latest = state.insights[-1] if state.insights else ""
        talk.say(prompts.review(done[-1], run.settings.task, latest))
        reply = await talk.turn(
            run,
            purpose="reflection",
            temperature=temperature(run, state),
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


async def _is_led_to_a_write(run: Run, site: Workspace, state: State) -> bool:
    """Whether all that is left is reading files that are known, and composing a new one."""
    lead, folder = state.lead, await look(run, site)
    left = [task.text for task in state.plan if task.state in ("active", "pending")]
    steps = [(task, lead.tools[task]) for task in left if task in lead.tools]
    if not folder or folder.product in folder.files or set(folder.files) - set(folder.named):
        return False
    only_files = all(tool in ("read_file", "write_file") for _, tool in steps)
    return only_files and composing.is_possible(state, folder.product)
