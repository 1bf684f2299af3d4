"""go test, go build and go vet.

Go prints no overall total, like cargo and plain TAP. So where output was cut or filtered, only what
shows is counted, and a missing test may go unnoticed.
"""

import contextlib
import json
import os
import re
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from iterant.reports import Failure, Report
from iterant.runners.base import CAPTURED, ReportRequest, Runner, project_text, split_runs
from iterant.runners.diagnostics import Findings, find
from iterant.runners.failures import compared_values, last_printed
from iterant.runners.report import combine, with_ids

_PACKAGE = re.compile(r"(?m)^(ok  |FAIL|\?   )\t(\S+)(.*)")
_TURN = re.compile(r"=== (RUN|CONT|NAME|PAUSE) +(\S*)$")
# Not anchored, since a test may have printed half a line.
_VERDICT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
_BENCHMARK = re.compile(r"(Benchmark\S*?)(?:-\d+)? *\t *\d+\t")
_LOGGED = re.compile(r" {4,}(\S+\.go:\d+): ?(.*)")
_ERROR = r"^(?:vet: )?(?P<file>[^\s:]+\.go):(?P<line>\d+):\d+: (?P<message>.*(?:\n\t.*){0,3})"


def _request(command: str) -> ReportRequest | None:
    """Go names the tests that pass only with -v. A command that judges the lines is left alone."""
    if re.search(r"(?:\$\(|! )go test|\| *(?:wc|diff|cmp|e?grep -(?:qv|vq|v?c))", command):
        return None
    # `go build` passes over -test.v, but not when a Makefile hands it $(GOFLAGS) as arguments.
    flag = "-v" if re.search(r"\bg?make\b", command) else "-test.v"
    return ReportRequest({"GOFLAGS": f"{_own_flags()} {flag}".strip()}, {})


def _own_flags() -> str:
    """The user's flags. The variable hides those saved by `go env -w`, so they are carried over."""
    home = os.path.expanduser("~")
    folder = os.environ.get("XDG_CONFIG_HOME") or f"{home}/.config"
    if sys.platform == "darwin":
        folder = f"{home}/Library/Application Support"
    file = os.environ.get("GOENV") or Path(os.environ.get("APPDATA") or folder, "go", "env")
    saved = re.findall(r"(?m)^GOFLAGS=(.*)", project_text(Path(file)))
    return os.environ.get("GOFLAGS") or "".join(saved[-1:])


def _given_command(report: Report, command: str) -> Report:
    """Where -v surely took effect, a package that is `ok` and names no test has run none."""
    is_plain = re.match(r"(?:cd \S+ && |go [^&;|]+&& )*go test\b(?!.*v=)", command)
    return Report() if report.source == "packages" and is_plain and _request(command) else report


def _strip_captured(text: str) -> str:
    lines = _without_json(text).split("\n")
    start = None
    for index, line in enumerate(lines):
        if start is None and line.startswith("=== RUN "):
            start = index
        elif start is not None and _PACKAGE.match(line):
            # The errors of another package's build may come in between.
            lines[start:index] = [
                own if re.match(r"# \S+(?: \[.*\])?$|\S+\.go:\d+:\d+: ", own) else CAPTURED + own
                for own in lines[start:index]
            ]
            start = None
    return "\n".join(lines)


def _without_json(text: str) -> str:
    """The events of `go test -json` as the text that they carry, one package after another."""
    packages: dict[str, list[str]] = defaultdict(list)
    rest = []
    for line in text.split("\n"):
        if not re.match(r'\{"(?:Time|ImportPath)":"[^"]*","Action":', line):
            rest.append(line)
            continue
        with contextlib.suppress(ValueError, RecursionError):  # a long line has been cut
            event = json.loads(line)
            packages[str(event.get("Package"))].append(str(event.get("Output", "")))
    return "".join(part for parts in packages.values() for part in parts) + "\n".join(rest)


def _read(text: str) -> list[Report]:
    verbose = "=== RUN " in text
    runs = sorted(split_runs(text, _PACKAGE.finditer(text)), key=lambda run: run[1][2])
    reports = [_package(body, end[1].strip(), end[2], end[3], verbose) for body, end in runs]
    # A pipe in a script has dropped the beginning.
    first = re.search(r"=== RUN +\w+(/)?|(--- (?:PASS|FAIL|SKIP): )", text)
    if verbose and first and any(first.groups()):
        reports = [replace(report, partial=True) for report in reports]
    # One report for them all, since a package with no tests is nothing to remark on.
    return [report] if (report := combine(reports)) else []


def _package(text: str, verdict: str, name: str, note: str, verbose: bool) -> Report:
    if re.search(r"\[(?:build|setup) failed\]", note):
        return Report(failed=1, unloaded=1, failing=[name], broken=True)
    verdicts, said = _tests(text.replace(CAPTURED, ""), verbose)
    if verdict == "ok" and not verdicts and not verbose and "[no tests to run]" not in note:
        return Report(passed=1, partial=True, source="packages")
    # A test that began and has no verdict was running when the process died.
    died = "FAIL" if verdict == "FAIL" else "SKIP"
    verdicts = {test: result or died for test, result in verdicts.items()}
    # A test is counted through its subtests, unless it alone failed.
    parents = {parent for test in verdicts for parent in _parents(test)}
    excused = {p for test, result in verdicts.items() if result == "FAIL" for p in _parents(test)}
    failing = [
        test for test, result in verdicts.items() if result == "FAIL" and test not in excused
    ]
    results = {test: result for test, result in verdicts.items() if test not in parents}
    passing = [test for test, result in results.items() if result == "PASS"]
    skipped = sum(result == "SKIP" for result in results.values())
    failures = [_failure(name, test, said[test]) for test in failing]
    ran = [f"{name}.{test}" for test in passing + failing]
    report = Report(len(passing), len(failing), skipped, failures=failures, partial=not verbose)
    if verdict == "FAIL" and not failing:  # in `init` or `TestMain`
        failure = replace(_failure(name, "", said[""]), test=name)
        report = replace(report, failed=1, unloaded=1, failures=[failure], broken=not verdicts)
    report = replace(report, partial=report.partial and verdict == "FAIL")
    return with_ids(report, ran if verbose else [], [failure.test for failure in report.failures])


def _parents(test: str) -> list[str]:
    return [test[: slash.start()] for slash in re.finditer("/", test[:300])]


def _tests(text: str, verbose: bool) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Each test's verdict, and the lines that belong to it. Those of no test are under ""."""
    verdicts: dict[str, str] = {}
    said: dict[str, list[str]] = defaultdict(list)
    current = ""
    for line in text.splitlines():
        if turn := _TURN.search(line):
            current = turn[2]
            if turn[1] == "RUN":
                verdicts.setdefault(current, "")
        elif (ended := _VERDICT.search(line)) and (ended[2] in verdicts or not verbose):
            current = ended[2]
            if verdicts.get(current) != "FAIL":  # with -count, any failure stands
                verdicts[current] = ended[1]
            said[current] += [] if verbose else said.pop("", [])
            said[current].append(line[: ended.start()])
        elif measured := _BENCHMARK.match(line):
            verdicts[measured[1]] = "PASS"
        elif not re.fullmatch(r"PASS|FAIL|exit status \d+|coverage: .*", line):
            # Without -v, what a test prints comes before its verdict, and what it logs after.
            if not verbose and not line.startswith((" ", "panic: ")) and not _died(said[current]):
                current = ""
            said[current].append(line)
    return verdicts, said


def _died(lines: list[str]) -> bool:
    return any(line.startswith("panic: ") for line in lines[:50])


def _failure(package: str, test: str, lines: list[str]) -> Failure:
    text, *panic = re.split(r"(?m)^(?=panic: |fatal error: )", "\n".join(lines), maxsplit=1)
    logged: list[str] = []
    printed = []
    where = ""
    for line in text.splitlines():
        if found := _LOGGED.match(line):
            where = found[1]
            logged.append(found[2])
        elif logged and line.startswith(" " * 8):
            logged.append(line.strip())
        else:
            printed.append(line)
    if panic:
        logged.append(panic[0].partition("\n")[0])
        frames = re.findall(r"(?m)^\t(\S+\.go:\d+)", panic[0])
        own = (frame for frame in frames if not re.search(r"/src/(testing|runtime|time)/", frame))
        where = next(own, where)
    error, output = "\n".join(filter(None, logged)), last_printed("\n".join(printed))
    call = re.search(r"(?m)^([\w.]+\(.*?\))(?: =|:) ", error)
    given = call[1] if call else test.partition("/")[2]
    expected, actual = compared_values(error, "")
    return Failure(f"{package}.{test}", error or output, given, expected, actual, "", where, output)


def _diagnose(text: str) -> Findings | None:
    found = [
        diagnostic._replace(message=" ".join(diagnostic.message.split()))
        for diagnostic in dict.fromkeys(find(_ERROR, text))
    ]
    unbuilt = bool(re.search(r"(?m)^FAIL\t\S+ \[(?:build|setup) failed\]|^vet: ", text))
    # The compiler heads its errors with the package; vet adds a second heading, or has none.
    compiled = re.search(r"(?m)^# [^\s\[]+(?: \[.*\])?\n\S+\.go:\d+:\d+: ", text)
    messages = "\n".join(diagnostic.message for diagnostic in found)
    unparsed = bool(
        re.search(r"(?m)^(?:syntax error|expected .*, found|.* not terminated)", messages)
    )
    unresolved = re.search(r"no required module provides|is not in (?:std|GOROOT)", messages)
    broken = unbuilt or bool(compiled or unresolved)
    return Findings(found, 0, broken, unparsed, certain=broken) if found else None


RUNNER = Runner(
    "go golangci-lint",
    "go.mod go.work .golangci.*",
    markers={"go.mod": "go test ./..."},
    junit_options="--junitfile",
    request=_request,
    strip_captured=_strip_captured,
    read=_read,
    given_command=_given_command,
    has_totals=False,
    diagnose=_diagnose,
)
