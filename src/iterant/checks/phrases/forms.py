"""Clauses about the form of the whole text: its format, its letter case, quotes around it."""

import re

from iterant.checks.phrases.clause import HAS, Clause
from iterant.checks.phrases.literals import LITERAL
from iterant.checks.rules.base import Spec

_FORMAT = (
    r"(?:(?:parses|parseable|formatted|written|returned|compiles) as |(?:written |wrapped )?in "
    r"|(?:return|output) )?(?:only )?(?:an? )?(?:single )?"
    r"(?P<valid>(?:syntactically )?valid |well[- ]formed |parse?able )?(?P<name>json|ya?ml|python)"
    r"(?: (?P<type>object|array|list)| format| syntax| code| document| output)?(?: only)?"
    rf"(?:,? (?:that |and )?{HAS} (?P<keys>.+))?"
)
_CASE = (
    r"(?:(?:written|uses?) )?(?:(?:in|all|only|entirely|fully|completely)[- ]){0,3}"
    r"(?:(?P<lower>lower[- ]?case)|(?P<upper>upper[- ]?case|caps|capitals?)"
    r"|(?P<title>title[- ]?cased?))(?: letters| text)?(?: only| throughout)?"
)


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
