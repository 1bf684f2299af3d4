"""Taking back what a run changed, and nothing else."""

from dataclasses import dataclass

from iterant.workspace.globs import folders_of
from iterant.workspace.snapshots import Snapshots


@dataclass(frozen=True)
class UndoPlan:
    start: str
    paths: list[str]  # what the run changed, less what is already as it was
    edited_since: list[str]  # those of them that changed again after the run


def plan_undo(snapshots: Snapshots, start: str, end: str) -> UndoPlan:
    now = snapshots.take()
    differing = {change.path for change in snapshots.changes(start, now)}
    later = {change.path for change in snapshots.changes(end, now)}
    paths = [change.path for change in snapshots.changes(start, end) if change.path in differing]
    # Later work also counts when it has put a folder where a file was, or the other way round.
    later_folders = {folder[:-1] for path in later for folder in folders_of(path)}
    edited = [
        path
        for path in paths
        if path in later
        or path in later_folders
        or any(folder[:-1] in later for folder in folders_of(path))
    ]
    return UndoPlan(start, paths, edited)


def apply_undo(snapshots: Snapshots, plan: UndoPlan) -> str:
    """Returns a snapshot of the files as they were just before: see `recovery_command`."""
    safety = snapshots.take()
    snapshots.rewrite(safety, plan.start, plan.paths)
    return safety
