"""Evaluating criteria. Code decides wherever it can, and a judge gets the rest."""

import pkgutil

from iterant import events
from iterant.checks.base import Criterion, Evaluation
from iterant.engine.codec import StoredEvaluation
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.evaluators.base import Candidate, Evaluator

__all__ = ["Candidate", "evaluate"]

# By a criterion's kind. Each is imported when it is first used.
EVALUATORS = {
    "rule": "iterant.evaluators.in_process:RuleEvaluator",
    "sources": "iterant.evaluators.sources:SourcesEvaluator",
    "function": "iterant.evaluators.in_process:FunctionEvaluator",
    "command": "iterant.evaluators.command:CommandEvaluator",
    "judged": "iterant.evaluators.judge:JudgeEvaluator",
}


async def evaluate(
    run: Run, workspace: Workspace, criterion: Criterion, candidate: Candidate, key: str = ""
) -> Evaluation:
    """One journaled step."""

    async def step() -> Evaluation:
        if criterion.kind != "rule":
            run.tell(events.Working(activity=f"check: {criterion.text}"))
        kind: type[Evaluator] = pkgutil.resolve_name(EVALUATORS[criterion.kind])
        return await kind(run, workspace, criterion).evaluate(candidate)

    return await run.once("check", StoredEvaluation, step, about=criterion, key=key)
