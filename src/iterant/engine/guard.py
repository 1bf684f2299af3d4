"""Keeping a run's work from changing what judges it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from iterant import events
from iterant.checks.criteria import is_holdout
from iterant.engine.files import Files
from iterant.engine.run import Run
from iterant.outcome import RunWarning
from iterant.runners import Failure
from iterant.wording import some
from iterant.workspace import edits, variants
from iterant.workspace.diff import Contents, Diff
from iterant.workspace.globs import escape
from iterant.workspace.manifests import is_manifest
from iterant.workspace.protection import Protection, choose_protection, is_test
from iterant.workspace.review import review
from iterant.workspace.shared_settings import is_ini


@dataclass(frozen=True)
class Capture:
    """The files after a piece of work."""

    snapshot: str
    changed: list[str]  # since the work began
    put_back: list[str]  # protected paths that it had changed


class Guard:
    def __init__(self, run: Run, files: Files) -> None:
        self.refused: list[str] = []  # protected paths that a file tool was asked to write
        self.since: str | None = None  # where the work began, if that was before this run
        self._run = run
        self._files = files
        self._diffs = lru_cache(maxsize=1)(partial(Diff, files.snapshots))

    async def protect(
        self,
        commands: Sequence[str],
        *,
        fixed: Sequence[str] = (),
        freed: Sequence[str] = (),
        announce: bool = True,
    ) -> None:
        """Settle what the work may not change, given the commands that will judge it.

        `fixed` and `freed` are paths that count as if --protect and --allow-edit named them.
        """
        settings, ledger = self._run.settings, self._files.ledger
        later = (each.spec["command"] for each in settings.goal_criteria if each.kind == "command")
        commands = [*commands, *(command for command in later if command not in commands)]
        wanted = [*commands, *settings.protect, *settings.allow_edit, *fixed, *freed]
        wanted += [] if announce else [""]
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
                task=settings.goal or settings.task,
                commands=commands,
                protect=[*settings.protect, *programs, *map(escape, fixed)],
                allow_edit=[*settings.allow_edit, *map(escape, freed)],
                setting_up=settings.setting_up,
            )
        )
        ledger.commands = wanted
        self._files.save()
        if announce:
            others = set(ledger.protection.protect).difference(map(escape, fixed))
            by_flag = [each for each in ledger.protection.protect if each in others]
            listed = replace(ledger.protection, protect=by_flag).describe()
            listed += [f"the benchmark and its data: {some(fixed)}"] if fixed else []
            self._run.tell(events.Notice(text=f"Protected: {'; '.join(listed)}."))

    def briefing(self) -> str:
        """What the worker is told before it starts."""
        protection, settings = self._protection, self._run.settings
        # A folder stands for its tests only where all that it could hold is a test.
        tops = ((path, path.partition("/")[0] + "/") for path in protection.tests)
        places = (top if "/" in path and is_test(top + "_") else path for path, top in tops)
        judges, fixed = list(dict.fromkeys([*places, *protection.scripts])), list(settings.protect)
        if any(map(is_holdout, (*settings.criteria, *settings.goal_criteria))):
            # Any other name might be one that it uses.
            shown = " ".join(each.text for each in settings.criteria if not is_holdout(each))
            words = re.split(r"[\s`'\"/]", shown)
            judges, fixed = [name for name in judges if name.rstrip("/") in words], []
        listed = f" ({some(judges)})" if judges else ""
        if settings.setting_up:
            return f"Leave these exactly as they are: {some(fixed)}." if fixed else ""
        return (
            f"Existing tests and the scripts that the checks run{listed} are protected, as are "
            "the settings of runners and linters: changes to them are put back. You may add test "
            "files, add tests to an existing file if its lines stay as they are, and change the "
            "dependencies in a manifest."
            + (f" Leave these exactly as they are: {some(fixed)}." if fixed else "")
            + (f" Free to edit: {some([*settings.allow_edit])}." if settings.allow_edit else "")
        )

    def is_protected(self, path: str) -> bool:
        return self._protection.covers(path)

    def refuse_write(self, path: str) -> str | None:
        """Why a file tool may not write this path, whatever the content."""
        ignored = self._files.snapshots.is_ignored(path)
        if self.is_protected(path) and (ignored or not self._protection.may_edit(path)):
            return self._refuse(path, "Change other files instead.")
        if ignored and (self._files.root / path).exists():
            return f"{path} is an ignored file, and no snapshot could bring it back."
        return None

    def refuse_content(self, path: str, content: bytes) -> str | None:
        if not self.is_protected(path):
            return None
        old = self._files.snapshots.read(self._files.start, path)
        if content == old or edits.permits(self._protection, path, old, content):
            return None
        if is_manifest(path):
            return self._refuse(path, "Its dependencies may change, but not how the checks run.")
        if is_ini(path):
            return self._refuse(path, "Only the sections of tools that no check uses may change.")
        return self._refuse(path, "You may add tests, but not change, skip or replace any.")

    async def capture(self, before: str) -> Capture:
        """Undo the work's changes to protected paths that may not stand, and snapshot the rest."""
        files, fresh = self._files, False

        async def take_raw() -> str:
            nonlocal fresh
            fresh = True
            return await files.take()

        # A step of its own, or a crash while putting back would lose the news of it.
        raw = await self._run.once("snapshot", str, take_raw)

        def take() -> Capture:
            now = raw if fresh else files.snapshots.take()
            left = edits.enforce(files.snapshots, self._protection, files.start, now, kept=before)
            undone = {*left.put_back, *filter(self.is_protected, files.changed(raw, now))}
            return Capture(left.snapshot, files.changed(before, left.snapshot), sorted(undone))

        capture = await self._run.once("capture", Capture, lambda: files.work(take))
        if capture.put_back:
            self._run.emit(events.FilesPutBack(paths=capture.put_back))
        if capture.changed:
            self._run.emit(events.FilesChanged(paths=capture.changed))
        return capture

    async def discard_since(self, snapshot: str) -> list[str]:
        """Take back what a check changed in `snapshot`. Returns the protected paths among it."""
        snapshots, dates = self._files.snapshots, self._files.dates

        def take_back() -> tuple[list[str], bool]:
            now = snapshots.take()
            ignored = edits.put_back_ignored(snapshots, self._protection)
            changed = self._files.changed(snapshot, now) if now != snapshot else []
            if changed:
                snapshots.restore(snapshot)
            protected = sorted([*filter(self.is_protected, changed), *ignored])
            return protected, dates.put_back(snapshot, changed, ignored)

        protected, is_news = await self._files.work(take_back)
        if is_news:
            self._files.save()
        return protected

    def edited_tests(self, snapshot: str) -> list[str]:
        """The protected test files that gained lines."""
        return variants.edited_tests(self._diff(snapshot), self._protection)

    def original_tests(self, snapshot: str) -> Contents:
        """What to change in the snapshot for its tests to be the starting ones."""
        return variants.original_tests(self._diff(snapshot), self._protection)

    def new_tests(self, snapshot: str) -> Contents:
        """What to put on the starting code to run the new tests. Empty if there are none."""
        return variants.new_tests(self._diff(snapshot), self._protection)

    def without_suppressions(self, snapshot: str) -> Contents:
        """The files that gained a suppression, with it taken out."""
        return variants.without_suppressions(self._diff(snapshot), self._protection)

    def review(self, snapshot: str, failures: Sequence[Failure]) -> list[RunWarning]:
        """What a reviewer should look at, given the tests that failed at the start."""
        return review(self._diff(snapshot), self._protection, failures)

    @property
    def _protection(self) -> Protection:
        return self._files.ledger.protection

    def _diff(self, snapshot: str) -> Diff:
        return self._diffs(self.since or self._files.start, snapshot)

    def _refuse(self, path: str, advice: str) -> str:
        self.refused.append(path)
        return (
            f"{path} is protected, because it judges the work. {advice} "
            "Only the user can allow more, with --allow-edit."
        )
