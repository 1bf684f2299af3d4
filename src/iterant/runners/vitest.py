"""Vitest."""

import re
from collections import defaultdict

from iterant.reports import Failure, Report
from iterant.runners.base import Runner, captured, set_apart, split_runs
from iterant.runners.javascript import read_error, tally
from iterant.runners.report import with_ids

_SUMMARY = re.compile(
    r"(?m)^ Test Files  (.*)\n +Tests  (.*)(?:\nType Errors .*)?(?:\n +Errors  (\d{1,9}) error)?"
    r"|^No test files found, exiting with"
)
_LOG = re.compile(r"(?m)^(std(?:out|err) \| (.+)\n)((?:.+\n)*)")


def _strip_captured(text: str) -> str:
    return _LOG.sub(lambda log: log[1] + set_apart(log[3]), text)


def _read(text: str) -> list[Report]:
    runs = split_runs(text, _SUMMARY.finditer(text))
    return [_report(run, end) if end[1] else Report() for run, end in runs]


def _report(text: str, summary: re.Match[str]) -> Report:
    counts = tally(summary[2])
    printed: dict[str, list[str]] = defaultdict(list)
    for _, test, lines in _LOG.findall(text):
        printed[test].append(captured(lines))
    listing, _, tests = text.partition("⎯ Failed Tests ")
    suites = _failures(listing.partition("⎯ Failed Suites ")[2], printed)
    failures = _failures(tests if tests or suites else text, printed)
    unloaded = len(suites) or (0 if counts["failed"] else tally(summary[1])["failed"])
    # An error outside any test fails the run too.
    stray = re.findall(r"(?m)^⎯+ (?:Unhandled|Uncaught) (?!Errors).*\n((?:[^⎯\n].*\n|\n)*)", text)
    others = int(summary[3] or 0)
    report = Report(
        counts["passed"],
        counts["failed"] + unloaded + others,
        counts["skipped"] + counts["todo"],
        failures=suites + failures + [read_error("outside any test", error) for error in stray],
        unloaded=unloaded + others,
        # A suite whose hook failed has loaded, and is named with its file.
        broken=any(" > " not in suite.test for suite in suites) if suites else unloaded > 0,
    )
    ran = re.findall(r"(?m)^ [✓×] (\S+ > .+?)(?: \d+ms)?$", listing)
    return with_ids(report, ran, [failure.test for failure in suites + failures])


def _failures(text: str, printed: dict[str, list[str]]) -> list[Failure]:
    failures: dict[str, Failure] = {}
    # Tests that failed in the same way are listed together, above one error.
    for titles, error in re.findall(r"(?m)((?:^ FAIL  .+\n)+)((?:(?! FAIL  |⎯).*\n)*)", text):
        for test in re.findall(r"(?m)^ FAIL +(.+?)(?: \[ .* \])?$", titles):
            failures.setdefault(test, read_error(test, error, "".join(printed[test])))
    return list(failures.values())


RUNNER = Runner(
    junit_options="--outputFile --outputFile.junit", strip_captured=_strip_captured, read=_read
)
