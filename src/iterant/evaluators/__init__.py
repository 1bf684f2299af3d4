"""Evaluating criteria. Code decides wherever it can, and a judge gets the rest."""

from iterant import events
from iterant.checks.base import Criterion, Evaluation
from iterant.engine.codec import StoredEvaluation
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.evaluators.base import Candidate, Evaluator
from iterant.evaluators.command import CommandEvaluator
from iterant.evaluators.in_process import FunctionEvaluator, RuleEvaluator
from iterant.evaluators.judge import JudgeEvaluator

__all__ = ["Candidate", "evaluate"]

EVALUATORS: dict[str, type[Evaluator]] = {
    "rule": RuleEvaluator,
    "function": FunctionEvaluator,
    "command": CommandEvaluator,
    "judged": JudgeEvaluator,
}


async def evaluate(
    run: Run, workspace: Workspace, criterion: Criterion, candidate: Candidate
) -> Evaluation:
    """One journaled step."""

    async def step() -> Evaluation:
        if criterion.kind != "rule":
            run.tell(events.Working(activity=f"check: {criterion.text}"))
        return await EVALUATORS[criterion.kind](run, workspace, criterion).evaluate(candidate)

    return await run.once("check", StoredEvaluation, step, about=criterion)
