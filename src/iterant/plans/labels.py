"""What the words of a Markdown heading or item say of it: its id, its role, what it waits for."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from iterant.plans.ordering import PRIORITIES, priority_of

_ID = r"[A-Z][A-Z0-9]{0,9}(?:-[A-Z]{1,9})?-\d+(?:\.\d+)*[a-z]?|T\d+(?:\.\d+)*[a-z]?"
_NUMBER = r"\d{1,3}(?:\.\d+)*[a-z]?"
_UNIT = r"(?i:task|story|user story|step|iteration|ticket)"
_LABEL = re.compile(
    rf"(?P<open>[^\w`]*)(?:(?P<unit>{_UNIT}) #?)?(?:(?P<id>{_ID})|(?P<ordinal>{_NUMBER}))"
    r"(?P<close>[\]*_]*(?:[.:)]| +[-–—:](?= ))?[*_]*)(?: +|$)"
)
_CRITERIA = re.compile(
    r"(?i)[\W_]*(?:(?:acceptance|success|completion|exit|done) criteria|acceptance|criteria"
    r"|definition of done|done when|(?:verification|validation)(?: commands?)?|verify)"
    r"(?: \([^)]*\))?[*_]*(?::[*_]*\s*(?P<rest>(?s:.*))|\s*)"
)
_VALIDATION = re.compile(
    r"(?i)[\W\d_]*(?:(?:validation|verification|test|check|quality)(?: (?:commands?|gates?|checks))"
    r"|validation|verification|checks)[\W_]*"
)
_REFERENCE = rf"(?:{_UNIT}s? #?)?(?:{_ID}|{_NUMBER})\b"
_NEEDS = re.compile(
    r"(?i:\b_?(?:depends(?:[ _]on)?|dependenc(?:y|ies)|blocked[ _]by|prerequisites?))"
    rf"(?P<colon>[*_]*:[*_]*)? *[\[`]?(?P<names>{_REFERENCE}"
    rf"(?:(?:[,&`\[\] –-]|and|through|to|\([^()\n]*\)){{1,9}}{_REFERENCE})*)(?P<after> *\w)?"
)
_WORDS = "|".join(PRIORITIES)
_PRIORITY = re.compile(
    rf"(?i)\bpriority[*_: ]+(p?\d+|{_WORDS})\b|\b({_WORDS})[ -]priority\b|^\W*(p\d)\b"
)


class Label(NamedTuple):
    title: str
    id: str = ""
    ordinal: str = ""
    is_unit: bool = False  # it calls itself a task, as "Task 3" does


def read_label(text: str) -> Label:
    text = " ".join(text.split())
    found = _LABEL.match(text)
    if found and not found["unit"] and not found["close"]:
        # "UTF-8 names" and "3 retries" start with no label, but "T001 Add" and "2.1 Add" do.
        is_label = re.search(r"^T\d|-0\d|^\d+\.\d", found["id"] or found["ordinal"])
        found = found if is_label else None
    if not found:
        return Label(_unstyled(text))
    title = _unstyled(text[found.end() :]) or _unstyled(text)
    return Label(title, found["id"] or "", found["ordinal"] or "", bool(found["unit"]))


def _unstyled(title: str) -> str:
    return re.sub(r"(`[^`]*`)|\*\*|~~", r"\1", title).strip()


def criteria_label(text: str) -> str | None:
    """What follows "Acceptance criteria:" or the like. None if it does not start so."""
    found = _CRITERIA.fullmatch(text)
    return (found["rest"] or "").strip() if found else None


def is_validation(text: str) -> bool:
    return bool(_VALIDATION.fullmatch(text))


def stated_priority(text: str) -> float | None:
    found = _PRIORITY.search(text)
    return priority_of(found[1] or found[2] or found[3]) if found else None


def stated_needs(text: str, known: Sequence[str]) -> list[str]:
    """Only names of the kind that are `known` for tasks: "depends on UTF-8" is prose."""
    needs: list[str] = []
    for found in _NEEDS.finditer(text):
        if found["names"][0].isdigit() and (found["after"] or not found["colon"]):
            continue  # "depends on 3 services"
        names = re.sub(r"\([^()]*\)", "", found["names"])
        for span, name in re.findall(rf"(-|–|through |to )? ?({_ID}|{_NUMBER})", names):
            if span and needs and needs[-1] in known and name in known:
                needs += known[known.index(needs[-1]) + 1 : known.index(name)]
            if name in known or _kind(name) in map(_kind, known):
                needs.append(name)
    return needs


def _kind(name: str) -> str:
    return re.sub(r"\d.*", "", name)
