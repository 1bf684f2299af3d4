"""Rows that can be run, but may not be what their owner meant. Each kind is mentioned once."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from iterant.fronts.batch.rows import OWN_COLUMNS, Row

_TOTALS = re.compile(r"(?:grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)
_MOST_COLUMNS = 1000


def with_doubts(
    rows: Iterable[Row], used: Sequence[str], warn: Callable[[str], None]
) -> Iterator[Row]:
    """The same rows. `used` names the columns that make the task."""
    blanks: Counter[str] = Counter()
    first_blank: dict[str, str] = {}
    columns: set[str] = set()
    last = None
    for last in rows:
        if len(columns) < _MOST_COLUMNS:
            columns.update(last.cells)
        empty = [column for column in used if _is_blank(last.cells.get(column))]
        for column in empty if len(empty) < len(used) else ():  # else it is a bad row
            blanks[column] += 1
            first_blank.setdefault(column, last.place)
        yield last
    for column, count in blanks.items():
        others = f" (and in {count - 1:,} more)" * (count > 1)
        warn(f"{first_blank[column]} has nothing under {column}{others}, so its task has a gap.")
    filled = (cell for cell in last.cells.values() if not _is_blank(cell)) if last else iter(())
    if last and _TOTALS.fullmatch(str(next(filled, "")).strip()):
        warn(f"{last.place} looks like a row of totals; remove it if it is no task.")
    absent = [column for column in OWN_COLUMNS if column not in columns]
    for column in sorted(columns - {*used, *OWN_COLUMNS}):
        for near in difflib.get_close_matches(column[:50], absent, 1, 0.8):
            warn(f"the column {column!r} is not read; did you mean {near}?")


def _is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())
