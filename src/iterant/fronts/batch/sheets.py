"""Reading rows from JSON Lines, JSON, CSV, TSV or xlsx, or from a program's own iterable.

A file is known by its content, and is streamed, so that memory stays flat.
"""

import csv
import json
import os
import re
import shlex
import unicodedata
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import date, datetime, time
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from iterant import extras
from iterant.errors import IterantError, UsageError
from iterant.fronts.batch.openai_requests import is_request
from iterant.text_files import detect_encoding

Tasks = str | os.PathLike[str] | Iterable[Mapping[str, object] | str]
_JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
_LARGEST_ARRAY = 50_000_000  # bytes; unlike lines, an array is read whole
OWN_COLUMNS = ("task", "id", "criteria", "strategy", "max")
_HEADER_WITHIN = 50  # rows
_ALIASES = {"criterion": "criteria", "max iterations": "max"}
# With the first, a sheet of one column keeps its commas, which many programs leave unquoted.
_SEPARATORS = ("\x1f", ",", ";", "\t", "|")
_LONGEST_LINE = 8_000_000  # characters
_SAMPLE = 1 << 16  # bytes


@dataclass(frozen=True)
class Unreadable:
    """In place of a cell or of a row that has no value to give."""

    why: str


@dataclass(frozen=True)
class Row:
    place: str  # such as "line 7"
    cells: Mapping[str, Any] = field(default_factory=dict)  # by `column_name`
    problem: str = ""


def read_rows(tasks: Tasks, needed: Sequence[str]) -> Iterator[Row]:
    """`needed` names the columns that a table's header must have."""
    if isinstance(tasks, str | os.PathLike):
        path = Path(tasks).expanduser()
        try:
            yield from _unless_a_plan(path, needed)
        except OSError as error:
            raise UsageError(f"Cannot read {path} ({error.strerror}); check its access.") from None
        except UnicodeError:
            raise UsageError(
                f"{path.name} is not text in a known encoding; save it as UTF-8."
            ) from None
    elif hasattr(tasks, "columns"):  # iterating over one gives its headings
        raise UsageError('tasks is a data frame; pass its rows, as from to_dict("records").')
    elif isinstance(tasks, Iterable) and not isinstance(tasks, Mapping | bytes):
        yield from (_row_of(f"task {number}", item) for number, item in enumerate(tasks, 1))
    else:
        raise UsageError(f"tasks must be a path or a list of dicts, not {type(tasks).__name__}.")


def _unless_a_plan(path: Path, needed: Sequence[str]) -> Iterator[Row]:
    """Only a file with no row that could run is looked at as a plan."""
    may_be_plan = list(needed) == ["task"]  # and not what a template asks for
    try:
        for row in _read_file(path, needed):
            may_be_plan = may_be_plan and "task" not in row.cells and not is_request(row.cells)
            yield row
    except UsageError:
        if may_be_plan:
            _refuse_a_plan(path)
        raise
    if may_be_plan:
        _refuse_a_plan(path)


def _refuse_a_plan(path: Path) -> None:
    from iterant.plans import is_plan

    if os.path.isfile(path) and is_plan(path):
        raise UsageError(
            f"{path.name} is a plan, and batch runs rows that are independent of each other; "
            f"work through it with: iterant plan {shlex.quote(str(path))}"
        ) from None


def _read_file(path: Path, needed: Sequence[str]) -> Iterator[Row]:
    if not os.path.isfile(path):
        fault = f"{path} is not a file" if os.path.exists(path) else f"There is no file {path}"
        raise UsageError(f"{fault}; name a JSON Lines, CSV, TSV or xlsx file of tasks.")
    with path.open("rb") as file:
        mark = file.read(4)
    if mark == b"PK\x03\x04":
        return _read_workbook(path, needed)
    if mark == b"\xd0\xcf\x11\xe0":
        raise UsageError(
            f"{path.name} is an old xls workbook, or has a password; save it as plain xlsx or CSV."
        )
    encoding = _encoding(path)
    first = next(filter(None, map(_json_of, _read_lines(path, encoding))), "")
    if re.match(r"\[\s*(?:[{\"]|$)", first) or first == "{":
        return _read_document(path, encoding)
    if re.match(r'\{\s*"', first) or path.suffix.lower() in _JSON_ENDINGS:
        return _read_json_lines(path, encoding)
    return _read_delimited(path, encoding, needed)


def _json_of(line: str) -> str:
    return "" if line.lstrip().startswith(("#", "//")) else line.strip()


def _read_json_lines(path: Path, encoding: str) -> Iterator[Row]:
    for number, line in enumerate(_read_lines(path, encoding), 1):
        if text := _json_of(line).removesuffix(","):
            try:
                yield _row_of(f"line {number}", json.loads(text, strict=False))
            except (ValueError, RecursionError) as error:
                fault = getattr(error, "msg", "too large or too deep")
                problem = f"It is not JSON ({fault}); write one whole object on each line."
                yield Row(f"line {number}", problem=problem)


def _read_document(path: Path, encoding: str) -> Iterator[Row]:
    """An array, or objects spread over several lines each, as `jq` writes them."""
    if path.stat().st_size > _LARGEST_ARRAY:
        raise UsageError(f"{path.name} is too large to read whole; put one task on each line.")
    text = "".join(_read_lines(path, encoding))
    decoder, gap = json.JSONDecoder(strict=False), re.compile(r"(?:[\s,\[\]]|(?:#|//).*)*+")
    start, end, line = 0, 0, 1
    while (found := gap.match(text, end)) and found.end() < len(text):
        line += text.count("\n", start, found.end())
        start = found.end()
        try:
            item, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path.name} is not JSON ({error}); mend it there.") from None
        yield _row_of(f"line {line}", item)


@lru_cache(maxsize=1024)
def column_name(written: str) -> str:
    """The same for every way of typing a heading."""
    folded = unicodedata.normalize("NFKC", written).casefold()
    visible = "".join(c for c in folded if unicodedata.category(c) != "Cf")
    name = " ".join(re.sub("[_-]", " ", visible).split()).strip("*:# ") or visible.strip()
    return _ALIASES.get(name, name)


def _row_of(place: str, item: object) -> Row:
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


def _header_score(cells: Sequence[Any] | Unreadable, needed: Sequence[str]) -> tuple[int, int]:
    """How many of the needed columns a row names, and how many that mean something at all."""
    names = set() if isinstance(cells, Unreadable) else {column_name(str(c)) for c in cells}
    return len(names & {*needed}), len(names & {*needed, *OWN_COLUMNS})


def _no_header(name: str, top: Iterable[Sequence[Any] | Unreadable], needed: Sequence[str]) -> str:
    filled = [[str(c) for c in row if c] for row in top if not isinstance(row, Unreadable)]
    likely = max(filled, key=lambda row: (_header_score(row, needed), len(row)), default=[])
    if not likely:
        return f"{name} is empty; put a header and one task a row in it."
    missing = next(column for column in needed if column not in map(column_name, likely))
    remedy = "name one so, or give --template" if missing == "task" else "correct the template"
    return f"{name} has no column {missing!r} among {', '.join(likely)[:200]!r}; {remedy}."


def _table_rows(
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


_BAD_QUOTES = Unreadable(
    'Its double quotes do not pair up; put quotes around the whole cell, and write "" inside it.'
)


def _read_delimited(path: Path, encoding: str, needed: Sequence[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_LINE))
    tops = {
        separator: [
            row for _, row in islice(_delimited_records(path, encoding, separator), _HEADER_WITHIN)
        ]
        for separator in _SEPARATORS
    }
    places = [(separator, index) for separator, top in tops.items() for index in range(len(top))]
    scores = {place: _header_score(tops[place[0]][place[1]], needed) for place in places}
    best = max(places, key=lambda place: (scores[place], -place[1]), default=None)
    if best is None or scores[best][0] < len(needed):
        raise UsageError(_no_header(path.name, (r for top in tops.values() for r in top), needed))
    separator, index = best
    yield from _table_rows(
        path.name, islice(_delimited_records(path, encoding, separator), index, None), needed
    )


def _delimited_records(
    path: Path, encoding: str, separator: str
) -> Iterator[tuple[str, list[str] | Unreadable]]:
    feed, number = _LineFeed(_read_lines(path, encoding)), 1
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


class _LineFeed:
    """Lines for the reader, which can be handed back."""

    def __init__(self, lines: Iterator[str]) -> None:
        self.taken: list[str] = []
        self._lines = lines
        self._returned: deque[str] = deque()

    def __iter__(self) -> "_LineFeed":
        return self

    def __next__(self) -> str:
        self.taken.append(self._returned.popleft() if self._returned else next(self._lines))
        return self.taken[-1]

    def keep_only_the_first(self) -> None:
        self._returned.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


def _read_lines(path: Path, encoding: str) -> Iterator[str]:
    """A code fence around the whole, as a chat gives it, reads as blank lines."""
    lines = _raw_lines(path, encoding)
    first = next(lines, "")
    if not re.fullmatch(r"```\w*\s*", first):
        yield from chain([first], lines)
        return
    yield "\n"
    held: list[str] = []  # a fence closes the whole only if nothing follows it
    for line in lines:
        if line.strip():
            yield from held
            held.clear()
        held.append(line)
    if held and held[0].strip() != "```":
        yield from held


def _raw_lines(path: Path, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding) as file:
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE + 1), ""), 1):
            if len(line) > _LONGEST_LINE:
                raise UsageError(
                    f"{path.name}, line {number} is over {_LONGEST_LINE:,} characters; "
                    "put one task on each line."
                )
            # Files that were joined have a mark in the middle, DOS tools end one with Ctrl-Z, and
            # exports of fixed width pad with NUL.
            yield line.lstrip("\ufeff").removesuffix("\x1a").replace("\0", "")


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(_SAMPLE)
    # The sample may end between the two halves of a UTF-16 pair.
    encoding = detect_encoding(start) or detect_encoding(start[:-2])
    if encoding and encoding.startswith(("utf-16", "utf-32")):
        return encoding
    # The start may not tell: a sheet's only accent can be on its last line.
    if (line := _first_line_not_utf8(path)) is None:
        return "utf-8"
    encoding = encoding and detect_encoding(line)
    if encoding is None or encoding == "latin-1":  # binary, or no code page fits
        raise UnicodeError
    return encoding


def _first_line_not_utf8(path: Path) -> bytes | None:
    """Refuses a mixture, whose UTF-8 lines would be garbled without a word."""
    first: dict[bool, tuple[int, bytes]] = {}
    count = {True: 0, False: 0}
    for number, line in enumerate(_raw_lines(path, "latin-1"), 1):
        if not line.isascii():
            raw = line.encode("latin-1")
            is_utf8 = raw.decode(errors="ignore").encode() == raw
            first.setdefault(is_utf8, (number, raw))
            count[is_utf8] += 1
    # A rare line of Windows-1252 is valid UTF-8 by chance.
    if count[True] * 20 >= count[False] > 0:
        raise UsageError(
            f"{path.name} mixes encodings: line {first[True][0]} is UTF-8 and "
            f"line {first[False][0]} is not; save all of it as UTF-8."
        )
    return first[False][1] if count[False] else None


_NEVER_CALCULATED = Unreadable("is a formula with no saved value; open the workbook and save it")


def _read_workbook(path: Path, needed: Sequence[str]) -> Iterator[Row]:
    """Each cell is read as its owner sees it."""
    extras.require("xlsx", f"Reading {path.name}", "Save it as CSV")
    import openpyxl

    try:
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings(action="ignore"))  # about styles
            # A cell's value and whether it is a formula can only be had from two readings.
            values, formulas = (
                stack.enter_context(
                    closing(
                        openpyxl.load_workbook(
                            stack.enter_context(path.open("rb")), read_only=True, data_only=saved
                        )
                    )
                )
                for saved in (True, False)
            )
            title, index = _find_worksheet(path.name, values, needed)
            rows = islice(_worksheet_rows(values[title], formulas[title]), index, None)
            yield from _table_rows(path.name, _without_margin(rows), needed)
    except IterantError:
        raise
    except Exception as error:  # a damaged file fails in the zip, XML or workbook layer
        raise UsageError(
            f"{path.name} cannot be read as a workbook ({error}); save it again as xlsx or CSV."
        ) from None


def _find_worksheet(name: str, book: Any, needed: Sequence[str]) -> tuple[str, int]:
    tops = {
        sheet.title: [cells for _, cells in islice(_worksheet_rows(sheet, sheet), _HEADER_WITHIN)]
        for sheet in book.worksheets
        if sheet.sheet_state == "visible"
    }
    found = {}
    for title, top in tops.items():
        scores = [_header_score(cells, needed) for cells in top]
        if scores and max(scores)[0] == len(needed):
            found[title] = scores.index(max(scores))
    if not found:
        raise UsageError(_no_header(name, (row for top in tops.values() for row in top), needed))
    if len(found) > 1:
        raise UsageError(
            f"{name} has tasks on the sheets {' and '.join(map(repr, found))}; "
            "hide all of them but one."
        )
    return found.popitem()


def _worksheet_rows(values: Any, formulas: Any) -> Iterator[tuple[str, list[Any]]]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # some programs state a size that is too small
    for number, pair in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        yield f"row {number}", [_shown(*both) for both in zip(*pair, strict=True)]


def _without_margin(rows: Iterator[tuple[str, list[Any]]]) -> Iterator[tuple[str, list[Any]]]:
    """No separator can go astray in a workbook, so a note beside the table is no fault."""
    width = None
    for place, cells in rows:
        width = width or len(cells)
        yield place, cells[:width]


def _shown(cell: Any, written: Any) -> str | Unreadable:
    value = cell.value
    if value is None:
        return _NEVER_CALCULATED if written.data_type == "f" and cell.data_type == "n" else ""
    if cell.data_type == "e":
        return Unreadable(f"holds the error {value}; mend its formula")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, cell.number_format or "")
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date | time):
        return str(value)
    # Excel writes a control character, such as a carriage return, as _x000D_.
    text = re.sub("_x(00[01][0-9A-F]|005F)_", lambda found: chr(int(found[1], 16)), str(value))
    return text.replace("\r\n", "\n")


def _number(value: float, shape: str) -> str:
    if found := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", shape):  # 007, 4.50 and 15%
        whole, decimals, percent = len(found[1]), len(found[2] or ""), found[3]
        width = whole + (decimals + 1 if decimals else 0)
        return f"{value * (100 if percent else 1):0{width}.{decimals}f}{percent}"
    return str(int(value)) if value == int(value) else f"{value:.15g}"
