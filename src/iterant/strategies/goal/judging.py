"""Holding the work to the threshold and the criteria."""

from dataclasses import replace

from iterant import events
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.outcome import Completion
from iterant.strategies import feedback
from iterant.strategies.attempt import Attempt
from iterant.strategies.goal import lessons, policy
from iterant.strategies.goal.state import State, Turn


def threshold(run: Run) -> float:
    chosen = run.settings.completion_confidence_threshold
    return policy.threshold(chosen, lowered=run.state.threshold_lowered)


async def measure(run: Run, site: Workspace, state: State, turn: Turn) -> str:
    """Try the criteria on files that have changed. Returns what the model should hear of it.

    A limit can end the run at any moment, and it ends on the best files that were measured.
    """
    files, ratchet = site.files, state.ratchet
    if files is None:
        return ""
    now = await run.once("look", str, lambda: files.work(files.snapshots.take))
    if now == (state.measured or files.start) and not files.refused:
        return ""
    attempt = await _evaluate(run, site, state, turn, run.state.result)
    # Work that is under way may have to get worse first, so it is not rolled back yet.
    kept = await ratchet.keep(run, site, replace(attempt, changed=[]))
    passing = all(attempt.verdicts[index].passed for index in ratchet.on_files)
    blocked = ", ".join(attempt.blocked)
    return feedback.paragraphs(
        blocked and f"These files are protected, and are as they were: {blocked}.",
        "The checks pass now." if ratchet.on_files and passing and not attempt.flaw else "",
        "The checks do worse than they did before. Mend that, or your changes will be lost."
        if not kept and not attempt.flaw
        else "",
    )


async def judge(
    run: Run, site: Workspace, state: State, turn: Turn, claim: Completion | None, doubt: str = ""
) -> str:
    """Decide on a claim, or with None on the turn's plain answer. Returns why not, if not."""
    ratchet, least = state.ratchet, threshold(run)
    text = (claim.result_content.strip() and claim.result_content) or claim.summary if claim else ""
    attempt = await _evaluate(run, site, state, turn, text if claim else turn.text, not claim)
    confidence = claim.confidence if claim else None
    reasons = [doubt] if doubt else []
    if confidence is not None and confidence < least:
        reasons.append(f"The confidence of {confidence:g} is below the threshold of {least:g}.")
    if not attempt.acceptable:
        failed = feedback.what_failed(attempt, ratchet.failures(attempt))
        reasons.append(f"The work does not meet its requirements:\n{failed}")
        lessons.note_rejection(state, attempt)
    if not reasons:
        _accept(run, state, attempt, claim)
    elif not await ratchet.keep(run, site, attempt) and attempt.changed:
        state.measured = ratchet.standing.snapshot if ratchet.standing else None
        reasons.append(f"That was worse than before, so {', '.join(attempt.changed)} went back.")
    report(run, turn, confidence, "\n".join(reasons))
    return "\n".join(reasons)


def report(run: Run, turn: Turn, confidence: float | None, rejection: str) -> None:
    chosen, least = run.settings.completion_confidence_threshold, threshold(run)
    lowered = not rejection and confidence is not None and confidence < chosen
    if lowered:
        run.state.decisions.append(
            f"Accepted a confidence of {confidence:g} only because the threshold was lowered."
        )
    met = "A plain answer may finish." if confidence is None else "It meets the threshold."
    run.emit(
        events.CompletionDecided(
            iteration=turn.number,
            accepted=not rejection,
            confidence=confidence,
            threshold=least,
            reason=rejection or met,
            lowered=lowered,
        )
    )


def _accept(run: Run, state: State, attempt: Attempt, claim: Completion | None) -> None:
    state.ratchet.best, state.accepted = attempt, True
    state.ratchet.publish(run)
    run.state.completion = claim


async def _evaluate(
    run: Run, site: Workspace, state: State, turn: Turn, text: str, is_reply: bool = False
) -> Attempt:
    ratchet, before = state.ratchet, state.ratchet.standing
    cut_off = is_reply and turn.cut_off
    attempt = await ratchet.evaluate(run, site, turn.number, text, cut_off=cut_off)
    state.measured = attempt.snapshot
    state.faults = _faults(site, state, attempt)
    state.files_fail = not all(attempt.verdicts[index].passed for index in ratchet.on_files)
    turn.gained |= before is not None and ratchet.score(attempt)[1] > ratchet.score(before)[1]
    return attempt


def _faults(site: Workspace, state: State, attempt: Attempt) -> str:
    ratchet, product = state.ratchet, site.referee.product
    lines = []
    for criterion, finding in ratchet.failures(attempt):
        if criterion.kind == "rule" and product:
            lines.append(f"{product}: {finding.evidence}")
        elif criterion.kind == "function" or ratchet.criteria.index(criterion) in ratchet.on_files:
            lines.append(f"{finding.evidence} {finding.detail}".strip())
    return "\n".join(lines)
