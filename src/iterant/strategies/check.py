"""Evaluating criteria once, on a text and the files as they are."""

from iterant import events
from iterant.engine.objective import Attempt, Scoreboard
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.strategies import infer_criteria
from iterant.strategies.evidence import evaluated


async def check(run: Run, workspace: Workspace) -> None:
    """The run's task is the text to evaluate."""
    text, state = run.settings.task, run.state
    criteria = await infer_criteria.settle(run, run.settings.criteria)
    infer_criteria.announce(run, criteria)
    state.result = text
    board = Scoreboard(criteria)
    attempt = await evaluated(run, workspace, board, Attempt(1, text, []))
    state.criteria = board.results(attempt)
    state.data = next((each.data for each in attempt.evaluations if each.data is not None), None)
    state.iterations = 1
    run.emit(
        events.Evaluated(iteration=1, criteria=state.criteria, tests=board.test_counts(attempt))
    )
    if failed := sum(not result.passed for result in state.criteria):
        raise Stop("max_iterations", f"{failed} of {len(criteria)} criteria failed.")
