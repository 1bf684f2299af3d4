"""Dividing a text into a given number of parts, without changing a word."""

import re

from iterant.checks.rules import units

STRUCTURE = re.compile(r"^\s*(?:[-*+•#>|]|\d+[.)])", re.MULTILINE)
CLOSED = re.compile(r"[.!?…][\"'”’)*_]*$")
_BREAK = re.compile(r"\n(?:[ \t]*(?:[-*_=]{3,}[ \t]*)?\n)+")
_MOST_BLOCKS = 200  # joining is quadratic


def blocks(text: str) -> list[str]:
    return [block.strip() for block in _BREAK.split(f"\n{text}\n") if block.strip()]


def regrouped(parts: list[str], count: int, *, spaced: bool) -> list[str] | None:
    """None if there is too little text. `spaced` lets a part have blank lines in it."""
    if not parts or max(len(parts), count) > _MOST_BLOCKS:
        return None
    parts = list(parts)
    while len(parts) < count:
        at = max(range(len(parts)), key=lambda at: len(_sentences(parts[at])))
        found = _sentences(parts[at])
        if len(found) < 2:
            return None
        parts[at : at + 1] = " ".join(found[: len(found) // 2]), " ".join(found[len(found) // 2 :])
    while len(parts) > count:
        at = min(range(len(parts) - 1), key=lambda at: _apartness(parts[at], parts[at + 1]))
        runs_on = _is_prose(parts[at]) and _is_prose(parts[at + 1])
        parts[at : at + 2] = [
            ("\n\n" if spaced else " " if runs_on else "\n").join(parts[at : at + 2])
        ]
    return parts


def _apartness(first: str, second: str) -> tuple[bool, int]:
    """A title, a greeting or a lead-in belongs with what follows it. Then the shortest join."""
    leads_on = "\n" not in first and not CLOSED.search(first)
    return not leads_on, len(first) + len(second)


def _is_prose(block: str) -> bool:
    return "\n" not in block and not STRUCTURE.match(block) and bool(CLOSED.search(block))


def _sentences(block: str) -> list[str]:
    found = units.sentences(block) if _is_prose(block) else []
    return found if " ".join(found).split() == block.split() else []
