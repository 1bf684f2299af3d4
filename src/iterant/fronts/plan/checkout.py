"""The folder that a plan works in, between its tasks: ticking, committing and setting aside."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from iterant import events, plans
from iterant.api.commit_message import message_for
from iterant.engine import codec
from iterant.engine.files import Ledger
from iterant.engine.run import Run
from iterant.fronts.plan import assignment
from iterant.fronts.plan.plan_file import PlanFile
from iterant.fronts.plan.state import PlanOptions, PlanState
from iterant.fronts.plan.task_work import Stretch, TaskWork, joined
from iterant.outcome import Outcome, RunWarning
from iterant.threads import in_thread
from iterant.wording import some
from iterant.workspace.branches import Branch
from iterant.workspace.commits import (
    Committed,
    Work,
    commit_change,
    repository_of,
    require_committable,
)
from iterant.workspace.lock import FolderLock


class Checkout:
    """The user's own, or with --branch a copy."""

    def __init__(
        self, run: Run, state: PlanState, options: PlanOptions, branch: Branch | None
    ) -> None:
        self._run, self._state, self.branch = run, state, branch
        self._commits = options.commit and not branch
        folder, file = Path(run.settings.dir or ""), Path(options.file)
        self._not_work = {file, Path(options.report or file)}
        self.root = Path(run.settings.copy or folder)
        # The plan file's path in the workspace, if it is there.
        self.inside = file.relative_to(folder).as_posix() if file.is_relative_to(folder) else None

    async def open(self, stack: ExitStack) -> None:
        if not (branch := self.branch):
            return
        opened = branch.opened(sandboxed=not self._run.settings.no_sandbox)
        await in_thread(lambda: stack.enter_context(opened))
        stack.callback(self._leave, branch)
        if not self._state.tasks and (paths := await in_thread(branch.uncommitted)):
            text = f"The branch starts from the last commit, without your changes to {some(paths)}."
            self._run.tell(events.Notice(text=text))

    def _leave(self, branch: Branch) -> None:
        done = self._state.over and all(task.status == "done" for task in self._run.state.tasks)
        if done and not self._run.settings.keep:
            branch.copy.remove()
        else:
            branch.copy.set_sweepable(False)

    async def before_a_task(self) -> None:
        if self._commits:
            now, state = await in_thread(lambda: require_committable(self.root)), self._state
            # A failed task's own commits are taken back by the next commit.
            state.baseline = replace(now, head=(state.baseline or now).head)
            state.uncommitted = await in_thread(self._uncommitted)
            for warning in self._lacking():
                self._run.warn(warning.kind, warning.text)

    def _uncommitted(self) -> list[str]:
        repository = repository_of(self.root)
        rows = repository.names("status", "--porcelain", "--no-renames", "--untracked-files=all")
        paths = (row[3:] for row in rows)
        return [path for path in paths if repository.top / path not in self._not_work]

    def _lacking(self) -> list[RunWarning]:
        """A task's work may need any file that the checks could see."""
        if not (paths := self._state.uncommitted):
            return []
        text = (
            f"The checks run with uncommitted changes to {some(paths)}, which the commits lack, "
            "so a commit may fail them by itself. --branch checks just what it commits."
        )
        return [RunWarning("uncommitted", text)]

    async def work_of(self, run: str) -> TaskWork:
        return await in_thread(lambda: TaskWork(self._run.store, run, self.root))

    async def deliver(
        self, task: plans.Task, outcome: Outcome, work: TaskWork, file: PlanFile | None
    ) -> Committed:
        """Tick the task and commit its work, or raise `CommitRefusedError` and do neither."""
        before = file.known if file else b""
        after = (file and file.ticked(task)) or before
        with self._alone():
            if file and after != before:  # first, since a hook may stage the file again
                file.write(after)
            try:
                made = await in_thread(lambda: self._commit(task, outcome, work, before))
                path = self.inside if file else None
                more = await in_thread(lambda: work.with_tick(path, before, after))
            except BaseException:
                if file and after != before and file.read() == after:
                    file.write(before)
                raise
        self._state.stretches, self._state.baseline = joined(self._state.stretches, more), None
        if file:
            file.known = after
        return made

    def _commit(
        self, task: plans.Task, outcome: Outcome, work: TaskWork, known: bytes
    ) -> Committed:
        run, branch, timeout = self._run, self.branch, self._run.settings.check_timeout
        warnings = [*outcome.warnings, *self._lacking()]
        outcome = replace(outcome, changed_files=work.changed, warnings=warnings)
        message = message_for(task.title, outcome)
        message = run.journal.redacted(assignment.concealed(message, run.settings.criteria))
        if branch:
            change = work.to_commit(task, self.inside, known, branch.tip)
            return branch.commit(change, message, outcome.run, timeout=timeout)
        if not self._commits:
            return Committed(None)
        # There is none if --commit was added while the task was in hand.
        baseline = self._state.baseline or require_committable(self.root)
        change = work.to_commit(task, self.inside, known, baseline.head)
        return commit_change(change, message, outcome.run, baseline, timeout=timeout)

    async def set_aside(self, run: str) -> tuple[str, list[RunWarning]]:
        """Returns the command that restores the work."""
        work = await self.work_of(run)
        nothing = [(start, start) for start, _ in work.stretches[:1]]

        def set_aside() -> tuple[str, list[RunWarning]]:
            warnings = work.set_aside()
            if self.branch and nothing:  # this drops the agent's own commits
                self.branch.commit(Work(work.snapshots, nothing), "", run)
            elif self._commits and self._state.baseline:
                work.unstage(self._state.baseline, self.inside)
            return work.restore_command(), [*warnings, *work.own_commits()]

        with self._alone():
            done = await in_thread(set_aside)
        self.record(nothing)
        return done

    def record_start(self, run: str) -> None:
        """So that after a kill the plan's `diff` and `undo` take in the task in hand."""
        if ledger := Ledger.latest(self._run.store.entries(run, kind="files")):
            self.record(ledger.stretches(""), ended=False)

    def record(self, more: list[Stretch], *, ended: bool = True) -> None:
        """The plan's own ledger: the finished tasks' changes, and these."""
        if stretches := joined(self._state.stretches, more):
            *earlier, (start, end) = stretches
            ledger = Ledger(start, earlier, end if ended else None)
            self._run.journal.write("files", codec.dump(ledger))

    @contextmanager
    def _alone(self) -> Iterator[None]:
        lock = FolderLock(self.root, self._run.id)
        lock.acquire()
        try:
            yield
        finally:
            lock.release()
