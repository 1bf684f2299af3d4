"""One attempt at the task, and how two of them compare."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from iterant.engine.verdict import Verdict

Score = tuple[int, int, float]


@dataclass(frozen=True)
class Attempt:
    number: int  # 0 for the files as they were before the work
    text: str
    verdicts: list[Verdict]  # one for each criterion
    snapshot: str | None = None
    changed: list[str] = field(default_factory=list)  # paths, against the attempt it started from
    blocked: list[str] = field(default_factory=list)  # protected paths that it tried to change
    flaw: str = ""  # why it cannot be accepted, whatever the criteria say

    @property
    def passes(self) -> int:
        return sum(verdict.passed for verdict in self.verdicts)

    @property
    def acceptable(self) -> bool:
        return not self.flaw and self.passes == len(self.verdicts)


def score(verdicts: Sequence[Verdict], baseline: Sequence[Verdict] | None = None) -> Score:
    """Criteria passed, then tests passed, then how near the failures came."""
    before: Sequence[Verdict | None] = baseline or [None] * len(verdicts)
    return (
        sum(verdict.passed for verdict in verdicts),
        sum(map(_tests_passed, verdicts, before)),
        round(sum(verdict.finding.closeness for verdict in verdicts), 6),
    )


def _tests_passed(verdict: Verdict, before: Verdict | None) -> int:
    report, first = verdict.report, before and before.report
    if report is None:
        return 0
    if not first or first.unloaded or not first.passed + first.failed:
        return report.passed
    # Adding easy tests must not make up for breaking old ones.
    return min(report.passed, first.passed + first.failed - report.failed)
