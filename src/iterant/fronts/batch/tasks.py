"""From a row to a task. All that a row holds is data."""

import ast
import contextlib
import difflib
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from iterant.api import arguments
from iterant.errors import UsageError
from iterant.fronts.batch.openai_requests import ignored_fields, is_request, read_request
from iterant.fronts.batch.sheets import OWN_COLUMNS, Row, Unreadable, column_name
from iterant.task.parse import split_criteria
from iterant.wording import some

STRATEGIES = ("iterate", "goal", "explore", "ask")
_split = lru_cache(maxsize=64)(split_criteria)
# Braces around anything with a quote or a line break in it are JSON or code, and stay as they are.
_PIECE = re.compile(r"""(\{\{|\}\}|\{(?=[^{}]*\w)[^{}"\n]{1,200}\})""")
_LONGEST_TEMPLATE = 100_000
_TOTALS = re.compile(r"(?:grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)
_MOST_COLUMNS = 1000


@dataclass(frozen=True)
class Task:
    place: str
    id: str | int | None = None
    text: str = ""
    strategy: str = "iterate"
    criteria: list[str] = field(default_factory=list)
    max_iterations: int | None = None
    problem: str = ""  # why it cannot be run
    # What a request in OpenAI's format says besides.
    is_request: bool = False
    system: str = ""
    schema: dict[str, Any] | None = None
    sampling: dict[str, Any] = field(default_factory=dict)


class Template:
    """`Describe {name}`. This is not `str.format`, which would reach into attributes."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or len(text) > _LONGEST_TEMPLATE:
            raise UsageError(
                f"The template must be text of at most {_LONGEST_TEMPLATE:,} characters."
            )
        self._pieces: list[tuple[str, bool]] = []  # text, and whether it names a column
        doubled = 0
        for index, piece in enumerate(_PIECE.split(text)):
            if index % 2 == 0:
                self._pieces.append((piece, False))
            elif piece == "{{":
                doubled += 1
                self._pieces.append(("{", False))
            elif piece == "}}":  # without an opening pair, it closes two JSON objects
                self._pieces.append(("}" if doubled else piece, False))
                doubled = max(doubled - 1, 0)
            else:
                self._pieces.append((column_name(piece[1:-1]), True))
        self.columns = tuple(dict.fromkeys(name for name, is_column in self._pieces if is_column))
        if not self.columns:
            raise UsageError('The template names no column; write one as in "Describe {name}".')

    def fill(self, cell: Callable[[str], str]) -> str:
        return "".join(cell(text) if is_column else text for text, is_column in self._pieces)


def read_task(row: Row, template: Template | None, strategy: str) -> Task:
    # A column that the template uses is its data, even if it is called `max`.
    taken = template.columns if template else ()
    own = Row(row.place, {name: cell for name, cell in row.cells.items() if name not in taken})
    name = None
    try:
        if row.problem:
            raise UsageError(row.problem)
        requested = template is None and is_request(row.cells)
        column = "custom id" if requested else "id"
        given = row.cells.get(column)
        name = given if type(given) is int else _text(row, column) or None
        strategy = strategy_named(_text(own, "strategy") or strategy)
        said: dict[str, Any]
        if requested:
            said = vars(read_request(row.cells)) | {"is_request": True}
        else:
            said = {"text": _wording(row, template)}
        return Task(
            row.place,
            name,
            strategy=strategy,
            criteria=_criteria(own),
            max_iterations=_max(own),
            **said,
        )
    except UsageError as error:
        return Task(row.place, name, problem=str(error))


def strategy_named(name: object) -> str:
    if (strategy := column_name(str(name)).rstrip(".")) not in STRATEGIES:
        raise UsageError(f"There is no strategy {name!r:.60}; use {', '.join(STRATEGIES)}.")
    return strategy


def _wording(row: Row, template: Template | None) -> str:
    if template is None:
        if text := _text(row, "task"):
            return text
        raise UsageError("It has no task; say under `task` what is to be done, or give --template.")
    if missing := [column for column in template.columns if column not in row.cells]:
        raise UsageError(f"It has no {missing[0]!r}; add it, or correct the template.")
    if not any(_text(row, column) for column in template.columns):
        raise UsageError(f"It has nothing under {' or '.join(template.columns)}; fill that in.")
    return arguments.text_of(template.fill(lambda column: _text(row, column)), "task")


def _text(row: Row, column: str) -> str:
    cell = row.cells.get(column)
    if isinstance(cell, Unreadable):
        raise UsageError(f"Its {column} {cell.why}.")
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):  # a data frame's blank
        return ""
    if isinstance(cell, dict | list | bool):
        cell = json.dumps(cell, ensure_ascii=False, default=str)
    return arguments.text_of(str(cell), column).strip()


def _criteria(row: Row) -> list[str]:
    listed: Any = row.cells.get("criteria")
    if not isinstance(listed, list | tuple | dict) and not callable(listed):
        text = _text(row, "criteria")
        listed = _split(text) if not text.startswith("[") else _listed(text)
    if not isinstance(listed, list | tuple) or not all(isinstance(c, str) for c in listed):
        raise UsageError("Its criteria must be words, or a list of them; write them so.")
    return [arguments.text_of(words, "criterion").strip() for words in listed if words.strip()]


def _listed(text: str) -> Any:
    """A list that was exported into one cell."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text)
    return _split(text)


def _max(row: Row) -> int | None:
    if not (text := _text(row, "max")):
        return None
    # Not 1.000, which is a thousand to many.
    plain = re.fullmatch(r"\+?\d{1,9}(?:[.,]0{1,2})?|\d(?:[.,]\d{1,20})?[eE]\+?0?\d", text)
    number = float(text.replace(",", ".")) if plain else 0.0
    if number < 1 or not number.is_integer():
        raise UsageError(f"Its max is {text!r:.60}; give a whole number of 1 or more.")
    return int(number)


def with_warnings(
    rows: Iterable[Row], used: Sequence[str], warn: Callable[[str], None]
) -> Iterator[Row]:
    """The same rows, with one warning for each kind that can be run but may be a mistake.

    `used` names the columns that make the task.
    """
    blanks: Counter[str] = Counter()
    first_blank: dict[str, str] = {}
    columns: set[str] = set()
    ignored: dict[str, None] = {}
    last = None
    for last in rows:
        if "task" in used and is_request(last.cells) and len(ignored) < _MOST_COLUMNS:
            ignored |= dict.fromkeys(ignored_fields(last.cells))
        if len(columns) < _MOST_COLUMNS:
            columns.update(last.cells)
        empty = [column for column in used if _is_blank(last.cells.get(column))]
        for column in empty if len(empty) < len(used) else ():  # else it is a bad row
            blanks[column] += 1
            first_blank.setdefault(column, last.place)
        yield last
    if ignored:
        advice = "; --model chooses the model" * ("model" in ignored)
        warn(f"these fields of the requests are ignored: {some([*ignored], 20)}{advice}.")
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
