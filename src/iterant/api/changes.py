"""What a stored run did to its folder, and taking it back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from iterant.engine.files import Ledger
from iterant.errors import UsageError
from iterant.store.runs import Record, Store
from iterant.workspace.lock import FolderLock
from iterant.workspace.snapshots import Snapshots, apply_undo, plan_undo


@dataclass(frozen=True)
class Undone:
    paths: list[str]
    recovery: str  # a command that gives back the files as they were just before


def diff(store: Store, record: Record) -> str:
    snapshots, ledger = _open(store, record)
    stretches = ledger.stretches(ledger.end or snapshots.take())
    return "".join(snapshots.diff(start, end) for start, end in stretches)


def undo(store: Store, record: Record, agree: Callable[[Sequence[str]], bool]) -> Undone | None:
    """None if `agree` refused to lose the edits to files that were changed since the run."""
    if record.status == "running":
        raise UsageError(f"Run {record.id} is running; cancel it first.")
    snapshots, ledger = _open(store, record)
    lock = FolderLock(snapshots.root, f"undo of {record.id}")
    lock.acquire()
    try:
        before = snapshots.take()
        stretches = ledger.stretches(before)
        if (edited := _edited_since(snapshots, ledger, before)) and not agree(edited):
            return None
        before = snapshots.take()
        for start, end in reversed(stretches):
            apply_undo(snapshots, plan_undo(snapshots, start, end))
        paths = [change.path for change in snapshots.changes(before, snapshots.take())]
        return Undone(paths, snapshots.recovery_command(before))
    finally:
        lock.release()


def _edited_since(snapshots: Snapshots, ledger: Ledger, now: str) -> list[str]:
    stretches = ledger.stretches(now)
    last = plan_undo(snapshots, *stretches[-1])
    # After a crash nothing tells the run's edits from the user's later ones.
    edited = set(last.paths if ledger.end is None else last.edited_since)
    gaps = zip([end for _, end in stretches], [*(s for s, _ in stretches[1:]), now], strict=True)
    by_user = [{change.path for change in snapshots.changes(*gap)} for gap in gaps]
    for index, (start, end) in enumerate(stretches[:-1]):
        edited |= set(plan_undo(snapshots, start, end).paths) & set().union(*by_user[index:])
    return sorted(edited)


def _open(store: Store, record: Record) -> tuple[Snapshots, Ledger]:
    ledger, folder = Ledger.latest(store.entries(record.id)), record.settings["dir"]
    if ledger is None:
        raise UsageError(f"Run {record.id} did not work on files; `iterant show` has its result.")
    if not Path(folder).is_dir():
        raise UsageError(f"The folder of run {record.id}, {folder}, is gone; put it back first.")
    return Snapshots(Path(folder), store.folder, record.id), ledger
