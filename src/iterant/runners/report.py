"""What a test run found, and whether it ran what it ran before."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Failure:
    test: str
    error: str = ""  # the assertion or exception, with the runner's explanation
    input: str = ""  # the test's arguments, or the call that gave the wrong value
    expected: str = ""
    actual: str = ""
    line: str = ""  # the line of the test that failed
    where: str = ""  # the file and line at which the error was raised
    output: str = ""  # what the test itself printed


@dataclass(frozen=True)
class Report:
    passed: int = 0
    failed: int = 0  # errors count, those that kept a file from loading too
    skipped: int = 0  # expected failures count
    ran: list[str] = field(default_factory=list)  # ids, if all of them are known
    failures: list[Failure] = field(default_factory=list)
    unloaded: int = 0  # how many of `failed` are files that did not load, and so not tests
    source: str = "output"  # or "junit"
    failing: list[str] = field(default_factory=list)  # the ids of `failed`, if all are known
    problems: int = 0  # errors of a linter, a type checker or a compiler
    broken: bool = False  # the code did not build, so no test of it could run
    unparsed: bool = False  # it broke on a syntax error, which hides the other problems

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Report":
        """The reverse of `dataclasses.asdict`."""
        return cls(**{**data, "failures": [Failure(**failure) for failure in data["failures"]]})


def combine(reports: Sequence[Report]) -> Report | None:
    """One report for a command that ran several suites."""
    if not reports:
        return None
    all_known = all(r.ran or r.passed + r.failed == r.unloaded for r in reports)
    return Report(
        passed=sum(report.passed for report in reports),
        failed=sum(report.failed for report in reports),
        skipped=sum(report.skipped for report in reports),
        ran=sorted({test for report in reports for test in report.ran}) if all_known else [],
        failures=[failure for report in reports for failure in report.failures],
        unloaded=sum(report.unloaded for report in reports),
        source="junit" if any(report.source == "junit" for report in reports) else "output",
    )


def _tests(count: int) -> str:
    return f"{count} test{'s' * (count != 1)}"


def missing_tests(before: Report | None, now: Report | None) -> str | None:
    """Why a command that exited 0 has not passed, if it did not run the tests it ran before."""
    if before is None or before.passed + before.failed == 0:
        return None
    if now is None:
        return "The command exited 0 without reporting on its tests, as it did before."
    if before.source == "junit" and now.source != "junit":
        return "The command exited 0 and printed a summary, but the runner never wrote its report."
    if now.failed:
        return f"The command exited 0, but {_tests(now.failed)} failed."
    earlier, count = before.passed + before.failed - before.unloaded, now.passed
    # Only the function counts: its cases may be named after values that the work rightly changes.
    functions = {test.partition("[")[0] for test in now.ran}
    lost = [test for test in before.ran if test.partition("[")[0] not in functions]
    if lost and now.ran:
        names = ", ".join(lost[:3]) + (" and others" if lost[3:] else "")
        return f"The command exited 0 without running {_tests(len(lost))} that ran before: {names}."
    if count < max(earlier, 1):
        had = f"{_tests(earlier)} ran before" if earlier else "its tests failed to load before"
        skipped = f" ({now.skipped} skipped)" if now.skipped else ""
        return f"The command exited 0 after running {_tests(count)}{skipped}, but {had}."
    if now.skipped > before.skipped and not before.unloaded and not _kept_all(before, now):
        return f"The command exited 0, but skipped {_tests(now.skipped)}, up from {before.skipped}."
    return None


def _kept_all(before: Report, now: Report) -> bool:
    return bool(before.ran) and set(before.ran) <= set(now.ran)
