"""A criterion, and what evaluating one finds."""

from dataclasses import dataclass, field
from typing import Any, Literal

from iterant.reports import Report

Broken = Literal["no", "maybe", "yes"]


@dataclass(frozen=True)
class Criterion:
    """One thing that must be true of the result. It is plain data, so that a run can store it."""

    text: str  # as the user worded it
    # `words` has not been settled into one of the other kinds yet.
    kind: Literal["words", "rule", "sources", "command", "function", "judged"] = "words"
    spec: dict[str, Any] = field(default_factory=dict)  # JSON, in the kind's own form
    meaning: str = ""  # what the words became, for the user to see
    origin: str | None = None  # the words that it makes concrete, or that it is a part of
    translated: bool = False  # a model put the words as this rule


@dataclass(frozen=True)
class Evaluation:
    passed: bool
    evidence: str  # one line, with the margin where there is one
    # From 0 to 1, and 1 on a pass. It ranks two failures of one criterion, and nothing else.
    closeness: float = 0.0
    fix: str = ""  # on a failure: what to do about it, as an instruction to the model
    detail: str = ""  # on a failure: more lines for the model, such as the failing tests
    data: Any = None  # the parsed value, where a schema passed
    excerpts: tuple[str, ...] = ()  # the parts of `evidence` that quote the work
    assertions: tuple[str, ...] = ()  # the lines at which the first few tests failed
    cases: tuple[str, ...] = ()  # the first few of those, each with what happened there
    report: Report | None = None  # for a command that ran tests
    touched: tuple[str, ...] = ()  # protected paths that a command wrote
    rewrote: str | None = None  # the snapshot after a command that passed and changed other files
    excused: tuple[str, ...] = ()  # tests that failed, and that --ignore-failing lets fail
    timed_out: bool = False
    broken: Broken = "no"  # whether the check itself is at fault, and not the work
    symptom: str = ""  # the same wherever the same tests fail on the same cases
    cause: str = ""  # on a failure: why the work misses, where a judge said
    at_risk: tuple[str, ...] = ()  # the criteria that it said `fix` could break
    repeated: bool | None = None  # whether it said that the attempt before had this cause
    undecided: bool = False  # it did not pass for want of evidence, which is no fault of the work
    unsure: bool = False  # code could not tell whether the rule holds, so only a judge can pass it

    @property
    def failing(self) -> list[str]:
        """The ids of the tests that failed, where all are known."""
        return self.report.failing if self.report else []
