"""Keeping a run's work from changing what judges it."""

from collections.abc import Sequence
from dataclasses import dataclass

from iterant import events
from iterant.engine.files import Files
from iterant.engine.run import Run
from iterant.workspace.globs import escape
from iterant.workspace.protection import choose_protection, put_back


@dataclass(frozen=True)
class Capture:
    """The files after a piece of work."""

    snapshot: str
    changed: list[str]  # since the work began
    put_back: list[str]  # protected paths that it had changed


class Guard:
    def __init__(self, run: Run, files: Files) -> None:
        self.refused: list[str] = []  # protected paths that a file tool was asked to write
        self._run = run
        self._files = files

    async def protect(self, commands: Sequence[str]) -> None:
        """Settle what the work may not change, given the commands that will judge it."""
        settings, ledger = self._run.settings, self._files.ledger
        wanted = [*commands, *settings.protect, *settings.allow_edit]
        if ledger.commands == wanted:
            return
        inside = [
            path
            for path in self._run.dependencies.programs
            if path.is_relative_to(self._files.root)
        ]
        programs = [escape(path.relative_to(self._files.root).as_posix()) for path in inside]
        ledger.protection = await self._files.work(
            lambda: choose_protection(
                self._files.snapshots,
                ledger.start,
                task=settings.task,
                commands=commands,
                protect=[*settings.protect, *programs],
                allow_edit=settings.allow_edit,
            )
        )
        ledger.commands = wanted
        self._files.save()
        listed = "; ".join(ledger.protection.describe())
        self._run.tell(events.Notice(text=f"Protected: {listed}."))

    def is_protected(self, path: str) -> bool:
        return self._files.ledger.protection.covers(path)

    def refuse_write(self, path: str) -> str | None:
        if self.is_protected(path):
            self.refused.append(path)
            return f"{path} is protected, because it judges the work. Change other files instead."
        if self._files.snapshots.is_ignored(path) and (self._files.root / path).exists():
            return f"{path} is an ignored file, and no snapshot could bring it back."
        return None

    async def capture(self, before: str) -> Capture:
        """Undo the work's changes to protected paths, and snapshot the rest."""
        # A step of its own, or a crash while putting back would lose the news of it.
        raw = await self._run.once("snapshot", str, self._files.take)

        def take() -> Capture:
            undone = put_back(
                self._files.snapshots, self._files.ledger.protection, self._files.start
            )
            undone += filter(self.is_protected, self._files.changed(self._files.start, raw))
            now = self._files.snapshots.take()
            return Capture(now, self._files.changed(before, now), sorted({*undone}))

        capture = await self._run.once("capture", Capture, lambda: self._files.work(take))
        if capture.put_back:
            self._run.emit(events.FilesPutBack(paths=capture.put_back))
        if capture.changed:
            self._run.emit(events.FilesChanged(paths=capture.changed))
        return capture

    async def discard_since(self, snapshot: str) -> list[str]:
        """Take back what a check wrote. Returns the protected paths among it."""

        def take_back() -> list[str]:
            undone = put_back(
                self._files.snapshots, self._files.ledger.protection, self._files.start
            )
            self._files.snapshots.restore(snapshot)
            return undone

        return await self._files.work(take_back)
