"""Patches for words that a text must have, or must not."""

import re

from iterant.checks.patches import counts
from iterant.checks.patches.job import POSTSCRIPT, Patch, items_of, sentence_of, shown
from iterant.checks.rules.base import Spec
from iterant.checks.rules.units import paragraphs, sentences, words
from iterant.checks.rules.wording import places


def for_words(rule: Spec, text: str) -> Patch | None:
    least, most = (0, 0) if rule["rule"] == "avoids" else (rule.get("min", 1), rule.get("max"))
    found = {each: places(rule, each, text) for each in rule["texts"]}
    if any(len(each) < 2 or not words(each) for each in found):
        # A letter or a mark has no synonym, and no sentence is about it. A shorter text has fewer.
        too_many = most and any(len(spans) > most for spans in found.values())
        return counts.in_sentences(text, 1) if too_many and sentences(text)[1:] else None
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
    return Patch(request, lambda reply: [*map(swapped, items_of(reply))], items=3)


def _one_more_sentence(word: str, text: str) -> Patch:
    start = shown(text)  # shown a sentence that it just added, it copies it
    if POSTSCRIPT.fullmatch(word):
        return Patch(
            f"{start}Write a postscript of one sentence for this text.",
            lambda reply: [f"{text}\n\n{word} {POSTSCRIPT.sub('', sentence_of(reply), 1).strip()}"],
        )

    def place(reply: str) -> list[str]:
        if sentence_of(reply).casefold() in text.casefold():
            return []
        body, gap, last = text.rpartition("\n\n")
        is_sign_off = bool(gap) and not re.search(r"[.!?]\W*$", last)
        before = [f"{body} {sentence_of(reply)}\n\n{last}"] if gap else []
        after = [f"{text}\n\n{sentence_of(reply)}", f"{text} {sentence_of(reply)}"]
        return before + after if is_sign_off else after + before

    return Patch(f'{start}Write one new sentence on this subject with "{word}" in it.', place)


def for_opening(rule: Spec, text: str) -> Patch | None:
    """A new first sentence for the paragraph that must start with a given word."""
    blocks, word = paragraphs(text), rule["check"]["texts"][0]
    if rule["check"].get("absent") or len(blocks) < abs(rule["at"]):
        return None
    block = blocks[rule["at"] - (rule["at"] > 0)]
    request = f'Write one sentence on this subject that begins with "{word.capitalize()}".'
    return Patch(
        shown(block) + request,
        lambda reply: [text.replace(block, f"{sentence_of(reply)} {block}", 1)],
    )
