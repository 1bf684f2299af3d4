"""What the output of JavaScript's test runners has in common."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable

from iterant.reports import Failure
from iterant.runners.failures import compared_values, last_printed

_FRAME = re.compile(r"(?m)^ *(?:at (?:[^(\n]*\()?|❯ (?:\S+ )?)(?:file://)?([^\s()]+:\d+):\d+")
_STACK_OR_SOURCE = re.compile(r"(?m)^ *(?:at \S|❯ \S|>? *\d+ ?\|)")


def read_error(test: str, text: str, output: str = "") -> Failure:
    """From an error's message, followed by its stack and perhaps by a frame of the source."""
    message = textwrap.dedent(_STACK_OR_SOURCE.split(text, maxsplit=1)[0])
    error = "\n".join(line.rstrip() for line in message.splitlines() if line.strip())
    frames = (frame for frame in _FRAME.findall(text) if not re.search("node:|node_modules", frame))
    marked = re.search(r"(?m)^ *>? *\d+ ?\| (.*)\n *\| *\^", text)
    line = marked[1].strip() if marked else ""
    # node prints an assertion's two values as properties of the error.
    values = re.search(r"(?m)^ +actual: (.*),\n +expected: (.*),$", text)
    expected, actual = (values[2], values[1]) if values else compared_values(error, line)
    if not expected:
        expected, actual = _sides_of_diff(error)
    return Failure(test, error, "", expected, actual, line, next(frames, ""), last_printed(output))


def _sides_of_diff(error: str) -> tuple[str, str]:
    legend = (
        r"(?m)^ *(?:- Expected.*\n *\+ Received.*|\+ actual - expected.*|(\+ expected - actual))$"
    )
    parts = re.split(legend, error)
    if len(parts) == 1:
        return "", ""
    swapped, lines = parts[-2], textwrap.dedent(parts[-1]).splitlines()
    minus, plus = (
        " ".join(line[1:].strip() for line in lines if line.startswith((" ", sign)))
        for sign in "-+"
    )
    return (plus, minus) if swapped else (minus, plus)


def tally(summary: str) -> Counter[str]:
    """The counts in a line such as `2 failed, 1 passed`."""
    return Counter({word: int(n) for n, word in re.findall(r"(\d{1,9}) ([a-z]+)", summary)})


def outline(lines: Iterable[str], test: str) -> list[str]:
    """The ids of the lines that match `test`, whose group is the name, under indented headings."""
    headings: dict[int, str] = {}
    ids = []
    for line in lines:
        indent = len(line) - len(line.lstrip(" "))
        if found := re.fullmatch(test, line.strip()):
            above = [heading for depth, heading in headings.items() if depth < indent]
            ids.append(" > ".join([*above, found[1]]))
        elif line.strip() and 0 < indent < 40 and indent % 2 == 0:
            headings = {depth: heading for depth, heading in headings.items() if depth < indent}
            headings[indent] = line.strip()
    return ids
