"""Results as a table, with cells that a spreadsheet shows and never runs."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from iterant.fronts.batch.plan import Result

SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FIRST = ("id", "status", "verified", "result")
_LAST = ("failed", "reason", "iterations", "input_tokens", "output_tokens", "cost", "run")
_MOST_FIELDS = 100
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f\ufeff]*[-=+@＝＋－＠]")


def write_table(file: TextIO, read: Callable[[], Iterator[Result]], separator: str) -> None:
    fields: dict[str, None] = {}
    workspaces = False
    for result in read():
        workspaces = workspaces or "workspace" in result
        if len(fields) < _MOST_FIELDS:
            fields |= dict.fromkeys(_data(result))
    columns = [*_FIRST, *list(fields)[:_MOST_FIELDS], *_LAST, *["workspace"] * workspaces]
    # All text is quoted: where semicolons separate, `a;=b` would otherwise be cut into two cells.
    writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    csv.writer(file, delimiter=separator).writerow(re.sub("[;\t]", " ", c) for c in columns)
    for result in read():
        failed = "\n".join(c["text"] for c in result["criteria"] if not c["passed"])
        cells = result | result["usage"] | _data(result) | {"failed": failed}
        writer.writerow(_cell(cells.get(column)) for column in columns)


def _data(result: Result) -> dict[str, Any]:
    data = result.get("data")
    return {f"data.{name}": value for name, value in data.items()} if isinstance(data, dict) else {}


def _cell(value: Any) -> str | float:
    if value is None:
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"'{text}" if _FORMULA.match(text) else text
