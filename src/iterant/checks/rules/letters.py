"""Letter case, and quotation marks around the whole text."""

import re

from iterant.checks.base import Evaluation
from iterant.checks.rules.base import Spec, amount, quote
from iterant.checks.rules.units import lines, words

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
_MARKS = {"double": ('""', "“”", "„“", "«»"), "single": ("''", "‘’")}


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
    pairs = _MARKS.get(spec["marks"], _MARKS["double"] + _MARKS["single"])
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
