"""A run with --branch: from the user's checkout to a copy, and from its outcome to a commit."""

import shlex
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from iterant import keys
from iterant.api.commit_message import message_for, message_for_gain
from iterant.api.history import outcome_of, stored_events
from iterant.api.undoing import RunFiles, snapshots_of
from iterant.engine import codec
from iterant.engine.files import Files, Ledger
from iterant.errors import UsageError
from iterant.events import Measured
from iterant.options import OPTIONS
from iterant.outcome import Outcome, RunWarning
from iterant.spec import RunSpec
from iterant.store.runs import Entry, Record, Store
from iterant.threads import in_thread
from iterant.wording import some
from iterant.workspace.branches import Branch
from iterant.workspace.commits import CommitRefusedError, Committed, Work
from iterant.workspace.globs import typed_patterns
from iterant.workspace.snapshots import Snapshots
from iterant.workspace.trail import Undoing


class BranchRun:
    def __init__(
        self,
        store: Store,
        run: str,
        settings: RunSpec,
        record: Record | None,
        secrets: Sequence[str],
    ) -> None:
        if not settings.dir:
            raise UsageError("A branch needs a workspace in a git repository; give dir= as well.")
        if settings.worker.attended:
            raise UsageError("An open agent works in your checkout; leave --branch out.")
        self._store, self._run, self._settings, self._secrets = store, run, settings, secrets
        self._entries: Sequence[Entry] = store.entries(run, kind="files") if record else []
        self._branch = (
            _stored(store, record)
            if record
            else Branch.new(store.folder, run, Path(settings.dir), settings.branch or "")
        )
        self._is_new = record is None
        self._ended: Outcome | None = None
        self.notices: list[str] = []

    async def open(self, stack: AsyncExitStack) -> RunSpec:
        """The settings for work in the copy, which is the run's until the stack closes."""
        branch, settings = self._branch, self._settings
        # A pattern may be an absolute path in the checkout, which would match nothing in the copy.
        patterns: dict[str, Any] = {
            name: tuple(
                typed_patterns(getattr(settings, name), branch.folder, OPTIONS[name].flag or "")
            )
            for name in ("protect", "allow_edit", "keep")
        }
        opened = branch.opened(sandboxed=not settings.no_sandbox, restore=self._restore)
        try:
            root = await in_thread(lambda: stack.enter_context(opened))
        finally:
            stack.callback(self._close)
        if self._is_new and (paths := await in_thread(branch.uncommitted)):
            self.notices.append(
                f"The branch {branch.name} starts from the last commit. Your uncommitted work "
                f"({some(paths)}) stays where it is, and the run does not see it."
            )
        if paths := branch.copy.note.left_out:
            self.notices.append(f"The copy lacks {some(paths)}: ignored, and large or unreadable.")
        return replace(settings, dir=str(root), copy=str(root), **patterns)

    def _restore(self, root: Path) -> None:
        ends = [codec.load(Ledger, entry.data).end for entry in self._entries]
        if end := next(filter(None, reversed(ends)), None):
            Snapshots(root, self._store.folder, self._run).restore(end)

    def finish(self, outcome: Outcome, files: Files) -> Outcome:
        """Commit what the run ended on. The outcome says what came of that."""
        branch, task = self._branch, self._settings.task
        work = self._after_gains(outcome, files)
        # The agent's own commits stay behind in the copy.
        outcome = replace(outcome, warnings=[w for w in outcome.warnings if w.kind != "commit"])
        message, made = message_for(task, outcome), None
        if outcome.status == "done":
            try:
                made = branch.commit(work, message, self._run, timeout=self._settings.check_timeout)
            except CommitRefusedError as refusal:
                said = keys.redact(str(refusal), self._secrets)
                message = message_for(task, outcome, not_done=said)
                reason = f"The work passed its checks, but is marked as not done. {said}"
                outcome = replace(outcome, status="error", verified=False, reason=reason)
        made = made or branch.commit_unfinished(work, message)
        branch.copy.mark_saved()
        differs = commit_warnings(made)
        warnings = [*outcome.warnings, *differs]
        if made.commit and branch.name != branch.asked:
            text = f"{branch.asked} was made, moved or checked out meanwhile, and is left alone"
            warnings.append(RunWarning("branch_taken", f"{text}: the work is on {branch.name}."))
        self._ended = replace(
            outcome,
            branch=branch.name if made.commit else None,
            commit=made.commit,
            verified=outcome.verified and not differs,
            warnings=warnings,
        )
        return self._ended

    def _after_gains(self, outcome: Outcome, files: Files) -> Work:
        """Commit each gain of `optimize` but the last. Returns the work that is left."""
        stretches, record = files.ledger.stretches(files.start), self._store.get(self._run)
        # Gains that a holdout has not passed may yet be set aside. The last is the number's.
        passed = all(each.passed for each in outcome.criteria[:-1])
        if not (self._settings.benchmark and record and passed) or files.ledger.earlier:
            return Work(files.snapshots, stretches)
        happened = stored_events(record, self._store.entries(self._run, kind="event"))
        kept = [each for each in happened if isinstance(each, Measured) and each.kept]
        latest_start = max((at for at, each in enumerate(kept) if not each.iteration), default=0)
        start, end = stretches[0]
        for before, gain in pairwise(kept[latest_start:-1]):
            step = Work(files.snapshots, [(start, gain.snapshot or start)])
            message, key = message_for_gain(self._settings.task, before, gain), gain.iteration
            try:
                made = self._branch.commit(
                    step, message, f"{self._run}-{key}", timeout=self._settings.check_timeout
                )
            except CommitRefusedError:  # the last commit takes in the rest, and says if it cannot
                break
            start = gain.snapshot or start
            if made.rewritten:
                break
        return Work(files.snapshots, [(start, end)])

    def _close(self) -> None:
        """A copy whose work did not reach the branch stays, for `resume`."""
        record = self._store.get(self._run)
        if record is None:
            self._branch.forget()
        elif self._ended and record.status == self._ended.status:
            # Files to --keep may be ignored ones, and a question is soon answered.
            if self._settings.keep or record.status == "needs_input":
                self._branch.copy.set_sweepable(False)
            else:
                self._branch.copy.remove()


def commit_warnings(made: Committed) -> list[RunWarning]:
    """One for each way in which the commit is not what the checks ran on."""
    ways = {
        "a git hook rewrote": made.rewritten,
        "it lacks your uncommitted changes to": made.partial,
        "it cannot hold another repository's files, so only `iterant diff` has": made.left_out,
    }
    return [
        RunWarning("commit_differs", f"The commit is not what was checked: {way} {some(paths)}.")
        for way, paths in ways.items()
        if paths
    ]


def undo(store: Store, record: Record, target: str | None) -> str:
    """The checkout was never changed, so this is about branches. Returns what to tell the user."""
    if record.status == "running":
        raise UsageError(f"Run {record.id} is running; cancel it first.")
    branch = _stored(store, record)
    if target is None:
        if commit := branch.delete():
            redo = shlex.join(["git", "-C", str(branch.folder), "branch", branch.name, commit])
            if snapshots := snapshots_of(store, record):
                snapshots.trail.undid(Undoing("no branch", redo))
            return f"Deleted the branch {branch.name}.\nTo take this back: {redo}"
        return "There was nothing to undo."
    files = RunFiles(store, record)
    work = Work(files.snapshots, [files.stretch_to(target)])
    outcome = replace(
        outcome_of(record, ()), criteria=[], changed_files=[], warnings=[], proof=None
    )
    why = f"These are the files of `iterant undo {record.id} --to {target}`."
    message = message_for(record.settings["task"], outcome, not_done=why)
    name = branch.commit_beside(work, message, target)
    return f"Put that on the new branch {name}." if name else "That is how the run began."


def _stored(store: Store, record: Record) -> Branch:
    if branch := Branch.stored(store.folder, record.id):
        return branch
    raise UsageError(f"Run {record.id} made its branch with another ITERANT_HOME; use that one.")
