"""From a file of tasks, or a program's own, to rows. A file is known by its content."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from iterant.errors import UsageError
from iterant.fronts.batch.delimited import read_delimited
from iterant.fronts.batch.lines import find_encoding, read_lines
from iterant.fronts.batch.rows import Row, row_of
from iterant.fronts.batch.workbook import read_workbook

Tasks = str | os.PathLike[str] | Iterable[Mapping[str, object] | str]
_JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
_LARGEST_ARRAY = 50_000_000  # bytes; unlike lines, an array is read whole


def read_rows(tasks: Tasks, needed: Sequence[str]) -> Iterator[Row]:
    """`needed` names the columns that a table's header must have."""
    if isinstance(tasks, str | os.PathLike):
        path = Path(tasks).expanduser()
        try:
            yield from _read_file(path, needed)
        except OSError as error:
            raise UsageError(f"Cannot read {path} ({error.strerror}); check its access.") from None
    elif hasattr(tasks, "columns"):  # iterating over one gives its headings
        raise UsageError('tasks is a data frame; pass its rows, as from to_dict("records").')
    elif isinstance(tasks, Iterable) and not isinstance(tasks, Mapping | bytes):
        yield from (row_of(f"task {number}", item) for number, item in enumerate(tasks, 1))
    else:
        raise UsageError(f"tasks must be a path or a list of dicts, not {type(tasks).__name__}.")


def _read_file(path: Path, needed: Sequence[str]) -> Iterator[Row]:
    if not os.path.isfile(path):
        fault = f"{path} is not a file" if os.path.exists(path) else f"There is no file {path}"
        raise UsageError(f"{fault}; name a JSON Lines, CSV, TSV or xlsx file of tasks.")
    with path.open("rb") as file:
        mark = file.read(4)
    if mark == b"PK\x03\x04":
        return read_workbook(path, needed)
    if mark == b"\xd0\xcf\x11\xe0":
        raise UsageError(
            f"{path.name} is an old xls workbook, or has a password; save it as plain xlsx or CSV."
        )
    encoding = find_encoding(path)
    first = next(filter(None, map(_json_of, read_lines(path, encoding))), "")
    if re.match(r"\[\s*(?:[{\"]|$)", first) or first == "{":
        return _read_document(path, encoding)
    if re.match(r'\{\s*"', first) or path.suffix.lower() in _JSON_ENDINGS:
        return _read_json_lines(path, encoding)
    return read_delimited(path, encoding, needed)


def _json_of(line: str) -> str:
    return "" if line.lstrip().startswith(("#", "//")) else line.strip()


def _read_json_lines(path: Path, encoding: str) -> Iterator[Row]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if text := _json_of(line).removesuffix(","):
            try:
                yield row_of(f"line {number}", json.loads(text, strict=False))
            except (ValueError, RecursionError) as error:
                fault = getattr(error, "msg", "too large or too deep")
                problem = f"It is not JSON ({fault}); write one whole object on each line."
                yield Row(f"line {number}", problem=problem)


def _read_document(path: Path, encoding: str) -> Iterator[Row]:
    """An array, or objects spread over several lines each, as `jq` writes them."""
    if path.stat().st_size > _LARGEST_ARRAY:
        raise UsageError(f"{path.name} is too large to read whole; put one task on each line.")
    text = "".join(read_lines(path, encoding))
    decoder, gap = json.JSONDecoder(strict=False), re.compile(r"(?:[\s,\[\]]|(?:#|//).*)*+")
    start, end, line = 0, 0, 1
    while (found := gap.match(text, end)) and found.end() < len(text):
        line += text.count("\n", start, found.end())
        start = found.end()
        try:
            item, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path.name} is not JSON ({error}); mend it there.") from None
        yield row_of(f"line {line}", item)
