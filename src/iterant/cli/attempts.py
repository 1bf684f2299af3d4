"""The attempts of `optimize`: as lines and a chart for a terminal, and as a table for a sheet."""

import csv
import io
import math
from collections.abc import Iterable, Sequence

from iterant import events
from iterant.cli.terminal import Screen, one_line
from iterant.errors import UsageError
from iterant.store.runs import Record
from iterant.wording import as_cell, quantity

HEIGHT, MOST_ATTEMPTS = 8, 30
WIDE_RANGE = 20  # the highest over the lowest, from which the scale is logarithmic
LEGEND = "● kept  ○ dropped  × no number  ░ the best, and its noise"
COLUMNS = "attempt draft metric value unit kept reason best noise measurements change"


class MetricView:
    """A terminal gets the chart after each attempt, and a log gets it once."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._rows: list[events.Measured] = []

    def show(self, event: events.Event) -> None:
        live = self._screen.streams
        if isinstance(event, events.Measured):
            self._rows = [*(self._rows if event.iteration else ()), event]
            self._screen.line(one_line(_fate(event)), "green" if event.kept else "yellow")
        if isinstance(event, events.Measured if live else events.RunEnded) and self._rows[1:]:
            for line in chart(self._rows[-MOST_ATTEMPTS:]):
                self._screen.line(line, "cyan")


def _fate(row: events.Measured) -> str:
    number = "" if row.value is None else f" {row.name} is {quantity(row.value, row.unit)}"
    count = f", from {row.measurements} measurements" if row.measurements > 1 else ""
    if not row.iteration:
        rounded = quantity(float(f"{row.noise:.2g}"), row.unit)
        noise = f"varies by about ±{rounded}" if row.noise else "does not vary"
        return f"At the start{number}{count}, and {noise}."
    which = f"#{row.iteration}" + (f" draft {row.draft}" if row.draft else "")
    fate = f"{which} is {'kept' if row.kept else 'dropped'}: {row.reason.rstrip('.')}."
    return fate + (number and f" With it,{number}{count}.")


def chart(rows: Sequence[events.Measured]) -> list[str]:
    values = [row.value for row in rows if row.value is not None] + [row.best for row in rows]
    is_log = min(values) > 0 and max(values) > WIDE_RANGE * min(values)
    edges = [] if is_log else [row.best + side * row.noise for row in rows for side in (-1, 1)]
    low, high = min(values + edges), max(values + edges)
    scale = math.log if is_log else float

    def level(value: float) -> int:
        above = scale(min(max(value, low), high)) - scale(low)
        return round(above / (scale(high) - scale(low) or 1) * (HEIGHT - 1))

    def cell(row: events.Measured, height: int) -> str:
        in_band = level(row.best - row.noise) <= height <= level(row.best + row.noise)
        ground = "░" if in_band else " "
        if row.value is not None and level(row.value) == height:
            return ("●" if row.kept else "○") + ground
        return ground * 2

    unit = rows[0].unit
    labels = {HEIGHT - 1: quantity(high, unit), 0: quantity(low, unit)}
    width = max(map(len, labels.values())) + 2
    lines = [
        f"{labels.get(height, ''):>{width}} │" + "".join(cell(row, height) for row in rows)
        for height in reversed(range(HEIGHT if high > low else 1))
    ]
    axis = "".join("×─" if row.value is None else "──" for row in rows)
    span = f"#{rows[0].iteration} to #{rows[-1].iteration}" + ", on a log scale" * is_log
    return [*map(str.rstrip, lines), f"{'':>{width}} └{axis} {span}", f"{'':>{width}}  {LEGEND}"]


def as_tsv(record: Record, happened: Iterable[events.Event]) -> str:
    if record.strategy != "optimize":
        raise UsageError(f"--tsv is for a run of optimize, and {record.id} is not one.")
    table = io.StringIO()
    writer = csv.writer(table, delimiter="\t", lineterminator="\n")
    writer.writerow(COLUMNS.split())
    for row in happened:
        if isinstance(row, events.Measured):
            cells = [
                *(row.iteration, row.draft or None, row.name, row.value, row.unit),
                *("yes" if row.kept else "no", row.reason, row.best, row.noise),
                *(row.measurements, row.summary),
            ]
            writer.writerow(as_cell(one_line(c)) if isinstance(c, str) else c for c in cells)
    return table.getvalue()
