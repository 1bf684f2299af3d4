"""How a run ended."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Any, ClassVar, Literal

from iterant.wording import quantity

Status = Literal[
    "done",
    "max_iterations",
    "stuck",
    "gave_up",
    "budget",
    "timeout",
    "needs_input",
    "error",
    "cancelled",
]
# "started": its run is at work, or was stopped and will go on. "skipped": for want of another task.
TaskStatus = Literal["pending", "started", "done", "failed", "blocked", "skipped"]
Basis = Literal["executed", "judged"]
Proof = Literal["checks", "new_tests"]
PROOFS = {
    "checks": "a check failed at the start, and passes now",
    "new_tests": "a new test fails on the starting code, and passes now",
}


@dataclass(frozen=True)
class CriterionResult:
    text: str
    passed: bool
    basis: Basis  # whether code or a model decided
    evidence: str


@dataclass(frozen=True)
class RunWarning:
    """Something that a reviewer should look at."""

    kind: str
    text: str


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # US dollars; None where a price is unknown
    cached_tokens: int = 0  # the part of `input_tokens` that a prefix cache served
    estimated: bool = False  # some of the counts are iterant's guess, not the server's


@dataclass(frozen=True)
class Completion:
    """The accepted claim that a goal is reached."""

    summary: str
    result_content: str
    confidence: float
    tasks_completed: list[str]
    remaining_issues: list[str]


@dataclass(frozen=True, kw_only=True)
class Metric:
    """The number that `optimize` works on. With an `interval`, all is from fresh measurements."""

    goal: Literal["minimize", "maximize"]
    name: str
    unit: str = ""
    start: float
    best: float
    target: float | None = None
    # In the number's unit, and above 0 for an improvement. None unless it is confirmed.
    gain: float | None = None
    interval: list[float] | None = None  # the lowest and highest gain, at 95% confidence
    relative_gain: float | None = None  # the same two as shares of the start, if that is above 0
    relative_interval: list[float] | None = None
    measurements: int = 0

    def describe(self) -> str:
        start, best = (quantity(value, self.unit) for value in (self.start, self.best))
        if self.interval is None:
            unconfirmed = f"from {start} to {best}, not confirmed"
            return f"still {start}" if self.start == self.best else unconfirmed
        # A share holds on a machine whose speed has drifted, and seconds do not.
        if self.relative_interval:
            gain, low, high = (
                f"{x:.1%}" for x in (self.relative_gain or 0, *self.relative_interval)
            )
        else:
            gain, low, high = (quantity(x, self.unit) for x in (self.gain or 0, *self.interval))
        span = "" if self.interval[0] == self.interval[1] else f" (95% interval {low} to {high})"
        if self.gain is None:
            return f"{start} at the start and {best} now, which shows no gain{span}"
        return f"from {start} to {best}, a gain of {gain}{span}"


@dataclass(frozen=True, kw_only=True)
class TaskOutcome:
    """A task of a plan. One that was ticked before the plan began is done, and has no run."""

    id: str
    title: str
    status: TaskStatus
    run: str | None = None
    commit: str | None = None
    reason: str = ""  # why it failed or was skipped, or the question that blocks it
    verified: bool = False
    proof: Proof | None = None
    iterations: int = 0
    criteria: list[CriterionResult] = field(default_factory=list)
    changed_files: list[str] = field(default_factory=list)  # of a task that is done
    warnings: list[RunWarning] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    restore: str = ""  # the command that brings back work that was set aside


@dataclass(frozen=True, kw_only=True)
class Outcome:
    run: str  # its id
    strategy: str
    status: Status
    verified: bool  # it is done, every criterion was executed, and they show something of the work
    result: str  # the best attempt's text
    iterations: int  # how many were finished
    criteria: list[CriterionResult]
    usage: Usage
    data: Any = None  # the parsed result, where the run has a schema
    reason: str = ""  # why the run ended short and what to do, or the question that it waits on
    max_iterations: int = 0
    log: list[str] = field(default_factory=list)  # one line for each iteration
    decisions: list[str] = field(default_factory=list)  # as the summary lists them
    changed_files: list[str] = field(default_factory=list)
    # What shows that work on files did something. None: the checks show only that nothing broke.
    proof: Proof | None = None
    warnings: list[RunWarning] = field(default_factory=list)
    branch: str | None = None  # with --branch, where the work was committed, if it changed anything
    commit: str | None = None
    tasks: list[TaskOutcome] = field(default_factory=list)  # of a plan, in working order
    proposed: list[str] = field(default_factory=list)  # tasks that a plan's worker suggested
    metric: Metric | None = None  # of `optimize`, once the start has been measured
    completion: Completion | None = None  # of a goal run
    threshold: float | None = None  # the least confidence in force when a goal run ended
    threshold_lowered: bool = False

    def to_dict(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        document: dict[str, Any] = _plain(self)
        if self.strategy != "goal":
            del document["completion"], document["threshold"], document["threshold_lowered"]
        if self.strategy != "plan":
            del document["tasks"], document["proposed"]
        if self.strategy != "optimize":
            del document["metric"]
        return document


@dataclass(frozen=True)
class StopDetail:
    """What a front needs to know of an `Outcome.reason`. It is stored, but is not public."""

    cause: str = ""  # the reason or the question, without the command line's remedy
    answers: Sequence[str] = ()  # the set answers to a question, such as "yes"
    throttled: bool = False  # the service refused calls, and fewer at once may get through
    from_worker: bool = False  # the worker asks, so the answer is guidance for its next attempt
    from_judge: bool = False  # it lacked the evidence
    check: str = ""  # the command that cannot run
    flags: str = ""  # without which a resume would stop in the same way

    KEY: ClassVar[str] = "stop"  # in a run's stored outcome

    def stored(self) -> dict[str, Any]:
        return {self.KEY: asdict(self)}

    @classmethod
    def of(cls, outcome: Mapping[str, Any] | None) -> "StopDetail":
        """From a stored outcome. Empty where it has none, as in runs of 0.1.0."""
        return cls(**(outcome or {}).get(cls.KEY, {}))


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if is_dataclass(value):
        return {each.name: _plain(getattr(value, each.name)) for each in fields(value)}
    if hasattr(value, "model_dump"):  # a Pydantic model in `data`
        return value.model_dump(mode="json")
    return value
