"""What evaluating one criterion found, with what is needed to compare attempts."""

from dataclasses import dataclass, field

from iterant.checks.base import Finding
from iterant.checks.reports import Report


@dataclass(frozen=True)
class Verdict:
    finding: Finding
    report: Report | None = None  # for a command that ran tests
    touched: list[str] = field(default_factory=list)  # protected paths that the command wrote

    @property
    def passed(self) -> bool:
        return self.finding.passed
