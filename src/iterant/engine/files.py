"""A workspace's files: their snapshots, and the state that they end in."""

import os
import threading
import uuid
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from iterant import events
from iterant.agents import agent_for
from iterant.engine import codec, losses
from iterant.engine.interruption import Edits, edits_since
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.errors import MachineError
from iterant.store.runs import Entry
from iterant.threads import in_thread
from iterant.wording import some
from iterant.workspace import git, ignore
from iterant.workspace.builds import Dates
from iterant.workspace.edits import put_back
from iterant.workspace.globs import matches, typed_patterns
from iterant.workspace.protection import Protection
from iterant.workspace.snapshots import Changes, Snapshots
from iterant.workspace.trail import LastSeen, Saved, Why

T = TypeVar("T")
_WORKER_STEPS = ("agent", "tool")  # those whose changes to files are meant to stay


class FilesEdited(Stop):
    """The iteration in hand is void. A loop that can begin it again catches this."""

    def __init__(self) -> None:
        super().__init__("error", "Files were edited during the wait; resume to go on from them.")


@dataclass
class Ledger:
    start: str  # the files as the user handed them over
    # The (start, end) of earlier stretches of work, after each of which the user edited files.
    earlier: list[tuple[str, str]] = field(default_factory=list)
    end: str | None = None  # as the run left them; None while it works, and after a crash
    parked: str | None = None  # the unfinished attempt that a resumed run goes on with
    variant: str | None = None  # what is checked out for a while
    back_to: str | None = None  # the work's own files meanwhile
    commands: list[str] | None = None  # the checks that `protection` was chosen for
    protection: Protection = field(default_factory=Protection)
    keep: list[str] = field(default_factory=list)  # the patterns of --keep
    scratch: list[str] = field(default_factory=list)  # the patterns of the agent's own files
    waiting: str | None = None  # the files as a wait began: any change since is the user's
    head: str | None = None  # of the user's repository, when the run began
    process: str = ""  # names the process that last worked on the files
    outdated: dict[str, dict[str, int]] = field(default_factory=dict)  # see `Dates`

    @classmethod
    def latest(cls, entries: Iterable[Entry]) -> "Ledger | None":
        written = [entry.data for entry in entries if entry.kind == "files"]
        return codec.load(cls, written[-1]) if written else None

    def stretches(self, now: str) -> list[tuple[str, str]]:
        return [*self.earlier, (self.start, self.end or now)]

    def keeps(self, path: str) -> bool:
        kept = bool(self.keep) and matches(self.keep, path) and not self.protection.covers(path)
        return kept or self.is_scratch(path)

    def is_scratch(self, path: str) -> bool:
        found = bool(self.scratch) and matches(self.scratch, path)
        return found and not self.protection.covers(path)


class _Recorder:
    """Hears of every snapshot and rewrite, whoever asks for it, so that none goes unnoted."""

    def __init__(self, run: Run, snapshots: Snapshots, ledger: Ledger) -> None:
        self._run, self._snapshots, self._ledger = run, snapshots, ledger
        self.why: Why | None = None  # of the restore that is under way
        self.safe: str | None = None  # what that restore replaces is no loss if it is in this
        self.actual = ""  # the last snapshot, with the kept files as they are
        self._seen = LastSeen("", "")
        self._standing = ("", "")

    def took(self, snapshot: str) -> str:
        """Kept files stand still at the start, so that their changes are not work."""
        snapshots, ledger, self.actual = self._snapshots, self._ledger, snapshot
        self._see(LastSeen(ledger.process, snapshot))
        if self._standing[0] != snapshot:
            some_stand = ledger.keep or ledger.scratch
            changes = snapshots.changes(ledger.start, snapshot) if some_stand else []
            kept = [change.path for change in changes if ledger.keeps(change.path)]
            standing = snapshots.overlay(
                snapshot, {p: snapshots.entry(ledger.start, p) for p in kept}
            )
            self._standing = (snapshot, standing)
            snapshots.ignored.note(standing)
            snapshots.ignored.note(snapshot)
        return self._standing[1]

    def rewriting(self, now: str, wanted: str, paths: list[str], *, whole: bool) -> list[str]:
        ledger, entry = self._ledger, self._snapshots.entry
        lost = paths = [path for path in paths if not ledger.keeps(path)]
        for ours in filter(None, (ledger.variant, ledger.back_to, self.safe)):
            lost = [path for path in lost if entry(now, path) != entry(ours, path)]
        why = self.why or ("check" if whole else "protected")
        if lost:
            self._snapshots.trail.save(Saved(why, now, lost, self._run.state.iterations + 1))
        self._see(replace(self._seen, wanted=wanted, paths=paths))
        return paths

    def _see(self, seen: LastSeen) -> None:
        if seen != self._seen:
            self._snapshots.pulse.write(seen)
            self._seen = seen


class Files:
    def __init__(self, run: Run, snapshots: Snapshots, root: Path, ledger: Ledger) -> None:
        self.root = root
        self.snapshots = snapshots
        self._run = run
        self.ledger = ledger
        self._recorder = _Recorder(run, snapshots, ledger)
        self._folder = root.stat()
        # A cancelled step's thread works on, and must finish before the run tidies up.
        self._busy = threading.Lock()

    @classmethod
    async def open(cls, run: Run, snapshots: Snapshots, root: Path) -> "Files":
        keep = typed_patterns(run.settings.keep, snapshots.root, "--keep")
        if cause := await in_thread(snapshots.set_damaged_aside):
            text = f"Earlier runs here may no longer be undone or resumed, as {cause}."
            run.tell(events.Notice(text=text))
        now = await in_thread(snapshots.take)
        _refuse_excess(snapshots)
        if written := run.journal.past("files"):
            ledger = await _reopen(run, snapshots, codec.load(Ledger, written[-1]), now)
        else:
            ledger = Ledger(now, head=await in_thread(lambda: git.head(root)))
        parked = ledger.back_to or ledger.parked
        ledger.end, ledger.keep, ledger.process = None, keep, uuid.uuid4().hex
        agent = agent_for(run.settings.agent or "")
        ledger.scratch = list(dict.fromkeys([*ledger.scratch, *(agent.scratch if agent else ())]))
        files = cls(run, snapshots, root, ledger)
        snapshots.watcher = files._recorder
        await files.work(files._begin)
        files.save()
        snapshots.pulse.start()
        if parked:
            # What is replaced is the best attempt or a variant, and neither is a loss.
            ledger.variant, ledger.back_to = ledger.variant or now, parked
            await files.restore(parked)
            snapshots.trail.brought_back(parked)
            ledger.parked = ledger.variant = ledger.back_to = None
            files.save()
        return files

    def _begin(self) -> None:
        self.snapshots.ignored.adopt()
        self.snapshots.take()

    @cached_property
    def dates(self) -> Dates:
        record = self._run.store.get(self._run.id)
        return Dates(self.snapshots, self.ledger.outdated, record.created if record else 0)

    @property
    def start(self) -> str:
        return self.ledger.start

    async def take(self) -> str:
        """The files as the work has left them."""

        def take() -> str:
            now = self._take()
            if not self.ledger.back_to:
                self.snapshots.trail.reached(self._run.state.iterations + 1, now)
            return now

        return await self.work(take)

    def _take(self) -> str:
        now = self.snapshots.take()
        _refuse_excess(self.snapshots)
        return now

    async def roll_back(self, snapshot: str) -> None:
        await self._run.once("roll back", None, lambda: self.restore(snapshot, "rollback"))

    async def restore(self, snapshot: str, why: Why = "check") -> None:
        """Not journaled: for use inside a step."""
        await self.work(lambda: self._restore(snapshot, why))

    async def switch(self, known: str, snapshot: str) -> None:
        """Go from files that are not lost by it to others. Only edits since `known` are named."""
        await self._run.once(
            "switch", None, lambda: self.work(lambda: self._restore(snapshot, "check", known))
        )

    async def with_kept(self) -> str:
        """As `take`, but with the kept files as they are. Not journaled."""

        def take() -> str:
            self.snapshots.take()
            return self._recorder.actual

        return await self.work(take)

    async def merged(self, before: str, after: str) -> tuple[str, str]:
        """The files as they are, and as they would be with the changes that were made in a copy."""
        snapshots, entry = self.snapshots, self.snapshots.entry

        def merge() -> tuple[str, str]:
            now = self._take()
            paths = (path for path in self.changed(before, after) if not self.ledger.keeps(path))
            merged = snapshots.derive(now, {path: entry(after, path) for path in paths})
            if both := sorted({*self.changed(before, now)} & {*self.changed(now, merged)}):
                snapshots.trail.save(Saved("overlap", now, both))
            return now, merged

        return await self.work(merge)

    async def bring_kept(self, before: str, after: str) -> None:
        """Make the changes to kept files that were made in a copy, which no restore would."""
        snapshots, ledger = self.snapshots, self.ledger

        def bring() -> None:
            snapshots.take()
            now, entry = self._recorder.actual, snapshots.entry
            kept = filter(ledger.keeps, self.changed(before, after))
            paths = [
                p for p in kept if not ledger.is_scratch(p) and entry(now, p) != entry(after, p)
            ]
            if edited := [path for path in paths if entry(now, path) != entry(before, path)]:
                snapshots.trail.save(Saved("overlap", now, edited))
            snapshots.of_copy(self.root).rewrite(now, after, paths)  # out of the recorder's sight
            snapshots.take()

        if ledger.keep:
            await self._run.once("kept", None, lambda: self.work(bring))

    async def persist(self) -> None:
        """The folder outlives the process, so there is nothing to do."""

    def _restore(self, snapshot: str, why: Why, safe: str | None = None) -> None:
        self._recorder.why, self._recorder.safe = why, safe
        try:
            self.snapshots.restore(snapshot)
        finally:
            self._recorder.why = self._recorder.safe = None

    async def derive(self, base: str, contents: Changes) -> str:
        """`base` with these contents, where None is no file. The folder is not touched."""
        return await self.work(lambda: self.snapshots.derive(base, contents))

    @asynccontextmanager
    async def checked_out(self, snapshot: str, *, back_to: str) -> AsyncIterator[None]:
        """Have the folder hold a variant of the work, for the journaled steps in the block."""
        journal, ledger = self._run.journal, self.ledger
        outer = ledger.variant, ledger.back_to
        # Only the end is a step: a block that was cut short needs its variant again on resume.
        key = journal.next_key("variant")
        if journal.has(key):
            yield
            return
        ledger.variant, ledger.back_to = snapshot, ledger.back_to or back_to
        self.save()
        await self.restore(snapshot)
        yield  # whatever is raised here ends the run, and `close` leaves the variant
        await self.restore(back_to)
        ledger.variant, ledger.back_to = outer
        journal.add("step", None, key)
        self.save()

    @asynccontextmanager
    async def left_to_the_user(self) -> AsyncIterator[None]:
        """Nothing works in the block, so edits made in it are the new start, as after a stop."""
        self.ledger.waiting = await self.work(self.snapshots.take)
        self.save()
        yield  # whatever is raised here ends the run, and `close` takes the edits in
        if await self._end_wait():
            raise FilesEdited

    async def _end_wait(self) -> bool:
        """Whether the user edited files during it."""
        run, snapshots, ledger = self._run, self.snapshots, self.ledger

        def take_in() -> tuple[str, str] | None:
            now = snapshots.take()
            edits = _edits_during_wait(snapshots, ledger, now)
            return _keep_edits(run, snapshots, ledger, now, edits) if edits.users else None

        if edited := await self.work(take_in):
            ledger.earlier.append((ledger.start, edited[0]))
            ledger.start, ledger.commands = edited[1], None
            ledger.variant = ledger.back_to = None
            run.state.snapshot = run.state.snapshot and ledger.start
            run.journal.abandon_iteration()
        ledger.waiting = None
        self.save()
        await self.work(self._begin)
        return edited is not None

    def changed(self, before: str, after: str) -> list[str]:
        return [change.path for change in self.snapshots.changes(before, after)]

    def changed_by_run(self, now: str) -> list[str]:
        stretches = self.ledger.stretches(now)
        return sorted({path for start, end in stretches for path in self.changed(start, end)})

    async def close(self) -> list[str]:
        """Leave the folder on the best attempt. Returns the paths that the run changed."""
        run, ledger, snapshots = self._run, self.ledger, self.snapshots

        def settle() -> list[str]:
            if ledger.back_to:
                self._restore(ledger.back_to, "check")
                ledger.variant = ledger.back_to = None
            # Noted first: after a crash in the middle, a resumed run still finds its attempt.
            ledger.parked = snapshots.take()
            self.save()
            if run.state.snapshot not in (None, ledger.parked):
                if ledger.parked not in snapshots.trail.iterations().values():
                    snapshots.trail.reached(run.state.iterations + 1, ledger.parked)
                self._restore(run.state.snapshot or ledger.parked, "unfinished")
            undone = put_back(snapshots, ledger.protection, self.start)
            snapshots.take()
            ledger.end = _without_scratch(snapshots, ledger, self._recorder.actual)
            return undone

        if ledger.waiting:
            await self._end_wait()
        if undone := await self.work(settle):
            run.tell(events.FilesPutBack(paths=undone))
        self.save()
        await self.work(self._name_losses)
        return self.changed_by_run(self.start)

    def _name_losses(self) -> None:
        """Not journaled: a resumed run may take up what is set aside now."""
        run, ledger, snapshots, end = self._run, self.ledger, self.snapshots, self._recorder.actual
        events_so_far = run.store.entries(run.id, kind="event") if snapshots.trail.saved() else []
        found = losses.taken_back(snapshots, run.id, losses.attempts(snapshots, events_so_far), end)
        run.state.decisions += found.routine
        users_head = None if run.settings.branch else ledger.head  # a branch's files are a copy
        run.state.warnings += [
            *found.warnings,
            *losses.deleted_ignored(snapshots),
            *losses.deleted_untracked(snapshots, run.id, users_head, ledger.start, end),
            *losses.kept_in_commits(
                snapshots, ledger.head, ledger.start, end, ledger.protection.covers
            ),
        ]

    async def work(self, job: Callable[[], T]) -> T:
        def alone() -> T:
            with self._busy:
                self._refuse_a_move()
                return job()

        return await in_thread(alone)

    def _refuse_a_move(self) -> None:
        if not self.root.is_dir() or not os.path.samestat(self._folder, self.root.stat()):
            raise MachineError(
                f"The workspace {self.root} was moved or deleted during the run: put it back and "
                f"resume, or make an empty folder there and run `iterant undo {self._run.id}`."
            )

    def save(self) -> None:
        self._run.journal.write("files", codec.dump(self.ledger))


def _refuse_excess(snapshots: Snapshots) -> None:
    if paths := snapshots.too_large:
        raise MachineError(
            f"No snapshot can hold {some(paths)}, as {ignore.limit()}: it is left as it "
            "is, so move it away and resume, or list it in .gitignore and start a new run."
        )


async def _reopen(run: Run, snapshots: Snapshots, ledger: Ledger, now: str) -> Ledger:
    """The user's edits since the run stopped are the new start: nothing may take them back."""
    end = ledger.end
    if end is None and run.settings.worker.attended and run.journal.past("checkpoint"):
        run.journal.abandon_iteration()  # that of a hook that was killed
        return await in_thread(lambda: _as_the_agent_left_it(snapshots, ledger, now))
    if end is None:
        edits = await in_thread(lambda: _edits_since_crash(run, snapshots, ledger, now))
        ledger.waiting = None
        if edits.unsure:
            saved = Saved("unsure", now, edits.unsure)
            snapshots.trail.save(saved)
            run.warn(
                "interrupted",
                f"Files changed just as the run died ({some(saved.paths)}), so they count "
                f"as the work's. If the edits are yours, `iterant undo {run.id} --to {saved.id}` "
                "restores them.",
            )
        if not edits.users:
            return ledger
        end, now = await in_thread(lambda: _keep_edits(run, snapshots, ledger, now, edits))
    elif any(_same_work(snapshots, ledger, now, other) for other in (end, ledger.parked) if other):
        return ledger
    run.journal.abandon_iteration()
    run.state.snapshot = run.state.snapshot and now
    run.tell(events.Notice(text="Files were edited since the run ended; it goes on from them."))
    stretch = ledger.start, await in_thread(lambda: _without_scratch(snapshots, ledger, end))
    return Ledger(now, [*ledger.earlier, stretch], head=ledger.head, outdated=ledger.outdated)


def _as_the_agent_left_it(snapshots: Snapshots, ledger: Ledger, now: str) -> Ledger:
    """Edits between an open agent's stops are the work, also on top of a killed hook's variant."""
    if (variant := ledger.variant) and (work := ledger.back_to):
        paths = (change.path for change in snapshots.changes(variant, work))
        unedited = [p for p in paths if snapshots.entry(now, p) == snapshots.entry(variant, p)]
        snapshots.rewrite(now, work, unedited)
    return replace(ledger, parked=None, variant=None, back_to=None)


def _same_work(snapshots: Snapshots, ledger: Ledger, a: str, b: str) -> bool:
    return a == b or all(ledger.is_scratch(change.path) for change in snapshots.changes(a, b))


def _without_scratch(snapshots: Snapshots, ledger: Ledger, end: str) -> str:
    """A file that was there and lost something stays a change, so that `undo` brings it back."""
    start, left_out = ledger.start, {}
    for path in filter(ledger.is_scratch, (each.path for each in snapshots.changes(start, end))):
        old = snapshots.read(start, path)
        if old is None or ((new := snapshots.read(end, path)) and new.startswith(old)):
            left_out[path] = snapshots.entry(start, path)
    return snapshots.overlay(end, left_out)


def _edits_during_wait(snapshots: Snapshots, ledger: Ledger, now: str) -> Edits:
    before = ledger.waiting or now
    paths = (change.path for change in snapshots.changes(before, now))
    return Edits({path: snapshots.entry(before, path) for path in paths if not ledger.keeps(path)})


def _edits_since_crash(run: Run, snapshots: Snapshots, ledger: Ledger, now: str) -> Edits:
    if ledger.waiting:
        return _edits_during_wait(snapshots, ledger, now)
    pulse = snapshots.pulse.read()
    if pulse is None or pulse[0].process != ledger.process:  # it died on another machine
        return Edits()
    working = any(step.startswith(_WORKER_STEPS) for step in run.journal.cut_off())
    died = max(pulse[1], run.journal.last_written)
    return edits_since(snapshots, pulse[0], now, died=died, working=working)


def _keep_edits(
    run: Run, snapshots: Snapshots, ledger: Ledger, now: str, edits: Edits
) -> tuple[str, str]:
    """Returns the files without and with the user's edits.

    The work that the user saw and built on stays, but for a variant, and for changes to protected
    files that nothing has vetted. An attempt that `optimize` has not kept stays only if they
    edited it: as the start, a worse one would make the way back look like a gain.
    """
    entry, work, best = snapshots.entry, ledger.back_to or now, run.state.snapshot or ledger.start
    changed = [change.path for change in snapshots.changes(best, work)]
    unkept = []
    if run.settings.benchmark and (
        ledger.back_to or all(was == entry(best, path) for path, was in edits.users.items())
    ):
        theirs = () if ledger.back_to else edits.users
        unkept = [path for path in changed if not (ledger.keeps(path) or path in theirs)]
    if unkept:
        snapshots.trail.save(Saved("unfinished", work, unkept))
        work = snapshots.overlay(work, {path: entry(best, path) for path in unkept})
    vetted = {path: entry(best, path) for path in filter(ledger.protection.covers, changed)}
    start = snapshots.overlay(work, vetted | {path: entry(now, path) for path in edits.users})
    paths = [each.path for each in snapshots.changes(now, start) if not ledger.keeps(each.path)]
    if paths and not (ledger.back_to or unkept):
        snapshots.trail.save(Saved("protected", now, paths))
    snapshots.rewrite(now, start, paths)
    start = snapshots.take()
    before = {path: entry(work, path) for path in edits.users} if ledger.back_to else edits.users
    return snapshots.overlay(start, before), start
