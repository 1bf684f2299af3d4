"""Clauses on what is written, and in what form: `contains "x"`, `lowercase`, `valid JSON`."""

import re
from dataclasses import replace

from iterant.checks.phrases.clause import HAS, LITERAL, WITHOUT, Clause, opposite, read_limits
from iterant.checks.phrases.counts import unit_named
from iterant.checks.rules.base import Spec, limits
from iterant.checks.rules.wording import pattern_spec, wording_spec

_SAYS = rf"(?:{HAS}|mention(?:s|ing)?|says?)"
_NAMED = re.compile(
    r"(?:(?P<which>both|either|(?:all|each|any|(?:at least )?one) of|any) )?"
    r"(?P<the>(?:the|these|this) )?(?:following )?(?P<exact>exact |literal )?"
    r"(?:(?P<noun>(?:key)?word|phrase|term|(?:sub)?string|text|letter|character|symbol|number)"
    r"(?P<plural>s)?:? )?(?P<items>.+)",
    re.IGNORECASE,
)
_CASE_NOTE = (
    r"(.+?),? \(?(?:(case[- ]sensitive(?:ly)?|(?:in )?exact case|verbatim)"
    r"|case[- ]insensitive(?:ly)?|ignoring case|(?:in )?any case)\)?"
)
_STOPS = {
    ".": r"\.|period|full[- ]stop|dot",
    "?": r"\?|question mark",
    "!": "!|exclamation (?:mark|point)",
    ":": "colon",
    ";": "semi-?colon",
    ",": "comma",
}
# After "the word" or "the letter", these describe it and do not spell it.
_NOT_SPELLED = re.compile(
    r"(?i)count|limit|order|list|given|above|below|provided|twice|once|only|again|listed"
    r"|(?:correct|proper|natural|sparing|appropriate|accurate|consistent)ly"
)
_CASE = (
    r"(?:(?:written|uses?) )?(?:(?:in|all|only|entirely|fully|completely)[- ]){0,3}"
    r"(?:(?P<lower>lower[- ]?case)|(?P<upper>upper[- ]?case|caps|capitals?)"
    r"|(?P<title>title[- ]?cased?))(?: letters| text)?(?: only| throughout)?"
)
_FORMAT = (
    r"(?:(?:parses|parseable|formatted|written|returned|compiles) as |(?:written |wrapped )?in "
    r"|(?:return|output) )?(?:only )?(?:an? )?(?:single )?"
    r"(?P<valid>(?:syntactically )?valid |well[- ]formed |parse?able )?(?P<name>json|ya?ml|python)"
    r"(?: (?P<type>object|array|list)| format| syntax| code| document| output)?(?: only)?"
    rf"(?:,? (?:that |and )?{HAS} (?P<keys>.+))?"
)


def read_contains(clause: Clause) -> Spec | None:
    clause, match_case = _without_case_note(clause)
    if found := clause.match(rf"{WITHOUT}:? (?:mention of )?(.+)"):
        return None if clause.negated else _wording("avoids", found[1], clause, match_case)
    if found := clause.match(r"(.+?) (?:(?:must|should) )?(?:appears?|occurs?)( .+)?"):
        clause = replace(clause, text=f"has {found[1]}{found[2] or ''}")
    found = clause.match(rf"{_SAYS}:? (.+)")
    if not found:
        return None
    if spec := _wording("avoids" if clause.negated else "contains", found[1], clause, match_case):
        return spec
    return _repeated(found[1], clause, match_case)


def _repeated(words: str, clause: Clause, match_case: bool | None) -> Spec | None:
    for space in re.finditer(" ", words):
        shape = words[space.end() :].lower().replace("once", "1 @").replace("twice", "2 @")
        times = read_limits(re.sub(r"\btimes?\b", "@", shape))
        spec = times and _wording("contains", words[: space.start()], clause, match_case)
        if times and clause.negated:
            times = opposite(times)
        if not times or not spec or spec.get("any"):
            continue
        low, high = times
        if not low:  # a ceiling, which like a ban holds in any case
            spec = wording_spec(
                "avoids", spec["texts"], match_case=match_case, inside_words="inside_words" in spec
            )
        if high == 0:
            return spec
        return spec | {"rule": "contains"} | limits(low or 0, high) if low or high else None
    return None


def read_edge(clause: Clause) -> Spec | None:
    clause, match_case = _without_case_note(clause)
    if copied := clause.match(rf"first repeats? ({LITERAL})(?: word for word| exactly)?"):
        return _wording("starts", copied[1], clause, match_case)
    found = clause.match(
        r"(?:(start|begin|beginn|open)|end|finish|close)(?:e?s|ing)? (?:with|in) (.+)"
    )
    if not found:
        return None
    rule = "starts" if found[1] else "ends"
    names = [re.sub("^an? ", "", name) for name in re.split(",? or |, ", found[2].lower())]
    if rule == "starts" and re.fullmatch(
        r"capital(?: letter)?|upper-?case letter", "|".join(names)
    ):
        return None if clause.negated else {"rule": "case", "case": "capital"}
    stops = [stop for name in names if (stop := unit_named(name, _STOPS))]
    if len(stops) == len(names):
        return wording_spec(rule, stops, absent=clause.negated)
    return _wording(rule, found[2], clause, match_case)


def read_equals(clause: Clause) -> Spec | None:
    clause, match_case = _without_case_note(clause)
    found = clause.match(
        r"(?:(?:exactly |answer with )?one of:?|exactly(?: equals?| equal to)?"
        r"|equals?(?: exactly)?|equal to) (.+)"
    )
    texts = found and clause.literals.texts(found[1])
    if not found or not texts or clause.negated or re.search(r"(?i) (?:and|&) ", found[1]):
        return None
    return wording_spec("equals", texts, match_case=match_case is not False)


def read_pattern(clause: Clause) -> Spec | None:
    found = clause.match(
        rf"(?:(?:(?P<verb>match(?:es|ing)?)|{HAS}|(?P<without>{WITHOUT})):? )?(?:the )?"
        r"(?P<noun>(?:regexp?|regular expression|(?:regex )?pattern):? )?"
        rf"(?P<pattern>{LITERAL}|\^\S+|\S*\\[dwsb]\S*)"
    )
    if not found or (found["without"] and clause.negated):
        return None
    pattern, slashed = found["pattern"], False
    if re.fullmatch(LITERAL, pattern):
        pattern, slashed = clause.literals.pattern(pattern)
        # `matches "a formal tone"` and `the pattern "ABAB"` are no regular expressions.
        named = (found["noun"] or "").lower().startswith("reg")
        if not (slashed or named or re.search(r"[\\^$*+\[{|]", pattern)):
            return None
    # `contains /usr/bin/` names a folder.
    symbols = slashed and re.search(r"[\\^$*+?\[{|]", pattern)
    if "\ue000" in pattern or not (found["verb"] or found["noun"] or symbols):
        return None
    return pattern_spec(pattern, absent=clause.negated or bool(found["without"]))


def _without_case_note(clause: Clause) -> tuple[Clause, bool | None]:
    found = clause.match(_CASE_NOTE)
    return (replace(clause, text=found[1]), bool(found[2])) if found else (clause, None)


def _wording(rule: str, words: str, clause: Clause, match_case: bool | None) -> Spec | None:
    found = _NAMED.fullmatch(words)
    if not found:
        return None
    noun, items, which = (found["noun"] or "").lower(), found["items"], found["which"] or ""
    texts = clause.literals.texts(items) or _unquoted(found, clause)
    if not texts or not all(text.strip() for text in texts):
        return None
    has_and = bool(re.search(r"(?i) (?:and|&) ", items)) or which.lower() in ("both", "all of")
    has_or = bool(re.search(r"(?i) n?or ", items))
    is_any = has_or or bool(re.search(r"(?i)either|any|one", which))
    at_edge = rule in ("starts", "ends")
    all_words = all(text[0].isalnum() and text[-1].isalnum() for text in texts)
    if has_and and (has_or or at_edge):
        return None
    if rule == "avoids" and which.lower() in ("both", "all of"):  # may allow one of them
        return None
    # One letter is sought inside words, unless it is a word itself.
    is_letter = all(len(text) == 1 and text.isalpha() and text not in "aAI" for text in texts)
    inside = noun in ("string", "substring", "letter", "character") or (is_letter and not noun)
    # "Contains" is literal. But 4 is not in 42, and a count is of the word itself.
    literal = not noun and re.match("(?i)contain", clause.text) and clause.text.endswith(items)
    inside = inside or bool(literal and not any(t[0].isdigit() or t[-1].isdigit() for t in texts))
    if found["exact"] and match_case is None and rule != "avoids" and not clause.negated:
        match_case = True
    return wording_spec(
        rule,
        texts,
        match_case=match_case,
        any=is_any and rule == "contains",
        inside_words=inside,
        skip_punctuation=at_edge and (noun == "word" or clause.negated) and all_words,
        absent=at_edge and clause.negated,
    )


def _unquoted(found: re.Match[str], clause: Clause) -> list[str] | None:
    """Words without quotation marks, where a noun before them says that they are spelled out."""
    noun = (found["noun"] or "").lower()
    texts = clause.literals.texts(found["items"], bare=True)
    # In `the word bread and rhymes`, the second item is a demand of its own.
    if not texts or (len(texts) > 1) != bool(found["plural"]):
        return None
    if noun in ("word", "keyword"):
        # Without "the", `word play` and `keyword arguments` are things, not spellings.
        is_spelled = found["the"] or ": " in found[0]
        return texts if is_spelled and not any(map(_NOT_SPELLED.fullmatch, texts)) else None
    if noun == "letter":
        return texts if all(len(text) == 1 for text in texts) else None
    return texts if noun in ("number", "") and all(map(str.isdigit, texts)) else None


def read_case(clause: Clause) -> Spec | None:
    found = None if clause.negated else clause.match(_CASE)
    # "Uses capitals" does not say that every letter is one.
    if not found or clause.match(r"uses? (?!.*\b(?:all|only|title)).*"):
        return None
    return {"rule": "case", "case": found.lastgroup}


def read_quoted(clause: Clause) -> Spec | None:
    found = clause.match(
        r"(?:(?:wrap|wrapped|enclosed|surrounded) (?:in|with|by)|in|inside|within"
        r"|put(?=.* around$)) "
        r"(?:(double|single)[- ])?(?:quotes|quot(?:e|ation) marks)(?: around)?"
    )
    if not found or clause.negated:
        return None
    return {"rule": "quoted", "marks": (found[1] or "any").lower()}


def read_format(clause: Clause) -> Spec | None:
    found = None if clause.negated else clause.match(_FORMAT)
    if not found:
        return None
    name = found["name"].lower().replace("yml", "yaml")
    spec: Spec = {"rule": name}
    if found["type"]:
        if name != "json":
            return None
        spec["type"] = found["type"].lower().replace("list", "array")
    if found["keys"]:
        keys = _keys(found["keys"], clause)
        if not keys or name == "python" or spec.get("type") == "array":
            return None
        spec["keys"] = keys
    return spec


def _keys(words: str, clause: Clause) -> list[str] | None:
    noun = r"(?:top-level )?(?:key|field|property|propertie)(?P<plural>s)?"
    found = re.fullmatch(rf"(?i)(?:the |an? )?{noun}:? (?P<items>.+)", words) or re.fullmatch(
        rf"(?i)(?:the |an? )?(?P<items>(?:{LITERAL}|,| |and)+) {noun}", words
    )
    if not found or re.search(r"(?i) n?or ", found["items"]):
        return None
    items = re.sub(r"^[(\[](.+)[)\]]$", r"\1", found["items"])
    if quoted := clause.literals.texts(items):
        return quoted
    keys = clause.literals.texts(items, bare=True)
    # `keys sorted` describes the keys, and `key id and pretty` goes on to another demand.
    if not keys or keys[0].endswith(("ed", "ly")):
        return None
    return keys if (len(keys) > 1) == bool(found["plural"]) else None
