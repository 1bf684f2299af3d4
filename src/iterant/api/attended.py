"""A run whose worker is the user's open agent, at a time when no process holds it."""

import time
from dataclasses import replace
from pathlib import Path

from iterant.engine import codec, losses
from iterant.engine.files import Ledger
from iterant.engine.objective import NOT_CHECKED
from iterant.errors import IterantError
from iterant.outcome import Outcome
from iterant.store.runs import Entry, Record, Store
from iterant.workspace.snapshots import Snapshots

ABANDONED_AFTER = 6 * 3600  # seconds with no stop


def is_abandoned(record: Record) -> bool:
    return time.time() - record.updated > ABANDONED_AFTER


def protected_edits(store: Store, record: Record) -> list[str]:
    """The unchecked changes to protected files that resuming would take for the user's own."""
    entries = store.entries(record.id)
    if (ledger := Ledger.latest(entries)) is None or ledger.end is None:
        return []
    snapshots = Snapshots(Path(record.settings["dir"]), store.folder, record.id)
    if (now := snapshots.take()) == ledger.end:
        return []
    changes = snapshots.changes(_last_checked(entries, ledger), now)
    return [change.path for change in changes if ledger.protection.covers(change.path)]


def as_the_files_stand(
    store: Store, record: Record, outcome: Outcome
) -> tuple[Outcome, list[Entry]]:
    """The outcome, and the entries that close the run's ledger. No file is touched."""
    entries = store.entries(record.id)
    if (ledger := Ledger.latest(entries)) is None or ledger.back_to:
        return _unchecked(outcome), []
    try:
        snapshots = Snapshots(Path(record.settings["dir"]), store.folder, record.id)
        attempts, now = losses.attempts(snapshots, entries), snapshots.take()
    except (IterantError, OSError):  # the folder is gone, and the run must still be able to end
        return _unchecked(outcome), []
    checked = _last_checked(entries, ledger)
    # After so long the edits are likelier the user's, and `undo` must ask before it takes them.
    ledger.end = checked if is_abandoned(record) else now
    changed = {c.path for pair in ledger.stretches(now) for c in snapshots.changes(*pair)}
    outcome = outcome if now == checked else _unchecked(outcome)
    set_aside = losses.taken_back(snapshots, record.id, attempts, now).warnings
    outcome = replace(
        outcome, changed_files=sorted(changed), warnings=[*outcome.warnings, *set_aside]
    )
    return outcome, [Entry("files", codec.dump(ledger), elapsed=entries[-1].elapsed)]


def _last_checked(entries: list[Entry], ledger: Ledger) -> str:
    found = [e.data for e in entries if e.kind == "event" and e.data["event"] == "Evaluated"]
    return str(found[-1].get("snapshot") or ledger.start) if found else ledger.start


def _unchecked(outcome: Outcome) -> Outcome:
    criteria = [replace(c, passed=False, evidence=NOT_CHECKED.evidence) for c in outcome.criteria]
    warnings = [each for each in outcome.warnings if each.kind != "worse"]
    return replace(outcome, criteria=criteria, warnings=warnings)
