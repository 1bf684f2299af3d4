"""What a run is after: which of two attempts is better, and when to stop. All of it is pure."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Protocol

from iterant.checks import rules
from iterant.checks.base import Criterion, Evaluation
from iterant.checks.criteria import basis, is_holdout, wants_payload
from iterant.engine.codec import StoredEvaluation, stored_as
from iterant.outcome import CriterionResult, RunWarning
from iterant.reports import Report

NOT_TRIED = Evaluation(False, "no attempt has been kept")
NOT_RUN = Evaluation(False, "not run until the other criteria pass")
NOT_JUDGED = Evaluation(False, "the run ended before this was judged", undecided=True)
NOT_CHECKED = Evaluation(False, "not checked on the files as they are now")


@dataclass(frozen=True)
class Attempt:
    number: int  # 0 for the files as they were before the work
    text: str
    evaluations: Annotated[list[StoredEvaluation], stored_as("verdicts")]  # one for each criterion
    snapshot: str | None = None
    changed: list[str] = field(default_factory=list)  # paths, against the attempt it started from
    blocked: list[str] = field(default_factory=list)  # protected paths that it tried to change
    flaw: str = ""  # why it cannot be accepted, whatever the criteria say
    lacks: str = ""  # the evidence that it still needs, though the criteria pass
    proved: bool = False  # its new tests fail on the starting code
    ties: list[int] = field(default_factory=list)  # earlier attempts whose files ranked the same
    idle: bool = False  # the work has changed no file, in this attempt or any before
    warnings: list[RunWarning] = field(default_factory=list)  # of what it did to the files

    @property
    def passes(self) -> int:
        return sum(evaluation.passed for evaluation in self.evaluations)

    @property
    def acceptable(self) -> bool:
        return not (self.flaw or self.lacks) and self.passes == len(self.evaluations)

    @property
    def share_passed(self) -> float:
        """From 0 to 1, with up to half a mark for a near miss."""
        marks = [1.0 if found.passed else found.closeness / 2 for found in self.evaluations]
        return 0.0 if self.flaw else round(sum(marks) / len(marks), 3)

    def only(self, criteria: Sequence[int]) -> "Attempt":
        """The attempt as these criteria alone see it."""
        evaluations = [self.evaluations[at] for at in criteria]
        return replace(self, evaluations=evaluations, flaw="", lacks="")

    def with_evaluation(self, index: int, found: Evaluation) -> "Attempt":
        others = self.evaluations
        return replace(self, evaluations=[*others[:index], found, *others[index + 1 :]])


class Objective(Protocol):
    def better(self, a: Attempt, b: Attempt) -> bool:
        """Whether `a` is strictly better than `b`."""

    def finished(self, best: Attempt) -> bool: ...


@dataclass(frozen=True)
class PassAll:
    """Ranks by criteria passed, then by what the failing checks counted, then by nearness."""

    baseline: Attempt | None

    def better(self, a: Attempt, b: Attempt) -> bool:
        return self._rank(a) > self._rank(b)

    def finished(self, best: Attempt) -> bool:
        return best.acceptable

    def _rank(self, attempt: Attempt) -> tuple[float, ...]:
        found = attempt.evaluations
        before = self.baseline.evaluations if self.baseline else [NOT_TRIED] * len(found)
        failed = [(e, was) for e, was in zip(found, before, strict=True) if not e.passed]
        reports = [e.report for e, _ in failed if e.report]
        return (
            not attempt.flaw,
            attempt.passes,
            -sum(report.broken or report.unloaded > 0 for report in reports),
            -sum(report.unparsed for report in reports),
            sum(map(_tests_passed, found, before)),
            # A check that counted nothing, as when it crashed, has not found fewer problems.
            -sum(e.report is None and was != NOT_TRIED for e, was in failed),
            -sum(report.problems for report in reports),
            round(sum(evaluation.closeness for evaluation in found), 6),
            not attempt.lacks,
        )


def _tests_passed(now: Evaluation, before: Evaluation) -> int:
    report, first = now.report, before.report
    if report is None:
        return 0
    if not first or first.unloaded or not first.passed + first.failed:
        return report.passed
    # Adding easy tests must not make up for breaking old ones.
    return min(report.passed, first.passed + first.failed - report.failed)


@dataclass
class Scoreboard:
    """A run's criteria, and the attempts that a new one is compared with."""

    criteria: list[Criterion] = field(default_factory=list)
    on_files: list[int] = field(default_factory=list)  # the criteria that check the workspace
    # The files before the work, which no kept attempt is worse than.
    baseline: Annotated[Attempt | None, stored_as("floor")] = None
    best: Attempt | None = None
    given: int | None = None  # how many of the run's criteria have been taken in
    start: Annotated[str | None, stored_as("ground")] = None  # the snapshot before the work
    conditions: list[str] = field(default_factory=list)  # the options that the checks ran under
    told_idle: bool = False  # the worker has been told that it changed nothing
    # By criterion, the tests that must run once the work has edited those that the user freed.
    still_required: dict[int, Report] = field(default_factory=dict)
    rulings: dict[str, Evaluation] = field(default_factory=dict)  # by a digest of the work judged
    told_judge: list[str] = field(default_factory=list)  # the user's answers when it could not tell

    @property
    def objective(self) -> Objective:
        return PassAll(self.baseline)

    @property
    def current(self) -> Attempt | None:
        """What the files are now, and what the run would end on."""
        return self.best or self.baseline

    @property
    def finished(self) -> bool:
        return self.best is not None and self.objective.finished(self.best)

    def better(self, a: Attempt, b: Attempt | None) -> bool:
        return b is None or self.objective.better(a, b)

    def better_on(self, criteria: Sequence[int], a: Attempt, b: Attempt) -> bool:
        objective = PassAll(self.baseline and self.baseline.only(criteria))
        return objective.better(a.only(criteria), b.only(criteria))

    def better_on_files(self, a: Attempt, b: Attempt) -> bool:
        """The baseline has no reply, so only this compares it fairly with an attempt."""
        ran = [at for at in self.on_files if NOT_RUN not in (a.evaluations[at], b.evaluations[at])]
        return self.better_on(ran, a, b)

    def ties_of(self, attempt: Attempt) -> list[int]:
        """The attempts with other files that this one would replace without being better."""
        best = self.best
        if best is None or self.better(attempt, best):
            return []
        differs = best.snapshot not in (attempt.snapshot, self.start)
        return [*best.ties, best.number] if differs else best.ties

    def is_regression(self, attempt: Attempt) -> bool:
        if self.best and self.better(self.best, attempt):
            return True
        if self.baseline is None or attempt.acceptable:
            return False
        return self.better_on_files(self.baseline, attempt)

    def files_pass(self, attempt: Attempt) -> bool:
        return attempt.only(self.on_files).acceptable

    def failed_at_start(self) -> bool:
        """Whether a check on the files did, so that its passing shows that work was done."""
        return bool(self.failures(self.baseline))

    def old_failures(self, attempt: Attempt, index: int) -> list[str]:
        """The check's failing tests, if they are what is left of more that failed at the start."""
        failing = attempt.evaluations[index].failing
        at_start = self.baseline.evaluations[index].failing if self.baseline else []
        return failing if set(failing) < set(at_start) else []

    def uncounted(self, attempt: Attempt | None) -> list[int]:
        """The checks on files that it fails with no count to rank it by."""
        found = attempt.evaluations if attempt else []
        silent = (at for at, e in enumerate(found) if not e.passed and e.report is None)
        return [at for at in silent if at in self.on_files and found[at] != NOT_RUN]

    def results(self, attempt: Attempt | None) -> list[CriterionResult]:
        found = attempt.evaluations if attempt else [NOT_TRIED] * len(self.criteria)
        return [
            CriterionResult(criterion.text, each.passed, basis(criterion, each), each.evidence)
            for criterion, each in zip(self.criteria, found, strict=True)
        ]

    def test_counts(self, attempt: Attempt) -> list[list[int] | None]:
        """For each criterion that some tests fail: how many passed, and of how many."""

        def count(criterion: Criterion, found: Evaluation) -> list[int] | None:
            if found.passed or found.timed_out or is_holdout(criterion) or not found.report:
                return None
            passed, failed = found.report.passed, found.report.failed
            return [passed, passed + failed] if failed else None

        return list(map(count, self.criteria, attempt.evaluations))

    def failures(self, attempt: Attempt | None) -> list[tuple[Criterion, Evaluation]]:
        pairs = zip(self.criteria, attempt.evaluations, strict=True) if attempt else ()
        return [
            (c, found)
            for c, found in pairs
            if not (found.passed or found.undecided) and found not in (NOT_TRIED, NOT_RUN)
        ]

    def result_of(self, reply: str) -> str:
        """A fence comes off where the result is code or data, so that it is usable as it is."""
        piped = any(
            criterion.kind == "command" and index not in self.on_files
            for index, criterion in enumerate(self.criteria)
        )
        unwrap = piped or any(map(wants_payload, self.criteria))
        return (rules.payload(reply) if unwrap else reply).strip("\r\n").rstrip()

    def reference(self, index: int) -> Evaluation | None:
        """The earlier run of a command whose tests a later run must also run."""
        if self.baseline is None or index not in self.on_files:
            return None
        first = self.baseline.evaluations[index]
        later = self.best.evaluations[index] if self.best and self.best.evaluations else first
        loaded = first.report and first.report.passed + first.report.failed > first.report.unloaded
        return first if loaded or not later.report else replace(first, report=later.report)
