"""Jest."""

import re

from iterant.reports import Failure, Report
from iterant.runners.base import Runner, split_runs
from iterant.runners.javascript import outline, read_error, tally
from iterant.runners.report import with_ids

_SUMMARY = re.compile(r"(?m)^Test Suites: (.*)\nTests: +(.*total)$|^No tests found, exiting with")
_FILE = re.compile(r"(?m)^ ?(?:PASS|FAIL) +(?:\./)?(.+?)(?: \([\d.]+ m?s.*\))?$")
_LOG = re.compile(r"(?m)^ +console\.\w+\n((?:.*\n){1,50}?)\n +at ")
_UNLOADED = "Test suite failed to run"


def _read(text: str) -> list[Report]:
    runs = split_runs(text, _SUMMARY.finditer(text))
    return [_report(run, end[1], end[2]) if end[1] else Report() for run, end in runs]


def _report(text: str, files: str, tests: str) -> Report:
    # With many files, Jest prints the failures a second time.
    first, _, again = text.partition("\nSummary of all failing tests\n")
    failures = _failures(first if _FILE.search(first) or not again else again)
    if again and len(repeated := _failures(again)) > len(failures):
        failures = repeated
    counts = tally(tests)
    unloaded = len({failure.test for failure in failures if " > " not in failure.test})
    if not counts["failed"]:
        unloaded = tally(files)["failed"]
    parts = _FILE.split(first)
    ran = [
        f"{file} > {test}"
        for file, body in zip(parts[1::2], parts[2::2], strict=True)
        for test in outline(
            body.partition("\n\n")[0].splitlines(), r"[✓✕√×] (.*?)(?: \(\d+ m?s\))?"
        )
    ]
    report = Report(
        counts["passed"],
        counts["failed"] + unloaded,
        counts["skipped"] + counts["todo"],
        failures=failures,
        unloaded=unloaded,
        broken=unloaded > 0,
    )
    return with_ids(report, ran, [failure.test for failure in failures])


def _failures(text: str) -> list[Failure]:
    failures = []
    parts = _FILE.split(text)
    for before, file, body in zip(["", *parts[:-1:2]], ["", *parts[1::2]], parts[::2], strict=True):
        # What a file's tests print is listed under it or, when every test is named, above it.
        logs = _LOG.findall(
            body if "● Console" in body else "" if "● Console" in before else before
        )
        output = "".join(re.sub(r"(?m)^ +", "", log) for log in logs)
        sections = re.split(r"(?m)^  ● (.+)$", body)
        for title, error in zip(sections[1::2], sections[2::2], strict=True):
            if title != "Console":
                test = file if title == _UNLOADED else f"{file} > {title.replace(' › ', ' > ')}"
                failures.append(read_error(test, error, output))
    return failures


RUNNER = Runner(junit_options="JEST_JUNIT_OUTPUT_FILE", read=_read)
