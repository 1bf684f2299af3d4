"""What each step asks. Every prompt opens with the task, so that prefix caches hit."""

from collections.abc import Iterable, Sequence

from iterant.engine.compaction import middle_cut
from iterant.workers.feedback import paragraphs

SYSTEM = "You are a careful problem solver. Do the step that you are asked for."
DIRECT = "Work the task out directly, one step at a time."
PATH_TOKENS, NOTE_TOKENS = 400, 80
REVISIONS = 2  # asked for, of one path


def direct(number: int) -> str:
    return f"{DIRECT} Try {number}." if number > 1 else DIRECT


def hypothesise(count: int, tried: Sequence[str]) -> str:
    return paragraphs(
        _listed("Approaches that were already tried:", (_note(path) for path in tried)),
        f"List {count} {'new' if tried else 'different'} approach{'es' * (count != 1)} to solving "
        "this task. Do not solve it yet, and write no code.",
    )


def simulate(path: str) -> str:
    return paragraphs(
        _approach(path),
        "Simulate this approach: follow it briefly to its result. Then end with these three lines:",
        "Outcome: the answer that it reaches, in as few words as possible\n"
        "Score: a number from 0.0 to 1.0, for how likely that answer is to be right\n"
        "Errors: any mistakes or gaps in the approach, or None",
    )


def carry_out(path: str, setback: str, *, bare: bool) -> str:
    """`path` is empty for the direct one. `bare` is for a reply that a schema leaves no working."""
    ending = (
        "Solve the task. Reply with the answer alone."
        if bare
        else 'Solve the task step by step. Then write "Final answer:" and the answer alone.'
    )
    return paragraphs(path and _approach(path), _setback(setback), ending)


def program(path: str, setback: str) -> str:
    return paragraphs(
        path and _approach(path),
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
