"""Rules on how the text is written: given words, a pattern, letter case and quotation marks."""

import re
import unicodedata
from collections.abc import Sequence

from iterant.checks.base import Evaluation
from iterant.checks.rules import markdown
from iterant.checks.rules.base import (
    Spec,
    amount,
    bounds,
    listed,
    margin,
    nearness,
    one_line,
    quote,
    within,
)
from iterant.checks.rules.marks import is_mark, told_apart
from iterant.checks.rules.segments import UNSPACED, lines, words
from iterant.errors import UsageError

PATTERN_TIMEOUT = 2.0  # seconds
# The `regex` package unrolls counted repeats when it compiles, where no timeout applies.
_MAX_REPEAT = 100_000

_STRAIGHT = str.maketrans("‘’ʼ“”‐‑", "'''\"\"--", "\u200b\u00ad\ufeff")
# Korean puts spaces between words, but joins a particle to the word before it.
_IN_WORD = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED}--\p{{Hangul}}]"

_CASES = {
    "lower": ("all lowercase", "Write every letter in lowercase."),
    "upper": ("all uppercase", "WRITE EVERY LETTER AS A CAPITAL."),
    "title": ("title case", "Start Each Word With a Capital Letter."),
    "capital": ("starts with a capital letter", "Begin with a capital letter."),
}
# Style guides differ on these, so a title may have them either way.
_MINOR = re.compile(
    r"\W*(?:an?|and|as|at|but|by|for|from|if|in|into|nor|of|off|on|onto|or|over|per|so|the|to|up"
    r"|via|vs|with|yet)\W*"
)
_QUOTATION_MARKS = {
    "double": ('""', "“”", "„“", "„”", "””", "«»", "»«", "「」", "『』"),
    "single": ("''", "‘’", "‚‘", "‹›"),
}


def wording_spec(
    rule: str, texts: Sequence[str], *, match_case: bool | None = None, **options: bool
) -> Spec:
    """Unless told, a capital in wanted text must be matched, and banned text is so in any case."""
    if match_case is None:
        is_ban = rule == "avoids" or options.get("absent")
        match_case = not is_ban and any(text != text.lower() for text in texts)
    chosen = {key: True for key, on in {"match_case": match_case, **options}.items() if on}
    return {"rule": rule, "texts": list(texts)} | chosen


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


def describe_contains(spec: Spec) -> str:
    names = listed(spec["texts"], "or" if spec.get("any") else "and")
    if "min" in spec or "max" in spec:
        names += " " + bounds(spec.get("min", 1), spec.get("max"), "time", "times")
    return f"contains {names}{_matching_notes(spec)}"


def check_avoids(spec: Spec, text: str) -> Evaluation:
    counts = {banned: _count(spec, banned, text) for banned in spec["texts"]}
    used = [banned for banned, count in counts.items() if count]
    if not used:
        return Evaluation(True, f"no {listed(spec['texts'], 'or')}")
    evidence = "; ".join(_appearances(spec, banned, counts[banned], text) for banned in used)
    fix = f"Say it another way, without {listed(used, 'or')}."
    return Evaluation(False, evidence, 1 / (1 + sum(counts.values())), fix)


def describe_avoids(spec: Spec) -> str:
    return f"does not contain {listed(spec['texts'], 'or')}{_matching_notes(spec)}"


def check_edge(spec: Spec, text: str) -> Evaluation:
    plain, starts = _normalized(text).strip(), spec["rule"] == "starts"
    width = max(30, *map(len, spec["texts"]))
    if starts:
        evidence = f"starts with {quote(plain, width)}"
    else:
        shown = f"…{plain[-width:]}" if len(plain) > width else plain
        evidence = f"ends with {quote(shown, width + 1)}"
    names, found = listed(spec["texts"], "or"), _is_at_edge(spec, plain)
    # A program sees the Markdown and a reader does not, and the rule must hold for both.
    behind_markup = not found and _is_at_edge(spec, markdown.rendered(plain))
    if spec.get("absent"):
        if not (found or behind_markup):
            return Evaluation(True, evidence)
        fix = f"{'Begin' if starts else 'Finish'} with something other than {names}."
        return Evaluation(False, evidence, fix=fix)
    if found:
        return Evaluation(True, evidence)
    fix = f"Begin with {names}." if starts else f"Finish with {names}, as the very last thing."
    if behind_markup:
        place = "before" if starts else "after"
        fix = f"{fix} Write it as plain text, with no Markdown such as ** or # around it."
        return Evaluation(False, f"{evidence}, with Markdown {place} {names}", 0.9, fix)
    misplaced = any(_count(spec, wanted, text) for wanted in spec["texts"])
    return Evaluation(False, f"{evidence}, not {names}", 0.5 if misplaced else 0.0, fix)


def _is_at_edge(spec: Spec, plain: str) -> bool:
    import regex

    skip = r"[\W_]*" if spec.get("skip_punctuation") else ""
    choices = "|".join(_pattern(spec, wanted.strip()) for wanted in spec["texts"])
    if spec["rule"] == "starts":
        return bool(regex.match(f"{skip}(?:{choices})", plain, regex.V1))
    last = told_apart(plain[-8:]).rstrip("\ufe0f")[-1:]
    # (?r) matches backwards from the end.
    return any(is_mark(last, wanted) for wanted in spec["texts"]) or bool(
        regex.match(f"(?r)(?:{choices}){skip}", plain, regex.V1)
    )


def describe_edge(spec: Spec) -> str:
    verb = f"does not {spec['rule'].removesuffix('s')}" if spec.get("absent") else spec["rule"]
    return f"{verb} with {listed(spec['texts'], 'or')}{_matching_notes(spec)}"


def check_equals(spec: Spec, text: str) -> Evaluation:
    fold = str if spec.get("match_case") else str.casefold
    plain = _normalized(text).strip()
    if fold(plain) in (fold(_normalized(wanted).strip()) for wanted in spec["texts"]):
        return Evaluation(True, f"is {quote(plain)}")
    names = listed(spec["texts"], "or")
    among_more = any(_count(spec, wanted, text) for wanted in spec["texts"])
    fix = f"Reply with just {names}, with no quotation marks and nothing else."
    return Evaluation(False, f"is {quote(plain)}, not {names}", 0.5 if among_more else 0.0, fix)


def describe_equals(spec: Spec) -> str:
    case = "" if spec.get("match_case") else " (any case)"
    return f"is exactly {listed(spec['texts'], 'or')}{case}"


def _matching_notes(spec: Spec) -> str:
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

    return len(regex.findall(_pattern(spec, wanted), _normalized(text), regex.V1))


def _pattern(spec: Spec, wanted: str) -> str:
    import regex

    wanted = _normalized(wanted)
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


def _normalized(text: str) -> str:
    """One spelling for what a reader cannot tell apart."""
    text = unicodedata.normalize("NFC", text).translate(_STRAIGHT)
    return text.replace("\u00a0", " ").replace("\r\n", "\n")


def pattern_spec(pattern: str, *, absent: bool = False) -> Spec:
    import regex

    if not pattern:
        raise UsageError("An empty regular expression matches everything; give a pattern.")
    try:
        if _unrolled(pattern) > _MAX_REPEAT:
            raise ValueError(f"it repeats more than {_MAX_REPEAT:,} times")
        regex.compile(pattern)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise UsageError(
            f"/{one_line(pattern, 60)}/ is not a valid regular expression ({error}); correct it, "
            "or put a backslash before a character that is meant literally."
        ) from None
    return {"rule": "matches", "pattern": pattern} | ({"absent": True} if absent else {})


def _unrolled(pattern: str) -> int:
    """The most times that any part must repeat, with nested repeats multiplied."""
    groups, last = [1], 1
    for token in re.finditer(r"(?s)\\.|\{(\d+)(?:,\d*)?\}|.", pattern):
        if token[0] == "(":
            groups.append(1)
        elif token[0] == ")" and len(groups) > 1:
            last = groups.pop()
        else:
            last = last * int(token[1]) if token[1] else 1
        if token[0] != "(":
            groups[-1] = max(groups[-1], last)
    return max(groups)


def check_matches(spec: Spec, text: str) -> Evaluation:
    import regex

    shown = f"/{one_line(spec['pattern'], 500)}/"
    absent = spec.get("absent", False)
    fix = f"Write text that {'never matches' if absent else 'matches'} the pattern {shown}."
    try:
        found = regex.search(
            spec["pattern"], text.strip().replace("\r\n", "\n"), timeout=PATTERN_TIMEOUT
        )
    except TimeoutError:
        return Evaluation(False, f"{shown} was stopped after {PATTERN_TIMEOUT:g} s", fix=fix)
    evidence = f"{shown} matches {quote(found[0])}" if found else f"nothing matches {shown}"
    passed = bool(found) != absent
    return Evaluation(passed, evidence, fix="" if passed else fix)


def describe_matches(spec: Spec) -> str:
    return f"{'no' if spec.get('absent') else 'a'} match for /{one_line(spec['pattern'], 500)}/"


def check_case(spec: Spec, text: str) -> Evaluation:
    case = spec["case"]
    name, fix = _CASES[case]
    cased = [word for word in text.split() if word.lower() != word.upper()]
    if not cased:
        return Evaluation(False, "no letters that have a case", fix=fix)
    if case == "capital":
        first = words(text)[0] if words(text) else cased[0]
        passed = _initial(first).isupper()
        return Evaluation(passed, f"starts with {quote(first)}", fix="" if passed else fix)
    if case == "title":
        wrong = _untitled(text)
    else:
        convert = str.lower if case == "lower" else str.upper
        wrong = [word for word in cased if convert(word) != word]
    if not wrong:
        return Evaluation(True, f"{name}, in {amount(len(cased), 'word', 'words')}")
    evidence = f"not {name} in {len(wrong)} of {len(cased)} words, first {quote(wrong[0])}"
    return Evaluation(False, evidence, max(1 - len(wrong) / len(cased), 0), fix)


def describe_case(spec: Spec) -> str:
    return _CASES[spec["case"]][0]


def _untitled(text: str) -> list[str]:
    if text.isupper() and len(text.split()) > 1:
        return text.split()
    return [
        word
        for line in lines(text)
        for at, word in enumerate(words(line))
        if _initial(word).islower() and not (at and _MINOR.fullmatch(word))
    ]


def _initial(word: str) -> str:
    return next(filter(str.isalnum, word), "")


def check_quoted(spec: Spec, text: str) -> Evaluation:
    text = text.strip()
    pairs = _QUOTATION_MARKS.get(
        spec["marks"], _QUOTATION_MARKS["double"] + _QUOTATION_MARKS["single"]
    )
    fix = f"Put the whole answer inside one pair of quotation marks: {'...'.join(pairs[0])}"
    if len(text) < 2 or text[0] + text[-1] not in pairs:
        return Evaluation(
            False, f"starts with {quote(text[:1])}, ends with {quote(text[-1:])}", 0, fix
        )
    # In `"Yes" or "no"` the first inner mark closes a quotation; a nested one would open.
    inner = re.search(rf"(?<!\w){text[0]}(?=\w)|(?P<closes>{text[-1]}(?!\w))", text[1:-1])
    if inner and inner["closes"] and re.search(rf"\s{text[0]}", text[inner.end() : -1]):
        return Evaluation(False, "the opening quotation mark is closed before the end", 0.5, fix)
    return Evaluation(True, f"wrapped in {text[0]}…{text[-1]}")


def describe_quoted(spec: Spec) -> str:
    return f"wrapped in {spec['marks']} quotation marks".replace(" any ", " ")
