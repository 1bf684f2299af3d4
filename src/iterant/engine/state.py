"""How a run ends: on what it has so far, and for the reason that a `Stop` gives."""

from dataclasses import dataclass, field, replace
from typing import Any

from iterant.outcome import (
    Completion,
    CriterionResult,
    Metric,
    Outcome,
    Proof,
    RunWarning,
    Status,
    StopDetail,
    TaskOutcome,
    Usage,
)
from iterant.spec import RunSpec


@dataclass
class RunState:
    """What a run would end on if it had to end now."""

    result: str = ""
    iterations: int = 0
    criteria: list[CriterionResult] = field(default_factory=list)
    data: Any = None
    log: list[str] = field(default_factory=list)
    decisions: list[str] = field(default_factory=list)
    snapshot: str | None = None  # the files to end on; None leaves them as they are
    proof: Proof | None = None
    unchanged: bool = False  # only checks on files decide, and no file changed to meet them
    attempt_warnings: list[RunWarning] = field(default_factory=list)  # they go with the attempt
    warnings: list[RunWarning] = field(default_factory=list)
    calls_tools: bool = False  # the model has, in some attempt
    metric: Metric | None = None
    completion: Completion | None = None
    threshold: float | None = None
    threshold_lowered: bool = False
    fetched: list[str] = field(default_factory=list)  # the web pages that the model has read
    # A plan's, whose work is done in the runs of its tasks.
    tasks: list[TaskOutcome] = field(default_factory=list)
    proposed: list[str] = field(default_factory=list)
    usage: Usage | None = None
    branch: tuple[str, str] | None = None  # its name, and the commit that it is on

    def outcome(
        self,
        run: str,
        settings: RunSpec,
        status: Status,
        reason: str,
        usage: Usage,
        changed_files: list[str],
    ) -> Outcome:
        executed = [result.basis == "executed" for result in self.criteria]
        outcome = Outcome(
            run=run,
            strategy=settings.strategy,
            status=status,
            verified=status == "done" and bool(executed) and all(executed) and not self.unchanged,
            result=self.result,
            iterations=self.iterations,
            criteria=list(self.criteria),
            usage=usage,
            data=self.data,
            reason=reason,
            max_iterations=max(settings.max_iterations, self.iterations),  # an answer earns one
            log=list(self.log),
            decisions=list(self.decisions),
            changed_files=changed_files,
            proof=self.proof if status == "done" else None,
            warnings=[*self.attempt_warnings, *self.warnings],
            metric=self.metric,
            completion=self.completion,
            threshold=self.threshold,
            threshold_lowered=self.threshold_lowered,
        )
        return self._of_a_plan(outcome) if settings.strategy == "plan" else outcome

    def _of_a_plan(self, outcome: Outcome) -> Outcome:
        worked = [task.verified for task in self.tasks if task.run]
        by_tasks = outcome.status == "done" and bool(worked) and all(worked)
        branch, commit = self.branch or (None, None)
        return replace(
            outcome,
            verified=outcome.verified if self.criteria else by_tasks,  # a goal has criteria
            usage=self.usage or outcome.usage,
            changed_files=sorted({path for task in self.tasks for path in task.changed_files}),
            branch=branch,
            commit=commit,
            tasks=list(self.tasks),
            proposed=list(self.proposed),
        )


class Stop(Exception):
    """A limit was reached, or a person is needed. The run ends on what it has.

    A `remedy` names flags, which only a terminal has: `Stop("budget", "It ran out", "raise --max")`
    has the reason "It ran out; raise --max.", and the page shows "It ran out." A question gives
    its wording without flags, and its set answers, as `detail`.
    """

    def __init__(
        self, status: Status, reason: str, remedy: str = "", *, detail: StopDetail | None = None
    ) -> None:
        if remedy:
            reason, detail = f"{reason}; {remedy}.", StopDetail(cause=f"{reason}.")
        super().__init__(reason)
        self.status = status
        self.reason = reason
        self.detail = detail
