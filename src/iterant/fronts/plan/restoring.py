"""Bringing back an attempt of a task, without taking away what later tasks have done."""

import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from iterant.api.commit_message import message_for
from iterant.api.history import outcome_of
from iterant.api.undoing import RunFiles
from iterant.engine.files import Ledger
from iterant.errors import UsageError
from iterant.store.runs import Record, Store
from iterant.wording import some
from iterant.workspace import git
from iterant.workspace.branches import Branch
from iterant.workspace.commits import Work
from iterant.workspace.globs import folders_of
from iterant.workspace.lock import FolderLock
from iterant.workspace.snapshots import LARGEST_READ, Snapshots
from iterant.workspace.trail import Saved

BESIDE = ".set-aside"


def restore(store: Store, record: Record, target: str) -> str:
    """What to tell the user. Empty where `target` is no attempt, and so is for `undo` as usual."""
    files = RunFiles(store, record)
    if branch := Branch.stored(store.folder, record.plan or ""):
        return _onto_a_branch(store, record, files, branch, target)
    if not target.isdecimal() or not int(target) or len(target) == len(Saved("undo", "", []).id):
        return ""
    lock = FolderLock(files.snapshots.root, f"undo of {record.id}")
    lock.acquire()
    try:
        return _merge(files.snapshots, *files.stretch_to(target), record.id)
    finally:
        lock.release()


def _onto_a_branch(
    store: Store, record: Record, files: RunFiles, branch: Branch, target: str
) -> str:
    ledger = Ledger.latest(store.entries(record.id, kind="files"))
    work = Work(files.snapshots, [files.stretch_to(target)])
    why = f"These are the files of `iterant undo {record.id} --to {target}`."
    message = message_for(record.settings["task"], outcome_of(record, ()), not_done=why)
    then = replace(branch, base=ledger.head if ledger else branch.base)
    name = then.commit_beside(work, message, f"{record.id}-{target}")
    return f"Put that on the new branch {name}." if name else "That is how the task began."


def _merge(snapshots: Snapshots, start: str, attempt: str, run: str) -> str:
    now, entry = snapshots.take(), snapshots.entry
    changes = snapshots.changes(start, attempt)
    later = {change.path for change in snapshots.changes(start, now)}
    contents: dict[str, bytes | git.Entry | None] = {}
    conflicts, beside = [], []
    for path in (c.path for c in changes if entry(now, c.path) != entry(attempt, c.path)):
        if clash := _later_in_the_way(path, later):
            raise UsageError(f"{clash} is in the way of {path}; move it, and try again.")
        if path not in later:
            contents[path] = entry(attempt, path)
        elif merged := _merge_file(snapshots, path, now, start, attempt):
            contents[path] = merged[0]
            conflicts += [path] * merged[1]
        elif entry(attempt, path):
            contents[path + BESIDE] = entry(attempt, path)
            beside.append(path + BESIDE)
    wanted = snapshots.derive(now, contents)
    saved = Saved("undo", now, [change.path for change in snapshots.changes(now, wanted)])
    if not saved.paths:
        return "That work is in the folder already."
    snapshots.trail.save(saved)
    snapshots.rewrite(now, wanted, saved.paths)
    lines = [
        f"Restored: {some(saved.paths, 30)}",
        conflicts and f"Later work changed the same lines; both are marked in {some(conflicts)}.",
        beside and f"What could not be merged lies beside the later file: {some(beside)}.",
        f"To take this back: iterant undo {run} --to {saved.id} --yes",
    ]
    return "\n".join(line for line in lines if line)


def _later_in_the_way(path: str, later: set[str]) -> str | None:
    """A file that has since taken the name of a folder, or the other way round."""
    folders = folders_of(path)
    return next((p for p in later if f"{p}/" in folders or p.startswith(f"{path}/")), None)


def _merge_file(snapshots: Snapshots, path: str, *sides: str) -> tuple[bytes, bool] | None:
    """The content, and whether it has conflicts. None for what is not text on every side."""
    ours, base, theirs = (snapshots.read(side, path) for side in sides)
    is_link = any((found := snapshots.entry(s, path)) and found.mode == git.LINK for s in sides)
    if ours is None or theirs is None or is_link or LARGEST_READ in (len(ours), len(theirs)):
        return None
    with tempfile.TemporaryDirectory() as folder:
        versions = {"now": ours, "before": base or b"", "set-aside": theirs}
        for name, content in versions.items():
            Path(folder, name).write_bytes(content)
        command = ["git", "merge-file", "--stdout", *versions]
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    # It exits with the number of conflicts, up to 127.
    return (done.stdout, done.returncode > 0) if 0 <= done.returncode < 128 else None
