"""CSV and TSV, with any usual separator."""

import csv
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from iterant.errors import UsageError
from iterant.fronts.batch.lines import LONGEST_LINE, read_lines
from iterant.fronts.batch.rows import (
    HEADER_WITHIN,
    Row,
    Unreadable,
    header_score,
    no_header,
    table_rows,
)

# With the first, a sheet of one column keeps its commas, which many programs leave unquoted.
_SEPARATORS = ("\x1f", ",", ";", "\t", "|")
_BAD_QUOTES = Unreadable(
    'Its double quotes do not pair up; put quotes around the whole cell, and write "" inside it.'
)


def read_delimited(path: Path, encoding: str, needed: Sequence[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    tops = {
        separator: [row for _, row in islice(_records(path, encoding, separator), HEADER_WITHIN)]
        for separator in _SEPARATORS
    }
    places = [(separator, index) for separator, top in tops.items() for index in range(len(top))]
    scores = {place: header_score(tops[place[0]][place[1]], needed) for place in places}
    best = max(places, key=lambda place: (scores[place], -place[1]), default=None)
    if best is None or scores[best][0] < len(needed):
        raise UsageError(no_header(path.name, (r for top in tops.values() for r in top), needed))
    separator, index = best
    yield from table_rows(
        path.name, islice(_records(path, encoding, separator), index, None), needed
    )


def _records(
    path: Path, encoding: str, separator: str
) -> Iterator[tuple[str, list[str] | Unreadable]]:
    feed, number = _Feed(read_lines(path, encoding)), 1
    reader = csv.reader(feed, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        feed.taken.clear()
        cells: list[str] | Unreadable
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            # A quote that is never closed must not swallow the rows after it.
            feed.keep_only_the_first()
            unquoted = separator in "\t\x1f"  # where many programs never quote at all
            cells = feed.taken[0].rstrip("\n").split(separator) if unquoted else _BAD_QUOTES
        yield f"line {number}", cells
        number += len(feed.taken)


class _Feed:
    """Lines for the reader, which can be handed back."""

    def __init__(self, lines: Iterator[str]) -> None:
        self.taken: list[str] = []
        self._lines = lines
        self._returned: deque[str] = deque()

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        self.taken.append(self._returned.popleft() if self._returned else next(self._lines))
        return self.taken[-1]

    def keep_only_the_first(self) -> None:
        self._returned.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]
