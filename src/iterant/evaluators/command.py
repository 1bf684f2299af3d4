"""Evaluating `passes: CMD`. An exit code of 0 is not enough: the tests must have run."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, partial

from iterant import runners
from iterant.checks.base import Evaluation
from iterant.checks.criteria import is_holdout
from iterant.engine.state import Stop
from iterant.evaluators.base import Candidate, Evaluator
from iterant.evaluators.execution import run_check
from iterant.evaluators.no_tests import NO_TESTS, has_nothing_to_run
from iterant.reports import Failure
from iterant.runners import Report
from iterant.sandbox import Completed
from iterant.wording import one_line

MOST_ASSERTIONS = 8
MOST_KEPT_FAILURES = 50  # of the first run, for a review to compare the work with
# Most runtimes print a stack or their version after an uncaught error, so the last line is not it.
_THROWN = re.compile(r"(?:Error|Exception)(?: \[\w+\])?: \S")
_ASSERTION = re.compile(r"(?i)(?:assert|expect|should).*[^(,]$")  # and all on this line


class CommandEvaluator(Evaluator):
    async def evaluate(self, candidate: Candidate) -> Evaluation:
        run, workspace, command = self.run, self.workspace, self.criterion.spec["command"]
        if not await workspace.commands.allows(command):
            return Evaluation(False, "the user declined to run this check")
        # A check that a crash cut off may have left files behind. It is safe to run again.
        if not run.begin():
            await workspace.discard_since(candidate.snapshot)
        try:
            done, report = await run_check(
                run, workspace, command, candidate.text, first=candidate.is_baseline
            )
        except Stop:
            await workspace.discard_since(candidate.snapshot)
            raise
        excused = self._excused(candidate, done, report)
        after = await workspace.snapshot() if done.exit_code == 0 or excused else None
        touched = await workspace.discard_since(candidate.snapshot)
        before = candidate.reference
        dropped = _shortfall(runners.dropped_tests, candidate, report)
        if done.exit_code == 0 or excused:
            found = _pass(report, excused, candidate, touched)
        elif dropped:
            found = Evaluation(False, dropped, fix="Make the tests run, and pass.")
        else:
            shown = report and _by_relevance(report, before, run.settings.ignore_failing)
            shown = shown and self._with_assertions(shown, candidate.snapshot)
            found = _failure(done, shown, run.settings.check_timeout)
        # A run that is refused loses its report, or its tests would count towards the score.
        refused = not found.passed and (done.exit_code == 0 or excused or dropped)
        if is_holdout(self.criterion):
            found = _concealed(found, done)
        found = replace(
            found,
            report=None if refused else report and _stored(report, first=candidate.is_baseline),
            touched=tuple(touched),
            rewrote=after
            if found.passed and workspace.modified(candidate.snapshot, after)
            else None,
            timed_out=done.timed_out,
        )
        may_wait = run.settings.tests_may_wait and not (candidate.is_baseline or touched)
        if may_wait and has_nothing_to_run(workspace, candidate.snapshot, command, found):
            return NO_TESTS
        return found

    def _with_assertions(self, report: Report, snapshot: str | None) -> Report:
        """Many runners give only the place of an assertion, and its arguments are on that line."""
        read = cache(partial(self.workspace.read_text, snapshot))

        def quoted(failure: Failure) -> Failure:
            path, _, number = failure.where.rpartition(":")
            if failure.line or not (number.isdecimal() and self.workspace.is_protected(path)):
                return failure
            line = "".join((read(path) or "").split("\n")[int(number) - 1 : int(number)]).strip()
            line = self.run.journal.redacted(line)
            return replace(failure, line=line) if _ASSERTION.search(line) else failure

        first, rest = report.failures[:MOST_ASSERTIONS], report.failures[MOST_ASSERTIONS:]
        return replace(report, failures=[*map(quoted, first), *rest])

    def _excused(self, candidate: Candidate, done: Completed, report: Report | None) -> list[str]:
        """The failing tests, if --ignore-failing covers them all and nothing else is wrong."""
        if report is None or done.timed_out or report.broken or report.problems or report.unloaded:
            return []
        # `check` does no work, so its one run is the start.
        at_start = candidate.is_baseline or self.run.settings.strategy == "check"
        before = candidate.reference.failing if candidate.reference else []
        old = at_start or set(report.failing) <= set(before)
        globs = self.run.settings.ignore_failing
        return report.failing if old and all(_is_named(t, globs) for t in report.failing) else []


def _is_named(test: str, globs: Sequence[str]) -> bool:
    """Runners spell one test's id in several ways, and people leave out its file or its case."""

    def dotted(name: str) -> str:
        return re.sub(r"(?:\.py)?::| > |/", ".", name)

    names = {dotted(test), dotted(test).partition("[")[0]}
    return any(
        name == glob
        or name.endswith(f".{glob}")
        or fnmatchcase(name, glob)
        or fnmatchcase(name, f"*.{glob}")
        for name in names
        for glob in map(dotted, globs)
    )


def _shortfall(
    compare: Callable[[Report | None, Report | None], str | None],
    candidate: Candidate,
    now: Report | None,
) -> str | None:
    """Which tests should have run and did not."""
    found = compare(candidate.reference.report if candidate.reference else None, now)
    return compare(candidate.still_required, now) if found and candidate.still_required else found


def _pass(
    report: Report | None, excused: Sequence[str], candidate: Candidate, touched: Sequence[str]
) -> Evaluation:
    evidence, before = _tally(report) or "exit 0", candidate.reference
    if report and excused:
        evidence += "; the rest failed at the start, and are ignored"
        report = replace(report, passed=report.passed + report.failed, failed=0)
    if missing := _shortfall(runners.missing_tests, candidate, report):
        return Evaluation(False, missing, fix="Make the tests run, and pass.")
    if report and not (report.passed or report.failed or report.problems):
        skipped = f" ({report.skipped} skipped)" if report.skipped else ""
        fix = "Make the tests run, and pass."
        return Evaluation(False, f"the command exited 0, but ran no test{skipped}", fix=fix)
    # A formatter may always rewrite the tests. Only what is new can be the work's doing.
    if before and (new := [path for path in touched if path not in before.touched]):
        evidence = f"protected files were changed while the check ran: {', '.join(new)}"
        return Evaluation(False, evidence, fix="Leave those files alone.")
    return Evaluation(True, evidence, 1.0, excused=tuple(excused))


def _failure(done: Completed, report: Report | None, timeout: float) -> Evaluation:
    detail = runners.feedback(report, done.output)
    summary = "; ".join(filter(None, [_tally(report), _problems(report)]))
    if done.timed_out:
        evidence = f"the check timed out after {timeout:g} s"
    elif report and report.failures:
        first = report.failures[0]
        versus = f"expected {first.expected}, got {first.actual}" if first.expected else first.error
        evidence = f"{summary}; {': '.join(filter(None, [first.test or first.where, versus]))}"
    elif summary:
        evidence = f"exit {done.exit_code}; {summary}"
    else:
        lines = detail.strip().splitlines()
        thrown = [line.strip() for line in lines if _THROWN.search(line)]
        evidence = ": ".join([f"exit {done.exit_code}", *(thrown or lines)[-1:]])
    line = one_line(evidence, 240)
    return Evaluation(
        False,
        f"{line} ({done.blocked})" if done.blocked else line,
        report.passed / (report.passed + report.failed + 1) if report else 0.0,
        "Fix the cause of this failure.",
        "" if detail.strip() in line else detail,
        assertions=(*runners.failing_lines(report, done.output)[:MOST_ASSERTIONS],),
        cases=(*runners.failing_cases(report, done.output)[:MOST_ASSERTIONS],),
        symptom=_symptom(report),
    )


def _symptom(report: Report | None) -> str:
    """Which tests fail, where and on what input, whatever wrong value they get."""
    failures = report.failures if report and not report.problems else []
    cases = sorted((f.test, f.line, f.input, f.expected or f.error) for f in failures)
    return hashlib.sha256(ascii(cases).encode()).hexdigest()[:16] if cases else ""


def _tally(report: Report | None) -> str:
    total = report.passed + report.failed if report else 0
    return f"{report.passed} of {total} tests passed" if report and total else ""


def _problems(report: Report | None) -> str:
    if report is None:
        return ""
    count = f"{report.problems} error{'s' * (report.problems != 1)}" if report.problems else ""
    return ", with ".join(filter(None, ["the build is broken" * report.broken, count]))


def _by_relevance(report: Report, before: Evaluation | None, ignored: Sequence[str]) -> Report:
    """What the work broke comes first, and what may go on failing is left out."""
    old = set(before.failing if before else report.failing)
    wanted = [f for f in report.failures if not (f.test in old and _is_named(f.test, ignored))]
    failures = sorted(wanted or report.failures, key=lambda each: each.test in old)
    return replace(report, failures=failures)


def _stored(report: Report, *, first: bool) -> Report:
    """The failures are already in the detail, and may be many."""
    kept = report.failures[:MOST_KEPT_FAILURES] if first else []
    return replace(report, failures=[replace(each, error="", output="") for each in kept])


def _concealed(found: Evaluation, done: Completed) -> Evaluation:
    """A holdout's output goes no further than here, so that no later step can leak it."""
    if found.passed:
        return found
    ending = "timed out" if done.timed_out else f"failed (exit {done.exit_code})"
    fix = "Solve the task in general, not only for the cases that you can see."
    return Evaluation(False, f"the hidden check {ending}", found.closeness, fix)
