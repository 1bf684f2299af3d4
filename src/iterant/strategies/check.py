"""Evaluating criteria once, on a text and the files as they are."""

from iterant import events
from iterant.checks.criteria import basis
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.evaluators import Candidate, evaluate
from iterant.outcome import CriterionResult
from iterant.strategies import inference


async def check(run: Run, workspace: Workspace) -> None:
    """The run's task is the text to evaluate."""
    text, state = run.settings.task, run.state
    criteria = await inference.settle(run, run.settings.criteria)
    inference.announce(run, criteria)
    state.result = text
    for criterion in criteria:
        found = await evaluate(run, workspace, criterion, Candidate(text))
        state.criteria.append(
            CriterionResult(criterion.text, found.passed, basis(criterion), found.evidence)
        )
        state.data = found.data if state.data is None else state.data
    state.iterations = 1
    run.emit(events.Evaluated(iteration=1, criteria=state.criteria))
    if failed := sum(not result.passed for result in state.criteria):
        raise Stop("max_iterations", f"{failed} of {len(criteria)} criteria failed.")
