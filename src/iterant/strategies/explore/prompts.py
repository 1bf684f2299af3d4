"""What each step asks. Every prompt opens with the task, so that prefix caches hit."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from iterant.strategies.feedback import paragraphs
from iterant.strategies.shrinking import middle_cut

SYSTEM = "You are a careful problem solver. Do the step that you are asked for."
DIRECT = "Work the task out directly, one step at a time."
PATH_TOKENS, NOTE_TOKENS = 400, 80
HELD_PATH = {"minLength": 20, "maxLength": 200}  # with no least length, some are left empty
REVISIONS = 2  # asked for, of one path


def direct(number: int) -> str:
    """The path that takes no call to think of. Each further try is a path of its own."""
    return f"{DIRECT} Try {number}." if number > 1 else DIRECT


def try_of(path: str) -> int:
    """Which try of the direct path this is; 0 for any other path."""
    found = re.fullmatch(rf"{re.escape(DIRECT)}(?: Try (\d{{1,9}})\.)?", path)
    return int(found[1] or 1) if found else 0


def hypothesise(count: int, tried: Sequence[str]) -> str:
    return paragraphs(
        _listed("Approaches that were already tried:", (_note(path) for path in tried)),
        f"List {count} {'new' if tried else 'different'} approach{'es' * (count != 1)} to solving "
        "this task. Do not solve it yet, and write no code.",
    )


def as_list(count: int, *, held: bool) -> tuple[str, dict[str, Any] | None]:
    """How to ask for a list of paths, and the schema that `held` holds the reply to."""
    if not held:
        return "Write a numbered list, with one sentence for each approach.", None
    sentence = {"type": "string", **HELD_PATH}
    paths = {"type": "array", "items": sentence, "minItems": count, "maxItems": count}
    schema = {"type": "object", "properties": {"approaches": paths}, "required": ["approaches"]}
    words = 'Reply in JSON, with one sentence for each approach: {"approaches": [...]}'
    return words, schema | {"additionalProperties": False}


def simulate(path: str) -> str:
    return paragraphs(
        _approach(path),
        "Simulate this approach: follow it briefly to its result. Then end with these three lines:",
        "Outcome: the answer that it reaches, in as few words as possible\n"
        "Score: a number from 0.0 to 1.0, for how likely that answer is to be right\n"
        "Errors: any mistakes or gaps in the approach, or None",
    )


def carry_out(path: str, setback: str, *, bare: bool) -> str:
    """`bare` is for a reply that is held to a schema, and so has no room for working."""
    ending = (
        "Solve the task. Reply with the answer alone."
        if bare
        else 'Solve the task step by step. Then write "Final answer:" and the answer alone.'
    )
    return paragraphs(_hint(path), _setback(setback), ending)


def program(path: str, setback: str) -> str:
    return paragraphs(
        _hint(path),
        _setback(setback),
        "Write a short Python program that computes the answer and prints it. Use only the "
        "standard library. Reply with one ```python block and no explanation.",
    )


def attempt(path: str, outcome: str, errors: str) -> str:
    gave = outcome and f"It gave: {middle_cut(outcome, PATH_TOKENS)}"
    return "\n".join(filter(None, [_approach(path), gave, errors]))


def reflect(errors: str) -> str:
    return paragraphs(
        f"An attempt at this task went wrong:\n{middle_cut(errors, 3 * PATH_TOKENS)}",
        "Reflect on it. In two sentences, say what caused this and what to do differently.",
    )


def revise(path: str, feedback: str) -> str:
    return paragraphs(
        _approach(path),
        f"Feedback on it: {middle_cut(feedback, PATH_TOKENS)}",
        f"Revise the approach to meet the feedback, in {REVISIONS} different ways that each stand "
        "alone. Do not solve the task yet, and write no code.",
    )


def select(paths: Sequence[str], findings: Sequence[str], count: int) -> str:
    return paragraphs(
        _listed("Candidate approaches:", map(_with_finding, paths, findings)),
        f"Select the most promising, at most {count}. Reply with their numbers alone, best first.",
    )


def synthesise(
    paths: Sequence[str], findings: Sequence[str], earlier: Sequence[str], agreed: str
) -> str:
    return paragraphs(
        _listed("The most promising approaches:", map(_with_finding, paths, findings)),
        _listed("Approaches that were set aside:", map(_note, earlier)),
        agreed and f"Independent approaches agree on this answer: {agreed}",
        "Synthesize the final solution to the task from these. Give the answer itself, "
        "without mentioning the approaches or their scores.",
    )


def _approach(path: str) -> str:
    return f"Approach: {middle_cut(path, PATH_TOKENS)}"


def _hint(path: str) -> str:
    return "" if try_of(path) else _approach(path)


def _setback(text: str) -> str:
    return text and f"An earlier attempt failed, so avoid this:\n{middle_cut(text, PATH_TOKENS)}"


def _note(text: str) -> str:
    return " ".join(middle_cut(text, NOTE_TOKENS).split())


def _with_finding(path: str, finding: str) -> str:
    shown = middle_cut(path, PATH_TOKENS)
    return f"{shown}\n   {middle_cut(finding, PATH_TOKENS)}" if finding else shown


def _listed(title: str, items: Iterable[str]) -> str:
    lines = [f"{number}. {item}" for number, item in enumerate(items, 1)]
    return "\n".join([title, *lines]) if lines else ""
