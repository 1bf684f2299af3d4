"""The greeting and the sign-off of a letter, which nobody counts among its paragraphs.

They are known by their shape and not by their words, so they need not be in English.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

LONGEST_LINE = 8  # words
_SENTENCE_END = re.compile(r"[.!?…。！？][\"'”’)]*$")
_LIST_ITEM = re.compile(r"\s*(?:[-*+•>|]|\d+[.)])\s")
_FIELD = re.compile(r"\w+:\W* \S")  # such as a subject
_POSTSCRIPT = re.compile(r"[\W_]*P(?:\.? ?P)*\.? ?S\b")
_COMMAS = (",", "，", "、", "،")


class Letter(NamedTuple):
    """A text's blocks. One that is no letter is all body."""

    opening: Sequence[str]
    body: Sequence[str]
    closing: Sequence[str]
    postscripts: Sequence[str]


def split(blocks: Sequence[str]) -> Letter:
    start, stop = _end_of_greeting(blocks), len(blocks)
    while stop > start and _POSTSCRIPT.match(blocks[stop - 1]):
        stop -= 1
    end = _start_of_sign_off(blocks, start, stop)
    opening, body, closing = blocks[:start], blocks[start:end], blocks[end:stop]
    greets = bool(opening) and _lines(opening[-1])[-1].endswith(_COMMAS)
    if body and (greets or _has_closing_and_name(closing)):
        ends = [*opening[-1:], *closing[:1]]
        # One end alone is believed only beside something longer than it.
        if ends[1:] or max(map(len, body)) > len(ends[0]):
            return Letter(opening, body, closing, blocks[stop:])
    return Letter((), blocks, (), ())


def _end_of_greeting(blocks: Sequence[str]) -> int:
    """An address, a date and a subject may come before it."""
    for at, block in enumerate(blocks):
        lines = [line for line in _lines(block) if not _FIELD.match(line)]
        if lines and not _is_short(block, lines):
            break
        if len(lines) == 1 and lines[0].endswith((*_COMMAS, ":", "：", "!")):
            return at + 1
        if lines and _is_sentence(lines[-1]):
            break
    return 0


def _start_of_sign_off(blocks: Sequence[str], start: int, stop: int) -> int:
    """At the last line that ends in a comma and has only a signature below it."""
    found = stop
    for at in range(stop - 1, start, -1):
        lines = _lines(blocks[at])
        if not _is_short(blocks[at], lines):
            break
        if lines[0].endswith(_COMMAS):
            return at
        is_thanks = lines[-1].endswith("!") and " " not in lines[-1]
        if _is_sentence(lines[-1]) and not is_thanks:
            break
        found = stop - 1
    return found


def _lines(block: str) -> list[str]:
    return [line.strip(" \t*_\\") for line in block.splitlines()]


def _is_short(block: str, lines: Sequence[str]) -> bool:
    return not _LIST_ITEM.match(block) and all(len(each.split()) <= LONGEST_LINE for each in lines)


def _is_sentence(line: str) -> bool:
    """`Acme Inc.` is none."""
    return bool(_SENTENCE_END.search(line)) and not (line.istitle() and " " in line)


def _has_closing_and_name(blocks: Sequence[str]) -> bool:
    """As in `Yours,` over `Ann Lee`. A line of verse has small words as well."""
    lines = _lines("\n".join(blocks))
    if len(lines) < 2 or not lines[0].endswith(_COMMAS):
        return False
    return not any(word[0].islower() for word in lines[1].split())
