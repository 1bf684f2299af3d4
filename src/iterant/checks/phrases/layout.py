"""Clauses about layout: `3 parts separated by ---`, `a postscript`, `2 phrases in bold`."""

from iterant.checks.phrases.clause import HAS, Clause
from iterant.checks.phrases.literals import LITERAL
from iterant.checks.phrases.quantities import Limits, read_limits
from iterant.checks.rules.base import Spec
from iterant.checks.rules.specs import count_spec, limits, wording_spec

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


def _count(words: str) -> Limits | None:
    found = (1, None) if words.lower() in ("a", "an") else read_limits(f"{words.lower()} @")
    return None if found in ((0, None), (None, None)) else found
