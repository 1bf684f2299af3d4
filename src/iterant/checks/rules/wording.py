"""Given words in the text: anywhere, nowhere, first, last or alone."""

import unicodedata

from iterant.checks.base import Evaluation
from iterant.checks.rules.base import Spec, amount, listed, quote
from iterant.checks.rules.counts import bounds, margin, nearness, within
from iterant.checks.rules.units import UNSPACED

_STRAIGHT = str.maketrans("‘’ʼ“”‐‑", "'''\"\"--", "\u200b\u00ad\ufeff")
_IN_WORD = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]"


def check_contains(spec: Spec, text: str) -> Evaluation:
    low, high = spec.get("min", 1), spec.get("max")
    counts = {wanted: _count(spec, wanted, text) for wanted in spec["texts"]}
    good = [wanted for wanted, count in counts.items() if within(count, low, high)]
    bad = [wanted for wanted in counts if wanted not in good]
    passed = bool(good) if spec.get("any") else not bad
    counted = (low, high) != (1, None)
    evidence = "; ".join(
        _appearances(spec, wanted, counts[wanted], text)
        + (f" ({margin(counts[wanted], low, high)})" if counted else "")
        for wanted in (good if passed else bad)
    )
    if passed:
        return Evaluation(True, evidence)
    near = [nearness(count, low, high) for count in counts.values()]
    closeness = max(near) if spec.get("any") else sum(near) / len(near)
    names = listed(bad, "or" if spec.get("any") else "and")
    times = f" {bounds(low, high, 'time', 'times')}" if counted else ""
    return Evaluation(
        False, evidence, closeness, f"Include {names}{times}, spelled just like that."
    )


def check_avoids(spec: Spec, text: str) -> Evaluation:
    counts = {banned: _count(spec, banned, text) for banned in spec["texts"]}
    used = [banned for banned, count in counts.items() if count]
    if not used:
        return Evaluation(True, f"no {listed(spec['texts'], 'or')}")
    evidence = "; ".join(_appearances(spec, banned, counts[banned], text) for banned in used)
    fix = f"Say it another way, without {listed(used, 'or')}."
    return Evaluation(False, evidence, 1 / (1 + sum(counts.values())), fix)


def check_edge(spec: Spec, text: str) -> Evaluation:
    import regex

    plain, starts = _plain(text).strip(), spec["rule"] == "starts"
    skip = r"[\W_]*" if spec.get("skip_punctuation") else ""
    choices = "|".join(_pattern(spec, wanted.strip()) for wanted in spec["texts"])
    # (?r) matches backwards from the end.
    edge = f"{skip}(?:{choices})" if starts else f"(?r)(?:{choices}){skip}"
    width = max(30, *map(len, spec["texts"]))
    if starts:
        evidence = f"starts with {quote(plain, width)}"
    else:
        shown = f"…{plain[-width:]}" if len(plain) > width else plain
        evidence = f"ends with {quote(shown, width + 1)}"
    found = regex.match(edge, plain, regex.V1)
    if bool(found) != spec.get("absent", False):
        return Evaluation(True, evidence)
    names = listed(spec["texts"], "or")
    if found:
        fix = f"{'Begin' if starts else 'Finish'} with something other than {names}."
        return Evaluation(False, evidence, fix=fix)
    fix = f"Begin with {names}." if starts else f"Finish with {names}, as the very last thing."
    misplaced = any(_count(spec, wanted, text) for wanted in spec["texts"])
    return Evaluation(False, f"{evidence}, not {names}", 0.5 if misplaced else 0.0, fix)


def check_equals(spec: Spec, text: str) -> Evaluation:
    fold = str if spec.get("match_case") else str.casefold
    plain = _plain(text).strip()
    if fold(plain) in (fold(_plain(wanted).strip()) for wanted in spec["texts"]):
        return Evaluation(True, f"is {quote(plain)}")
    names = listed(spec["texts"], "or")
    among_more = any(_count(spec, wanted, text) for wanted in spec["texts"])
    fix = f"Reply with just {names}, with no quotation marks and nothing else."
    return Evaluation(False, f"is {quote(plain)}, not {names}", 0.5 if among_more else 0.0, fix)


def describe_equals(spec: Spec) -> str:
    case = "" if spec.get("match_case") else " (any case)"
    return f"is exactly {listed(spec['texts'], 'or')}{case}"


def describe_contains(spec: Spec) -> str:
    names = listed(spec["texts"], "or" if spec.get("any") else "and")
    if "min" in spec or "max" in spec:
        names += " " + bounds(spec.get("min", 1), spec.get("max"), "time", "times")
    return f"contains {names}{_manner(spec)}"


def describe_avoids(spec: Spec) -> str:
    return f"does not contain {listed(spec['texts'], 'or')}{_manner(spec)}"


def describe_edge(spec: Spec) -> str:
    verb = f"does not {spec['rule'].removesuffix('s')}" if spec.get("absent") else spec["rule"]
    return f"{verb} with {listed(spec['texts'], 'or')}{_manner(spec)}"


def _manner(spec: Spec) -> str:
    letters = "".join(spec["texts"])
    notes = []
    if any(map(str.isalnum, letters)):
        notes.append("also inside words" if spec.get("inside_words") else "whole words")
    if letters.lower() != letters.upper():
        notes.append("exact case" if spec.get("match_case") else "any case")
    if spec.get("skip_punctuation"):
        notes.append("punctuation aside")
    return f" ({', '.join(notes)})" if notes else ""


def _appearances(spec: Spec, wanted: str, count: int, text: str) -> str:
    if count:
        return f"{quote(wanted)} appears {amount(count, 'time', 'times')}"
    if _count({**spec, "match_case": False}, wanted, text):
        return f"{quote(wanted)} appears only in another letter case"
    if _count({"inside_words": True}, wanted, text):
        return f"{quote(wanted)} appears only inside a longer word or number"
    return f"{quote(wanted)} is missing"


def places(spec: Spec, wanted: str, text: str) -> list[tuple[int, int]]:
    """Where the words stand in the text as it is written."""
    import regex

    return [found.span() for found in regex.finditer(_pattern(spec, wanted), text, regex.V1)]


def _count(spec: Spec, wanted: str, text: str) -> int:
    import regex

    return len(regex.findall(_pattern(spec, wanted), _plain(text), regex.V1))


def _pattern(spec: Spec, wanted: str) -> str:
    import regex

    wanted = _plain(wanted)
    # A phrase is still there when a line break falls inside it.
    body = r"\s+".join(map(regex.escape, regex.split(r"(?<=\S) (?=\S)", wanted)))
    if not spec.get("match_case"):
        body = f"(?i:{body})"
    if spec.get("inside_words"):
        return body
    if regex.match(_IN_WORD, wanted[:1], regex.V1):
        body = f"(?<!{_IN_WORD}){body}"
    if regex.match(_IN_WORD, wanted[-1:], regex.V1):
        body = f"{body}(?!{_IN_WORD})"
    if regex.fullmatch(r"\p{Sc}?\d[\d.,]*%?", wanted):  # 42 is not in 42.5 or 42,000
        body = rf"(?<!\d\.|\d,(?=\d{{3}})){body}(?!(?<=\d)(?:\.0*[1-9]|,\d{{3}}))"
    return body


def _plain(text: str) -> str:
    """One spelling for what a reader cannot tell apart."""
    text = unicodedata.normalize("NFC", text).translate(_STRAIGHT)
    return text.replace("\u00a0", " ").replace("\r\n", "\n")
