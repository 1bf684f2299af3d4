"""A batch from the command line: its progress, Ctrl-C, the closing table and the exit code."""

import asyncio
import shutil
import sys
import tempfile
import time
from collections import deque
from dataclasses import fields
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from iterant import events
from iterant.cli import summary
from iterant.cli.running import EXIT_CODES
from iterant.cli.stored import print_json
from iterant.cli.terminal import amount, one_line
from iterant.cli.view import open_screen
from iterant.fronts.batch.dispatch import ConcurrencyLimit
from iterant.fronts.batch.manifest import Result
from iterant.fronts.batch.progress import Progress
from iterant.fronts.batch.runner import BatchOutcome, BatchRunner, BatchSpec, Reporter
from iterant.fronts.signals import until_signalled

MOST_LINES = 20  # of each kind: a fault that every task has must not fill the screen
LOG_SECONDS = 10
THROTTLED = "The service is refusing calls, so fewer tasks run at once for a while."


def run_batch(flags: dict[str, Any]) -> int:
    if flags["tasks"] != "-" and not Path(flags["tasks"]).is_fifo():
        return _run(flags)
    # A sheet is read more than once, which a pipe cannot be.
    with tempfile.TemporaryDirectory() as folder, click.open_file(flags["tasks"], "rb") as pipe:
        with Path(folder, "input").open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        return _run(flags | {"tasks": copy.name})


def _run(options: dict[str, Any]) -> int:
    as_json = options.pop("as_json", False)
    own = {f.name: options.pop(f.name) for f in fields(BatchSpec) if f.name in options}
    view = _BatchView()
    spec = BatchSpec(**own, options=options | {"on_event": view.on_event}, folder=Path.cwd())
    runner = BatchRunner(spec, view)
    try:
        outcome = asyncio.run(until_signalled(runner.run()))
    except asyncio.CancelledError:
        if runner.outcome is None:
            raise KeyboardInterrupt from None
        outcome = runner.outcome
    finally:
        view.close()
    if as_json:
        print_json(outcome.to_dict())
    else:
        print(_closing_table(outcome), flush=True)
    if outcome.reason:
        print(f"iterant: {one_line(outcome.reason)}", file=sys.stderr)
    if advice := _advice(outcome):
        print(advice, file=sys.stderr)
    return 0 if outcome.ok else EXIT_CODES.get(outcome.stopped or "", 1)


def _closing_table(outcome: BatchOutcome) -> str:
    width = len(f"{outcome.total:,}")

    def rows(counts: dict[str, int]) -> list[str]:
        return [
            f"  {count:>{width},}  {count / outcome.total:>6.1%}  {one_line(name, 100)}"
            for name, count in counts.items()
        ]

    done = outcome.statuses.get("done", 0)
    lines = [
        "═══ BATCH COMPLETE ═══" if not outcome.stopped else "═══ BATCH STOPPED ═══",
        f"Done: {done:,} of {outcome.total:,}, {outcome.verified:,} verified by executed checks",
    ]
    if outcome.warned:
        lines.append(f"With WARNINGS: {outcome.warned:,}; the results have them under `warnings`")
    if done < outcome.total:
        lines += ["", "Tasks:", *rows(outcome.statuses)]
    if outcome.failed_criteria:
        lines += ["", "Criteria that fail most:", *rows(outcome.failed_criteria)]
    spent = f"; {summary.spent(outcome.usage)}" if outcome.usage.calls else ""
    return "\n".join([*lines, "═" * 22, f"Results are in {one_line(str(outcome.out))}{spent}."])


def _advice(outcome: BatchOutcome) -> str:
    if outcome.stopped:
        return "To go on, run the command again. It repeats no finished work."
    if "needs_input" in outcome.statuses:
        return 'Answer with `iterant resume RUN --answer "…"`, then run the command again.'
    if "max_iterations" in outcome.statuses:
        return "For more tries, raise --max (or a row's own max) and run the command again."
    return ""


if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live


class _BatchView(Reporter):
    """Progress on standard error: a bar on a terminal, and a line now and then in a log."""

    _progress: Progress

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

    def started(self, progress: Progress, limit: ConcurrencyLimit) -> None:
        self._progress = progress
        self._started = time.monotonic()
        if progress.waiting:
            self._line(
                f"Running {progress.waiting:,} of {progress.total:,}, {limit.allowed} at a time."
            )
        if progress.waiting and self._screen.streams:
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
            if not self._live and (now - self._logged > LOG_SECONDS or not self._progress.waiting):
                self._logged = now
                self._line(f"{self._count()}  {self._figures()}")

    def on_event(self, event: events.Event) -> None:
        """Of the runs' own events, only what holds up or concerns them all."""
        if isinstance(event, events.Progress):
            self._show_download(event)
        elif isinstance(event, events.Notice) and len(self._notices) < MOST_LINES:
            if event.draft and not event.outage:
                return
            # Each retry names another wait, so an outage is told once for each kind.
            key = event.outage or event.text
            if key not in self._notices:
                self._notices.add(key)
                self._line(THROTTLED if event.outage == "throttled" else event.text, "dim")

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

        progress, top = self._progress, Table.grid(padding=(0, 2))
        bar = ProgressBar(progress.total, progress.total - progress.waiting, width=40)
        top.add_row(bar, Text(f"{self._count()}  {progress.running} running"))
        return Group(top, Text(one_line(self._download) or self._figures(), "dim"))

    def _count(self) -> str:
        return f"{self._progress.total - self._progress.waiting:,}/{self._progress.total:,}"

    def _figures(self) -> str:
        progress, usage = self._progress, self._progress.usage
        ended = progress.total - progress.waiting
        parts = [f"{progress.done * 100 // ended}% pass"] if ended else []
        parts.append(f"{usage.input_tokens + usage.output_tokens:,} tokens")
        if usage.cost:
            parts.append(f"${usage.cost:.4f}")
        if self._endings and progress.waiting:
            each = (time.monotonic() - self._started) / len(self._endings)
            parts.append(f"{timedelta(seconds=round(each * progress.waiting))} left")
        return ", ".join(parts)
