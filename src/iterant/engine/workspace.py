"""Where a run works: its folder, its shell and its tools."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from iterant import keys
from iterant.checks.criteria import is_holdout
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
        self._run = run
        self._settings = run.settings
        self._overviews: dict[str, str] = {}  # by snapshot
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

    async def overview(self) -> str:
        """A bounded map of the files, and the project's AGENTS.md or CLAUDE.md. It may be empty.

        It shows the files as the user handed them over. So it needs no journal, it keeps the start
        of a prompt the same, and the work cannot write instructions for its next attempt.
        """
        if (files := self.files) is None or (await self._run.profile()).terse:
            return ""
        if (start := files.start) not in self._overviews:
            text = await files.work(lambda: self._overview(files, start))
            secrets = keys.known_secrets(*self._run.dependencies.secrets)
            self._overviews[start] = keys.redact(text, secrets)
        return self._overviews[start]

    def _overview(self, files: Files, start: str) -> str:
        from iterant.tools.files import OffLimits
        from iterant.workspace.overview import overview

        off_limits = OffLimits(self.root, self.commands.hidden)
        criteria = (*self._settings.criteria, *self._settings.goal_criteria)
        holdouts = " ".join(each.spec["command"] for each in criteria if is_holdout(each))
        named = {PurePosixPath(word).name for word in re.findall(r"[\w./-]+", holdouts)}

        def is_shown(path: str) -> bool:
            # A holdout may use any file that is protected.
            if holdouts and (self.is_protected(path) or not named.isdisjoint(path.split("/"))):
                return False
            return not off_limits.covers(path)

        return overview(files.snapshots, start, is_shown=is_shown)

    def diff(self, before: str | None, after: str | None) -> str:
        if self.files and before and after and before != after:
            return self.files.snapshots.diff(before, after)
        return ""

    def read_text(self, snapshot: str | None, path: str) -> str | None:
        """None where there is no such file. A file that is not text reads as empty."""
        content = self.files.snapshots.read(snapshot, path) if self.files and snapshot else None
        return None if content is None else as_text(content) or ""
