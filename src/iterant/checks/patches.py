"""Small jobs that mend one failing rule: the model supplies a few words, and code places them.

A small model that redrafts a whole text to mend one fault pays for all of it again, and mostly
breaks something else. It can be trusted with a title, a synonym or one more sentence.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from iterant.checks.fixes.prose import has_code
from iterant.checks.rules import layout
from iterant.checks.rules.counts import describe_count
from iterant.checks.rules.report import Spec
from iterant.checks.rules.units import UNITS, sentences, words
from iterant.checks.rules.wording import places

EXCERPT = 400  # characters of the text that a job is shown
MOST_MARKED = 12  # words
_LENGTHS = ("words", "sentences", "characters")
_POSTSCRIPT = re.compile(r"(?i)(?:P\.)+S\.?")


@dataclass(frozen=True)
class Patch:
    request: str
    # The texts that the reply could make, the most natural first. The rules choose among them.
    place: Callable[[str], list[str]]
    items: int = 0  # if not 0, the reply is a list of so many short items, one on each line
    longest: int | None = 80  # tokens
    choices: tuple[str, ...] = ()  # if any, what an item may be


def patch_for(rule: Spec, text: str, task: str) -> Patch | None:
    """The job that could make `text` pass a rule that it fails, if there is one."""
    if has_code(text) or not words(text):
        return None
    if rule["rule"] == "nth" and rule["at"] == -1 and rule["check"]["rule"] == "contains":
        rule = rule["check"]
    if rule["rule"] in ("avoids", "contains"):
        return _wording(rule, text)
    if rule["rule"] == "divided":
        return _another_answer(rule, text, task)
    return _count(rule, text) if rule["rule"] == "count" else None


def _wording(rule: Spec, text: str) -> Patch | None:
    least, most = (0, 0) if rule["rule"] == "avoids" else (rule.get("min", 1), rule.get("max"))
    if any(len(each) < 2 or not words(each) for each in rule["texts"]):
        return None  # a letter or a mark has no synonym, and no sentence is about it
    found = {each: places(rule, each, text) for each in rule["texts"]}
    for word, spans in found.items():
        if most is not None and len(spans) > most:
            return _other_word(word, spans[most:], text)
    missing = [word for word, spans in found.items() if len(spans) < least]
    return _one_more_sentence(missing[0], text) if missing else None


def _other_word(word: str, spans: list[tuple[int, int]], text: str) -> Patch | None:
    if any(re.search(r"\w", text[max(a - 1, 0) : a] + text[b : b + 1]) for a, b in spans):
        return None  # part of a longer word
    start, end = spans[0]
    around = text[max(start - 80, 0) : end + 80]

    def swapped(other: str) -> str:
        changed = text
        for a, b in reversed(spans):
            cased = other.upper() if text[a:b].isupper() else other
            cased = cased[0].upper() + cased[1:] if text[a].isupper() else cased
            changed = changed[:a] + cased + changed[b:]
        return changed

    request = f'Text: {around}\n\nGive 3 other words that could replace "{word}" in this text.'
    return Patch(request, lambda reply: [*map(swapped, _items(reply))], items=3)


def _one_more_sentence(word: str, text: str) -> Patch:
    shown = f"Text: {text[:EXCERPT]}\n\n"  # shown a sentence that it just added, it copies it
    if _POSTSCRIPT.fullmatch(word):
        return Patch(
            f"{shown}Write a postscript of one sentence for this text.",
            lambda reply: [f"{text}\n\n{word} {_POSTSCRIPT.sub('', _line(reply), 1).strip()}"],
        )

    def place(reply: str) -> list[str]:
        if _line(reply).casefold() in text.casefold():
            return []
        body, gap, last = text.rpartition("\n\n")
        is_sign_off = bool(gap) and not re.search(r"[.!?]\W*$", last)
        before = [f"{body} {_line(reply)}\n\n{last}"] if gap else []
        after = [f"{text}\n\n{_line(reply)}", f"{text} {_line(reply)}"]
        return before + after if is_sign_off else after + before

    return Patch(f'{shown}Write one new sentence on this subject with "{word}" in it.', place)


def _another_answer(rule: Spec, text: str, task: str) -> Patch | None:
    parts = layout.parts(rule, text)
    if not rule.get("distinct") or not 0 < len(parts) < rule.get("min", 0):
        return None
    joint = f"\n\n{rule['separator']}\n\n"

    def place(reply: str) -> list[str]:
        least = len(words(parts[0])) / 3  # a scrap would pass the rule, but is no answer
        whole = (new for new in layout.parts(rule, reply) if len(words(new)) > least)
        return [joint.join([*parts, new]) for new in whole]

    return Patch(task, place, longest=None)


def _count(rule: Spec, text: str) -> Patch | None:
    unit = rule["unit"]
    lacking = rule.get("min", 0) - len(UNITS[unit].find(text))
    if unit in _LENGTHS and lacking <= 0:
        request = f"{text}\n\nShorten the text above to {describe_count(rule)}."
        return Patch(request, lambda reply: [reply], longest=None)
    if unit == "titles" and lacking == 1:
        return Patch(f"Text: {text[:EXCERPT]}\n\nGive this text a short title.", _titled(text), 1)
    if unit in ("emphases", "capital_words") and 0 < lacking <= MOST_MARKED:
        return _key_words(text, lacking, str.upper if unit == "capital_words" else "*{}*".format)
    return None


def _titled(text: str) -> Callable[[str], list[str]]:
    def place(reply: str) -> list[str]:
        first, _, rest = text.partition("\n")  # a rule may say how the text starts
        return [
            each
            for title in _items(reply)
            for each in (f"<<{title}>>\n\n{text}", f"{first}\n\n<<{title}>>\n{rest}".rstrip())
        ]

    return place


def _key_words(text: str, count: int, mark: Callable[[str], str]) -> Patch:
    def place(reply: str) -> list[str]:
        marked, left = text, count
        for word in _items(reply):
            found = re.search(rf"(?i)(?<![\w*/<-]){re.escape(word)}(?![\w*/>-])", marked)
            line = marked[: found.start()].rpartition("\n")[2] if found else ""
            if (
                left
                and found
                and mark(found[0]) != found[0]
                and not line.strip("* ").count("*") % 2
            ):
                marked = marked[: found.start()] + mark(found[0]) + marked[found.end() :]
                left -= 1
        return [marked]

    shown, asked = text[: 2 * EXCERPT], count + 2  # some will be repeats
    found = re.findall(r"(?<![\w*/<-])[^\W\d_]{4,}(?![\w*/>-])", shown)
    choices = tuple(dict.fromkeys(word for word in found if mark(word) != word))
    request = f"Text: {shown}\n\nCopy the {asked} most important words of this text."
    return Patch(request, place, asked, 40 + 12 * asked, choices)


def _items(reply: str) -> list[str]:
    return [item for line in reply.splitlines() if words(item := line.strip(' "*<>#.'))]


def _line(reply: str) -> str:
    unlabelled = re.sub(r"(?i)^[\w ]{0,40}(?:sentence|postscript|text):\s*", "", reply)
    return next(iter(sentences(unlabelled)), "").strip('"')
