"""Standard error on a terminal: streaming, colour, tables and a spinner."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.status import Status
from rich.table import Table
from rich.text import Text

from iterant.cli.terminal import GUTTER, Cell, Screen, amount, one_line, printable


@dataclass(frozen=True)
class _Countdown:
    """The spinner draws it afresh each time."""

    until: float

    def __rich__(self) -> Text:
        left = timedelta(seconds=max(0, math.ceil(self.until - time.time())))
        return Text(f"{left} left · Ctrl-C stops the run, and it can be resumed", "dim")


class LiveScreen(Screen):
    streams = True

    def __init__(self) -> None:
        super().__init__()
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False)
        self._status: Status | None = None
        self._column = 0  # of the streamed line; 0 when none is open

    def line(self, text: str = "", style: str = "") -> None:
        self.settle()
        self._console.print(Text(printable(text), style), soft_wrap=True)

    def item(self, head: str, text: str, style: str = "") -> None:
        room = max(self._console.width - cell_len(head) - 1, 10)
        for part in Text(printable(text)).wrap(self._console, room):
            super().item(head, part.plain.rstrip(), style)
            head = " " * cell_len(head)

    def stream(self, text: str) -> None:
        self._stop_spinner()
        for index, piece in enumerate(printable(text).split("\n")):
            if index:
                self._console.out("" if self._column else GUTTER, style="dim")
                self._column = 0
            if not piece:
                continue
            # Wrapping here, at a token's edge, keeps the gutter on every line.
            if self._column + cell_len(piece) > self._console.width - 8 and piece[0] == " ":
                self.settle()
                piece = piece[1:]
            if not self._column:
                self._console.out(GUTTER, style="dim", end="")
                self._column = len(GUTTER)
            self._console.out(piece, end="")
            self._column += cell_len(piece)

    def table(self, rows: Sequence[Sequence[Cell]]) -> None:
        self.settle()
        table = Table.grid(padding=(0, 2))
        for index in range(max(map(len, rows), default=0)):
            table.add_column(overflow="fold", no_wrap=not index)
        for row in rows:
            table.add_row(*(Text(one_line(text), style) for text, style in row))
        self._console.print(Padding(table, (0, 0, 0, 2), expand=False))

    def waiting(self, activity: str) -> None:
        self._spin(Text(one_line(activity, max(self._console.width - 4, 10)), "dim"))

    def countdown(self, until: float) -> None:
        self._spin(_Countdown(until))

    def _spin(self, shown: RenderableType) -> None:
        if self._status is None:
            self.settle()
            self._status = self._console.status(shown, refresh_per_second=6)
            self._status.start()
        self._status.update(shown)

    def progress(self, label: str, done: int, total: int | None) -> None:
        self.waiting(amount(label, done, total))

    def settle(self) -> None:
        self._stop_spinner()
        if self._column:
            self._console.out("")
            self._column = 0

    def _stop_spinner(self) -> None:
        if self._status is not None:
            self._status.stop()
            self._status = None
