"""Mocha, with any reporter that ends in its usual summary."""

import re
from collections import defaultdict

from iterant.reports import Report
from iterant.runners.base import Runner
from iterant.runners.javascript import outline, read_error
from iterant.runners.report import with_ids

_SUMMARY = re.compile(
    r"(?m)^  (\d{1,9}) passing \(\w+\)\n(?:  (\d{1,9}) pending\n)?(?:  (\d{1,9}) failing\n)?"
)
_RAN = r"(?:[✔✓√]|\d+\)) (.*?)(?: \(\d+ms\))?"
_FAILURE = re.compile(r"(?m)^  (\d+)\) ((?:.*\n){0,12}?.*):\n")


def _read(text: str) -> list[Report]:
    ends = list(_SUMMARY.finditer(text))
    if not ends:
        if crash := re.search(r"(?m)^ Exception during run: ", text):
            failure = read_error("loading the tests", text[crash.end() :])
            return [Report(failed=1, unloaded=1, failures=[failure], broken=True)]
        return [Report()] if re.search(r"(?m)^Error: No test files found", text) else []
    # Tests are listed before the summary, and their errors after it.
    between = _SUMMARY.split(text)[::4]
    return [_report(between[i], end, between[i + 1]) for i, end in enumerate(ends)]


def _report(listing: str, summary: re.Match[str], errors: str) -> Report:
    passed, skipped, failed = (int(count or 0) for count in summary.groups())
    lines = listing.splitlines()
    printed = _printed(lines)
    parts = _FAILURE.split(errors, maxsplit=failed) if failed else [""]
    failures = [
        read_error(" > ".join(map(str.strip, title.splitlines())), error, printed[number])
        for number, title, error in zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
    ]
    # A hook that fails is counted as a test, which it is not.
    is_hook = re.compile(r'"(?:before|after) (?:all|each)" hook').search
    hooks = sum(bool(is_hook(failure.test)) for failure in failures)
    ran = outline((line for line in lines if not line.lstrip().startswith("- ")), _RAN)
    report = Report(passed, failed, skipped, failures=failures, unloaded=hooks)
    return with_ids(
        report, [test for test in ran if not is_hook(test)], [failure.test for failure in failures]
    )


def _printed(lines: list[str]) -> dict[str, str]:
    """What came before each failure's line in the listing, by the failure's number."""
    printed: dict[str, str] = defaultdict(str)
    since: list[str] = []
    for line in lines:
        if failed := re.match(r"  +(\d+)\) ", line):
            printed[failed[1]] = "\n".join(since)
        if re.match(r"  +(?:[✔✓√-]|\d+\)) ", line):
            since = []
        elif not line.startswith(("  ", "> ")):
            since.append(line)
    return printed


RUNNER = Runner(junit_options="MOCHA_FILE mochaFile", read=_read)
