"""What every kind of sheet is read into, and finding the header of a table."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from iterant.errors import UsageError

OWN_COLUMNS = ("task", "id", "criteria", "strategy", "max")
HEADER_WITHIN = 50  # rows
_ALIASES = {"criterion": "criteria", "max iterations": "max"}


@dataclass(frozen=True)
class Unreadable:
    """In place of a cell or of a row that has no value to give."""

    why: str


@dataclass(frozen=True)
class Row:
    place: str  # such as "line 7"
    cells: Mapping[str, Any] = field(default_factory=dict)  # by `column_name`
    problem: str = ""


@lru_cache(maxsize=1024)
def column_name(written: str) -> str:
    """The same for every way of typing a heading."""
    folded = unicodedata.normalize("NFKC", written).casefold()
    visible = "".join(c for c in folded if unicodedata.category(c) != "Cf")
    name = " ".join(re.sub("[_-]", " ", visible).split()).strip("*:# ") or visible.strip()
    return _ALIASES.get(name, name)


def row_of(place: str, item: object) -> Row:
    """From a JSON value, or from what a program gave."""
    if isinstance(item, str):
        return Row(place, {"task": item})
    if not isinstance(item, Mapping):
        return Row(place, problem='It is not an object; write it like {"task": "…"}.')
    cells: dict[str, Any] = {}
    for key, value in item.items():
        name = column_name(str(key))
        cells[name] = Unreadable(f"is given twice; keep one {key!r}") if name in cells else value
    return Row(place, cells)


def header_score(cells: Sequence[Any] | Unreadable, needed: Sequence[str]) -> tuple[int, int]:
    """How many of the needed columns a row names, and how many that mean something at all."""
    names = set() if isinstance(cells, Unreadable) else {column_name(str(c)) for c in cells}
    return len(names & {*needed}), len(names & {*needed, *OWN_COLUMNS})


def no_header(name: str, top: Iterable[Sequence[Any] | Unreadable], needed: Sequence[str]) -> str:
    filled = [[str(c) for c in row if c] for row in top if not isinstance(row, Unreadable)]
    likely = max(filled, key=lambda row: (header_score(row, needed), len(row)), default=[])
    if not likely:
        return f"{name} is empty; put a header and one task a row in it."
    missing = next(column for column in needed if column not in map(column_name, likely))
    remedy = "name one so, or give --template" if missing == "task" else "correct the template"
    return f"{name} has no column {missing!r} among {', '.join(likely)[:200]!r}; {remedy}."


def table_rows(
    name: str, rows: Iterator[tuple[str, Sequence[Any] | Unreadable]], needed: Sequence[str]
) -> Iterator[Row]:
    """The first of `rows` is the header."""
    _, header = next(rows)
    assert not isinstance(header, Unreadable)
    names = [column_name(str(cell)) for cell in header]
    for column in (*needed, *OWN_COLUMNS):
        if names.count(column) > 1:
            raise UsageError(f"{name} has two columns called {column!r}; rename one.")
    for place, cells in rows:
        if isinstance(cells, Unreadable):
            yield Row(place, problem=cells.why)
        elif any(str(cell).strip() for cell in cells[len(names) :]):
            problem = (
                f"It has {len(cells)} cells and the header has {len(names)}; "
                "put double quotes around a cell that holds the separator."
            )
            yield Row(place, problem=problem)
        elif any(str(cell).strip() for cell in cells) and not _repeats(cells, names):
            yield Row(place, dict.fromkeys(names, "") | dict(zip(names, cells, strict=False)))


def _repeats(cells: Sequence[Any], names: list[str]) -> bool:
    """Sheets that were joined, or printed in pages, have their header again."""
    return len(cells) == len(names) and all(
        len(str(cell)) < 200 and column_name(str(cell)) == name
        for cell, name in zip(cells, names, strict=True)
    )
