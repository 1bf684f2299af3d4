"""Excel workbooks, with each cell read as its owner sees it."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from iterant.errors import IterantError, UsageError
from iterant.fronts.batch.rows import (
    HEADER_WITHIN,
    Row,
    Unreadable,
    header_score,
    no_header,
    table_rows,
)

_NEVER_CALCULATED = Unreadable("is a formula with no saved value; open the workbook and save it")


def read_workbook(path: Path, needed: Sequence[str]) -> Iterator[Row]:
    try:
        import openpyxl
    except ImportError:
        raise UsageError(
            f"Reading {path.name} needs the xlsx extra; install iterant[xlsx], or save it as CSV."
        ) from None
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
            title, index = _find_header(path.name, values, needed)
            rows = islice(_rows(values[title], formulas[title]), index, None)
            yield from table_rows(path.name, _without_margin(rows), needed)
    except IterantError:
        raise
    except Exception as error:  # a damaged file fails in the zip, XML or workbook layer
        raise UsageError(
            f"{path.name} cannot be read as a workbook ({error}); save it again as xlsx or CSV."
        ) from None


def _find_header(name: str, book: Any, needed: Sequence[str]) -> tuple[str, int]:
    tops = {
        sheet.title: [cells for _, cells in islice(_rows(sheet, sheet), HEADER_WITHIN)]
        for sheet in book.worksheets
        if sheet.sheet_state == "visible"
    }
    found = {}
    for title, top in tops.items():
        scores = [header_score(cells, needed) for cells in top]
        if scores and max(scores)[0] == len(needed):
            found[title] = scores.index(max(scores))
    if not found:
        raise UsageError(no_header(name, (row for top in tops.values() for row in top), needed))
    if len(found) > 1:
        raise UsageError(
            f"{name} has tasks on the sheets {' and '.join(map(repr, found))}; "
            "hide all of them but one."
        )
    return found.popitem()


def _rows(values: Any, formulas: Any) -> Iterator[tuple[str, list[Any]]]:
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
