"""A stored run's files: their patch, taking them back, and getting back what was set aside."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from iterant.engine import losses
from iterant.engine.files import Ledger
from iterant.errors import IterantError, UsageError
from iterant.store.runs import Record, Store
from iterant.workspace.lock import FolderLock
from iterant.workspace.snapshots import Snapshots, apply_undo, plan_undo
from iterant.workspace.trail import Saved, Undoing

Agree = Callable[[Sequence[str]], bool]  # to lose the edits to files that changed since the run


@dataclass(frozen=True)
class Undone:
    paths: list[str]
    redo: str  # a command that takes this back
    recovery: str  # one that archives all the files as they were just before


class RunFiles:
    def __init__(self, store: Store, record: Record) -> None:
        entries, folder = store.entries(record.id), record.workspace or ""
        ledger = Ledger.latest(entries)
        if ledger is None:
            raise UsageError(
                f"Run {record.id} did not work on files; `iterant show` has its result."
            )
        # A copy goes once its work is committed, and the snapshots still tell what was done in it.
        self._gone = not Path(folder).is_dir()
        if self._gone and not (ledger.end and Path(folder).is_relative_to(store.folder.resolve())):
            raise UsageError(
                f"The folder of run {record.id}, {folder}, is gone; put it back first."
            )
        self._record, self._ledger = record, ledger
        self._snapshots = Snapshots(Path(folder), store.folder, record.id)
        self._attempts = losses.attempts(self._snapshots, entries)

    @property
    def snapshots(self) -> Snapshots:
        return self._snapshots

    def stretch_to(self, target: str) -> tuple[str, str]:
        """From the run's start to the files that `go_to` would give."""
        snapshots, start = self._snapshots, self._ledger.stretches("")[0][0]
        saved = next((each for each in snapshots.trail.saved() if each.id == target), None)
        if saved is None:
            return start, self._attempt(target)
        if saved.why == "draft":
            return start, saved.snapshot
        files = {path: snapshots.entry(saved.snapshot, path) for path in saved.paths}
        return start, snapshots.overlay(self._ledger.end or start, files)

    def diff(self) -> str:
        stretches = self._ledger.stretches(self._ledger.end or self._snapshots.take())
        patch = b"".join(self._snapshots.patch(start, end) for start, end in stretches)
        return patch.decode(errors="surrogateescape")

    def set_aside(self) -> list[str]:
        """A sentence for each thing that was taken back and is not in the folder now."""
        snapshots = self._snapshots
        now = (self._gone and self._ledger.end) or snapshots.take()
        return [
            losses.sentence(self._record.id, saved, paths, self._attempts)
            for saved in snapshots.trail.saved()
            if (paths := losses.lost_paths(snapshots, saved, now))
        ]

    def undo(self, agree: Agree) -> Undone | None:
        """None if `agree` refused."""
        snapshots = self._snapshots
        with self._alone():
            now = snapshots.take()
            stretches = self._ledger.stretches(now)
            if (edited := self._edited_since(now)) and not agree(edited):
                return None
            before = snapshots.take()
            snapshots.rewrite(before, stretches[-1][0], self._restored(before), whole=True)
            for start, end in reversed(stretches):
                apply_undo(snapshots, plan_undo(snapshots, start, end))
            return self._undone(before, whole=True)

    def go_to(self, target: str, agree: Agree) -> Undone | None:
        """`target` is an attempt's number, or the id of something that was set aside."""
        snapshots = self._snapshots
        with self._alone():
            now = snapshots.take()
            saved = next((each for each in snapshots.trail.saved() if each.id == target), None)
            wanted = saved.snapshot if saved else self._attempt(target)
            in_part = saved and saved.why != "draft"
            paths = saved.paths if saved and in_part else self._paths_for(wanted, now)
            paths = [p for p in paths if snapshots.entry(now, p) != snapshots.entry(wanted, p)]
            if (edited := self._not_the_runs(paths, now)) and not agree(edited):
                return None
            before = snapshots.take()
            whole = saved is None or saved.why in ("rollback", "unfinished", "undo", "draft")
            snapshots.rewrite(before, wanted, paths, whole=whole)
            return self._undone(before)

    def _attempt(self, target: str) -> str:
        known = {0: self._ledger.stretches("")[0][0], **self._attempts}
        if not target.isdecimal() or int(target) not in known:
            numbers = ", ".join(map(str, sorted(known)))
            raise UsageError(
                f"Run {self._record.id} has no attempt {target!r}: give one of {numbers}, "
                f"or an id from `iterant undo {self._record.id} --list`."
            )
        return known[int(target)]

    def _paths_for(self, attempt: str, now: str) -> list[str]:
        """All that the run changed. What only the user changed, then or since, stays."""
        stretches = self._ledger.stretches(now)
        gaps = zip((end for _, end in stretches), (s for s, _ in stretches[1:]), strict=False)
        by_user = {path for gap in gaps for path in self._changed(*gap)}
        # An attempt of a later stretch holds the user's edits, and one of an earlier lacks them.
        own = self._changed(stretches[0][0], attempt) - by_user
        own |= set.intersection(*(self._changed(start, attempt) for start, _ in stretches))
        paths = own.union(self._restored(now), *(self._changed(*each) for each in stretches))
        kept = self._ledger.keeps
        return sorted(path for path in paths if not kept(path))

    def _restored(self, now: str) -> list[str]:
        """What an earlier `undo --to` brought back from an attempt, and is still so."""
        entry = self._snapshots.entry
        touched = {p for s in self._snapshots.trail.saved() if s.why == "undo" for p in s.paths}
        found: set[str] = set()
        drafts = (each.snapshot for each in self._snapshots.trail.saved() if each.why == "draft")
        for attempt in {*self._attempts.values(), *drafts} if touched else ():
            found.update(path for path in touched if entry(attempt, path) == entry(now, path))
        return sorted(found)

    def _not_the_runs(self, paths: Sequence[str], now: str) -> list[str]:
        """Those whose content is none that the run had."""
        snapshots, ledger, left = self._snapshots, self._ledger, list(paths)
        saved = (each.snapshot for each in snapshots.trail.saved() if each.why != "undo")
        starts = [start for start, _ in ledger.stretches(now)]
        for known in dict.fromkeys([ledger.end, *starts, *self._attempts.values(), *saved]):
            if known and left:
                left = [p for p in left if snapshots.entry(known, p) != snapshots.entry(now, p)]
        return left

    def _edited_since(self, now: str) -> list[str]:
        snapshots, stretches = self._snapshots, self._ledger.stretches(now)
        last = plan_undo(snapshots, *stretches[-1])
        # After a crash, the run's last edits may lie among the user's later ones.
        edited = set(last.paths if self._ledger.end is None else last.edited_since)
        starts = [*(start for start, _ in stretches[1:]), now]
        gaps = zip([end for _, end in stretches], starts, strict=True)
        by_user = [self._changed(*gap) for gap in gaps]
        for index, (start, end) in enumerate(stretches[:-1]):
            edited |= set(plan_undo(snapshots, start, end).paths) & set().union(*by_user[index:])
        return sorted(edited.difference(self._restored(now)))

    def _changed(self, before: str, after: str) -> set[str]:
        return {change.path for change in self._snapshots.changes(before, after)}

    def _undone(self, before: str, *, whole: bool = False) -> Undone:
        now, trail = self._snapshots.take(), self._snapshots.trail
        saved = Saved("undo", before, sorted(self._changed(before, now)))
        redo = f"iterant undo {self._record.id} --to {saved.id}"
        if saved.paths:
            trail.save(saved)
            trail.undid(Undoing("start", redo) if whole else self._undoing(now, redo))
        return Undone(saved.paths, redo, self._snapshots.recovery_command(before))

    def _undoing(self, now: str, redo: str) -> Undoing | None:
        """By the files themselves, since one undo may take back another."""
        stretches, entry = self._ledger.stretches(now), self._snapshots.entry
        paths = set(self._restored(now)).union(*(self._changed(*each) for each in stretches))

        def is_now(snapshot: str) -> bool:
            return all(entry(snapshot, path) == entry(now, path) for path in paths)

        if self._ledger.end and is_now(self._ledger.end):
            return None
        if is_now(stretches[0][0]):
            return Undoing("start", redo)
        number = next((n for n, snapshot in self._attempts.items() if is_now(snapshot)), 0)
        return Undoing("attempt" if number else "part", redo, number)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if self._record.status == "running":
            raise UsageError(f"Run {self._record.id} is running; cancel it first.")
        if self._gone:
            raise UsageError(
                f"Run {self._record.id} worked in a copy that is gone; see `iterant diff`."
            )
        lock = FolderLock(self._snapshots.root, f"undo of {self._record.id}")
        lock.acquire()
        try:
            yield
        finally:
            lock.release()


def snapshots_of(store: Store, record: Record) -> Snapshots | None:
    folder = record.workspace
    return Snapshots(Path(folder), store.folder, record.id) if folder else None


def undoing_of(store: Store, record: Record) -> Undoing | None:
    snapshots = snapshots_of(store, record) if record.status != "running" else None
    return snapshots.trail.undoing() if snapshots else None


def only_copies(store: Store, record: Record) -> list[str]:
    """The files that a run took back, whose content is not in its folder now."""
    if not (snapshots := snapshots_of(store, record)):
        return []
    found: set[str] = set()
    for saved in snapshots.trail.saved():
        try:
            found.update(path for path in saved.paths if snapshots.holds_only(saved.snapshot, path))
        except IterantError:  # the snapshot is damaged or gone, so there is no copy to lose
            continue
    return sorted(found)
