"""Steps C and D: what an attempt means for the loop, and what the user is told of it."""

from iterant import events
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.strategies.attempt import Attempt
from iterant.strategies.iterate import policy
from iterant.strategies.iterate.mending import Entry
from iterant.strategies.iterate.policy import Move, Trace
from iterant.strategies.iterate.state import State
from iterant.strategies.shrinking import middle_cut

MOVES = {
    "first": "Full task execution",
    "repair": "Targeted repair",
    "fresh": "Fresh draft",
    "resample": "Warmer sample",
    "extend": "Continuation",
    "patch": "Patch",
}
BLOCKED_ATTEMPTS = 2
REMEMBERED_ROLLBACKS = 2


async def take_in(run: Run, site: Workspace, state: State, move: Move, entry: Entry) -> None:
    """Keep or roll back the attempt, and note what it says about progress."""
    ratchet, before, attempt = state.ratchet, state.ratchet.standing, entry.attempt
    if entry.fixes:
        run.notice(f"Fixed without the model: {'; '.join(entry.fixes)}.")
    ratchet.report(run, attempt)
    gained = before is None or ratchet.score(attempt)[1] > ratchet.score(before)[1]
    first = ratchet.best is None
    kept = await ratchet.keep(run, site, attempt)
    gained = kept and (gained or (before is not None and bool(before.flaw) and not attempt.flaw))
    if move != "first":
        state.setbacks += not gained
        state.dry = 0 if gained else state.dry + 1
    changes = _changes(site, ratchet.ground, attempt)
    if attempt.changed and not kept and before:
        tried = middle_cut(_changes(site, before.snapshot, attempt), 400)
        state.tried = [*(t for t in state.tried if t != tried), tried][-REMEMBERED_ROLLBACKS:]
    evidence = [None if v.passed else v.finding.evidence for v in attempt.verdicts]
    substance = changes if changes or ratchet.on_files else attempt.text
    trace = Trace(move, middle_cut(substance, 4000), evidence, gained)
    state.traces = [*state.traces, trace][-policy.STREAK :]
    state.blocked = state.blocked + 1 if attempt.blocked and not attempt.changed else 0
    state.last = attempt
    if kept:
        state.unfixed = entry.unfixed
    _log(run, state, move, entry, None if first else before, kept=kept)


def diagnose(run: Run, state: State, attempt: Attempt) -> None:
    """Each check has already named its cause and its fix, so this needs no model call."""
    ratchet = state.ratchet
    at_risk = [result.text for result in ratchet.results(attempt) if result.passed]
    if attempt.flaw:
        run.notice(f"This attempt cannot be accepted: {attempt.flaw}.")
    for criterion, finding in ratchet.failures(attempt):
        cause = f"{finding.evidence}\n{finding.detail}".strip()
        fix = finding.fix or "Change the result so that this check passes."
        run.emit(events.Diagnosed(criterion=criterion.text, cause=cause, fix=fix, at_risk=at_risk))


def reason_to_stop(run: Run, state: State, attempt: Attempt) -> Stop | None:
    if state.blocked >= BLOCKED_ATTEMPTS:
        return Stop(
            "stuck",
            f"Every edit was to a protected path ({', '.join(attempt.blocked)}); "
            "if the task is to change it, allow that with --allow-edit.",
        )
    criteria = state.ratchet.criteria
    judged = [criterion.kind == "judged" for criterion in criteria]
    index = policy.stuck_on(state.traces, judged, move_is_fixed=run.settings.retry != "auto")
    if index is None:
        return None
    return Stop(
        "stuck",
        f'"{criteria[index].text}" failed {policy.STREAK} times running for the same cause '
        f"({attempt.verdicts[index].finding.evidence}); give guidance with --answer.",
    )


def _changes(site: Workspace, before: str | None, attempt: Attempt) -> str:
    """The changed lines alone: context and hashes would make unlike changes look alike."""
    if not site.files or not before or not attempt.snapshot or before == attempt.snapshot:
        return ""
    patch = site.files.snapshots.diff(before, attempt.snapshot)
    return "\n".join(line for line in patch.splitlines() if line.startswith(("+", "-"))) or patch


def _log(
    run: Run, state: State, move: Move, entry: Entry, before: Attempt | None, *, kept: bool
) -> None:
    attempt = entry.attempt
    ratchet, standing, number = state.ratchet, run.state, attempt.number
    fixed = [
        criterion.text
        for index, criterion in enumerate(ratchet.criteria)
        if before and attempt.verdicts[index].passed and not before.verdicts[index].passed
    ]
    what = f"Fixed {'; '.join(fixed)} ({MOVES[move].lower()})" if fixed and kept else MOVES[move]
    if entry.fixes:
        what += f", then without the model: {'; '.join(entry.fixes)}"
    note = attempt.flaw or ("" if kept else "worse, so not kept")
    tally = f"{attempt.passes}/{len(attempt.verdicts)} criteria passed"
    standing.log.append(f"#{number}: {what} → {tally}" + (f"; {note}" if note else ""))
    standing.iterations = number
    if fixed and kept:
        standing.decisions.append(f"#{number}: a {MOVES[move].lower()} fixed: {'; '.join(fixed)}.")
    if attempt.blocked:
        paths = ", ".join(attempt.blocked)
        standing.decisions.append(f"#{number}: changes to protected paths were put back: {paths}.")
    if not kept and (best := ratchet.standing):
        held = f"#{best.number}" if best.number else "the original files"
        standing.decisions.append(f"#{number} scored lower, so the run went back to {held}.")
