"""Reading a failure out of a log, and telling the next attempt of it in few words.

The same failure always gives the same words, so that a run can tell when it is repeating itself.
"""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from iterant.reports import Failure, Report
from iterant.runners.assertions import expected_side

_ERROR_LINES = 8
_OUTPUT_LINES = 8
_OUTPUT_KEPT = 3000
_MOST_DESCRIBED = 200
_LINE_LENGTH = 300
_LONGEST_LINE = 2000
_TRACEBACK = "Traceback (most recent call last):\n"

_FRAME = re.compile(r'(?m)^ *File "(.+)", line (\d+).*(?:\n {4,}(\S.*))?')
LIBRARY_PATH = re.compile(r"site-packages|[/\\]lib[/\\]python\d|^<frozen")
_COMPARISONS = (
    r"assert (?P<actual>.+?) (?:==|is(?! not)) (?P<expected>.+)",
    # unittest names neither side; by custom the value under test is the first.
    r"AssertionError: (?:\w+ differ: )?(?P<actual>.+?) != (?P<expected>.+?)(?: : .*| within .*)?$",
    r"(?i)expected:? ?<(?P<expected>.*)> but was:? ?<(?P<actual>.*)>",
    r"Expected: (?P<expected>.+)\n\s*Received: (?P<actual>.+)",
    r"Expected:\n +(?P<expected>.+)\nGot:\n +(?P<actual>.+)",
    r"^ *left: (?P<actual>.+)\n *right: (?P<expected>.+)",  # Rust, by the same custom
    r"^(?P<actual>.+?) !== (?P<expected>.+)",
    r"^AssertionError.*?: (?P<actual>.+?) == (?P<expected>.+)",
    r"expected (?P<actual>[^…\n]+?) to (?:be|(?:deeply |strictly )?equal) (?P<expected>[^…\n]+?)"
    r"(?: //.*)?$",
    r"(?i)(?:\) =|\bgot:?) (?P<actual>.+?)[,;]?\s"
    r"(?:but )?(?:want(?:ed)?|expected):? (?P<expected>.+)",
    r"(?i)\b(?:want|expected) ?[: ] ?(?P<expected>.+?)[,;]?\s"
    r"(?:but )?(?:got|actual) *:? (?P<actual>.+)",
)
_TELLS_VALUES = re.compile(r"(?i)(?:expected|\b(?:got|want(?:ed)?|actual|received))\b[ :=]")
_UNCAPTURED = re.compile(r"(?s)\A(.*?)^=+ FAILURES =+$", re.MULTILINE)  # under `pytest -s`

_ESCAPES = re.compile(r"(?:\x1b|#x1B)(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?)")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SECONDS = r"\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds)\b"
_NOISE = (
    (r"\bat 0x[0-9a-fA-F]{6,}|(?<=\.\.\.)[0-9a-fx]{4,}(?=>)|\b0x[0-9a-f]{9,}\b", "0x…"),
    (r"(<\w*Mock [^>]*?) ?id='\d+'", r"\1"),
    (
        rf" (?:in|after|took) {_SECONDS}(?: \(\d+:\d\d:\d\d\))?"
        rf"| ?[(\[]{_SECONDS}[)\]]|\t{_SECONDS}",
        "",
    ),
    (r"(?im)^[^\w\n]{0,8}(?:duration(?:_ms)?|time|elapsed|start at)\b:? +[\d.:]+.*\n?", ""),
    (r"(?m)^\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.,]*Z?\]? *", ""),
    (r"(?i)\b(pid[ =:]+|node:|random(?:ly)?[ -]seed[ =:]+)\d+", r"\1…"),
    (r"(?m)^\d{4}/\d\d/\d\d \d\d:\d\d:\d\d[\d.]* ", ""),
    (r"(?m)^[#ℹ] (?:tests|suites|pass|fail|cancelled|skipped|todo) +\d+$\n?", ""),
    (r"(?m)^npm (?:error|ERR!) A complete log .*\n?", ""),
    (r"(thread '[^']*') \(\d+\)", r"\1"),
)


def describe(report: Report | None, problems: Sequence[str], output: str, limit: int) -> str:
    """`problems` holds the lines of a digest."""
    failed = bool(report and report.failures)
    text = _head(problems, limit // 2 if failed else limit)
    if report and failed:
        failures = _failures(report, output, max(0, limit - len(text) - 1))
        return f"{text}\n{failures}".strip()[:limit]
    if problems[1:]:
        return text
    tally = f"{report.failed} failed, {report.passed} passed." if report and report.failed else text
    return "\n".join(filter(None, [tally, _ending(output, limit - len(tally) - bool(tally))]))[
        :limit
    ]


def _head(lines: Sequence[str], limit: int) -> str:
    text = "\n".join(_short(_without_noise(line)) for line in lines)
    return text if len(text) <= limit else text[:limit].rpartition("\n")[0] or text[:limit]


def _ending(output: str, limit: int) -> str:
    if limit <= 0:
        return ""
    text = strip_terminal_codes(output[-200_000:])
    printed, traceback, _ = text.rpartition(_TRACEBACK)
    if traceback:
        error = _describe(from_traceback("", text))[:limit]
        # What the program printed first may be all that says which input it was on.
        lead = _output_lines(printed.partition(_TRACEBACK)[0].strip())
        return _tail("\n".join([*lead, error]), limit)
    lines = (_short(line.rstrip()) for line in _without_noise(text).splitlines())
    return _tail("\n".join(filter(None, lines)), limit)


def failing_lines(report: Report | None, output: str) -> list[str]:
    """The lines of the tests at which they failed."""
    failures = _listed(report, output)
    return list(dict.fromkeys(_short(failure.line) for failure in failures if failure.line))


def failing_cases(report: Report | None, output: str) -> list[str]:
    """Each assertion that failed, with what happened there. None where more must be told."""
    failures = [] if report and (report.problems or report.unloaded) else _listed(report, output)
    cases = (_case(failure) for failure in failures[:_MOST_DESCRIBED] if failure.line)
    return list(dict.fromkeys(cases))


def _listed(report: Report | None, output: str) -> list[Failure]:
    _, traceback, _ = (text := strip_terminal_codes(output[-200_000:])).rpartition(_TRACEBACK)
    return (report and report.failures) or ([from_traceback("", text)] if traceback else [])


def _case(failure: Failure) -> str:
    error = failure.error.splitlines()
    lines = [f"got {failure.actual}, expected {failure.expected}"]
    if not (failure.actual and failure.expected):
        lines = error if len(error) < 3 else [error[0], error[-1]]
    # With names in the line, only the runner knows the values.
    given = [f"with {failure.input}"] if lines[:1] != error[:1] and failure.input else []
    given = [each for each in given if each.removeprefix("with ") not in failure.line]
    return "\n  ".join(_short(_without_noise(line)) for line in [failure.line, *given, *lines])


def _failures(report: Report, output: str, limit: int) -> str:
    # Output that several failures share is that of their file or run, and is shown once.
    uses = Counter(failure.output for failure in report.failures if failure.output)
    shared = "\n".join(output for output, count in uses.items() if count > 1)
    if not uses and (early := _UNCAPTURED.match(strip_terminal_codes(output[:200_000]))):
        shared = "\n".join(filter(_TELLS_VALUES.search, early[1].splitlines()))
    ending = _tail("\n  ".join(_output_lines(shared)), limit // 4)
    ending = f"\nThe tests printed:\n  {ending}" if shared and limit > 400 else ""
    shown = report.failures[:_MOST_DESCRIBED]
    own = (replace(f, output="") if uses[f.output] > 1 else f for f in shown)
    described = list(dict.fromkeys(map(_describe, own)))
    text = f"{report.failed} failed, {report.passed} passed."
    for index, description in enumerate(described):
        rest = f"\n… and {len(described) - index + len(report.failures) - len(shown)} more."
        if index and len(text) + 1 + len(description) + len(rest) + len(ending) > limit:
            return (text + rest + ending)[:limit]
        text += "\n" + description
    return (text + ending)[:limit]


def _output_lines(output: str) -> list[str]:
    lines = [_short(line) for line in _without_noise(output[-_OUTPUT_KEPT:]).splitlines()]
    if len(lines) <= _OUTPUT_LINES:
        return lines
    # A log or a clean-up often follows the lines that say what went wrong.
    values = [line for line in lines[:-_OUTPUT_LINES] if _TELLS_VALUES.search(line)]
    return [*values[-_OUTPUT_LINES // 2 :], "…", *lines[-_OUTPUT_LINES:]]


def last_printed(text: str) -> str:
    """As much of what a test printed as a failure keeps."""
    lines = re.sub(r"(?m)^npm (?:warn|notice) .*", "", text[-10 * _OUTPUT_KEPT :]).splitlines()
    return _tail("\n".join(line.rstrip() for line in lines if line.strip()), _OUTPUT_KEPT)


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
    if failure.output and failure.output != failure.error:
        lines += ["printed:", *(f"  {line}" for line in _output_lines(failure.output))]
    return "\n  ".join(
        _short(_without_noise(line)) for line in [f"FAILED {failure.test}".strip(), *lines]
    )


def _short(line: str) -> str:
    return line if len(line) <= _LINE_LENGTH else line[: _LINE_LENGTH - 1] + "…"


def _tail(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    tail = text[len(text) - limit + 2 :]
    return ("…\n" + (tail.partition("\n")[2] or tail))[:limit]


def from_traceback(test: str, text: str, message: str = "") -> Failure:
    """From a plain Python traceback, or from whatever another runner wrote."""
    text = text.rpartition(_TRACEBACK)[2]
    frames = list(_FRAME.finditer(text))
    if not frames or "Failed example:" in text:
        body = [line for line in text.strip().splitlines() if not re.match(r"\s*at |\d{3} ", line)]
        error = "\n".join(body if message in text else [message, *body]).strip() or message
        return Failure(test, error, "", *compared_values(error, ""))
    after = text[frames[-1].end() :].splitlines()
    error = "\n".join(line for line in after if line.strip(" ^~")).strip()
    own = [frame for frame in frames if not LIBRARY_PATH.search(frame[1])] or frames
    line = own[0][3] or ""
    where = f"{own[-1][1]}:{own[-1][2]}"
    if own[-1] is not own[0] and own[-1][3]:
        where += f": {own[-1][3]}"
    return Failure(test, error, "", *compared_values(error, line), line, where)


def compared_values(error: str, line: str, arguments: str = "") -> tuple[str, str]:
    """The expected and the actual value. `line` is the line of the test that failed."""
    for pattern in _COMPARISONS:
        if match := re.search(pattern, error[:1000], re.MULTILINE):
            values, side = (match["expected"], match["actual"]), expected_side(line, arguments)
            # Wrong labels would send the worker after the very value that it must not give.
            return ("", "") if side is None else values if side == "right" else values[::-1]
    return "", ""


def strip_terminal_codes(output: str) -> str:
    """The text as a terminal would leave it, without colour, and with no endless line."""
    lines = _ESCAPES.sub("", output).split("\n")
    shown = (line.rstrip("\r").rpartition("\r")[2][:_LONGEST_LINE] for line in lines)
    return _CONTROLS.sub("", "\n".join(shown))


def _without_noise(text: str) -> str:
    """Without timings, addresses and the made-up names of temporary files."""
    places = {"/tmp", "/var/tmp", "/dev/shm", tempfile.gettempdir().rstrip(os.sep)}
    temporary = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    made_up = r"(?:/(?:pytest-|popen-gw|tmp|iterant-)[\w.-]*)*"
    text = re.sub(rf"(?<![\w.])(?:/private)?(?:{temporary})/[\w.-]*[\w]{made_up}", "<tmp>", text)
    for pattern, replacement in _NOISE:
        text = re.sub(pattern, replacement, text)
    return text
