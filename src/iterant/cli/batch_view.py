"""A batch's progress on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections import deque
from datetime import timedelta
from typing import TYPE_CHECKING

from iterant import events
from iterant.cli.terminal import amount, one_line, open_screen
from iterant.fronts.batch.pace import Pace, is_pushback
from iterant.fronts.batch.plan import Result
from iterant.fronts.batch.sitting import Watcher
from iterant.fronts.batch.tally import Tally

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

MOST_LINES = 20  # of each kind: a fault that every task has must not fill the screen
LOG_SECONDS = 10


class BatchView(Watcher):
    _tally: Tally
    _pace: Pace

    def __init__(self) -> None:
        self._screen = open_screen()
        self._live: Live | None = None
        self._notices: set[str] = set()
        self._short = 0
        self._download = ""
        self._started = self._logged = time.monotonic()
        self._endings: deque[float] = deque(maxlen=1000)

    def note(self, sentence: str) -> None:
        self._line(sentence)

    def warn(self, sentence: str) -> None:
        self._line(sentence, "yellow")

    def began(self, tally: Tally, pace: Pace) -> None:
        self._tally, self._pace = tally, pace
        self._started = time.monotonic()
        if tally.waiting:
            self._line(f"Running {tally.waiting:,} of {tally.total:,}, {pace.allowed} at a time.")
        if tally.waiting and self._screen.streams:
            from rich.console import Console
            from rich.live import Live

            console = Console(file=sys.stderr, markup=False, emoji=False, highlight=False)
            self._live = Live(
                console=console, get_renderable=self._bar, refresh_per_second=4, transient=True
            )
            self._live.start()

    def ended(self, result: Result) -> None:
        if result["status"] not in ("done", "cancelled"):
            self._short += 1
            if self._short <= MOST_LINES:
                said = f"{result['id']}: {result['status']}. {result['reason']}"
                self._line(said if result["run"] else result["reason"], "yellow")
            elif self._short == MOST_LINES + 1:
                self._line("More tasks end short; the results say why, under `reason`.", "yellow")
        if result["run"]:
            now = time.monotonic()
            if len(self._endings) == self._endings.maxlen:
                self._started = self._endings[0]
            self._endings.append(now)
            if not self._live and (now - self._logged > LOG_SECONDS or not self._tally.waiting):
                self._logged = now
                self._line(f"{self._count()}  {self._figures()}")

    def hear(self, event: events.Event) -> None:
        """Of the runs' own events, only what holds up or concerns them all."""
        if isinstance(event, events.Progress):
            self._show_download(event)
        elif isinstance(event, events.Notice) and len(self._notices) < MOST_LINES:
            text = event.text.partition(" Trying again in ")[0]
            if is_pushback(text):
                text = "The service is refusing calls, so fewer tasks run at once for a while."
            if text not in self._notices:
                self._notices.add(text)
                self._line(text, "dim")

    def close(self) -> None:
        if self._live:
            self._live.stop()

    def _show_download(self, event: events.Progress) -> None:
        if not self._live:
            self._screen.progress(event.label, event.done, event.total)
        else:
            finished = event.done == event.total
            self._download = "" if finished else amount(event.label, event.done, event.total)

    def _line(self, text: str, style: str = "") -> None:
        if self._live:
            self._live.console.print(one_line(text, 400), style=style, soft_wrap=True)
        else:
            self._screen.line(one_line(text, 400), style)

    def _bar(self) -> "RenderableType":
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        tally, top = self._tally, Table.grid(padding=(0, 2))
        bar = ProgressBar(tally.total, tally.total - tally.waiting, width=40)
        top.add_row(bar, Text(f"{self._count()}  {tally.running} running"))
        return Group(top, Text(one_line(self._download) or self._figures(), "dim"))

    def _count(self) -> str:
        return f"{self._tally.total - self._tally.waiting:,}/{self._tally.total:,}"

    def _figures(self) -> str:
        tally, usage = self._tally, self._tally.usage
        ended = tally.total - tally.waiting
        parts = [f"{tally.done * 100 // ended}% pass"] if ended else []
        parts.append(f"{usage.input_tokens + usage.output_tokens:,} tokens")
        if usage.cost:
            parts.append(f"${usage.cost:.4f}")
        if self._endings and tally.waiting:
            each = (time.monotonic() - self._started) / len(self._endings)
            parts.append(f"{timedelta(seconds=round(each * tally.waiting))} left")
        return ", ".join(parts)
