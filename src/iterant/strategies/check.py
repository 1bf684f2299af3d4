"""Evaluating criteria once, on a text and the files as they are."""

from iterant import events
from iterant.checks.criteria import basis, is_final
from iterant.engine.objective import NOT_RUN
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.evaluators import Candidate, evaluate
from iterant.outcome import CriterionResult
from iterant.strategies import infer_criteria


async def check(run: Run, workspace: Workspace) -> None:
    """The run's task is the text to evaluate."""
    text, state = run.settings.task, run.state
    criteria = await infer_criteria.settle(run, run.settings.criteria)
    infer_criteria.announce(run, criteria)
    state.result = text
    for criterion in sorted(criteria, key=is_final):
        waits = is_final(criterion) and not all(result.passed for result in state.criteria)
        found = NOT_RUN if waits else await evaluate(run, workspace, criterion, Candidate(text))
        state.criteria.append(
            CriterionResult(criterion.text, found.passed, basis(criterion), found.evidence)
        )
        state.data = found.data if state.data is None else state.data
    state.iterations = 1
    run.emit(events.Evaluated(iteration=1, criteria=state.criteria))
    if failed := sum(not result.passed for result in state.criteria):
        raise Stop("max_iterations", f"{failed} of {len(criteria)} criteria failed.")
