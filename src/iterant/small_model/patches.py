"""Small jobs that mend one failing rule: the model supplies a few words, and code places them.

A small model that redrafts a whole text to mend one fault pays for all of it again, and mostly
breaks something else. It can be trusted with a synonym, a summary or one more sentence.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from iterant.checks.base import Criterion
from iterant.checks.fixes import fix_text, has_code, leaves
from iterant.checks.rules import apply_rule
from iterant.checks.rules.base import Spec, amount
from iterant.checks.rules.counts import describe_count
from iterant.checks.rules.units import UNITS, sentences, words
from iterant.checks.rules.wording import places
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.models.base import Message
from iterant.workers.base import Brief, Worker, WorkResult
from iterant.workers.feedback import guidance, paragraphs

SYSTEM = "Reply with what is asked for and nothing else."
MOST_PATCHES = 6  # in one iteration
MOST_MISSES = 2
MOST_LISTED = 10  # sentences or bullets
WARMTH = 0.7
EXCERPT, SUMMED_UP = 300, 1200  # characters shown of a text, and of one to be said in fewer
PHRASE, SENTENCE = 60, 240  # characters
SCRAP = 2  # words; so few would pass for a sentence, but say nothing
_POSTSCRIPT = re.compile(r"(?i)(?:P\.)+S\.?")


@dataclass(frozen=True)
class Patch:
    request: str
    # The texts that the reply could make, the most natural first. The rules choose among them.
    place: Callable[[str], list[str]]
    items: int = 0  # if not 0, the reply is a list of so many items, one on each line
    longest: int | None = 80  # tokens
    item_length: int = PHRASE
    rewrites: bool = False  # it replaces the text, and so would undo other patches


class PatchWorker(Worker):
    async def attempt(self, brief: Brief) -> WorkResult:
        run, criteria, text, misses = self.run, brief.board.criteria, brief.best_as_written, 0
        for number in range(MOST_PATCHES):
            patches = (patch_for(rule, text) for rule in failing_rules(run, criteria, text))
            patch = max(filter(None, patches), key=lambda each: each.rewrites, default=None)
            if patch is None or misses == MOST_MISSES:
                break
            try:
                reply = await self._ask(patch, MOST_PATCHES * run.state.iterations + number)
            except Stop as stop:  # what has been mended so far is paid for
                if stop.status != "budget" or text == brief.best_as_written:
                    raise
                break
            choices = [text, *(patch.place(reply) if reply else [])]
            best = max(choices, key=lambda choice: _merit(run, criteria, choice))
            text, misses = best, misses + (best == text)
        return WorkResult(text)

    async def _ask(self, patch: Patch, variation: int) -> str:
        """Empty if the reply is of no use."""
        run, form = self.run, 'Reply in JSON, as a list under "answers".' if patch.items else ""
        request = paragraphs(patch.request, guidance(run.guidance), form)
        reply = await run.reply(
            "patch",
            [Message("system", run.settings.system or SYSTEM), Message("user", request)],
            schema=_schema(patch) if patch.items else None,
            temperature=WARMTH if run.settings.temperature is None else None,
            max_tokens=patch.longest,
            variation=variation,
        )
        text = "" if reply.cut_off else reply.message.text.strip()
        if not patch.items:
            return text
        try:
            answers = json.loads(text)["answers"]
        except (ValueError, LookupError, TypeError):
            return ""
        listed = answers if isinstance(answers, list) else []
        whole = (each for each in listed if isinstance(each, str) and len(each) < patch.item_length)
        return "\n".join(" ".join(each.split()) for each in whole)


def failing_rules(run: Run, criteria: Sequence[Criterion], text: str) -> list[Spec]:
    """Those that no exact fix will mend."""
    rules, fixed = _fixed(run, criteria, text)
    return [rule for rule in rules if not apply_rule(rule, fixed).passed]


def patch_for(rule: Spec, text: str) -> Patch | None:
    """The job that could make `text` pass a rule that it fails, if there is one."""
    if has_code(text) or not words(text):
        return None
    if rule["rule"] == "nth" and rule["at"] == -1 and rule["check"]["rule"] == "contains":
        rule = rule["check"]
    if rule["rule"] in ("avoids", "contains"):
        return _for_words(rule, text)
    return _for_count(rule, text) if rule["rule"] == "count" else None


def _for_words(rule: Spec, text: str) -> Patch | None:
    least, most = (0, 0) if rule["rule"] == "avoids" else (rule.get("min", 1), rule.get("max"))
    found = {each: places(rule, each, text) for each in rule["texts"]}
    if any(len(each) < 2 or not words(each) for each in found):
        return None  # a letter or a mark has no synonym, and no sentence is about it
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
    return Patch(request, lambda reply: [*map(swapped, _items_of(reply))], items=3)


def _one_more_sentence(word: str, text: str) -> Patch:
    start = _shown(text)  # shown a sentence that it just added, it copies it
    if _POSTSCRIPT.fullmatch(word):
        return Patch(
            f"{start}Write a postscript of one sentence for this text.",
            lambda reply: [
                f"{text}\n\n{word} {_POSTSCRIPT.sub('', _sentence_of(reply), 1).strip()}"
            ],
        )

    def place(reply: str) -> list[str]:
        if _sentence_of(reply).casefold() in text.casefold():
            return []
        body, gap, last = text.rpartition("\n\n")
        is_sign_off = bool(gap) and not re.search(r"[.!?]\W*$", last)
        before = [f"{body} {_sentence_of(reply)}\n\n{last}"] if gap else []
        after = [f"{text}\n\n{_sentence_of(reply)}", f"{text} {_sentence_of(reply)}"]
        return before + after if is_sign_off else after + before

    return Patch(f'{start}Write one new sentence on this subject with "{word}" in it.', place)


def _for_count(rule: Spec, text: str) -> Patch | None:
    unit = rule["unit"]
    lacking = rule.get("min", 0) - len(UNITS[unit].find(text))
    if unit == "sentences" and lacking <= 0 and 0 < rule["max"] <= MOST_LISTED:
        return _in_sentences(text, rule["max"])
    if unit in ("words", "sentences", "characters") and lacking <= 0:
        request = f"{text}\n\nShorten the text above to {describe_count(rule)}."
        return Patch(request, lambda reply: [reply], longest=None, rewrites=True)
    if unit == "bullets" and 0 < (wanted := rule["min" if lacking > 0 else "max"]) <= MOST_LISTED:
        return _in_bullets(text, wanted)
    return None


def _in_sentences(text: str, count: int) -> Patch:
    """A small model cannot count what it writes, but a schema can."""

    def place(reply: str) -> list[str]:
        said = dict.fromkeys(_sentence_of(line) for line in reply.splitlines())
        whole = [each + "." * each[-1].isalnum() for each in said if len(words(each)) > SCRAP]
        title = "".join(f"{each}\n\n" for each in UNITS["titles"].find(text)[:1])
        return [title + " ".join(whole)] if whole else []

    request = f"{_shown(text, SUMMED_UP)}Say this in {amount(count, 'sentence', 'sentences')}."
    return Patch(request, place, count, 20 + 60 * count, item_length=SENTENCE, rewrites=True)


def _in_bullets(text: str, count: int) -> Patch:
    """The new list takes the place of the old. If there was none, it follows the text."""
    lines = text.split("\n")
    listed = [at for at, line in enumerate(lines) if UNITS["items"].find(line)]
    start, end = (listed[0], listed[-1] + 1) if listed else 2 * (_end_of_body(lines),)

    def place(reply: str) -> list[str]:
        points = "\n".join(f"* {item.lstrip('-• ')}" for item in dict.fromkeys(_items_of(reply)))
        return [_between(lines[:start], points, lines[end:])]

    old = "\n".join(lines[start:end]) or text
    request = f"{_shown(old, SUMMED_UP)}Give its {count} main points, each in a few words."
    return Patch(request, place, count, 20 + 40 * count, item_length=SENTENCE, rewrites=True)


def _end_of_body(lines: list[str]) -> int:
    """A postscript stays last."""
    return next((at for at, line in enumerate(lines) if _POSTSCRIPT.match(line)), len(lines))


def _between(before: list[str], block: str, after: list[str]) -> str:
    return "\n\n".join(filter(None, ("\n".join(before).strip(), block, "\n".join(after).strip())))


def _shown(text: str, length: int = EXCERPT) -> str:
    """Shown half a sentence, a small model finishes it and forgets the job."""
    whole = re.match(r"(?s).{100,}(?:[.!?](?=\s)|\n)", text[:length]) if text[length:] else None
    return f"Text: {(whole[0] if whole else text[:length]).rstrip()}\n\n"


def _items_of(reply: str) -> list[str]:
    return [item for line in reply.splitlines() if words(item := line.strip(' "*<>#.'))]


def _sentence_of(reply: str) -> str:
    unlabelled = re.sub(r"(?i)^[\w ]{0,40}(?:sentence|postscript|text):\s*", "", reply)
    return next(iter(sentences(unlabelled)), "").strip('"')


def _schema(patch: Patch) -> dict[str, Any]:
    """Left free, a small model fills the list with empty strings."""
    item = {"type": "string", "minLength": 2, "maxLength": patch.item_length}
    answers = {"type": "array", "items": item, "minItems": patch.items, "maxItems": patch.items}
    shape = {"type": "object", "properties": {"answers": answers}, "required": ["answers"]}
    return shape | {"additionalProperties": False}


def _fixed(run: Run, criteria: Sequence[Criterion], text: str) -> tuple[list[Spec], str]:
    rules = leaves([criterion.spec for criterion in criteria if criterion.kind == "rule"])
    return rules, fix_text(rules, text)[0] if run.settings.exact_fixes else text


def _merit(run: Run, criteria: Sequence[Criterion], text: str) -> float:
    rules, fixed = _fixed(run, criteria, text)
    evaluations = [apply_rule(rule, fixed) for rule in rules]
    return sum(2 if found.passed else found.closeness for found in evaluations)
