"""pytest: its test command, asking it for JUnit XML, and reading what it prints."""

import os
import re
import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path

from iterant.reports import Failure, Report
from iterant.runners.base import (
    CAPTURED,
    ReportRequest,
    Runner,
    captured,
    project_text,
    set_apart,
    split_runs,
)
from iterant.runners.failures import LIBRARY_PATH, compared_values, from_traceback, last_printed
from iterant.runners.junit import named_files
from iterant.runners.python import find_interpreter, find_tests, is_django
from iterant.runners.report import with_ids

_JUNIT_OPTIONS = "--junitxml --junit-xml"
_COUNT = r"\d+ (?:subtests? )?(?:passed|failed|errors?|skipped|x\w+ed|deselected|warnings?|reruns?)"
_SUMMARY = re.compile(
    rf"(?m)^(?:=+ )?((?:{_COUNT})(?:, {_COUNT})*|no tests ran) in [\d.]+ ?s(?:econds)?\b.*$"
)
# The line before a real summary of pytest's.
_RUN_IS_OVER = re.compile(r"(?m)^(?:.*%\]|[-=!]+ .*|(?:FAILED|ERROR|SKIPPED|XFAIL|PASSED) .*)\n+\Z")
_CAPTURED = re.compile(r"(?m)^-+ Captured [\w ]+ -+\n((?:(?!_+ .+ _+$|=+ .+ =+$).*\n?)*+)")
_NODE = r"[^\s:]+::[^\s\[]+(?:\[.*?\])?"
_LISTED = re.compile(rf"(?m)^(?:FAILED|ERROR) ({_NODE}|\S+)(?: - (.*))?$")


def _detect(root: Path) -> str | None:
    names = ("pyproject.toml", "setup.cfg", "tox.ini")
    settings = "".join(project_text(root / name) for name in names)
    configured = re.search(r"(?m)^\[(tool[.:])?pytest", settings) or any(root.glob("pytest.[it]*"))
    tests = [] if configured else find_tests(root)
    if not configured and (not tests or is_django(root)):
        return None
    python, pytest = find_interpreter(root)
    finds_them = configured or any("_" in test.name for test in tests)
    # Tests that need only unittest are left to it, unless pytest is at hand and would find them.
    only_unittest = tests and all("unittest" in project_text(test) for test in tests)
    if only_unittest and not (pytest and finds_them):
        return None
    named = [] if finds_them else [shlex.quote(str(tests[0].relative_to(root)))]
    return " ".join([pytest or f"{python} -m pytest", "-q", *named])


def _request(command: str) -> ReportRequest | None:
    own = os.environ.get("PYTEST_ADDOPTS", "")
    if named_files(own, _JUNIT_OPTIONS.split()) or "no:junitxml" in own + command:
        return None
    logging = "-o junit_logging=all -o junit_log_passing_tests=false"
    options = f'{own} "--junitxml={{scratch}}/junit.xml" {logging}'.strip()
    return ReportRequest({"PYTEST_ADDOPTS": options}, {"junit": "junit.xml"})


def _strip_captured(text: str) -> str:
    last = [end[0] for end in _SUMMARY.finditer(text)][-1:]
    text = _CAPTURED.sub(lambda found: set_apart(found[1]), text)
    if not last or f"\n{last[0]}" in f"\n{text}":
        return text
    # With -q, nothing marks the end of the last captured output, so the summary went with it.
    before, summary, after = text.rpartition(set_apart(last[0]))
    return before + captured(summary + after)


def _read(text: str) -> list[Report]:
    found = list(_SUMMARY.finditer(text))
    if conftest := re.search(r"(?m)^ImportError while loading conftest '.*'", text):
        failure = _read_failure("conftest.py", text[conftest.end() :]) or Failure("conftest.py")
        return [Report(failed=1, failures=[failure], unloaded=1, broken=True)]
    # A summary in the middle of a run was printed by a test.
    ends = [
        end
        for end in found
        if end is found[-1] or _RUN_IS_OVER.search(text[max(0, end.start() - 500) : end.start()])
    ]
    return [_report(run, end[1]) for run, end in split_runs(text, ends)]


def _report(text: str, summary: str) -> Report:
    counts = Counter({word: int(n) for n, word in re.findall(r"(\d+) (\w+?)s?\b", summary)})
    passed, failed = counts["passed"] + counts["xpassed"], counts["failed"] + counts["error"]
    verdict = "(?:PASSED|FAILED|ERROR|XPASS)"
    named = re.findall(
        rf"(?m)^({_NODE}) {verdict}\b|^(?:\[gw.*?%\] )?{verdict} ({_NODE})(?: |$)", text
    )
    ran = sorted({first or second for first, second in named})
    unloaded = set(re.findall(r"(?m)^_+ ERROR collecting (\S+)|^ERROR (\S+\.py)(?: - |$)", text))
    unloaded_files = min(failed, len({first or second for first, second in unloaded}))
    report = Report(
        passed,
        failed,
        counts["skipped"] + counts["xfailed"],
        failures=_failures(text),
        unloaded=unloaded_files,
        broken=unloaded_files > 0 or "during collection !" in text,
    )
    report = with_ids(report, [], [test for test, _ in _LISTED.findall(text)])
    return replace(report, ran=ran if len(ran) == passed + failed else [])


def _failures(text: str) -> list[Failure]:
    sections = re.split(r"(?m)^_+ (?!_ )(.+?) _+$", text)
    failures = []
    for title, body in zip(sections[1::2], sections[2::2], strict=True):
        body = re.split(r"(?m)^(?:=+ .+ =+|-+ .+ -+)$", body)[0]
        body = re.sub(r"(?m)^\[gw\d+\] .*\n", "", body)
        output = re.sub(r"(?m)^-+ Captured [\w ]+ -+$", "", captured(body))
        body = body.partition(CAPTURED)[0]
        if body.strip():  # with -rP, tests that passed have a title too
            test = re.sub(r"^ERROR (at \w+ of|collecting) ", "", title)
            failure = _read_failure(test, body) or from_traceback(test, body)
            failures.append(replace(failure, output=last_printed(output)))
    listed = _LISTED.findall(text)
    ids = {test.partition("::")[2].replace("::", "."): test for test, _ in listed}
    if len(ids) == len(listed):  # else two files have a test of one name, and the title must do
        failures = [replace(f, test=ids.get(f.test, f.test)) for f in failures]
    return failures or [from_traceback(test, "", message) for test, message in listed]


def _read_failure(test: str, text: str) -> Failure | None:
    """From a traceback in any of the styles that mark the error with `E`."""
    blocks = re.findall(r"(?m)(?:^E(?: .*)?(?:\n|\Z))+", text)
    if not blocks:
        return None
    lines = [line[1:].strip() for line in blocks[-1].splitlines()]
    error = "\n".join(line for line in lines if line and not re.search(r"[uU]se '?-v+'? to", line))
    marked = re.search(r"(?m)^> +(.+)", text) or re.search(r"(?m)^\S+:\d+: in .*\n +(.+)", text)
    line = marked[1].strip() if marked else ""
    places = re.findall(r"(?m)^(\S+:\d+):(?: |$)", text)
    own = [place for place in places if not LIBRARY_PATH.search(place)]
    arguments = re.match(r"\s*((?:\w+ = .*\n)+)", text)
    inputs = (
        [a for a in arguments[1].splitlines() if not a.startswith("self = <")] if arguments else []
    )
    inputs += re.findall(r"(?m)^\+ +where .*? = ([\w.]+\(.*\))$", error)[:1]
    expected, actual = compared_values(error, line, ", ".join(inputs))
    return Failure(test, error, ", ".join(inputs), expected, actual, line, "".join(own[-1:]))


RUNNER = Runner(
    "pytest",
    takes_tests="pytest",
    detect=_detect,
    junit_options=_JUNIT_OPTIONS,
    request=_request,
    read_failure=_read_failure,
    strip_captured=_strip_captured,
    read=_read,
)
