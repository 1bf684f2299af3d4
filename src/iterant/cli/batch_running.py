"""A batch from the command line: Ctrl-C, the closing table and the exit code."""

import asyncio
import shutil
import sys
import tempfile
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from iterant.cli import summary
from iterant.cli.batch_view import BatchView
from iterant.cli.running import EXIT_CODES
from iterant.cli.stored import print_json
from iterant.cli.terminal import one_line
from iterant.fronts.batch.sitting import Order, Sitting
from iterant.fronts.batch.tally import BatchOutcome
from iterant.fronts.signals import until_signalled


def run_batch(flags: dict[str, Any]) -> int:
    if flags["tasks"] != "-" and not Path(flags["tasks"]).is_fifo():
        return _run(flags)
    # A sheet is read more than once, which a pipe cannot be.
    with tempfile.TemporaryDirectory() as folder, click.open_file(flags["tasks"], "rb") as pipe:
        with Path(folder, "input").open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        return _run(flags | {"tasks": copy.name})


def _run(flags: dict[str, Any]) -> int:
    options = {name: value for name, value in flags.items() if value not in (None, ())}
    as_json = options.pop("as_json", False)
    own = {f.name: options.pop(f.name) for f in fields(Order) if f.name in options}
    view = BatchView()
    order = Order(**own, options=options | {"on_event": view.hear}, folder=Path.cwd())
    sitting = Sitting(order, view)
    try:
        outcome = asyncio.run(until_signalled(sitting.run()))
    except asyncio.CancelledError:
        if sitting.outcome is None:
            raise KeyboardInterrupt from None
        outcome = sitting.outcome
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
