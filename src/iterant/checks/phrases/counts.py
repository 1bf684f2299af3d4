"""Clauses that count: `under 8 words`, `no commas or colons`, `3 parts separated by ---`."""

import re

from iterant.checks.phrases.clause import (
    AND_OR,
    HAS,
    LITERAL,
    WITHOUT,
    Clause,
    Limits,
    all_of,
    opposite,
    read_limits,
)
from iterant.checks.rules.base import Spec, limits
from iterant.checks.rules.counts import count_spec
from iterant.checks.rules.wording import wording_spec

PARTS = {
    "lines": r"(?:non-?(?:empty|blank) )?lines?",
    "sentences": "sentences?",
    "paragraphs": "paragraphs?",
    "bullets": r"bullet(?:ed)?[- ](?:points?|items?)|bullets?",
    "items": "list items?",
}
_CAPITALS = r"(?:all[- ])?(?:caps|capitals|capital letters|upper[- ]?case)"
_LENGTHS = PARTS | {
    "capital_words": rf"words? (?:written )?(?:in|with) {_CAPITALS}|all[- ]caps words?",
    "words": "words?",
    "characters": "characters?|chars?",
}
_MARKS = {
    "commas": "commas?",
    "periods": "periods?|full[- ]stops?",
    "exclamations": "exclamation (?:marks?|points?)|exclamations?",
    "questions": "question marks?",
    "semicolons": "semi-?colons?",
    "colons": "colons?",
    "hyphens": "hyphens?",
    "em_dashes": "em[- ]?dash(?:es)?",
    "dashes": "dash(?:es)?",
    "ellipses": "ellips[ie]s",
    "apostrophes": "apostrophes?",
    "asterisks": "asterisks?",
    "punctuation": "punctuation(?: marks?)?",
    "digits": "digits?",
    "capitals": "(?:capital|upper[- ]?case) (?:letters?|characters?)|capitals|upper[- ]?case|caps",
    "spaces": "spaces?",
    "emoji": "emojis?",
    "hashtags": "hash ?tags?",
    "urls": "urls?",
}
# "No quotes" is about marks, but "two quotes" is about sayings.
_ABSENT = _MARKS | {
    "bullets": PARTS["bullets"],
    "items": PARTS["items"] + "|lists",
    "small_letters": "lower[- ]?case (?:letters|characters)",
    "quotes": "quot(?:e|ation) marks?|quotes",
    "parentheses": "parenthes[ie]s",
}
_COUNTED = _LENGTHS | _MARKS
_UNIT = "|".join(_COUNTED.values())
# What can be said around a count without changing it.
_PADDING = (
    (r"^(?:a )?one-liner$", "1 line"),
    (r"^(?:the )?(word|line|sentence|paragraph|character) count(?: is| of|:)? (.+)", r"\2 \1"),
    (r"^(?:the )?length(?: is| of|:)? | (?:long|in length|(?:in )?total)\b", ""),
    (r"(characters|chars),? \(?(?:including|with|counting) spaces\)?", r"\1"),
    (rf"^(?:{HAS}|consists? of|made (?:up )?of|fits? (?:in|on)|(?:written )?(?:in|on|as)) ", ""),
    (r"^(?:answer|respond|reply)s? (?:with|in|using) ", ""),
    (r"markdown (?=bullet)|(?<=points) in markdown(?: format)?$", ""),
    (r"^(.+?) (?:(?:must|should) )?appears? (.+) times$", r"\2 \1"),
    (r"^a total of |^a list of (?=.*bullet)", ""),
)
_LARGEST_CAST = 7  # "at least 3 characters" may be about the people in a story

_GIVES = rf"(?:(?:{HAS}|gives?|provides?|adds?|consists? of|in) )?"
_SPAN = r"(?:sections?|phrases?|parts?|passages?|spans?)"
_MARKDOWN = r"(?: (?:with|in|using) markdown(?: format)?)?"
_INSIDE = r"(?:(?:wrapped|enclosed) (?:in|with)|in|inside|within|(?:represented|marked) by)"
# An example is passed over only where it is an example of that very markup.
_EXAMPLE = r"(?:,? (?:such as|like|i\.e\.,?|e\.g\.,?|for example,?) {})?"
_MARKUP = {
    "emphases": rf"(?:(?:highlights?|emphasi[sz]es?) (?P<verb>.+?) {_SPAN}|{_GIVES}(?P<count>.+?) "
    rf"(?:(?:highlighted|emphasi[sz]ed) {_SPAN}|{_SPAN} in (?:italics? or bold|bold or italics?)))"
    + _MARKDOWN
    + _EXAMPLE.format(r"\*+[\w ]+\*+"),
    "placeholders": rf"{_GIVES}(?P<count>.+?) (?:\[placeholders?\]|(?:placeholders?) {_INSIDE} "
    r"square brackets|(?:square[- ])?bracketed placeholders?)" + _EXAMPLE.format(r"\[[\w ]+\]"),
    "titles": rf"{_GIVES}(?P<count>a) title(?:,? {_INSIDE} "
    r"(?:double ang(?:le|ular) brackets|<< ?>>)"
    r"|(?=,? (?:such as|like) <<))" + _EXAMPLE.format(r"<<[\w ]+>>"),
    "headings": rf"{_GIVES}(?P<count>.+?) markdown head(?:ing|er)s?",
}


def read_count(clause: Clause) -> Spec | None:
    text = clause.text.lower()
    for padding, replacement in _PADDING:
        text = re.sub(padding, replacement, text)
    found = re.search(rf"\b(?:{_UNIT})(?!\w)", text)
    if not found:
        return None
    unit = unit_named(found[0], _COUNTED)
    bounds = read_limits(f"{text[: found.start()]}@{text[found.end() :]}")
    if bounds and clause.negated:
        bounds = opposite(bounds)
    if unit is None or bounds is None or bounds in ((0, None), (None, None)):
        return None
    is_few = max(limit or 0 for limit in bounds) <= _LARGEST_CAST
    if found[0].startswith("character") and is_few and not clause.match(".*(?:long|length).*"):
        return None
    return count_spec(unit, *bounds)


def read_absence(clause: Clause) -> Spec | None:
    if not clause.negated and clause.match(rf"(?:{HAS} )?no (?:line ?breaks|new ?lines)"):
        return count_spec("lines", None, 1)
    opening = rf"{HAS}(?: any| an?)?" if clause.negated else rf"{WITHOUT}(?: any)?"
    found = clause.match(rf"{opening} (.+?)(?: at all| anywhere| (?:are )?allowed| used)?")
    if not found and not clause.negated:
        found = clause.match(r"(.+)-free")
    if not found:
        return None
    names = re.split(AND_OR, found[1].lower())
    units = [unit_named(name.removeprefix("no "), _ABSENT) for name in names]
    if None in units:
        return None
    return all_of([count_spec(unit, None, 0) for unit in units if unit])


def read_presence(clause: Clause) -> Spec | None:
    found = None if clause.negated else clause.match(rf"{HAS} (an? |some )?(.+)")
    if not found:
        return None
    if found[1] and found[2].lower() == "number":
        return count_spec("digits", 1, None)
    # "Uses punctuation" and "uses uppercase" ask for more than one mark or letter.
    if not found[1] and not re.fullmatch(r"(?i)emojis?|hashtags|digits|urls|bullet.*", found[2]):
        return None
    unit = unit_named(found[2], _MARKS | {"bullets": PARTS["bullets"]})
    return count_spec(unit, 1, None) if unit else None


def read_markup(clause: Clause) -> Spec | None:
    for unit, form in _MARKUP.items():
        found = None if clause.negated else clause.match(form)
        if found and (count := _count(found["count"] or found["verb"])):
            return count_spec(unit, *count)
    return None


def read_divided(clause: Clause) -> Spec | None:
    found = clause.match(
        rf"{_GIVES}(?P<count>.+?) (?P<distinct>different |distinct )?"
        r"(?P<noun>paragraph|part|section|response|answer|version|stanza|verse)s"
        r",? (?:each )?(?:separated|divided) (?:by|with) (?:(?:the|a) (?:markdown )?divider:? )?"
        rf"(?:(?P<mark>{LITERAL}|[-*=~#_]{{2,}})|(?P<stars>[2-9]) asterisks"
        r"|(?:a )?(?:blank|empty) lines?)"
    )
    count = found and not clause.negated and _count(found["count"])
    if not found or not count:
        return None
    mark = found["mark"] or "*" * int(found["stars"] or 0)
    if not mark:
        return None if found["distinct"] else count_spec("paragraphs", *count)
    (separator,) = clause.literals.texts(mark) or [mark]
    if not separator.strip() or "\ue000" in separator:
        return None
    spec = {"rule": "divided", "separator": separator.strip()} | limits(*count)
    return spec | {"distinct": True} if found["distinct"] else spec


def read_postscript(clause: Clause) -> Spec | None:
    found = clause.match(
        rf"(?:(?P<ends>end(?:s|ing)? with )|{_GIVES})an? (?:postscript|P\.S\.?)"
        r"(?: (?:that )?(?:start|begin|beginn)(?:s|ing) with "
        rf"(?P<mark>{LITERAL}|P(?:\.P)*\.S\.?))?(?P<last> at the end)?"
    )
    if not found or clause.negated:
        return None
    mark = found["mark"] or "P.S."
    spec = wording_spec("contains", clause.literals.texts(mark) or [mark], match_case=False)
    if found["ends"] or found["last"]:
        return {"rule": "nth", "unit": "paragraphs", "at": -1, "check": spec}
    return spec


def unit_named(name: str, units: dict[str, str]) -> str | None:
    return next((unit for unit, form in units.items() if re.fullmatch(form, name.lower())), None)


def _count(words: str) -> Limits | None:
    found = (1, None) if words.lower() in ("a", "an") else read_limits(f"{words.lower()} @")
    return None if found in ((0, None), (None, None)) else found
