"""Punctuation in every script. Unicode has no property for "comma", but its names tell."""

import functools
import re
import unicodedata
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import regex

# By the ASCII form. The `¿` that opens a question is the same mark as the `?` that closes it.
_NAMES = {
    ",": r"(?<!TURNED )(?<!REVERSED )\bCOMMA$",
    ".": r"FULL STOP$|DANDA$|^KHMER SIGN KHAN|^MYANMAR SIGN SECTION",
    "!": r"(?<!INVERTED )EXCLAMATION|^INTERROBANG",
    "?": r"(?<!INVERTED )QUESTION|^INTERROBANG",
    ":": r"(?<!TWO DOT )\bCOLON$",
    ";": r"SEMICOLON$",
}
# Greek asks with `;`, into which NFC turns its own question mark.
_GREEK_QUESTION = r"(?<=\p{Greek}{2}\p{M}* ?);"


@functools.cache
def pattern(source: str) -> "regex.Pattern[str]":
    """With Unicode properties, which `re` lacks. Compiled when first used."""
    import regex

    return regex.compile(source, regex.V1)


def is_mark(character: str, mark: str) -> bool:
    """Whether the character is some script's form of the mark, which is given in ASCII."""
    return mark in _stands_for(character)


def find_marks(mark: str, text: str) -> list[str]:
    return [
        found
        for found in pattern(r"[\p{P}\p{So}]").findall(told_apart(text))
        if is_mark(found, mark)
    ]


def told_apart(text: str) -> str:
    """The text with a Greek question mark as its own character, and not as a semicolon."""
    return pattern(_GREEK_QUESTION).sub("\N{GREEK QUESTION MARK}", text)


@functools.lru_cache(maxsize=1024)
def _stands_for(character: str) -> tuple[str, ...]:
    if not pattern(r"[\p{P}\p{Extended_Pictographic}]").fullmatch(character):
        return ()
    name = unicodedata.name(character, "")
    return tuple(mark for mark, form in _NAMES.items() if re.search(form, name))
