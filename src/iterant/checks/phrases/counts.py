"""Clauses that count: `under 8 words`, `no commas or colons`, `3 parts separated by ---`."""

import re

from iterant.checks.phrases.clause import NEGATIONS, Clause, all_of
from iterant.checks.phrases.vocabulary import PATTERNS, Token
from iterant.checks.rules.base import Spec, limits
from iterant.checks.rules.counts import count_spec

Limits = tuple[int | None, int | None]

PARTS = ("sentences", "lines", "bullets", "items", "paragraphs")
SIZES = ("characters", "words", *PARTS)
_MARKUP = ("emphases", "placeholders", "titles", "headings", "code_blocks", "tables")
LIMITS = ("number", "bound", "comparison", "limit", "only", "and", "times", *NEGATIONS)
_UNBANNED = ("characters", "words", "sentences", "lines", "paragraphs")
_LETTERS = ("capitals", "small_letters")
_JOINTS = (",", "and", "&", "or", "nor", "or no")
_VERBS = ("has", "gives", "replies", "appears", "allowed")
_LARGEST_CAST = 7  # "at least 3 characters" may be about the people in a story
_VALUES = {name: value for value, name in enumerate(re.findall(r"\w+", PATTERNS["SMALL"]))}
_VALUES |= {name: value * 10 for value, name in enumerate(PATTERNS["TENS"].split("|"), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000}
_OPPOSITE = {"over": "at most", "under": "at least", "at least": "under", "at most": "over"}


def read_count(clause: Clause) -> Spec | None:
    units = clause.all("unit", "divided")
    if len({unit.value or unit for unit in units}) != 1:
        return None
    *others, unit = units
    is_size = unit.value in SIZES
    if not clause.says_only(
        *LIMITS, *_VERBS, "unit", "divided", "tally", "long", "total", *["adds"] * (not is_size)
    ):
        return None
    found = read_limits(clause) if _counts(clause, unit, len(others)) else None
    if found is None:
        return None
    is_few = max(limit or 0 for limit in found) <= _LARGEST_CAST
    if unit.text.startswith("character") and is_few and not clause.all("long"):
        return None
    if unit.kind == "divided":
        return _divided(clause, unit, found)
    return count_spec(unit.value, *found)


def _counts(clause: Clause, unit: Token, repeats: int) -> bool:
    """Whether the number is of these things, unlike in `3 long lines` and `lines under 80`."""
    numbers = clause.all("number")
    if not numbers or repeats >= len(numbers):
        return False
    if times := clause.all("times"):
        # "Never use a word twice" is about each word.
        is_each = any(each.text in ("a", "an", "any", "no") for each in clause.tokens)
        is_kind = not is_each and unit.value not in ("words", "characters")
        return is_kind and numbers[0] in clause.between(unit, times[0]).tokens
    if earlier := clause.before(unit).all("number"):
        return set(clause.between(earlier[-1], unit).kinds) <= {"bound", "total"}
    # `word count under 8`, `max lines: 8`, `words <= 8` and `word limit of 8`
    following = clause.after(unit).tokens[0]
    is_limit = following.kind == "limit" and unit.value not in PARTS and unit.text[-1] != "s"
    return bool(clause.all("tally")) or following.text[0] in ":=<>≤≥" or is_limit


def read_limits(clause: Clause) -> Limits | None:
    """What the clause's numbers, bounds and negation allow, in whatever order they stand."""
    numbers, bounds = clause.all("number"), clause.all("bound", "comparison")
    joined = clause.between(*numbers).all("and") if len(numbers) == 2 else []
    if not numbers or clause.all("and") != joined:
        return None
    has_range = any(number["high"] for number in numbers)
    if len(numbers) == len(bounds) == 2 and not (clause.negated or has_range):
        lows, highs = zip(*map(_limits, (b.value for b in bounds), numbers), strict=True)
        low, high = ([each for each in side if each is not None] for side in (lows, highs))
        in_turn = sum(bound in clause.between(*numbers).tokens for bound in bounds) == 1
        return (low[0], high[0]) if in_turn and len(low) == len(high) == 1 else None
    bound = _bound(clause, numbers[0]) if len(numbers) == 1 else None
    found = _limits(bound, numbers[0]) if bound else (None, None)
    return None if found in ((0, None), (None, None)) else found


def _bound(clause: Clause, number: Token) -> str | None:
    if clause.after(number).all("comparison") or clause.all("forbidden"):
        return None
    bounds = clause.all("bound", "comparison")
    said = [bound.value for bound in bounds]
    if negation := clause.one(*NEGATIONS):
        # "No maximum of 50 words" lifts a limit, and "not 3" is no single range.
        lifts = said[:1] == ["at most"] and (negation.kind == "no" or "max" in bounds[0].text)
        apart = clause.between(negation, number).all("pause", "only")
        if lifts or apart or not said or negation not in clause.before(bounds[0]).tokens:
            return None
        said[0] = _OPPOSITE.get(said[0], "")
    if not said:
        return "at most" if clause.all("limit", "allowed") and not number["high"] else "exactly"
    # `under 50 words max` says one thing twice.
    agree = set(said) == {said[0]} or (said[0] == "under" and set(said[1:]) == {"at most"})
    return said[0] if agree else None


def _limits(bound: str, number: Token) -> Limits:
    low, high = _value(number["low"]), _value(number["high"] or number["low"])
    is_choice = number["joint"].lower() == " or " and high != low + 1
    if is_choice or (number["high"] and bound in ("under", "over")):
        return None, None
    return {
        "at most": (1 if low == 1 < high else None, high),
        "at least": (low, None),
        "under": (None, high - 1),
        "over": (low + 1, None),
    }.get(bound, (low, high))


def _value(number: str) -> int:
    if number[0].isdigit():
        return int(number.replace(",", ""))
    total = 0
    for word in re.split("[- ]", re.sub("(one )?single", "one", number.lower())):
        total = (total or 1) * _SCALES[word] if word in _SCALES else total + _VALUES.get(word, 0)
    return total


def _divided(clause: Clause, token: Token, found: Limits) -> Spec | None:
    mark = clause.literals.text(token["items"]).strip() or "*" * int(token["stars"] or 0)
    if not mark:
        return None if token["distinct"] or token["items"] else count_spec("paragraphs", *found)
    spec = {"rule": "divided", "separator": mark} | limits(*found)
    return spec | {"distinct": True} if token["distinct"] else spec


def read_absence(clause: Clause) -> Spec | None:
    units, negation = clause.all("unit", "uncounted"), clause.one(*NEGATIONS)
    if not units or not negation or any(unit.value in _UNBANNED for unit in units):
        return None
    before, after = clause.before(units[0]), clause.after(units[-1])
    listing = clause.without(*before.tokens, *after.tokens).tokens
    shape = "".join("x" if t in units else "," if t.text in _JOINTS else "?" for t in listing)
    rest = clause.without(*listing)
    if not re.fullmatch("x(?:,+x)*", shape) or not rest.says_only(*NEGATIONS, *_VERBS, "adds"):
        return None
    is_passive = after.all("forbidden", "allowed", "appears")
    if negation in before.tokens:
        opening = before.after(negation)
        # In `no commas, emoji allowed`, the comma starts another demand.
        is_two = is_passive and units[1:] and not clause.all("and", "or")
        # `not uppercase` and `never write in capitals` may be about the whole, or any letter.
        is_case = units[0].value in _LETTERS and opening.all("in", "gives", "replies")
        is_said = negation.kind != "not" or opening.all(*_VERBS, "adds")
        bans = is_said and not (is_two or is_case) and all(t.text != "," for t in opening.tokens)
    else:
        is_free = negation.text == "free" and not units[1:]
        bans = (is_free or (is_passive and negation.kind != "no")) and not before.all(*_VERBS)
    one_line = count_spec("lines", None, 1)
    specs = [one_line if u.value == "line_breaks" else count_spec(u.value, None, 0) for u in units]
    return all_of(specs) if bans else None


def read_presence(clause: Clause) -> Spec | None:
    unit = clause.one("unit")
    if not unit or not clause.says_only("unit", "has", "replies", "adds", "gives"):
        return None
    before = clause.before(unit)
    has_article = before.kinds[-1:] == ["a"] and unit.value not in (*_UNBANNED, "items")
    # "Uses punctuation" and "uses uppercase" ask for more than one mark or letter.
    is_plural = unit.value in ("emoji", "hashtags", "digits", "urls", "bullets")
    is_asked = unit.value in _MARKUP or before.all("has", "replies", "adds")
    return count_spec(unit.value, 1, None) if is_asked and (has_article or is_plural) else None
