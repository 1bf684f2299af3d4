"""Picking the input, the expected and the actual value out of one failure's text."""

import re

from iterant.runners.report import Failure

_FRAME = re.compile(r'(?m)^ *File "(.+)", line (\d+).*(?:\n {4,}(\S.*))?')
_LIBRARY = re.compile(r"site-packages|[/\\]lib[/\\]python\d|^<frozen")
_COMPARISONS = (
    r"assert (?P<actual>.+?) (?:==|is(?! not)) (?P<expected>.+)",
    # unittest names neither side; by custom the value under test is the first.
    r"AssertionError: (?:\w+ differ: )?(?P<actual>.+?) != (?P<expected>.+?)(?: : .*| within .*)?$",
    r"(?i)expected:? ?<(?P<expected>.*)> but was:? ?<(?P<actual>.*)>",
    r"Expected: (?P<expected>.+)\n\s*Received: (?P<actual>.+)",
    r"Expected:\n +(?P<expected>.+)\nGot:\n +(?P<actual>.+)",
)
_LITERAL = re.compile(r"""(?:[-\d\s.,:()\[\]{}]|'[^']*'|"[^"]*"|True|False|None)+""")


def _sides(error: str, line: str) -> tuple[str, str]:
    """The expected and the actual value."""
    for pattern in _COMPARISONS:
        if match := re.search(pattern, error[:2000], re.MULTILINE):
            first = re.match(r"assert (.+?) ==|self\.assert\w+\((.+?), *[a-zA-Z_]", line)
            if first and _LITERAL.fullmatch(first[1] or first[2]):  # written the other way round
                return match["actual"], match["expected"]
            return match["expected"], match["actual"]
    return "", ""


def from_pytest(test: str, text: str, message: str = "") -> Failure:
    """From a traceback in any of pytest's styles, or from the one-line message alone."""
    blocks = re.findall(r"(?m)(?:^E(?: .*)?(?:\n|\Z))+", text)
    if not blocks:
        return from_traceback(test, text, message)
    lines = [line[1:].strip() for line in blocks[-1].splitlines()]
    error = "\n".join(line for line in lines if line and not re.search(r"[uU]se '?-v+'? to", line))
    marked = re.search(r"(?m)^> +(.+)", text) or re.search(r"(?m)^\S+:\d+: in .*\n +(.+)", text)
    line = marked[1].strip() if marked else ""
    places = re.findall(r"(?m)^(\S+:\d+):(?: |$)", text)
    own = [place for place in places if not _LIBRARY.search(place)]
    arguments = re.match(r"\s*((?:\w+ = .*\n)+)", text)
    inputs = (
        [a for a in arguments[1].splitlines() if not a.startswith("self = <")] if arguments else []
    )
    inputs += re.findall(r"(?m)^\+ +where .*? = ([\w.]+\(.*\))$", error)[:1]
    expected, actual = _sides(error, line)
    return Failure(test, error, ", ".join(inputs), expected, actual, line, "".join(own[-1:]))


def from_traceback(test: str, text: str, message: str = "") -> Failure:
    """From a plain Python traceback, or from whatever another runner wrote."""
    text = text.rpartition("Traceback (most recent call last):\n")[2]
    frames = list(_FRAME.finditer(text))
    if not frames or "Failed example:" in text:
        body = [line for line in text.strip().splitlines() if not re.match(r"\s*at |\d{3} ", line)]
        error = "\n".join(body if message in text else [message, *body]).strip() or message
        return Failure(test, error, "", *_sides(error, ""))
    after = text[frames[-1].end() :].splitlines()
    error = "\n".join(line for line in after if line.strip(" ^~")).strip()
    own = [frame for frame in frames if not _LIBRARY.search(frame[1])] or frames
    line = own[0][3] or ""
    where = f"{own[-1][1]}:{own[-1][2]}"
    if own[-1] is not own[0] and own[-1][3]:
        where += f": {own[-1][3]}"
    return Failure(test, error, "", *_sides(error, line), line, where)
