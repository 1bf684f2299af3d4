"""After a crash, telling the user's later edits from the work's, by when they were made."""

import os
from dataclasses import dataclass, field

from iterant.workspace.git import Entry
from iterant.workspace.globs import folders_of
from iterant.workspace.snapshots import Snapshots
from iterant.workspace.trail import LastSeen

# A worker may write for this long after the last sign of life: it is stopped by a process that
# must first notice the death.
GRACE_SECONDS = 0.5


@dataclass
class Edits:
    users: dict[str, Entry | None] = field(default_factory=dict)  # each as the run last knew it
    unsure: list[str] = field(default_factory=list)


def edits_since(
    snapshots: Snapshots, seen: LastSeen, now: str, *, died: float, working: bool
) -> Edits:
    """`working` says that a worker was cut off, which may have changed any file."""
    edits, rewriting = Edits(), set(seen.paths)
    litter = {p for saved in snapshots.trail.saved() if saved.why == "check" for p in saved.paths}
    for change in snapshots.changes(seen.snapshot, now):
        path = change.path
        known = snapshots.entry(
            seen.wanted if seen.wanted and path in rewriting else seen.snapshot, path
        )
        changed = _changed_at(snapshots, path)
        if changed <= died or known == snapshots.entry(now, path):
            continue
        if changed > died + GRACE_SECONDS or not (working or path in litter):
            edits.users[path] = known
        elif working:
            edits.unsure.append(path)
    return edits


def _changed_at(snapshots: Snapshots, path: str) -> float:
    """No program can set this time. For a file that is gone, its folder's has to do."""
    places = (snapshots.root / part for part in [path, *reversed(folders_of(path)), ""])
    return next(filter(os.path.lexists, places)).lstat().st_ctime
