"""Where a run works: its folder, its shell and its tools."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from iterant.engine.commands import Commands
from iterant.engine.run import Run
from iterant.engine.toolbox import Toolbox
from iterant.task import heuristics
from iterant.text_files import as_text
from iterant.tools.base import Tool
from iterant.wording import some

if TYPE_CHECKING:  # a run with no files or commands starts without these
    from iterant.engine.files import Files

PROVE = (
    "Unless a check that fails now comes to pass, add a test that fails on the code as it is now "
    "and passes with your change."
)


class Workspace:
    """A run without `dir` has one too. It has no files, and every snapshot of it is None."""

    def __init__(self, run: Run, files: Files | None, tools: Sequence[Tool]) -> None:
        self.files = files
        self.given_tools = tools
        self._settings = run.settings
        self.guard = None
        if files:
            from iterant.engine.guard import Guard

            self.guard = Guard(run, files)
        self.commands = Commands(run, files)
        self.tools = Toolbox(run, self.guard, self.commands, tools, self.persist)
        self.root = self.commands.folder
        # Rules about text apply to this file, where the task asks for one, and not to the reply.
        self.product = heuristics.product_file(run.settings.task) if files else None

    async def snapshot(self) -> str | None:
        """Not journaled: for use inside a step."""
        return await self.files.take() if self.files else None

    async def persist(self) -> None:
        """At the end of a worker's step, so that a resumed run finds what the step wrote."""
        if self.files:
            await self.files.persist()

    async def discard_since(self, snapshot: str | None) -> list[str]:
        """Inside a step, take back what it wrote. Returns the protected paths among that."""
        return await self.guard.discard_since(snapshot) if self.guard and snapshot else []

    async def roll_back(self, snapshot: str | None) -> None:
        if self.files and snapshot:
            await self.files.roll_back(snapshot)

    def is_protected(self, path: str) -> bool:
        return self.guard is not None and self.guard.is_protected(path)

    def modified(self, before: str | None, after: str | None) -> list[str]:
        """The unprotected files that are in both snapshots, and differ."""
        changes = (
            self.files.snapshots.changes(before, after) if self.files and before and after else []
        )
        return [c.path for c in changes if c.kind == "modified" and not self.is_protected(c.path)]

    def briefing(self) -> str:
        """What a worker on files should know before it starts."""
        if not self.guard:
            return ""
        ignored = some(self._settings.ignore_failing)
        notes = [
            self.guard.briefing(),
            ignored and f"Tests that fail now and match {ignored} may go on failing.",
            PROVE if self._settings.prove else "",
        ]
        return " ".join(filter(None, notes))

    def diff(self, before: str | None, after: str | None) -> str:
        if self.files and before and after and before != after:
            return self.files.snapshots.diff(before, after)
        return ""

    def read_text(self, snapshot: str | None, path: str) -> str | None:
        """None where there is no such file. A file that is not text reads as empty."""
        content = self.files.snapshots.read(snapshot, path) if self.files and snapshot else None
        return None if content is None else as_text(content) or ""
