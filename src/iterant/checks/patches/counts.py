"""Patches for a text that has too many or too few of something."""

import re
from collections.abc import Callable

from iterant.checks.patches.job import (
    EXCERPT,
    POSTSCRIPT,
    SENTENCE,
    Patch,
    items_of,
    sentence_of,
    shown,
)
from iterant.checks.rules.base import Spec, amount
from iterant.checks.rules.counts import describe_count, divided_parts
from iterant.checks.rules.units import UNITS, words

MOST_MARKED = 12  # words
MOST_LISTED = 10  # sentences or bullets
SUMMED_UP = 1200  # characters of a text that is to be said in fewer
SCRAP = 2  # words; so few would pass for a sentence, but say nothing
_LABEL = "^[A-Za-z]{3,15}( [A-Za-z]{2,15}){0,2}$"
_LENGTHS = ("words", "sentences", "characters")


def for_answers(rule: Spec, text: str, task: str) -> Patch | None:
    parts = divided_parts(rule, text)
    if not rule.get("distinct") or not 0 < len(parts) < rule.get("min", 0):
        return None
    joint = f"\n\n{rule['separator']}\n\n"

    def place(reply: str) -> list[str]:
        least = len(words(parts[0])) / 3  # a scrap would pass the rule, but is no answer
        whole = (new for new in divided_parts(rule, reply) if len(words(new)) > least)
        return [joint.join([*parts, new]) for new in whole]

    return Patch(task, place, longest=None, rewrites=True)


def for_count(rule: Spec, text: str) -> Patch | None:
    unit = rule["unit"]
    lacking = rule.get("min", 0) - len(UNITS[unit].find(text))
    if unit == "sentences" and lacking <= 0 and 0 < rule["max"] <= MOST_LISTED:
        return in_sentences(text, rule["max"])
    if unit in _LENGTHS and lacking <= 0:
        request = f"{text}\n\nShorten the text above to {describe_count(rule)}."
        return Patch(request, lambda reply: [reply], longest=None, rewrites=True)
    if unit == "bullets" and 0 < (wanted := rule["min" if lacking > 0 else "max"]) <= MOST_LISTED:
        return _in_bullets(text, wanted)
    if unit == "placeholders" and 0 < lacking <= MOST_MARKED:
        return _blanks(text, lacking)
    if unit == "titles" and lacking == 1:
        return Patch(f"{shown(text)}Give this text a short title.", _titled(text), 1)
    if unit in ("emphases", "capital_words") and 0 < lacking <= MOST_MARKED:
        return _key_words(text, lacking, str.upper if unit == "capital_words" else "*{}*".format)
    return None


def in_sentences(text: str, count: int) -> Patch:
    """A small model cannot count what it writes, but a schema can."""

    def place(reply: str) -> list[str]:
        said = dict.fromkeys(sentence_of(line) for line in reply.splitlines())
        whole = [each + "." * each[-1].isalnum() for each in said if len(words(each)) > SCRAP]
        title = "".join(f"{each}\n\n" for each in UNITS["titles"].find(text)[:1])
        return [title + " ".join(whole)] if whole else []

    request = f"{shown(text, SUMMED_UP)}Say this in {amount(count, 'sentence', 'sentences')}."
    return Patch(request, place, count, 20 + 60 * count, item_length=SENTENCE, rewrites=True)


def _in_bullets(text: str, count: int) -> Patch:
    """The new list takes the place of the old. If there was none, it follows the text."""
    lines = text.split("\n")
    listed = [at for at, line in enumerate(lines) if UNITS["items"].find(line)]
    start, end = (listed[0], listed[-1] + 1) if listed else 2 * (_end_of_body(lines),)

    def place(reply: str) -> list[str]:
        points = "\n".join(f"* {item.lstrip('-• ')}" for item in dict.fromkeys(items_of(reply)))
        return [_between(lines[:start], points, lines[end:])]

    old = "\n".join(lines[start:end]) or text
    request = f"{shown(old, SUMMED_UP)}Give its {count} main points, each in a few words."
    return Patch(request, place, count, 20 + 40 * count, item_length=SENTENCE, rewrites=True)


def _blanks(text: str, count: int) -> Patch:
    def place(reply: str) -> list[str]:
        names = dict.fromkeys(item.lower() for item in items_of(reply))
        form = "\n".join(f"{name.capitalize()}: [{name}]" for name in list(names)[:count])
        lines = text.split("\n")
        end = _end_of_body(lines)
        return [_between(lines[:end], form, lines[end:])]

    asked = count + 1  # one may be a repeat
    request = f'Name {asked} blanks to fill in on a form for this text, such as "Date" or "Name".'
    return Patch(shown(text) + request, place, asked, 30 + 15 * asked, item_form=_LABEL)


def _end_of_body(lines: list[str]) -> int:
    """A postscript stays last."""
    return next((at for at, line in enumerate(lines) if POSTSCRIPT.match(line)), len(lines))


def _between(before: list[str], block: str, after: list[str]) -> str:
    return "\n\n".join(filter(None, ("\n".join(before).strip(), block, "\n".join(after).strip())))


def _titled(text: str) -> Callable[[str], list[str]]:
    def place(reply: str) -> list[str]:
        first, _, rest = text.partition("\n")  # a rule may say how the text starts
        return [
            each
            for title in items_of(reply)
            for each in (f"<<{title}>>\n\n{text}", f"{first}\n\n<<{title}>>\n{rest}".rstrip())
        ]

    return place


def _key_words(text: str, count: int, mark: Callable[[str], str]) -> Patch:
    def place(reply: str) -> list[str]:
        marked, left = text, count
        for word in items_of(reply):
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

    start, asked = text[: 2 * EXCERPT], count + 2  # some will be repeats
    found = re.findall(r"(?<![\w*/<-])[^\W\d_]{4,}(?![\w*/>-])", start)
    choices = tuple(dict.fromkeys(word for word in found if mark(word) != word))
    request = f"{shown(start, len(start))}Copy the {asked} most important words of this text."
    return Patch(request, place, asked, 40 + 12 * asked, choices)
