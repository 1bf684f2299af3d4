"""What a patch is, and reading the reply to one."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from iterant.checks.rules.units import sentences, words

EXCERPT = 300  # characters of the text that a job is shown
PHRASE, SENTENCE = 60, 240  # characters
POSTSCRIPT = re.compile(r"(?i)(?:P\.)+S\.?")


@dataclass(frozen=True)
class Patch:
    request: str
    # The texts that the reply could make, the most natural first. The rules choose among them.
    place: Callable[[str], list[str]]
    items: int = 0  # if not 0, the reply is a list of so many items, one on each line
    longest: int | None = 80  # tokens
    choices: tuple[str, ...] = ()  # if any, what an item may be
    item_length: int = PHRASE
    item_form: str = ""  # if any, a pattern that an item must match
    rewrites: bool = False  # it replaces the text, and so would undo other patches


def shown(text: str, length: int = EXCERPT) -> str:
    """Shown half a sentence, a small model finishes it and forgets the job."""
    whole = re.match(r"(?s).{100,}(?:[.!?](?=\s)|\n)", text[:length]) if text[length:] else None
    return f"Text: {(whole[0] if whole else text[:length]).rstrip()}\n\n"


def items_of(reply: str) -> list[str]:
    return [item for line in reply.splitlines() if words(item := line.strip(' "*<>#.'))]


def sentence_of(reply: str) -> str:
    unlabelled = re.sub(r"(?i)^[\w ]{0,40}(?:sentence|postscript|text):\s*", "", reply)
    return next(iter(sentences(unlabelled)), "").strip('"')
