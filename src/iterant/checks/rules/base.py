"""Small pieces of the sentences that rules write."""

from collections.abc import Sequence
from typing import Any

Spec = dict[str, Any]


def one_line(text: str, width: int = 160) -> str:
    """The text cut to a width, with line ends and control characters spelled out."""
    shown = "".join(c if c.isprintable() or c == "\u200d" else repr(c)[1:-1] for c in text[:width])
    return shown + "…" if len(text) > width else shown


def quote(text: str, width: int = 60) -> str:
    return f'"{one_line(text, width)}"'


def listed(texts: Sequence[str], joiner: str = "and") -> str:
    """Every text in full, since a model may have to copy it."""
    *first, last = (quote(text, len(text)) for text in texts)
    return f"{', '.join(first)} {joiner} {last}" if first else last


def amount(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
