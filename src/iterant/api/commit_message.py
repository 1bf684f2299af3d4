"""A commit's message: the task, what changed, and what showed it."""

import re

from iterant.events import Measured
from iterant.outcome import PROOFS, Outcome
from iterant.wording import one_line, quantity, some

SUBJECT_LENGTH = 72
# What git or a forge would act on: a comment, a divider, `fixup!`, or a trailer.
_NOT_PLAIN = re.compile(r"\W|\w+! |\w+-[\w-]+ ?:")


def message_for(task: str, outcome: Outcome, *, not_done: str = "") -> str:
    """Each line after the subject starts with words of iterant's, so none can be a trailer.

    An outcome that is not done is marked so. `not_done` is a further reason to mark it.
    """
    whole, first = _line(task, 2000), _line(task.strip().partition("\n")[0], 2000)
    why = not_done or ("" if outcome.status == "done" else f"It ended as {outcome.status}.")
    mark = "Not done: " if why else "Task: " * bool(_NOT_PLAIN.match(first) or not first)
    subject = one_line(mark + first, SUBJECT_LENGTH)
    results = [
        f"{'passed' if each.passed else 'FAILED'}{' (judged)' * (each.basis == 'judged')}: "
        + _line(f"{each.text} — {each.evidence}" if each.evidence else each.text)
        for each in outcome.criteria
    ]
    proof = PROOFS[outcome.proof] if outcome.proof else "none"
    sections = {
        "Not done:": [_line(why, 700)] if why else [],
        "Task:": [] if subject == mark + whole else [whole],
        "Changed:": [_line(some(outcome.changed_files, 30), 2000)] if outcome.changed_files else [],
        "Verified:" if outcome.verified and not why else "Not verified:": [
            *results,
            f"proof: {proof}",
        ],
        "Warnings:": [_line(warning.text) for warning in outcome.warnings],
    }
    parts = [
        "\n".join([title, *(f"- {item}" for item in items)])
        for title, items in sections.items()
        if items
    ]
    return "\n\n".join([subject, *parts]) + "\n"


def message_for_gain(task: str, before: Measured, gain: Measured) -> str:
    """One of the steps to the result of `optimize`, which alone is confirmed and verified."""
    old, new = (quantity(each.value or 0, each.unit) for each in (before, gain))
    subject = _line(f"Take {gain.name} from {old} to {new}", SUBJECT_LENGTH)
    attempt = f"Attempt #{gain.iteration}, which passed the checks:\n- {_line(gain.summary)}"
    return f"{subject}\n\nTask:\n- {_line(task, 2000)}\n\n{attempt}\n"


def _line(text: str, characters: int = 300) -> str:
    return one_line("".join(c if c.isprintable() else " " for c in text), characters)
