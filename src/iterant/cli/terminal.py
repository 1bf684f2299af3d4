"""Writing to standard error, as a terminal or a pipe. Untrusted text cannot control either."""

import re
import sys
from collections.abc import Sequence
from typing import TextIO

# Control characters can move the cursor or retitle the window; direction marks reorder a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
GUTTER = "  │ "  # before a model's lines, so that they cannot pass for iterant's own
Cell = tuple[str, str]  # text and style


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, length: int | None = None) -> str:
    line = " ".join(printable(text).split())
    return line if length is None or len(line) <= length else f"{line[: length - 1]}…"


class Screen:
    """Plain lines, for a pipe or a log."""

    streams = False

    def __init__(self, file: TextIO | None = None) -> None:
        self._file = file or sys.stderr
        self._reported: tuple[str, int] | None = None

    def line(self, text: str = "", style: str = "") -> None:
        print(printable(text), file=self._file, flush=True)

    def item(self, head: str, text: str, style: str = "") -> None:
        """A line whose text, where a terminal wraps it, stays clear of its head."""
        self.line(f"{head} {text}", style)

    def quote(self, text: str, style: str = "") -> None:
        for line in printable(text).strip("\n").split("\n"):
            self.line(GUTTER + line, style)

    def stream(self, text: str) -> None:
        """A piece of a reply. A pipe gets the whole reply at its end instead."""

    def table(self, rows: Sequence[Sequence[Cell]]) -> None:
        for first, *rest in rows:
            self.line(f"  {first[0]} " + " — ".join(one_line(text) for text, _ in rest if text))

    def waiting(self, activity: str) -> None:
        """Show that something slow is going on."""

    def countdown(self, until: float) -> None:
        """Show the time that is left until this moment, in seconds since the epoch."""

    def progress(self, label: str, done: int, total: int | None) -> None:
        step = (label, done * 10 // total if total else done // 200_000_000)
        if step != self._reported:
            self._reported = step
            self.line(amount(label, done, total))

    def settle(self) -> None:
        """End whatever is in motion, so that the next output starts on a clean line."""


def amount(label: str, done: int, total: int | None) -> str:
    of = f" of {total / 1e6:,.0f} MB ({done * 100 // total}%)" if total else " MB"
    return f"{label}: {done / 1e6:,.0f}{of}"
