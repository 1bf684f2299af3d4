"""Pieces of the sentences that people and models read."""

import re
from collections.abc import Sequence
from decimal import Decimal

_FORMULA = re.compile(r"[\t\r\n]|[\s\x00-\x1f\ufeff]*[-=+@＝＋－＠]")


def some(names: Sequence[str], most: int = 8) -> str:
    """The first few, and a count of the rest. A name's control characters are spelt out."""
    shown = ", ".join(name if name.isprintable() else ascii(name) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if names[most:] else "")


def one_line(text: str, characters: int = 160) -> str:
    line = " ".join(text.split())
    return line if len(line) <= characters else f"{line[: characters - 1]}…"


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def doubled(limit: float) -> str:
    """A higher limit to suggest, as a person would type it: 1, and not 1.000175."""
    return f"{Decimal(f'{2 * limit:.3g}'):f}"


def quantity(value: float, unit: str = "") -> str:
    number = f"{value:,.0f}" if 10_000 <= abs(value) < 1e15 else f"{value:.5g}"
    return number + (unit if unit in ("", "%", "x") else f" {unit}")
