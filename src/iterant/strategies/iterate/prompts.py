"""What the work is told. A retry's prompt starts with the first one, so prefix caches hit."""

import re
from dataclasses import replace
from itertools import pairwise

from iterant.checks.base import Criterion, Evaluation
from iterant.checks.prospects import lost_cause
from iterant.engine.run import Run
from iterant.strategies import feedback
from iterant.strategies.attempt import Attempt
from iterant.strategies.iterate.policy import Move
from iterant.strategies.iterate.state import ABANDONED, State

TEXT_SYSTEM = "Do the task. Reply with the result alone: no preamble, notes or explanation."
FILES_SYSTEM = """\
You do a task in a folder, using tools. Read a file before you change it, and change no more than \
the task needs. Tests and the checks' own files are protected: fix the cause, never the test. \
When you have finished, reply without a tool call; the checks then run. If the task asks for an \
answer, that reply is the answer alone."""
TOOLS_SYSTEM = f"Use the tools where they help. {TEXT_SYSTEM}"


def brief(run: Run, state: State) -> str:
    return feedback.paragraphs(
        run.settings.task,
        feedback.requirements(state.ratchet.criteria),
        feedback.guidance(run.guidance),
    )


def without_echo(reply: str, added: str) -> str:
    """A copy of the requirements has every word that they ask for, and is no part of a result.

    `added` is what the prompt has after the task.
    """
    heading, *listed = [_plain(line) for line in added.splitlines() if line.strip()] or [""]
    lines = reply.split("\n")
    if not any(a == heading and b in listed for a, b in pairwise(map(_plain, lines))):
        return reply
    return "\n".join(line for line in lines if _plain(line) not in (heading, *listed)).strip()


def _plain(line: str) -> str:
    """A copy obeys the requirements too: it may be in another case, or have another bullet."""
    return line.strip().lstrip("-*• ").casefold()


def repair_text(state: State) -> str:
    """To follow the best attempt, which is shown as the model's own reply."""
    ratchet, best, last = state.ratchet, state.ratchet.best, state.last
    assert best is not None
    worse = last is not None and last.number != best.number
    return feedback.paragraphs(
        f"That fails:\n{feedback.what_failed(best, ratchet.failures(best))}",
        f"A later try was worse:\n{_failed_last(state)}" if worse else "",
        "Fix only that, keep what already passes, and reply with the whole corrected result.",
    )


def fresh_text(state: State, *, small: bool) -> str:
    """What the best and the latest drafts got wrong, without a word of either."""
    ratchet, last = state.ratchet, _last(state)
    assert last is not None
    abandoned = last.text if last.flaw == ABANDONED else None
    failures = {
        criterion.text: (criterion, _unquoted(criterion, finding))
        for attempt in (ratchet.best or last, last)
        for criterion, finding in ratchet.failures(attempt)
        # What half a draft lacks is no fault of the draft.
        if attempt.text != abandoned or lost_cause([criterion.spec], attempt.text, fixes=False)
    }
    fixes = [finding.fix for criterion, finding in failures.values() if criterion.kind == "rule"]
    if small and fixes and all(fixes) and len(fixes) == len(failures):
        return " ".join(fixes)  # told of the evidence, it writes about the evidence
    failed = feedback.what_failed(
        replace(last, flaw="") if abandoned else last, list(failures.values())
    )
    return f"Earlier drafts failed like this:\n{failed}\nWrite a new one that does not."


def extend_text(state: State) -> str:
    """To follow the best attempt, which is shown as the model's own reply."""
    ratchet = state.ratchet
    assert ratchet.best is not None
    wanted = " ".join(finding.fix for _, finding in ratchet.failures(ratchet.best))
    return f"Write the next part, to go after that. Do not repeat any of it. {wanted}"


def _unquoted(criterion: Criterion, finding: Evaluation) -> Evaluation:
    """A small model that is shown a piece of its failed draft writes that piece again."""
    if criterion.kind != "rule":
        return finding
    return replace(finding, evidence=re.sub(r', the first in ".*"', "", finding.evidence))


def situation(state: State, move: Move, *, shown_text: bool = False) -> str:
    """For work on files, which always goes on from the best state so far."""
    ratchet, last = state.ratchet, state.last
    now = ratchet.standing
    failing = feedback.what_failed(now, ratchet.failures(now)) if now else ""
    undone = last is not None and now is not None and last.number != now.number
    return feedback.paragraphs(
        f"The last answer was:\n{now.text}" if shown_text and now and now.text else "",
        f"As things stand, this fails:\n{failing}" if failing else "",
        *(f"This was tried, made things worse, and was rolled back:\n{t}" for t in state.tried),
        f"The last attempt was not kept. It failed like this:\n{_failed_last(state)}"
        if undone
        else "",
        "The last attempt changed no file."
        if last and ratchet.on_files and not last.changed
        else "",
        "The approach so far has not worked; take a different one."
        if move in ("fresh", "resample") and state.setbacks
        else "",
    )


def _failed_last(state: State) -> str:
    last = _last(state)
    return feedback.what_failed(last, state.ratchet.failures(last)) if last else ""


def _last(state: State) -> Attempt | None:
    """The latest attempt, unless criteria have been added since it was evaluated."""
    current = state.last and len(state.last.verdicts) == len(state.ratchet.criteria)
    return state.last if current else state.ratchet.standing
