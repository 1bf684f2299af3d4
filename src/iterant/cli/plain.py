"""Other people's text, made safe to print."""

import re

# Control characters can move the cursor or retitle the window; direction marks reorder a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, length: int | None = None) -> str:
    line = " ".join(printable(text).split())
    return line if length is None or len(line) <= length else f"{line[: length - 1]}…"
