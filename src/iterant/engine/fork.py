"""A copy of a run's workspace, for a worker that works beside others.

A fork's folder is never relied on: what is written there is kept as snapshots of the run, from
which a resumed run makes the folder again.

What a worker does to ignored files or to git stays in its fork. The user's own tools are shared by
all forks, and are not confined to them.
"""

import asyncio
import threading
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, suppress
from pathlib import Path

from iterant.engine.files import Files
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.errors import IterantError
from iterant.threads import in_thread
from iterant.workspace.copies import Original, sweep
from iterant.workspace.temporary_copy import temporary_copy
from iterant.workspace.trail import Saved

PERSIST_SECONDS = 20.0  # the most of an agent's unfinished work that a crash can cost

Waiting = Callable[[], AbstractAsyncContextManager[None]]


class Fork:
    """`base` is the snapshot that it starts from, and `number` that of its draft."""

    def __init__(self, run: Run, parent: Workspace, base: str, number: int) -> None:
        assert parent.files
        self._run, self._parent, self._files = run, parent, parent.files
        self._base, self._number, self._iteration = base, number, run.state.iterations + 1
        self._key = f"files of draft {number} from {base}"
        self.snapshot: str = run.journal.recall(self._key) if run.journal.has(self._key) else base
        self._set_aside = self.snapshot
        self._unfinished: Files | None = None
        self._stack = ExitStack()
        # A cancelled thread works on, and must finish before the copy is removed.
        self._busy = threading.Lock()
        self._closed = False

    @asynccontextmanager
    async def opened(self, waiting: Waiting) -> AsyncIterator[Workspace]:
        """`waiting` is entered while its worker waits for a usage limit. Call `close` later."""
        root = await in_thread(self._make)
        own = self._unfinished = _ForkFiles(self._run, self._files, root, self._note, waiting)
        workspace = Workspace(self._run, own, self._parent.given_tools)

        async def persist() -> None:
            with suppress(IterantError):  # the worker's next step meets it again
                while True:
                    await asyncio.sleep(PERSIST_SECONDS)
                    await own.persist()

        persisting = asyncio.create_task(persist())
        try:
            yield workspace
            self._unfinished = None
        finally:
            persisting.cancel()
            workspace.commands.close()

    async def close(self) -> None:
        """Once its worker has stopped. What it had written by then can still be restored."""
        try:
            if own := self._unfinished:
                self._unfinished = None
                with suppress(IterantError):  # the work has wrecked the folder
                    await own.persist()
        finally:
            await in_thread(self._remove)

    def set_aside(self, snapshot: str) -> None:
        """Have `undo --to` restore these files as the draft, in the place of any earlier ones."""
        files = self._files
        if paths := [p for p in files.changed(self._base, snapshot) if not files.ledger.keeps(p)]:
            saved = Saved("draft", snapshot, paths, self._iteration, self._number)
            files.snapshots.trail.save(saved)
        if self._set_aside not in (snapshot, self._base):
            self.take_up(self._set_aside)
        self._set_aside = snapshot

    def take_up(self, snapshot: str) -> None:
        """These files are no longer set aside."""
        self._files.snapshots.trail.taken_up(self._iteration, self._number, snapshot)

    def _note(self, snapshot: str) -> None:
        if snapshot != self.snapshot:
            self.snapshot = snapshot
            self.set_aside(snapshot)
            self._run.journal.write("step", snapshot, self._key)

    def _make(self) -> Path:
        run, files, home = self._run, self._files, self._run.store.folder
        with self._busy:
            if self._closed:
                return files.root  # to nobody: its caller was cancelled
            sweep(home)
            original = Original(files.root, home, sandboxed=not run.settings.no_sandbox)
            name = f"{run.id}-draft{self._number}-{uuid.uuid4().hex[:6]}"
            copy = temporary_copy(original, home, name, (files.snapshots, self.snapshot))
            return self._stack.enter_context(copy)

    def _remove(self) -> None:
        with self._busy:
            self._closed = True
            self._stack.close()


class _ForkFiles(Files):
    """They have the parent's ledger, and so its start and its protection."""

    def __init__(
        self, run: Run, parent: Files, root: Path, note: Callable[[str], None], waiting: Waiting
    ) -> None:
        super().__init__(run, parent.snapshots.of_copy(root), root, parent.ledger)
        self._note, self._waiting = note, waiting

    async def take(self) -> str:
        return await self.work(self._take)

    async def persist(self) -> None:
        self._note(await self.take())

    @asynccontextmanager
    async def left_to_the_user(self) -> AsyncIterator[None]:
        async with self._waiting():
            yield
