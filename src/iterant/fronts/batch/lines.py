"""A text file's lines, one at a time, however it was saved."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from iterant.errors import UsageError
from iterant.text_files import detect_encoding

LONGEST_LINE = 8_000_000  # characters
_BLOCK = 1 << 16


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """A code fence around the whole, as a chat gives it, reads as blank lines."""
    lines = _lines(path, encoding)
    first = next(lines, "")
    if not re.fullmatch(r"```\w*\s*", first):
        yield from chain([first], lines)
        return
    yield "\n"
    held: list[str] = []  # a fence closes the whole only if nothing follows it
    for line in lines:
        if line.strip():
            yield from held
            held.clear()
        held.append(line)
    if held and held[0].strip() != "```":
        yield from held


def _lines(path: Path, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding) as file:
        for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE + 1), ""), 1):
            if len(line) > LONGEST_LINE:
                raise UsageError(
                    f"{path.name}, line {number} is over {LONGEST_LINE:,} characters; "
                    "put one task on each line."
                )
            # Files that were joined have a mark in the middle, DOS tools end one with Ctrl-Z, and
            # exports of fixed width pad with NUL.
            yield line.lstrip("\ufeff").removesuffix("\x1a").replace("\0", "")


def find_encoding(path: Path) -> str:
    """The whole file is tried, since its only accent may be on its last line."""
    with path.open("rb") as file:
        start = file.read(_BLOCK)
    for encoding in (detect_encoding(start) if b"\0" in start else None, "utf-8", "cp1252"):
        if encoding and _decodes(path, encoding):
            if encoding == "cp1252":
                _refuse_a_mixture(path)
            return encoding
    raise UsageError(f"{path.name} is not text in a known encoding; save it as UTF-8.")


def _decodes(path: Path, encoding: str) -> bool:
    try:
        with path.open(encoding=encoding) as file:
            # Nearly any bytes decode in the other encodings, so there a NUL shows a wrong guess.
            blocks = iter(lambda: file.read(_BLOCK), "")
            return not any("\0" in block and encoding != "utf-8" for block in blocks)
    except UnicodeError:
        return False


def _refuse_a_mixture(path: Path) -> None:
    """Read as Windows-1252, the lines that are UTF-8 would be garbled without a word."""
    first: dict[bool, int] = {}
    count = {True: 0, False: 0}
    for number, line in enumerate(read_lines(path, "latin-1"), 1):
        if not line.isascii():
            raw = line.encode("latin-1")
            is_utf8 = raw.decode(errors="ignore").encode() == raw
            first.setdefault(is_utf8, number)
            count[is_utf8] += 1
    # A rare line of Windows-1252 is valid UTF-8 by chance.
    if count[True] * 20 >= count[False] > 0:
        raise UsageError(
            f"{path.name} mixes encodings: line {first[True]} is UTF-8 and line {first[False]} "
            "is not; save all of it as UTF-8."
        )
