"""The numbers in a text, in any script's digits or in a language's words."""

import unicodedata
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache

import regex
from unicode_rbnf import RbnfEngine
from unicode_rbnf.engine import RbnfError

_DIGITS = regex.compile(r"\d{1,3}(?:[,. '’٬]\d{3})+(?!\d)|\d+")
_LONGEST = 12  # digits
_USUAL = (*range(101), *range(200, 1001, 100))
_ENGLISH = {"single": 1, "once": 1, "twice": 2, "dozen": 12, "hundred": 100, "thousand": 1000}
# In scripts without spaces, a number word runs straight into its neighbours.
_SPACED = r"[[\p{L}\p{M}]--[\p{Ideographic}\p{scx=Hira}\p{scx=Kana}\p{Line_Break=SA}]]"


def in_digits(text: str) -> set[int]:
    found = _DIGITS.findall(unicodedata.normalize("NFKC", text))
    return {int(regex.sub(r"\D", "", digits)[:_LONGEST]) for digits in found}


def in_words(text: str, language: str, expected: Collection[int] = ()) -> set[int]:
    """Those up to 100, round hundreds, and the `expected`. `language` is a code such as "de"."""
    code = regex.split("[-_]", language.lower())[0]
    spelt = _spellings(code, _USUAL) | _spellings(code, tuple(expected))
    spelt |= _ENGLISH if code == "en" else {}
    if not spelt:
        return set()
    # A named list matches its longest entry, so "twenty three" is not found to hold a three.
    pattern = rf"(?V1)(?<!{_SPACED})\L<words>(?!{_SPACED})"
    return {spelt[word] for word in regex.findall(pattern, _plain(text), words=list(spelt))}


@lru_cache(maxsize=32)
def _spellings(language: str, numbers: tuple[int, ...]) -> dict[str, int]:
    """In every gender and case that Unicode's locale data gives."""
    if language not in RbnfEngine.get_supported_languages():
        return {}
    engine, spelt = RbnfEngine.for_language(language), dict[str, int]()
    for number in numbers:
        with suppress(RbnfError):
            forms = engine.format_number(number).text_by_ruleset.values()
            spelt |= dict.fromkeys(filter(None, map(_plain, forms)), number)
    return spelt


def _plain(text: str) -> str:
    """Without what varies between two spellings of a number: case, accents and hyphens."""
    bare = regex.sub(r"[\p{Cf}\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return " ".join(bare.replace("-", " ").split())
