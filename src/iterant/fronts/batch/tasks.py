"""From a row to a task. All that a row holds is data."""

import ast
import contextlib
import json
import math
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from iterant.api import arguments
from iterant.errors import UsageError
from iterant.fronts.batch.rows import Row, Unreadable, column_name
from iterant.fronts.batch.template import Template
from iterant.task.parse import split_criteria

STRATEGIES = ("iterate", "goal", "explore", "ask")
_split = lru_cache(maxsize=64)(split_criteria)


@dataclass(frozen=True)
class Task:
    place: str
    id: str | int | None = None
    text: str = ""
    strategy: str = "iterate"
    criteria: list[str] = field(default_factory=list)
    max_iterations: int | None = None
    problem: str = ""  # why it cannot be run


def read_task(row: Row, template: Template | None, strategy: str) -> Task:
    # A column that the template uses is its data, even if it is called `max`.
    taken = template.columns if template else ()
    own = Row(row.place, {name: cell for name, cell in row.cells.items() if name not in taken})
    name = None
    try:
        if row.problem:
            raise UsageError(row.problem)
        given = row.cells.get("id")
        name = given if type(given) is int else _text(row, "id") or None
        strategy = strategy_named(_text(own, "strategy") or strategy)
        return Task(row.place, name, _wording(row, template), strategy, _criteria(own), _max(own))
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
