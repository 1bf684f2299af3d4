"""What a task's run did to the files: committing that, or setting it aside. All calls block."""

import os
from contextlib import suppress
from pathlib import Path

from iterant import plans
from iterant.engine import losses
from iterant.engine.files import Ledger
from iterant.errors import UsageError
from iterant.outcome import RunWarning
from iterant.store.runs import Store
from iterant.wording import some
from iterant.workspace import git
from iterant.workspace.commits import Baseline, Work, repository_of, require_committable
from iterant.workspace.repository import GitError
from iterant.workspace.snapshots import Snapshots, apply_undo, plan_undo
from iterant.workspace.trail import Saved

Stretch = tuple[str, str]


class TaskWork:
    def __init__(self, store: Store, run: str, root: Path) -> None:
        self._store, self._run = store, run
        self.snapshots = Snapshots(root, store.folder, run)
        self._ledger = ledger = Ledger.latest(store.entries(run, kind="files"))
        spans = ledger.stretches(ledger.end or self.snapshots.take()) if ledger else []
        self.stretches = [self._without_kept(*span) for span in spans]
        changes = (self.snapshots.changes(*stretch) for stretch in self.stretches)
        self.changed = sorted({change.path for each in changes for change in each})

    def _without_kept(self, start: str, end: str) -> Stretch:
        """The plan file is among the kept ones, which are not work."""
        snapshots, ledger = self.snapshots, self._ledger
        kept = [c.path for c in snapshots.changes(start, end) if ledger and ledger.keeps(c.path)]
        return start, snapshots.overlay(end, {path: snapshots.entry(start, path) for path in kept})

    def with_tick(self, path: str | None, before: bytes, after: bytes) -> list[Stretch]:
        """The stretches, with the plan file's change as part of the last."""
        *earlier, (start, end) = self.stretches
        snapshots = self.snapshots
        if path is None or snapshots.entry(start, path) is None:
            return self.stretches
        ends = snapshots.derive(start, {path: before}), snapshots.derive(end, {path: after})
        return [*earlier, ends]

    def to_commit(self, task: plans.Task, path: str | None, known: bytes, base: str | None) -> Work:
        """The tick goes on the committed plan, so the user's own edits to it stay uncommitted."""
        extra = {}
        if path and base:
            with suppress(UsageError, GitError):  # it is untracked, or there it lacks the task
                committed = self._committed("HEAD", path)
                # A commit of the agent's own may hold its ticks.
                trusted = committed if committed == known else self._committed(base, path)
                extra[path] = plans.marked(trusted, task)
        return Work(self.snapshots, self.stretches, extra)

    def _committed(self, commit: str, path: str) -> bytes:
        repository = repository_of(self.snapshots.root)
        name = (self.snapshots.root / path).relative_to(repository.top).as_posix()
        return repository.run("cat-file", "--filters", f"{commit}:{name}")

    def set_aside(self) -> list[RunWarning]:
        """Take its changes back. Doing so twice changes nothing."""
        snapshots, warnings = self.snapshots, []
        for start, end in reversed(self.stretches):
            undo = plan_undo(snapshots, start, end) if start != end else None
            if undo and undo.edited_since:
                saved = Saved("undo", snapshots.take(), undo.edited_since)
                snapshots.trail.save(saved)
                text = (
                    f"Later edits to {some(saved.paths)} went with the task's work; "
                    f"to restore: `iterant undo {self._run} --to {saved.id}`."
                )
                warnings.append(RunWarning("set_aside", text))
            if undo:
                apply_undo(snapshots, undo)
        return warnings

    def own_commits(self) -> list[RunWarning]:
        """Of a task that failed: history is never rewritten."""
        head = git.head(self.snapshots.root)
        if not (self._ledger and head) or head == self._ledger.head:
            return []
        text = f"HEAD moved to {head[:8]} during this task, and may hold its work."
        return [RunWarning("commit", text)]

    def unstage(self, baseline: Baseline, plan: str | None) -> None:
        """What the agent staged of work that is set aside would pass for the user's."""
        repository, root = repository_of(self.snapshots.root), self.snapshots.root
        touched = {root / path for path in (*self.changed, plan) if path}
        staged = set(require_committable(root).staged) - set(baseline.staged)
        if names := [name for name in staged if repository.top / name in touched]:
            listed = os.fsencode("".join(f":(literal){name}\0" for name in names))
            repository.run(
                "reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=listed
            )

    def restore_command(self) -> str:
        """For its best attempt, or else for the last that changed a file."""
        if not self.stretches:
            return ""
        attempts = losses.attempts(self.snapshots, self._store.entries(self._run, kind="event"))
        starts, end = {start for start, _ in self.stretches}, self.stretches[-1][1]
        ranked = [(files == end, n) for n, files in attempts.items() if files not in starts]
        return f"iterant undo {self._run} --to {max(ranked)[1]}" if ranked else ""


def joined(stretches: list[Stretch], more: list[Stretch]) -> list[Stretch]:
    """Those that follow on each other become one."""
    result = list(stretches)
    for start, end in more:
        if result and result[-1][1] == start:
            start = result.pop()[0]
        result.append((start, end))
    return result
