"""Telling the next attempt what failed, in few words that are the same for the same failure."""

from iterant.runners.cleaning import plain, steady
from iterant.runners.failures import from_traceback
from iterant.runners.report import Failure, Report

_ERROR_LINES = 8
_LINE_LENGTH = 300
_TRACEBACK = "Traceback (most recent call last):\n"


def _short(line: str) -> str:
    return line if len(line) <= _LINE_LENGTH else line[: _LINE_LENGTH - 1] + "…"


def _describe(failure: Failure) -> str:
    error = failure.error.splitlines()
    fields = {
        "line": failure.line,
        "input": failure.input,
        "expected": failure.expected,
        "actual": failure.actual,
        "at": failure.where,
    }
    lines = [f"{label}: {value}" for label, value in fields.items() if value]
    # An exception's name comes last, after any lines that quote the source.
    lines += error if len(error) <= _ERROR_LINES else [*error[: _ERROR_LINES - 2], "…", error[-1]]
    return "\n  ".join(_short(steady(line)) for line in [f"FAILED {failure.test}".strip(), *lines])


def _failures(report: Report, limit: int) -> str:
    text = f"{report.failed} failed, {report.passed} passed."
    described = list(dict.fromkeys(map(_describe, report.failures)))
    for index, description in enumerate(described):
        rest = f"\n… and {len(described) - index} more."
        if index and len(text) + 1 + len(description) + len(rest) > limit:
            return (text + rest)[:limit]
        text += "\n" + description
    return text[:limit]


def _tail(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    tail = text[len(text) - limit + 2 :]
    return ("…\n" + (tail.partition("\n")[2] or tail))[:limit]


def feedback(report: Report | None, output: str, limit: int = 2000) -> str:
    """At most `limit` characters."""
    if report and report.failures:
        return _failures(report, limit)
    text = plain(output[-200_000:])
    printed, traceback, _ = text.rpartition(_TRACEBACK)
    if traceback:
        error = _describe(from_traceback("", text))[:limit]
        # What the program printed first may be all that says which input it was on.
        lead = printed.partition(_TRACEBACK)[0].strip().splitlines()[-3:]
        return _tail("\n".join([*(_short(steady(line)) for line in lead), error]), limit)
    lines = (_short(line.rstrip()) for line in steady(text).splitlines())
    return _tail("\n".join(filter(None, lines)), limit)
