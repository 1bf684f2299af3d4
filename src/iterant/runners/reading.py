"""Reading the results of pytest and unittest from what they print."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from iterant.runners.cleaning import plain
from iterant.runners.failures import from_pytest, from_traceback
from iterant.runners.junit import read_junit
from iterant.runners.report import Failure, Report, combine

_COUNT = r"\d+ (?:subtests? )?(?:passed|failed|errors?|skipped|x\w+ed|deselected|warnings?|reruns?)"
_PYTEST_END = re.compile(
    rf"(?m)^(?:=+ )?((?:{_COUNT})(?:, {_COUNT})*|no tests ran) in [\d.]+ ?s(?:econds)?\b.*$"
)
_UNITTEST_END = re.compile(
    r"(?m)^-{70}\nRan (\d+) tests? in [\d.]+s\n+(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$"
)
# The line before a real summary of pytest's.
_RUN_IS_OVER = re.compile(r"(?m)^(?:.*%\]|[-=!]+ .*|(?:FAILED|ERROR|SKIPPED|XFAIL|PASSED) .*)\n+\Z")
_CAPTURED = re.compile(r"(?ms)^-+ Captured [\w ]+ -+$.*?(?=^_+ .+? _+$|^=+ [^\n]+ =+$|\Z)")
_NODE = r"[^\s:]+::[^\s\[]+(?:\[.*?\])?"


def _pytest_failures(text: str) -> list[Failure]:
    sections = re.split(r"(?m)^_+ (?!_ )(.+?) _+$", text)
    failures = []
    for title, body in zip(sections[1::2], sections[2::2], strict=True):
        body = re.split(r"(?m)^(?:=+ .+ =+|-+ .+ -+)$", body)[0]
        body = re.sub(r"(?m)^\[gw\d+\] .*\n", "", body)
        if body.strip():  # with -rP, tests that passed have a title too
            failures.append(from_pytest(re.sub(r"^ERROR (at \w+ of|collecting) ", "", title), body))
    listed = re.findall(rf"(?m)^(?:FAILED|ERROR) ({_NODE}|\S+)(?: - (.*))?$", text)
    ids = {test.partition("::")[2].replace("::", "."): test for test, _ in listed}
    if len(ids) == len(listed):  # else two files have a test of one name, and the title must do
        failures = [replace(f, test=ids.get(f.test, f.test)) for f in failures]
    return failures or [from_pytest(test, "", message) for test, message in listed]


def _pytest(text: str, summary: str) -> Report:
    counts = Counter({word: int(n) for n, word in re.findall(r"(\d+) (\w+?)s?\b", summary)})
    passed, failed = counts["passed"] + counts["xpassed"], counts["failed"] + counts["error"]
    verdict = "(?:PASSED|FAILED|ERROR|XPASS)"
    named = re.findall(
        rf"(?m)^({_NODE}) {verdict}\b|^(?:\[gw.*?%\] )?{verdict} ({_NODE})(?: |$)", text
    )
    ran = sorted({first or second for first, second in named})
    unloaded = set(re.findall(r"(?m)^_+ ERROR collecting (\S+)|^ERROR (\S+\.py)(?: - |$)", text))
    return Report(
        passed,
        failed,
        counts["skipped"] + counts["xfailed"],
        ran if len(ran) == passed + failed else [],
        sorted(_pytest_failures(text), key=lambda failure: failure.test),
        min(failed, len({first or second for first, second in unloaded})),
    )


def _unittest_id(name: str, place: str) -> str:
    return place if place.endswith("." + name) else f"{place}.{name}"


def _unittest(text: str, total: int, summary: str) -> Report:
    counts = Counter({word: int(n) for word, n in re.findall(r"(\w[\w ]*)=(\d+)", summary)})
    failures = []
    for section in re.split(r"(?m)^={70}\n", text)[1:]:
        title, _, body = section.partition("\n" + "-" * 70 + "\n")
        if head := re.match(r"(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \((\S+)\) ?(.*)", title):
            body = re.split(r"(?m)^-{70}\n(?!File)|^Std(?:out|err):$", body)[0]
            failure = from_traceback(_unittest_id(head[1], head[2]), body)
            failures.append(replace(failure, input=re.sub(r"^\((.*)\)$", r"\1", head[3])))
    # Each failed subtest is counted in the summary, but its test only once in the total.
    names = {failure.test for failure in failures}
    claimed = counts["failures"] + counts["errors"] + counts["unexpected successes"]
    failed = claimed - (len(failures) - len(names))
    outside = sum(bool(re.search(r"\.(setUp|tearDown)(Class|Module)$", name)) for name in names)
    skipped = counts["skipped"] + counts["expected failures"]
    passed = max(0, total - (failed - outside) - skipped)
    listed = re.findall(r"(?m)^(\w+) \(([\w.]+)\)(?:\n.*)?? \.\.\. (?!skipped|expected fail)", text)
    ran = sorted({_unittest_id(*test) for test in listed if "_FailedTest" not in test[1]})
    unloaded = outside + sum("_FailedTest" in name for name in names)
    known = len(ran) == passed + failed - unloaded
    return Report(passed, failed, skipped, ran if known else [], failures, unloaded)


def _suites(pattern: re.Pattern[str], text: str) -> list[tuple[str, re.Match[str]]]:
    """Each summary, with the output that led up to it."""
    ends = list(pattern.finditer(text))
    if pattern is _PYTEST_END:  # one that comes in the middle of a run was printed by a test
        ends = [
            end
            for end in ends
            if end is ends[-1] or _RUN_IS_OVER.search(text[max(0, end.start() - 500) : end.start()])
        ]
    starts = [0, *(end.end() for end in ends)]
    return [(text[start : end.start()], end) for start, end in zip(starts, ends, strict=False)]


def read_report(output: str, junit: Sequence[str] = ()) -> Report | None:
    """What the tests did, or None if there is no sign of a test run. `junit` holds XML texts."""
    # What a test printed is not the runner's word.
    text = plain(output)
    last = [end[0] for end in _PYTEST_END.finditer(text)][-1:]
    text = _CAPTURED.sub("", text)
    if last and last[0] not in text:  # with -q, nothing marks the end of the last captured output
        text += last[0]
    printed = [_pytest(part, end[1]) for part, end in _suites(_PYTEST_END, text)]
    others = [
        _unittest(part, int(end[1]), end[2] or "") for part, end in _suites(_UNITTEST_END, text)
    ]
    written = [report for report in map(read_junit, junit) if report]
    # When a command runs pytest more than once, each run replaces the file of the one before.
    earlier = printed[: -len(written)] if written else printed
    return combine([*earlier, *written, *others])
