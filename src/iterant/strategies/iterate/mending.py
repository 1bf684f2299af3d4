"""Step B: evaluating drafts, and mending what can be mended without the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from iterant.checks.fixes import fix_text
from iterant.checks.fixes.names import fix_name
from iterant.checks.rules import payload
from iterant.engine.fix_command import run_fix
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.strategies.attempt import Attempt
from iterant.strategies.iterate.state import ABANDONED
from iterant.strategies.iterate.writing import Draft
from iterant.strategies.ratchet import Ratchet

MOST_NAMES = 3  # a check names one at a time


@dataclass(frozen=True)
class Entry:
    attempt: Attempt
    unfixed: str  # its text as the model wrote it
    fixes: tuple[str, ...] = ()


async def best_of(run: Run, site: Workspace, ratchet: Ratchet, drafts: Sequence[Draft]) -> Entry:
    """The first draft that passes, or else the best."""
    entries = []
    for draft in dict.fromkeys(drafts):
        entries.append(await _evaluate(run, site, ratchet, draft))
        if entries[-1].attempt.acceptable:
            break
    best = max(entries, key=lambda entry: ratchet.score(entry.attempt))
    if len(drafts) > 1:
        chosen = list(dict.fromkeys(drafts))[entries.index(best)]
        run.notice(f"Of {len(drafts)} drafts, number {drafts.index(chosen) + 1} goes on.")
    return best


async def _evaluate(run: Run, site: Workspace, ratchet: Ratchet, draft: Draft) -> Entry:
    number, unfixed = run.state.iterations + 1, ratchet.result(draft.text)
    is_text = not ratchet.on_files and not site.referee.product
    # A fix would make half a reply look whole.
    exact = run.settings.exact_fixes and is_text and bool(unfixed) and not draft.cut_off
    specs = [criterion.spec for criterion in ratchet.criteria if criterion.kind == "rule"]
    text, fixes = fix_text(specs, unfixed) if exact else (unfixed, [])
    attempt = await ratchet.measure(
        run, site, number, text if fixes else draft.text, cut_off=draft.cut_off
    )
    if draft.abandoned:
        attempt = replace(attempt, flaw=ABANDONED)
    entry = Entry(attempt, unfixed, tuple(fixes))
    if exact:
        entry = await _fix_names(run, site, ratchet, entry)
    for command in run.settings.fix:
        if not entry.attempt.acceptable and not entry.attempt.flaw:
            entry = await _fix_by_command(run, site, ratchet, entry, command)
    return entry


async def _fix_names(run: Run, site: Workspace, ratchet: Ratchet, entry: Entry) -> Entry:
    mended = entry
    for _ in range(MOST_NAMES):
        attempt = mended.attempt
        failures = ratchet.failures(attempt)
        said = "\n".join(f"{found.evidence}\n{found.detail}" for _, found in failures)
        code = payload(attempt.text)  # a callable is given the reply with its fence
        fix = fix_name(code, said) if code in attempt.text else None
        if fix is None:
            break
        # A second missing name is not one more name for the same function.
        if fix.note.startswith("renamed") and any(f.startswith("renamed") for f in mended.fixes):
            return entry
        attempt = await ratchet.measure(
            run, site, attempt.number, attempt.text.replace(code, fix.text, 1)
        )
        mended = replace(mended, attempt=attempt, fixes=(*mended.fixes, fix.note))
    return mended if ratchet.score(mended.attempt) >= ratchet.score(entry.attempt) else entry


async def _fix_by_command(
    run: Run, site: Workspace, ratchet: Ratchet, entry: Entry, command: str
) -> Entry:
    before = entry.attempt
    fixed = await run_fix(run, site, command, before.text, before.snapshot)
    if fixed.trouble:
        run.notice(f"The fix `{command}` {fixed.trouble}.")
    if not fixed.changed:
        return entry
    # Protected files that a formatter touched are put back, but are not the work's doing.
    after = await ratchet.measure(run, site, before.number, fixed.text)
    after = replace(after, blocked=before.blocked)
    if ratchet.score(after) >= ratchet.score(before):
        return Entry(after, entry.unfixed, (*entry.fixes, f"ran `{command}`"))
    run.notice(f"The fix `{command}` made the attempt worse, so its changes were dropped.")
    if site.files and before.snapshot:
        await site.files.roll_back(before.snapshot)
    return entry
