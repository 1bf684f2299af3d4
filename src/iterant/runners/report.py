"""Putting reports together, and telling whether a run ran what it ran before."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from iterant.reports import Report
from iterant.wording import some


def with_ids(report: Report, ran: Iterable[str], failing: Iterable[str]) -> Report:
    """The report with each list of ids that is complete, and with its failures in order."""
    ran, failing = _distinct(ran), _distinct(failing)
    return replace(
        report,
        ran=ran if len(ran) == report.passed + report.failed - report.unloaded else [],
        failing=failing if len(failing) == report.failed else [],
        failures=sorted(report.failures, key=lambda failure: failure.test),
    )


def _distinct(ids: Iterable[str]) -> list[str]:
    """Tests of one name are numbered from the second."""
    counts = Counter(ids).items()
    return sorted(f"{test} #{n + 1}" if n else test for test, count in counts for n in range(count))


def combine(reports: Sequence[Report]) -> Report | None:
    """One report for a command that ran several suites or tools."""
    if not reports:
        return None
    all_ran = all(r.ran or r.passed + r.failed == r.unloaded for r in reports)
    all_failing = all(r.failing or not r.failed for r in reports)
    sources = {report.source for report in reports}
    return Report(
        passed=sum(report.passed for report in reports),
        failed=sum(report.failed for report in reports),
        skipped=sum(report.skipped for report in reports),
        ran=sorted({test for r in reports for test in r.ran}) if all_ran else [],
        failures=[failure for report in reports for failure in report.failures],
        unloaded=sum(report.unloaded for report in reports),
        source=next((name for name in ("junit", "packages") if name in sources), "output"),
        failing=_distinct(test for r in reports for test in r.failing) if all_failing else [],
        problems=sum(report.problems for report in reports),
        broken=any(report.broken for report in reports),
        unparsed=any(report.unparsed for report in reports),
        partial=any(report.partial for report in reports),
        skips=[report.skipped for report in reports] if reports[1:] else [],
    )


def counted(count: int, noun: str = "test") -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def missing_tests(before: Report | None, now: Report | None) -> str | None:
    """Why a command that exited 0 has not passed, if it did not run the tests it ran before."""
    if before is None or before.passed + before.failed == 0:
        return None
    if now is None or now.source == "packages":
        unreported = "The command exited 0 without reporting on its tests, as it did before."
        return None if before.partial or (now and not before.ran) else unreported
    if before.source == "junit" and now.source != "junit":
        return "The command exited 0 and printed a summary, but the runner never wrote its report."
    if now.failed:
        return f"The command exited 0, but {counted(now.failed)} failed."
    return None if now.partial else _fewer(before, now)


def dropped_tests(before: Report | None, now: Report | None) -> str | None:
    """Why a run that failed is no nearer, if it has fewer failures by running fewer tests."""
    if not before or not now or any(r.broken or r.unloaded or r.partial for r in (before, now)):
        return None
    fewer = before.passed + before.failed - now.passed - now.failed
    gone = [test for test in _lost(before, now) if test in before.failing]
    # A runner that stops at a failure runs fewer tests too, when the failure comes sooner.
    stopped_sooner = not set(now.failing) <= set(before.failing)
    if fewer > 0 and (now.skipped > before.skipped or (gone and not stopped_sooner)):
        named = f": {some(gone, 3)}" if gone else ""
        return f"The command left out {counted(fewer)} that ran before{named}."
    return None


def _fewer(before: Report, now: Report) -> str | None:
    if lost := _lost(before, now):
        names = ", ".join(lost[:3]) + (" and others" if lost[3:] else "")
        return (
            f"The command exited 0 without running {counted(len(lost))} that ran before: {names}."
        )
    earlier = before.passed + before.failed - before.unloaded - _retired(before, now)
    if now.passed < max(earlier, 1):
        had = f"{counted(earlier)} ran before" if earlier else "its tests failed to load before"
        skipped = f" ({now.skipped} skipped)" if now.skipped else ""
        return f"The command exited 0 after running {counted(now.passed)}{skipped}, but {had}."
    # A failure may have kept the later suites from running, and their skips from being counted.
    reached = now.skips[: len(before.skips) or 1] if before.failed else []
    comparable = not (before.unloaded or before.partial or _kept_all(before, now))
    if comparable and sum(reached or [now.skipped]) > before.skipped:
        return (
            f"The command exited 0, but skipped {counted(now.skipped)}, up from {before.skipped}."
        )
    return None


def _kept_all(before: Report, now: Report) -> bool:
    return bool(before.ran) and set(before.ran) <= set(now.ran)


def _lost(before: Report, now: Report) -> list[str]:
    """The tests that are gone, and have not merely moved or been named after another value."""
    if not now.ran:
        return []
    functions = set(map(_function, now.ran))
    gone = [test for test in before.ran if _function(test) not in functions]
    new = set(now.ran) - set(before.ran)
    for likeness in (_own_name, _group):
        spare = Counter(map(likeness, new))
        unmatched = []
        for test in gone:
            spare[likeness(test)] -= 1
            if spare[likeness(test)] < 0:
                unmatched.append(test)
        gone = unmatched
    return gone


def _function(test: str) -> str:
    """Without the case, which may be named after values that the work rightly changes."""
    return _go_parent(test) or (test if " > " in test else test.partition("[")[0])


def _go_parent(test: str) -> str:
    found = re.match(r"[^\s\[:]+?\.(?:Test|Fuzz|Benchmark)\w*(?=/|$)", test)
    return found[0] if found else ""


def _own_name(test: str) -> str:
    """What stays when a test inside the source moves to another module."""
    return re.split(r"::| > | - ", re.sub(r" #\d+$", "", test))[-1]


def _group(test: str) -> str:
    """What stays when a test whose name is a sentence has a value in that name."""
    group, nested, name = test.rpartition(" > ")
    return group if nested else re.sub(r"\d+", "0", name) if " " in name else test


def _retired(before: Report, now: Report) -> int:
    """How many fewer subtests Go has generated, if none that failed is among those gone."""
    gone = set(before.ran) - set(now.ran)
    if not now.ran or now.skipped > before.skipped or not gone.isdisjoint(before.failing):
        return 0
    generating = {parent for test in now.ran if (parent := _go_parent(test)) not in ("", test)}
    return sum(_go_parent(test) in generating for test in gone)
