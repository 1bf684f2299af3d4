"""Removing old runs, with all that iterant keeps for them."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from iterant.api.workspaces import workspace_of
from iterant.store.runs import Record, Store
from iterant.workspace.snapshots import Snapshots

_STILL_WANTED = ("running", "needs_input")


def old_runs(store: Store, moment: float) -> Iterator[Record]:
    """Those last worked on before that time, unless they are running or wait for an answer."""
    return (r for r in store.untouched_since(moment) if r.status not in _STILL_WANTED)


def prune(store: Store, moment: float) -> int:
    """Returns how many runs went. A folder of the user's own is never touched."""
    removed = 0
    for record in old_runs(store, moment):
        # The record goes first, so that a run that was resumed just now keeps its files.
        if store.delete(record.id, record.fence):
            removed += 1
            if folder := record.settings["dir"]:
                Snapshots(Path(folder), store.folder, record.id).forget()
                shutil.rmtree(workspace_of(store, record.id), ignore_errors=True)
    # SQLite reuses free space but gives none back unless it is rewritten, which stalls other runs.
    if removed and store.database.dialect == "sqlite" and not _any_running(store):
        store.database.query("VACUUM")
    return removed


def _any_running(store: Store) -> bool:
    return any(record.status == "running" for record in store.newest(under_way=True))
