"""What evaluating one criterion found, with what is needed to compare attempts."""

from dataclasses import dataclass, field

from iterant.checks.base import Evaluation
from iterant.runners import Report


@dataclass(frozen=True)
class Verdict:
    finding: Evaluation
    report: Report | None = None  # for a command that ran tests
    touched: list[str] = field(default_factory=list)  # protected paths that the command wrote

    @property
    def passed(self) -> bool:
        return self.finding.passed
