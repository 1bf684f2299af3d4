"""Step 5: go on, change course, or stop."""

from iterant import events
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.strategies.goal import judging, lessons, policy, prompts, thinking
from iterant.strategies.goal.manner import choose
from iterant.strategies.goal.state import State, Turn
from iterant.strategies.repetition import Repetition


async def decide(run: Run, site: Workspace, state: State, turn: Turn) -> Stop | None:
    """None to go on, or to finish if a completion was accepted."""
    run.state.log.append(_log_line(state, turn))
    if state.accepted:
        still_open = [n for n, task in enumerate(state.plan, 1) if task.state != "failed"]
        thinking.set_plan(run, state, policy.revised(state.plan, done=still_open))
        return None
    if turn.gave_up:
        lessons.note_failure(state, f"The agent gave up: {turn.gave_up}")
        return Stop("gave_up", f"The agent gave up: {turn.gave_up}")
    if turn.gained:
        state.repetition = Repetition()  # work that gets better is no circle
        return None
    sign = state.repetition.observe(turn.calls, policy.without_echoes(turn.calls, turn.results))
    if (pattern := state.repetition.pattern()) is None:
        return None
    if sign == "stuck":
        state.repetition = Repetition()
        tools = ", ".join(dict.fromkeys(call.name for call in turn.calls))
        lessons.note_failure(state, f"The agent got stuck: it {pattern} ({tools or 'no tool'}).")
        if not run.escalate():
            return Stop("stuck", f"The agent {pattern}; give guidance with --answer.")
    before = judging.threshold(run)
    _lower_threshold(run, pattern)
    state.talk.say(prompts.stuck(pattern, before, judging.threshold(run)))
    if sign and turn.number < run.settings.max_iterations:
        manner = await choose(run)  # it may be the stronger model by now
        await manner.decompose(run, site, state, setback=pattern)
    return None


def _lower_threshold(run: Run, pattern: str) -> None:
    standing, before = run.state, judging.threshold(run)
    if standing.threshold_lowered or not before:
        return
    standing.threshold_lowered = True
    after = standing.threshold = judging.threshold(run)
    standing.decisions.append(
        f"Lowered the threshold from {before:g} to {after:g}, as the agent {pattern}."
    )
    run.emit(events.ThresholdLowered(before=before, after=after, reason=f"The agent {pattern}."))


def _log_line(state: State, turn: Turn) -> str:
    calls = [
        call.name + " (failed)" * result.is_error
        for call, result in zip(turn.calls, turn.results, strict=True)
    ]
    ending = " → completion accepted" if state.accepted else ""
    return f"#{turn.number}: {', '.join(calls) or 'no tool call'}{ending}"
