"""The counts that any tool prints, for when no runner in the table knows the output.

Here a summary that a test prints cannot be told from the runner's own.
"""

import re
from collections import Counter
from dataclasses import replace

from iterant.reports import Failure, Report
from iterant.runners import tap
from iterant.runners.diagnostics import Findings, find
from iterant.runners.report import with_ids

_KINDS = {
    "passed": "pass(?:ed|ing|es)?",
    "failed": "fail(?:ed|ing|ures?|s)?",
    "errors": "errors?|errored",
    "skipped": "skip(?:ped|s)?|pending|ignored|disabled|excluded",
    "total": "tests? run|tests? completed|test cases|tests?|examples?|specs?|checks|runs|total",
}
_KIND = "|".join(f"(?P<{kind}>{words})" for kind, words in _KINDS.items())
_NOUN = r"(?:tests?|test cases?|cases?|checks?|specs?|examples?)"
_NUMBER = r"(?<![\w./-])(?P<count>\d{1,9})"
_COUNT_FIRST = re.compile(rf"{_NUMBER} (?:{_NOUN} (?=pass|fail|skip))?(?:{_KIND})\b")
_LABEL_FIRST = re.compile(rf"\b(?:{_KIND}) ?[:=] *(?P<count>\d{{1,9}})\b(?![.:]\d| pass| fail)")
_PART = r"(?P<part>\d{1,9})(?: of | out of | ?/ ?)(?P<whole>\d{1,9})"
_FRACTIONS = (
    rf"\b{_PART} (?:{_NOUN} )?(?P<verb>passed|failed)",
    rf"(?:\b{_NOUN} )?(?P<verb>passed|failed):? {_PART}(?: {_NOUN})?",
    rf"(?:\b\d+% tests passed, )?\b(?P<part>\d{{1,9}}) {_NOUN} (?P<verb>passed|failed) out of "
    r"(?P<whole>\d{1,9})",
)
# Words that a summary may have besides its counts.
_FILLER = re.compile(
    r"\b(?:results?|summary|totals?|tests?|all|ok|passed|failed|done|ran|run|executed|finished|in|"
    r"and|with|of|time|duration|info|error|assertions?|seconds?|secs?|ms|s|listed|below)\b"
)
_VERDICT = re.compile(
    r"(?m)^ {0,4}\[? *(PASS|FAIL|SKIP|OK(?= *\]))(?:ED|PED)? *\]?(?::|(?<=[ \]]))[ -]*"
    r"(?!\d+ tests?\b)"
    r"(?=[^\d\s]|\d+[^\d\n])(.+)"
    r"|^(\S.{0,200}?)(?::| \.+| -) *(PASS|FAIL|SKIP)(?:ED|PED)?(?::.*)?$"
)
_MESSAGE = (
    r"^(?P<file>[\w./\\@+-]+\.[A-Za-z]\w*):(?P<line>\d+)(?::\d+)?:"
    r"(?!\d| *(?:(?i:note|info|hint|help)\b|\w*[wW]arning))(?P<message>.*\S)"
)
_UNLOADED = re.compile(
    r"(?m)^(?:SyntaxError|IndentationError|ImportError|ModuleNotFoundError): .*\n*\Z"
    r"|^(?:SyntaxError: |Error.{0,30}: Cannot find (?:module|package))"
    r"(?:.*\n){1,40}Node\.js v.*\n*\Z"
)


def read(text: str, exit_code: int | None) -> Report | None:
    verdicts = _verdicts(text)
    report = _summary(text, exit_code)
    if report and verdicts:
        report = with_ids(replace(report, failures=verdicts.failures), [], verdicts.failing)
    if report:
        return report
    if verdicts and (verdicts.passed or exit_code != 0):
        return verdicts
    own = re.sub(r"(?m)^(?:g?make(?:\[\d+\])?:|npm) .*\n?", "", text[-5000:])
    return Report(broken=True) if exit_code != 0 and _UNLOADED.search(own) else None


def diagnose(text: str, exit_code: int | None) -> Findings | None:
    """For a command that did not pass."""
    found = find(_MESSAGE, text)
    if exit_code is None:  # it may have passed, and these be the lines of a search
        found = [d for d in found if re.match(r"(?i)(?:fatal )?error\b|[A-Z]+\d+ ", d.message)]
    totals = re.findall(
        r"(?im)^\W{0,4}(?:found (\d{1,9}) (?:errors?|problems?|issues?|violations?)\b"
        r"(?! \(\d+ fixed, 0)"
        r"|(\d{1,9}) (?:errors?|problems?|issues?|violations?)(?: found| generated|[,.:]|$))",
        text,
    )
    total = int("".join(totals[-1])) if totals else 0
    if total and len(found) > total:  # the rest are its warnings
        found = [d for d in found if "error" in d.message.lower()][:total]
    return Findings(found, total) if found or total else None


def _summary(text: str, exit_code: int | None) -> Report | None:
    lines = [line.lower() for line in text.splitlines() if len(line) <= 200]
    found = [counts for line in lines if (counts := _counts(line, exit_code))]
    # A tool may sum up on one line, or give a line to each count.
    whole = [counts for counts in found if len(counts) > 1]
    if len(whole) > 1 and +whole[-1] == sum(whole[:-1], Counter()):
        whole = whole[-1:]  # the total of those above it
    parts = whole or found
    told = {kind for counts in parts for kind in counts}
    if not told & {"passed", "failed"}:
        return None
    reports = map(_report, whole) if whole else [_report(sum(found, Counter()))]
    passed, failed, skipped = map(sum, zip(*reports, strict=True))
    if not passed and not failed and "total" not in told and "passed" not in told:
        return None
    # A tool that counts only when something fails may well say nothing once all is well.
    return Report(passed, failed, skipped, partial=failed > 0 and not _always_counts(parts))


def _always_counts(parts: list[Counter[str]]) -> bool:
    return any(
        "failed" in c and "fraction" not in c and c.keys() & {"passed", "total"} for c in parts
    )


def _report(counts: Counter[str]) -> tuple[int, int, int]:
    failed = counts["failed"] + counts["errors"]
    rest = max(0, counts["total"] - counts["passed"] - failed - counts["skipped"])
    if "fraction" in counts and "passed" in counts:
        return counts["passed"], failed + rest, counts["skipped"]
    return counts["passed"] or rest, failed, counts["skipped"]


def _counts(line: str, exit_code: int | None) -> Counter[str] | None:
    """The counts in a line that is a summary of tests, and little else."""
    if not re.search(r"\d", line) or not re.search(r"pass|fail|skip|test|total", line):
        return None
    line = re.sub(r"^\[ *(passed|failed) *\] (\d+) tests?", r"\2 \1", line)  # GoogleTest
    line = re.sub(r"^ok \((\d+) tests?,", r"\1 passed,", line)  # PHPUnit
    counts: Counter[str] = Counter()
    if part := next(filter(None, (re.search(form, line) for form in _FRACTIONS)), None):
        counts.update({part["verb"]: int(part["part"]), "total": int(part["whole"]), "fraction": 0})
        rest = line.replace(part[0], "")
    else:
        pattern = max(_LABEL_FIRST, _COUNT_FIRST, key=lambda form: len(form.findall(line)))
        for found in pattern.finditer(line):
            counts.update({kind: int(found["count"]) for kind in _KINDS if found[kind]})
        rest = pattern.sub("", line)
    others = re.findall(r"[a-z]{2,}", _FILLER.sub("", rest))
    about_tests = re.search(r"\b(?:tests?|specs?|examples?)\b", line)
    # Room for the tool's name, where the counts leave no doubt of what they are.
    both = {"passed", "failed"} <= counts.keys()
    doubtless = both or (about_tests and len(counts) > 1) or re.search(r": +\d+ passed", line)
    chatter = exit_code == 0 and counts["failed"] and not about_tests
    return counts if len(others) <= (3 if doubtless and not chatter else 0) else None


def _verdicts(text: str) -> Report | None:
    """From a line for each test, such as `PASS adds` or `adds ... FAILED`."""
    if re.search(r"(?m)^(?:not )?ok (?:1\b|- )", text):  # TAP, without its plan
        return tap.count(tap.read_points(text))
    found = [(a or d, (b or c).strip()) for a, b, c, d in _VERDICT.findall(text)]
    counts = Counter(verdict for verdict, _ in found)
    passed = counts["PASS"] + counts["OK"]
    lines = dict.fromkeys(re.sub(r" \([\d.]+ ?m?s\)$", "", n) for v, n in found if v == "FAIL")
    if not passed and not lines:
        return None
    # What follows a test's name is its message, which changes from one attempt to the next.
    parts = [re.split(r": | - | \(", line, maxsplit=1) for line in lines]
    failures = [
        Failure(part[0], line * (len(part) > 1)) for part, line in zip(parts, lines, strict=True)
    ]
    report = Report(passed, len(failures), counts["SKIP"], failures=failures, partial=not passed)
    return with_ids(report, [], [failure.test for failure in failures])
