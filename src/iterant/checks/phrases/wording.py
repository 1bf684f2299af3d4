"""Clauses on what is written, and in what form: `contains "x"`, `lowercase`, `valid JSON`."""

import re

from iterant.checks.phrases.clause import NEGATIONS, Clause
from iterant.checks.phrases.counts import LIMITS, read_limits
from iterant.checks.phrases.vocabulary import PATTERNS, Token
from iterant.checks.rules.base import Spec, limits
from iterant.checks.rules.wording import pattern_spec, wording_spec

_STOPS = {"periods": ".", "questions": "?", "exclamations": "!", "colons": ":"}
_STOPS |= {"semicolons": ";", "commas": ","}
# After "the word" or "the letter", these describe it and do not spell it.
_NOT_SPELLED = re.compile(
    r"(?i)count|limit|order|list|given|above|below|provided|twice|once|only|again|listed"
    r"|(?:correct|proper|natural|sparing|appropriate|accurate|consistent)ly"
)


def read_contains(clause: Clause) -> Spec | None:
    if not (named := _named(clause)):
        return None
    rest, before = clause.without(named), clause.before(named)
    verbs = ("has", "replies", "says", *["gives", "allowed"] * clause.negated)
    counted = LIMITS if clause.all("times") else NEGATIONS
    if not rest.says_only(*verbs, *counted, "appears", "note"):
        return None
    after = clause.after(named)
    has_verb = before.all(*verbs, "no", "forbidden") or after.all("appears", "allowed", "forbidden")
    # `contains "a", don't` and `"a" has no text` do not ban "a".
    is_late = after.all(*NEGATIONS) and not after.all("appears", "allowed", "forbidden", "times")
    if not has_verb or is_late or after.all("has", "says", "replies", "gives", "no"):
        return None
    if not clause.all("times"):
        return _wording("avoids" if clause.negated else "contains", named, clause)
    times = read_limits(rest) if rest.after(rest.all("times")[-1]).all("number") == [] else None
    spec = times and _wording("contains", named, clause)
    if not times or not spec or spec.get("any"):
        return None
    low, high = times
    if not low:  # a ceiling, which like a ban holds in any case
        inside = "inside_words" in spec
        spec = wording_spec("avoids", spec["texts"], match_case=_case(clause), inside_words=inside)
    return spec if high == 0 else spec | {"rule": "contains"} | limits(low or 0, high)


def _named(clause: Clause) -> Token | None:
    """The text to look for. A number needs no quotation marks."""
    first = next(iter(clause.all("number", "bound", "comparison", "limit", "times")), None)
    return clause.one("texts") or (first if first and first.text.isdigit() else None)


def read_edge(clause: Clause) -> Spec | None:
    edge = clause.one("edge")
    if not edge or clause.after(edge).all(*NEGATIONS) or clause.before(edge).all("has"):
        return None
    rule, rest = edge.value, clause.without(edge, *(t for t in clause.tokens if t.text == "with"))
    if named := _named(clause.after(edge)):
        fits = rest.without(named).says_only("note", *NEGATIONS, "replies")
        return _wording(rule, named, clause) if fits else None
    marks = clause.after(edge).all("unit", "stop", "case")
    if not marks or not rest.without(*marks).says_only("or", "note", "replies", *NEGATIONS):
        return None
    if re.fullmatch("capital(?: letter)?|upper-?case letter", " ".join(t.text for t in marks)):
        return (
            {"rule": "case", "case": "capital"} if rule == "starts" and not clause.negated else None
        )
    stops = [
        mark.text.replace("dot", ".") if mark.kind == "stop" else _STOPS.get(mark.value, "")
        for mark in marks
    ]
    is_choice = len(clause.all("or", "pause")) >= len(marks) - 1
    return wording_spec(rule, stops, absent=clause.negated) if all(stops) and is_choice else None


def read_equals(clause: Clause) -> Spec | None:
    named = clause.one("texts")
    if not named or not named["items"] or re.search(r"(?i) (?:and|&) ", named["items"]):
        return None
    marks = [t for t in clause.tokens if t.kind in ("one_of", "only") or t.value == "exactly"]
    if not clause.without(named, *marks).says_only("replies", "note"):
        return None
    if not marks and named["which"].lower() != "one of":
        return None
    texts = clause.literals.texts(named["items"].strip("[]"))
    return wording_spec("equals", texts, match_case=_case(clause) is not False)


def _case(clause: Clause) -> bool | None:
    return next((note.value == "exact" for note in clause.all("note")), None)


def _wording(rule: str, named: Token, clause: Clause) -> Spec | None:
    noun, which = named["noun"].lower(), named["which"].lower()
    items = named["items"].strip("[]") or named["bare"] or named.text
    texts = clause.literals.texts(items)
    if not all(text.strip() for text in texts) or (named["bare"] and not _is_spelled(named, texts)):
        return None
    has_and = bool(re.search(r"(?i) (?:and|&) ", items)) or which in ("both", "all of")
    has_or = bool(re.search(r"(?i) n?or ", items))
    at_edge = rule in ("starts", "ends")
    # To avoid both may allow one of them.
    if (has_and and (has_or or at_edge)) or (rule == "avoids" and which in ("both", "all of")):
        return None
    # One letter is sought inside words, unless it is a word itself.
    is_letter = all(len(text) == 1 and text.isalpha() and text not in "aAI" for text in texts)
    inside = noun in ("string", "substring", "letter", "character") or (is_letter and not noun)
    # "Contains" is literal. But 4 is not in 42, and a count is of the word itself.
    literal = any(verb.text.startswith("contain") for verb in clause.all("has"))
    literal = literal and not (noun or at_edge or clause.all("times"))
    inside = inside or (literal and not any(t[0].isdigit() or t[-1].isdigit() for t in texts))
    match_case = _case(clause)
    if named["exact"] and match_case is None and not clause.negated:
        match_case = True
    all_words = all(text[0].isalnum() and text[-1].isalnum() for text in texts)
    return wording_spec(
        rule,
        texts,
        match_case=match_case,
        any=rule == "contains" and (has_or or bool(re.search("either|any|one", which))),
        inside_words=inside,
        skip_punctuation=at_edge and (noun == "word" or clause.negated) and all_words,
        absent=at_edge and clause.negated,
    )


def _is_spelled(named: Token, texts: list[str]) -> bool:
    """Whether words without quotation marks are spellings, as the noun before them says."""
    # In `the word bread and rhymes`, the second item is a demand of its own.
    if (len(texts) > 1) != bool(named["plural"]) and ":" not in named.text:
        return False
    if named["noun"].lower() == "letter":
        return all(len(text) == 1 for text in texts)
    if named["noun"].lower() == "number":
        return all(map(str.isdigit, texts))
    return not any(map(_NOT_SPELLED.fullmatch, texts))


def read_pattern(clause: Clause) -> Spec | None:
    token = clause.one("pattern")
    if not token or not clause.says_only("pattern", "matches", "has", *NEGATIONS):
        return None
    pattern, noun = token["items"], token["noun"].lower()
    slashed, quoted = pattern.endswith("\ue002"), pattern.endswith("\ue001")
    if pattern.startswith("\ue000") and (slashed or quoted):
        pattern = clause.literals.pattern(pattern)
    # `matches "a formal tone"` and `the pattern "ABAB"` are no regular expressions.
    if quoted and not (noun.startswith("reg") or re.search(r"[\\^$*+\[{|]", pattern)):
        return None
    # `contains /usr/bin/` names a folder.
    symbols = slashed and re.search(r"[\\^$*+?\[{|]", pattern)
    if "\ue000" in pattern or clause.after(token).all(*NEGATIONS):
        return None
    is_meant = clause.all("matches") or noun or symbols
    return pattern_spec(pattern, absent=clause.negated) if is_meant else None


def read_heading(clause: Clause) -> Spec | None:
    token = clause.one("heading")
    if not token or not clause.says_only("heading", "has", "adds", "appears"):
        return None
    marked = [re.fullmatch(r"(?s)(#{0,6}) ?(.*)", t) for t in clause.literals.texts(token["items"])]
    texts = [found[2].strip() for found in marked if found]
    levels = {int(token["level"] or len(found[1])) for found in marked if found}
    if re.search(r"(?i) n?or ", token["items"]) or len(levels) > 1 or not all(texts):
        return None
    return {"rule": "heading", "texts": texts} | ({"level": max(levels)} if max(levels) else {})


def read_postscript(clause: Clause) -> Spec | None:
    token, edge = clause.one("postscript"), clause.one("edge")
    if not token or not clause.says_only("postscript", "has", "adds", "gives", "edge", "replies"):
        return None
    if edge and edge.value == "starts":
        return None
    mark = clause.literals.text(token["items"] or "P.S.")
    spec = wording_spec("contains", [mark], match_case=False)
    is_last = edge or token["last"]
    return {"rule": "nth", "unit": "paragraphs", "at": -1, "check": spec} if is_last else spec


def read_case(clause: Clause) -> Spec | None:
    token = clause.one("case", "unit")
    if not token or not clause.says_only("case", "unit", "all", "only", "has", "replies"):
        return None
    case = {"small_letters": "lower", "capitals": "upper"}.get(token.value, token.value)
    # "Uses capitals" does not say that every letter is one.
    is_partial = clause.all("has", "replies") and not clause.all("all", "only") and case != "title"
    if (
        case not in ("lower", "upper", "title")
        or is_partial
        or clause.before(token).kinds[-1:] == ["a"]
    ):
        return None
    return {"rule": "case", "case": case}


def read_quoted(clause: Clause) -> Spec | None:
    token = clause.one("quoted")
    if not token or not clause.says_only("quoted", "wrap"):
        return None
    return {"rule": "quoted", "marks": token["marks"].lower() or "any"}


def read_format(clause: Clause) -> Spec | None:
    token, keys = clause.one("format"), clause.one("keys")
    if not token:
        return None
    name = token["name"].lower().replace("yml", "yaml")
    # "Use Python" and "contains JSON" are not about the whole reply.
    rest = clause.without(
        *(
            t
            for t in clause.tokens
            if t.text[:2] == "us" and " " in token.text and "code" not in token.text
        )
    )
    if not rest.says_only("format", "keys", "only", "formal", "wrap", "gives", "replies"):
        return None
    # Alone, these may be the rest of a list, as in `no Markdown, HTML`.
    if token.text in ("html", "xml", "csv") and len(clause.tokens) == 1:
        return None
    spec: Spec = {"rule": name}
    if token["type"]:
        spec["type"] = token["type"].lower().replace("list", "array")
    if keys:
        spec["keys"] = _keys(keys, clause)
    has_keys = name in ("json", "yaml", "csv") and spec.get("type") != "array" and spec.get("keys")
    return None if (token["type"] and name != "json") or (keys and not has_keys) else spec


def _keys(token: Token, clause: Clause) -> list[str] | None:
    items = re.sub(r"^[(\[](.+)[)\]]$", r"\1", token["items"])
    each = re.split(PATTERNS["AND_OR"], items, flags=re.IGNORECASE)
    if re.search(r"(?i) n?or ", items):
        return None
    if not all(re.fullmatch(PATTERNS["QUOTE"], item) for item in each):
        # `keys sorted` describes the keys, and `key id and pretty` goes on to another demand.
        are_names = all(
            re.fullmatch(rf"{PATTERNS['QUOTE']}|\w+(?:['-]\w+)*", item) for item in each
        )
        if (
            not are_names
            or each[0].endswith(("ed", "ly"))
            or (len(each) > 1) != bool(token["plural"])
        ):
            return None
    return clause.literals.texts(items)
