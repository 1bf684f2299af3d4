"""A workspace's files: their snapshots, and the state that they end in."""

import threading
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from iterant import events
from iterant.engine import codec
from iterant.engine.run import Run
from iterant.store.runs import Entry
from iterant.threads import in_thread
from iterant.workspace.edits import put_back
from iterant.workspace.protection import Protection
from iterant.workspace.snapshots import Snapshots

T = TypeVar("T")


@dataclass
class Ledger:
    start: str  # the files as the user handed them over
    # The (start, end) of earlier stretches of work, after each of which the user edited files.
    earlier: list[tuple[str, str]] = field(default_factory=list)
    end: str | None = None  # as the run left them; None while it works, and after a crash
    parked: str | None = None  # the unfinished attempt that a resumed run goes on with
    back_to: str | None = None  # the work's own files, while a variant of them is checked out
    commands: list[str] | None = None  # the checks that `protection` was chosen for
    protection: Protection = field(default_factory=Protection)

    @classmethod
    def latest(cls, entries: Iterable[Entry]) -> "Ledger | None":
        written = [entry.data for entry in entries if entry.kind == "files"]
        return codec.load(cls, written[-1]) if written else None

    def stretches(self, now: str) -> list[tuple[str, str]]:
        return [*self.earlier, (self.start, self.end or now)]


class Files:
    def __init__(self, run: Run, snapshots: Snapshots, root: Path, ledger: Ledger) -> None:
        self.root = root
        self.snapshots = snapshots
        self._run = run
        self.ledger = ledger
        # A cancelled step's thread works on, and must finish before the run tidies up.
        self._busy = threading.Lock()

    @classmethod
    async def open(cls, run: Run, snapshots: Snapshots, root: Path) -> "Files":
        now = await in_thread(snapshots.take)
        written = run.journal.past("files")
        ledger = codec.load(Ledger, written[-1]) if written else Ledger(now)
        ledger.parked, ledger.back_to = ledger.back_to or ledger.parked, None
        if ledger.end is not None and now not in (ledger.end, ledger.parked):
            # The user's edits are the new start: nothing may roll them back or put them back.
            ledger = Ledger(now, [*ledger.earlier, (ledger.start, ledger.end)])
            run.journal.abandon_iteration()
            run.state.snapshot = run.state.snapshot and now
            run.tell(
                events.Notice(text="Files were edited since the run ended; it goes on from them.")
            )
        parked, ledger.end = ledger.parked, None
        files = cls(run, snapshots, root, ledger)
        files.save()
        if parked:
            await files.restore(parked)
            ledger.parked = None
            files.save()
        return files

    @property
    def start(self) -> str:
        return self.ledger.start

    async def take(self) -> str:
        return await self.work(self.snapshots.take)

    async def roll_back(self, snapshot: str) -> None:
        await self._run.once("roll back", None, lambda: self.restore(snapshot))

    async def restore(self, snapshot: str) -> None:
        """Not journaled: for use inside a step."""
        await self.work(lambda: self.snapshots.restore(snapshot))

    async def derive(self, base: str, contents: Mapping[str, bytes | None]) -> str:
        """`base` with these contents, where None is no file. The folder is not touched."""
        return await self.work(lambda: self.snapshots.derive(base, contents))

    @asynccontextmanager
    async def checked_out(self, snapshot: str, *, back_to: str) -> AsyncIterator[None]:
        """Have the folder hold a variant of the work, for the journaled steps in the block."""
        journal, outer = self._run.journal, self.ledger.back_to
        # Only the end is a step: a block that was cut short needs its variant again on resume.
        key = journal.next_key("variant")
        if journal.has(key):
            yield
            return
        self.ledger.back_to = outer or back_to
        self.save()
        await self.restore(snapshot)
        yield  # whatever is raised here ends the run, and `close` leaves the variant
        await self.restore(back_to)
        self.ledger.back_to = outer
        journal.add("step", None, key)
        self.save()

    def changed(self, before: str, after: str) -> list[str]:
        return [change.path for change in self.snapshots.changes(before, after)]

    def changed_by_run(self, now: str) -> list[str]:
        stretches = self.ledger.stretches(now)
        return sorted({path for start, end in stretches for path in self.changed(start, end)})

    async def close(self) -> list[str]:
        """Leave the folder on the best attempt. Returns the paths that the run changed."""
        ledger, best = self.ledger, self._run.state.snapshot

        def settle() -> list[str]:
            now = self.snapshots.take()
            # Noted first: after a crash in the middle, a resumed run still finds its attempt.
            ledger.parked, ledger.back_to = ledger.back_to or now, None
            self.save()
            self.snapshots.restore(best or ledger.parked)
            undone = put_back(self.snapshots, ledger.protection, self.start)
            ledger.end = self.snapshots.take()
            return undone

        if undone := await self.work(settle):
            self._run.tell(events.FilesPutBack(paths=undone))
        self.save()
        return self.changed_by_run(self.start)

    async def work(self, job: Callable[[], T]) -> T:
        def alone() -> T:
            with self._busy:
                return job()

        return await in_thread(alone)

    def save(self) -> None:
        self._run.journal.write("files", codec.dump(self.ledger))
