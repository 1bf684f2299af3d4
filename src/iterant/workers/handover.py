"""What an attempt, which starts in a fresh context, is told of those before it."""

from collections.abc import Sequence
from dataclasses import dataclass

from iterant.checks.criteria import is_holdout
from iterant.engine.compaction import middle_cut
from iterant.engine.objective import NOT_RUN, Attempt, Scoreboard
from iterant.wording import one_line, some
from iterant.workers import feedback

REMEMBERED = 5  # attempts, and questions
SAID_TOKENS, NOTES_TOKENS = 150, 700
NO_ANSWER = "The user gave no answer. Use your own judgement if you safely can."


@dataclass(frozen=True)
class Question:
    """One that ended the run. The guidance that came next is its answer."""

    attempt: int
    text: str
    guided: int  # how much guidance there was by then


@dataclass(frozen=True)
class Handover:
    """From a worker whose turns ended before its work did."""

    notes: str
    unfinished: bool  # it says itself that work remains


def summary(
    board: Scoreboard,
    attempt: Attempt,
    before: Attempt | None,
    said: str,
    cause: str,
    *,
    kept: bool,
) -> str:
    """One line: what it changed, what became of that and why, and its own account."""
    if not attempt.changed:
        fate = "changed no file"
    elif not kept:
        fate = f"changed {some(attempt.changed, 5)}; rolled back: {harm(board, attempt, before)}"
    else:
        fate = f"changed {some(attempt.changed, 5)}; kept: {_gain(board, attempt, before)}"
    put_back = f" Put back, as protected: {some(attempt.blocked, 5)}." if attempt.blocked else ""
    words = " ".join(middle_cut(said, SAID_TOKENS).split())
    line = one_line(f"#{attempt.number} {fate}.{put_back}", 600)
    lost = f' The cause that it gave: "{one_line(cause, 300)}"' if cause not in words else ""
    return line + (words and f' It said: "{words}"') + lost


def other_draft(board: Scoreboard, draft: Attempt, adopted: Attempt, question: str | None) -> str:
    """To follow the line of the attempt that was adopted."""
    did = f"changed {some(draft.changed, 3)}" if draft.changed else "changed no file"
    worse = ""
    if failing := _only_failing_in(board, draft, adopted):
        worse = f", and also failed {some(failing, 3)}"
    elif board.better(adopted, draft):
        worse = f", and did worse: {harm(board, draft, adopted)}"
    asked = f" It was blocked: {one_line(question, 200)}" if question else ""
    words = "" if question else " ".join(middle_cut(draft.text, SAID_TOKENS // 3).split())
    line = one_line(f"Another draft, not adopted, {did}{worse}.", 300)
    return f" {line}{asked}" + (words and f' It said: "{words}"')


def history(summaries: Sequence[str], number: int) -> str:
    """For the attempt with this number."""
    which = f"The last {len(summaries)}" if number - 1 > len(summaries) else "Earlier"
    return feedback.listed(f"{which} attempts:", summaries)


def notes(given: Handover | None) -> str:
    if given is None:
        return ""
    return f"The last attempt ended early, and left this:\n{middle_cut(given.notes, NOTES_TOKENS)}"


def dialogue(questions: Sequence[Question], guidance: Sequence[str]) -> str:
    """All of the user's guidance, with each question before its answer."""
    lines, given = [], 0
    ends = [*(question.guided for question in questions[1:]), len(guidance)]
    for question, end in zip(questions, ends, strict=False):
        lines += [
            feedback.guidance(guidance[given : question.guided]),
            f"Attempt #{question.attempt} stopped to ask: {question.text}",
            feedback.guidance(guidance[question.guided : end]) or NO_ANSWER,
        ]
        given = end
    return "\n".join(filter(None, [*lines, feedback.guidance(guidance[given:])]))


def harm(board: Scoreboard, attempt: Attempt, before: Attempt | None) -> str:
    """How it is worse."""
    if broke := _only_failing_in(board, attempt, before):
        return f"it broke {some(broke, 5)}"
    worse = (
        found.evidence.rstrip(".")
        for at, found in enumerate(attempt.evaluations)
        if before and found != NOT_RUN and board.better_on([at], before, attempt)
    )
    return attempt.flaw or next(worse, "it scored lower")


def _gain(board: Scoreboard, attempt: Attempt, before: Attempt | None) -> str:
    fixed, broke = (
        _only_failing_in(board, *pair) for pair in [(before, attempt), (attempt, before)]
    )
    if fixed:
        return f"it fixed {some(fixed, 5)}" + (f" but broke {some(broke, 5)}" if broke else "")
    gained = before and board.better_on_files(attempt, before)
    return "it did better" if gained else "the checks showed no gain"


def _only_failing_in(board: Scoreboard, one: Attempt | None, other: Attempt | None) -> list[str]:
    """The tests that fail in one and are known not to in the other. Never a holdout's."""
    tests: list[str] = []
    pairs = zip(one.evaluations, other.evaluations, strict=True) if one and other else ()
    for criterion, (here, there) in zip(board.criteria, pairs, strict=False):
        report = there.report
        listed = report and not (report.broken or report.unloaded)
        known = there.passed or (report and listed and len(report.failing) == report.failed)
        if known and not is_holdout(criterion):
            tests += sorted(set(here.failing) - set(there.failing))
    return tests
