"""What a run leaves for later ones: what worked, what failed and why."""

from iterant.checks.criteria import is_holdout
from iterant.engine.run import Run
from iterant.strategies.attempt import Attempt
from iterant.strategies.goal import policy
from iterant.strategies.goal.prompts import gist
from iterant.strategies.goal.state import State, Turn

KEPT_FAILURES = 4
LONGEST = 400  # characters


def note_failure(state: State, text: str) -> None:
    state.failures = policy.latest(state.failures, [gist(text, LONGEST)], KEPT_FAILURES)


def note_rejection(state: State, attempt: Attempt) -> None:
    for criterion, finding in state.ratchet.failures(attempt):
        if not is_holdout(criterion):
            note_failure(state, f"A completion failed on {criterion.text}: {finding.evidence}")


def note_calls(state: State, turn: Turn, names: set[str]) -> None:
    for call, result in zip(turn.calls, turn.results, strict=True):
        if call.name not in names:
            continue
        if result.is_error:
            arguments = gist(", ".join(map(str, call.arguments.values())), 100)
            note_failure(state, f"{call.name}({arguments}) failed: {result.text}")
        elif call.name not in state.used:
            state.used.append(call.name)


def learnt(run: Run, state: State) -> list[str]:
    """The most useful comes last, since the oldest lessons are the first to go."""
    lessons = [*state.failures, *state.insights]
    if state.finished:
        claim = run.state.completion
        means = f", with {', '.join(state.used)}" if state.used else ""
        account = claim.summary if claim else run.state.result
        lessons.append(gist(f'"{gist(run.settings.task, 100)}" worked{means}: {account}', LONGEST))
    return lessons
