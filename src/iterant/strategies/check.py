"""Evaluating criteria once, on a text and the files as they are."""

from iterant import events
from iterant.checks.criteria import basis
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.outcome import CriterionResult
from iterant.strategies import settling


async def check(run: Run, site: Workspace) -> None:
    """The run's task is the text to evaluate."""
    text, standing = run.settings.task, run.state
    criteria = await settling.settle(run, run.settings.criteria)
    settling.state(run, criteria)
    standing.result = text
    for criterion in criteria:
        found = (await site.referee.evaluate(criterion, text, None)).finding
        standing.criteria.append(
            CriterionResult(criterion.text, found.passed, basis(criterion), found.evidence)
        )
        standing.data = found.data if standing.data is None else standing.data
    standing.iterations = 1
    run.emit(events.Evaluated(iteration=1, criteria=standing.criteria))
    if failed := sum(not result.passed for result in standing.criteria):
        raise Stop("max_iterations", f"{failed} of {len(criteria)} criteria failed.")
