"""cargo test, rustc and clippy."""

import re
from collections import Counter
from dataclasses import replace

from iterant.reports import Failure, Report
from iterant.runners.base import Runner, captured, set_apart
from iterant.runners.diagnostics import Diagnostic, Findings, find
from iterant.runners.failures import compared_values, last_printed
from iterant.runners.report import with_ids

_START = re.compile(r"(?m)^running (\d{1,9}) tests?$")
_RESULT = re.compile(
    r"(?m)^test result: \w+\. (\d{1,9}) passed; (\d{1,9}) failed; (\d{1,9}) ignored; "
    r"(\d{1,9}) measured.*"
)
_TEST = re.compile(r"(?m)^test (.+?) \.\.\. (.*)")
_TITLE = r"---- (.+) stdout ----\n"
_CAPTURED = re.compile(rf"(?m)^({_TITLE})((?:(?!{_TITLE}|(?:failures|successes):$).*\n)*)")
_PANIC = re.compile(r"(?m)^thread '.*?'(?: \(\d+\))? panicked at (?:(.+:\d+):\d+:\n)?")

_ERROR = (
    r"^error(?:\[(?P<rule>E\d+)\])?: (?P<message>.*)\n(?: {2,}\w.*\n){0,9}"
    r" *--> (?P<file>[^:\n]+):(?P<line>\d+)"
)
_SHORT_ERROR = (
    r"^(?P<file>[^\s:]+\.rs):(?P<line>\d+):\d+: error(?:\[(?P<rule>E\d+)\])?: (?P<message>.*)"
)
_UNBUILT = r"^error: (?P<message>failed to (?:parse manifest|run custom build|load manifest).*)"
_SYNTAX = re.compile(
    r"expected (?!.*\bfound (?:struct|enum|trait|type|module|function|macro)\b)|unexpected "
    r"|.*(?:unclosed|closing) delimiter|unknown start of token|unterminated "
)


def _strip_captured(text: str) -> str:
    return _CAPTURED.sub(lambda found: found[1] + set_apart(found[3]), text)


def _read(text: str) -> list[Report]:
    """One report for each target."""
    before, *parts = _START.split(text)
    if not _RESULT.search(text) and not re.search(r"(?m)^ +Running |^error: test failed", text):
        return []
    reports = [_target(body, int(n)) for n, body in zip(parts[::2], parts[1::2], strict=True)]
    # A pipe in a script may have dropped the beginning.
    headless = [_target(before, 0)] if _RESULT.search(before) else []
    if headless or (re.search(r"(?m)^ +(?:Running|Doc-tests) ", text) and "Finished" not in before):
        return [replace(report, partial=True) for report in headless + reports]
    return reports


def _target(text: str, planned: int) -> Report:
    listed = [(_test_id(name), verdict) for name, verdict in _TEST.findall(text)]
    ran = [name for name, verdict in listed if not verdict.startswith("ignored")]
    sections = _CAPTURED.finditer(text.partition("\nfailures:\n")[2])
    failures = [_failure(_test_id(found[2]), captured(found[3])) for found in sections]
    if result := _RESULT.search(text):
        passed, failed, skipped, measured = map(int, result.groups())
        names = re.findall(r"(?m)^failures:\n((?:    .+\n)+)\ntest result", text)
        failing = [_test_id(name.strip()) for name in "".join(names).splitlines()]
        untold = Counter(failing) - Counter(failure.test for failure in failures)
        failures += [_uncaptured(name, text) for name in untold]
        return with_ids(Report(passed + measured, failed, skipped, failures=failures), ran, failing)
    # The process ended early: it crashed, or a test made it exit.
    passing = [name for name, verdict in listed if verdict == "ok"]
    skipped = len(listed) - len(ran)
    # With one thread, a test's name is printed before it runs, and its line is still open.
    crash = re.search(r"(?m)(?:^|(?<= \.\.\. ))error: test failed", text)
    if not crash:
        return with_ids(Report(len(passing), 0, skipped), passing, [])
    error = last_printed(_TEST.sub(r"\2", text[: crash.start()]))
    signal = "".join(re.findall(r"\(signal: .*\)", text)[:1])
    failure = Failure("the test program", f"{error}\n{signal}".strip())
    failed = max(1, planned - len(passing) - skipped)
    return Report(len(passing), failed, skipped, failures=[failure])


def _test_id(name: str) -> str:
    """Without a doc test's line, which moves with any edit above it."""
    return re.sub(r" ?\(line \d+\)| - (?:should panic|compile(?: fail)?)$", "", name)


def _uncaptured(test: str, text: str) -> Failure:
    """With --nocapture, a panic is known by its thread, which is named after the test."""
    start = text.find(f"thread '{test}'")
    return _failure(test, text[start : start + 2000].split("\n\n")[0] if start >= 0 else "")


def _failure(test: str, text: str) -> Failure:
    panics = list(_PANIC.finditer(text))
    if not panics:
        return Failure(test, text.strip())
    panic = panics[-1]
    ending = r"(?m)^(?:stack backtrace:|note: run with `RUST_BACKTRACE|test .+ \.\.\. |FAILED$)"
    error = re.split(ending, text[panic.end() :])[0].strip()
    output = re.sub(
        r"(?m)^(?:Test executable failed.*|std(?:out|err):)\n", "", text[: panic.start()]
    )
    expected, actual = compared_values(error, "")
    return Failure(test, error, "", expected, actual, "", panic[1] or "", last_printed(output))


def _diagnose(text: str) -> Findings | None:
    found = find(_SHORT_ERROR, text)
    for block in re.split(r"(?m)^(?=error\b|warning\b)", text):
        found += [_explained(diagnostic, block) for diagnostic in find(_ERROR, block)]
    # A library is compiled once more for its tests, with the same errors.
    totals: dict[str, int] = {}
    stops = r"(?m)^error: (?:could not compile (\S+).*?|aborting) due to (\d{0,9}) ?previous error"
    for crate, count in re.findall(stops, text):
        totals[crate] = max(totals.get(crate, 0), int(count or 1))
    if not totals:
        unbuilt = find(_UNBUILT, text)
        manifest = [diagnostic for diagnostic in found if diagnostic.file.endswith("Cargo.toml")]
        if not unbuilt and not manifest:
            return None
        return Findings(manifest + unbuilt, broken=True, unparsed=bool(manifest))
    compiled = any(re.fullmatch(r"E\d+", diagnostic.rule) for diagnostic in found)
    linted = re.search(r"(?m)^ +Checking \S+ v|clippy", text)
    unparsed = any(not d.rule and _SYNTAX.match(d.message) for d in found)
    return Findings(found, sum(totals.values()), compiled or not linted, unparsed)


def _explained(diagnostic: Diagnostic, block: str) -> Diagnostic:
    """With its lint's name, and the label under the source, which often says the most."""
    lint = re.search(r"rust-clippy/\S+#(\w+)|`(?:-D |#\[deny\()([\w:-]+)", block)
    label = re.search(r"(?m)^ *\|[ |_-]*\^+ (?!help)(.+)", block)
    return diagnostic._replace(
        rule=diagnostic.rule or (lint[1] or lint[2].replace("-", "_") if lint else ""),
        message=f"{diagnostic.message}: {label[1]}" if label else diagnostic.message,
    )


RUNNER = Runner(
    "cargo",
    "Cargo.toml build.rs .cargo/ rust-toolchain* clippy.toml .clippy.toml rustfmt.toml "
    ".rustfmt.toml .config/nextest.toml",
    markers={"Cargo.toml": "cargo test"},
    strip_captured=_strip_captured,
    read=_read,
    has_totals=False,
    diagnose=_diagnose,
)
