"""The part of a text that a clause is about: each line, the last paragraph, or the whole."""

import re

from iterant.checks.phrases.clause import NEGATIONS, Clause
from iterant.checks.phrases.counts import PARTS, SIZES
from iterant.checks.phrases.vocabulary import PATTERNS, Token, tokens
from iterant.checks.rules import wants_payload
from iterant.checks.rules.base import Spec

_ORDINALS = PATTERNS["ORDINAL"].split("|")


def split(clause: Clause) -> tuple[Spec, Clause] | None:
    """An `each` or `nth` rule that lacks its check, and the words that state the check."""
    if clause.all("width"):
        return _width(clause)
    token = clause.one("each", "per", "nth")
    if token is None:
        return _implied(clause)
    unit = next(tokens(token["part"])).value
    before, rest = clause.before(token), clause.without(token)
    # "Do not end every line so" allows some, and "give all lines with x" picks lines out.
    is_place = token.kind == "per" or (token.kind == "nth" and before.kinds[-1:] == ["in"])
    if not is_place and not before.says_only("edge", "limit", *["not"] * (token.kind == "nth")):
        return None
    if any(each.text == "write" for each in before.tokens) and rest.all("has") and not is_place:
        return None
    if token.kind != "nth":
        return {"rule": "each", "unit": unit}, rest
    place = token["at"].lower()
    at = int(place.strip("stndrh")) if place[0].isdigit() else _ORDINALS.index(place) or -1
    return {"rule": "nth", "unit": unit, "at": at}, rest


def _width(clause: Clause) -> tuple[Spec, Clause] | None:
    """`wrap at 72` and `max line length 72` limit the characters of each line."""
    parts = [
        t for t in clause.tokens if t.kind == "width" or re.fullmatch(r"(\w+ )?lines?", t.text)
    ]
    rest, number = clause.without(*parts), clause.one("number")
    if not number or not all(t.kind in ("width", "unit", "each") for t in parts):
        return None
    unit = () if rest.all("unit") else tokens("chars")
    at = rest.tokens.index(number) + 1
    said = (*tokens("limit"), *rest.tokens[:at], *unit, *rest.tokens[at:])
    return {"rule": "each", "unit": "lines"}, Clause(said, rest.literals)


def _implied(clause: Clause) -> tuple[Spec, Clause] | None:
    """`keep sentences under 20 words` and `no line ends with a comma` are about each of them."""
    part = next(iter(clause.all("unit")), None)
    if not part or part.value not in PARTS or not _is_general(part, clause):
        return None
    rest = clause.without(part)
    is_limit = rest.all("unit") and rest.all("bound", "comparison", "limit")
    if not (is_limit or (rest.all("edge") and not rest.all("comparison"))):
        return None
    # A text with no bullets has none that is too long.
    may_lack = {"if_any": True} if part.value in ("bullets", "items") else {}
    return {"rule": "each", "unit": part.value} | may_lack, rest


def _is_general(part: Token, clause: Clause) -> bool:
    """Unlike in `use bullets, under 50 words` and `a sentence under 20 words`."""
    before, following = clause.before(part), clause.after(part).kinds[:1]
    if following in (["pause"], ["in"]) or before.all("in", "pause"):
        return False
    if before.negated:
        return before.says_only(*NEGATIONS, "edge", "has", "gives")
    opens = all(each.text != "write" for each in before.tokens)
    return part.text.endswith("s") and opens and before.says_only("edge", "limit")


def counts_parts(clause: Clause) -> bool:
    return any(unit.value in PARTS for unit in clause.all("unit"))


def fits(spec: Spec, part: str, clause: Clause) -> bool:
    """Whether a rule makes sense for one line, sentence, bullet or paragraph."""
    return not clause.all("total") and all(_fits(each, part) for each in spec.get("checks", [spec]))


def _fits(check: Spec, part: str) -> bool:
    if check.get("unit") in SIZES:
        return SIZES.index(check["unit"]) < SIZES.index(part) and (
            check["unit"] not in ("lines", "bullets") or part == "paragraphs"
        )
    # A bullet is checked without its marker.
    is_marker = check["rule"] == "starts" and check["texts"][0][0] in "-*+•"
    if is_marker and part in ("bullets", "items"):
        return False
    return check["rule"] == "json" or not (wants_payload(check) or check["rule"] == "heading")
