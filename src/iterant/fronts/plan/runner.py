"""The plan's loop: choose a task, run it, and then tick it or set it aside.

Each step is stored before it has an effect, and may be taken twice, so a kill can fall anywhere.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from iterant import events, plans
from iterant.api import history
from iterant.api.branching import commit_warnings
from iterant.api.commit_message import message_for
from iterant.checks.base import Criterion
from iterant.engine import codec
from iterant.engine.commands import YES
from iterant.engine.files import Ledger
from iterant.engine.interruption import GRACE_SECONDS
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.fronts.plan import assignment, preview
from iterant.fronts.plan.plan_file import PlanFile
from iterant.fronts.plan.state import Current, PlanState, digest
from iterant.fronts.plan.task_runs import TaskRuns
from iterant.fronts.plan.task_work import Stretch, TaskWork, joined
from iterant.fronts.plan.watch import Watch
from iterant.fronts.verdict import has_warning
from iterant.outcome import Outcome, RunWarning, StopDetail, TaskOutcome, TaskStatus, Usage
from iterant.spec import RunSpec
from iterant.store.guidance import Inbox
from iterant.store.runs import Record
from iterant.threads import in_thread
from iterant.wording import one_line, some
from iterant.workspace.branches import Branch
from iterant.workspace.commits import (
    Baseline,
    CommitRefusedError,
    Committed,
    Work,
    commit_change,
    require_committable,
)
from iterant.workspace.globs import escape
from iterant.workspace.lock import FolderLock
from iterant.workspace.protection import is_test
from iterant.workspace.snapshots import Snapshots

_FAILED = ("max_iterations", "stuck", "gave_up", "timeout", "budget")
NOTHING_SHOWN = (
    "No file changed, and no check of its own shows that it was done already. "
    "If it was, tick it yourself, or name a judge with --judge."
)


class PlanRunner:
    def __init__(
        self,
        run: Run,
        runs: TaskRuns,
        plan: plans.Plan,
        state: PlanState | None,
        branch: Branch | None,
    ) -> None:
        self._run, self._runs, self._store, self._branch = run, runs, runs.store, branch
        self._plan, self._source = plan, Path(runs.options.file)
        folder = Path(run.settings.dir or "")
        self._root = Path(run.settings.copy or folder)
        self._state = state or PlanState(setting_up=assignment.is_empty(folder, self._source))
        inside = self._source.is_relative_to(folder)
        self._inside = self._source.relative_to(folder).as_posix() if inside else None
        self._file: PlanFile | None = None  # on a branch, the copy's, if it has one
        self._watch: Watch | None = None
        self._read: bytes | None = None  # the content that `_plan` was read from
        self._flying = Usage()  # of the task in hand
        self._answer: str | None = None  # for the task in hand
        self._confirmed = self._after_a_kill = False

    def begin(
        self, *, after_a_kill: bool, confirmed: bool, answer: str | None, addressee: str | None
    ) -> None:
        """Take the user's answer, and start a new pass if the last one came to its end."""
        state, run = self._state, self._run
        self._confirmed, self._after_a_kill = confirmed, after_a_kill
        if answer and state.asked:
            state.confirmed += state.asked if YES.fullmatch(answer) else []
            answer = None if YES.fullmatch(answer) else answer
        for name, task in list(state.tasks.items()):
            answered = task.run == addressee if addressee else task.status == "blocked" and answer
            again = answered or (state.over and not after_a_kill and not addressee)
            if task.status in ("failed", "blocked") and again:
                state.retries[name] = assignment.retry_note(task, answer if answered else None)
                state.tasks[name] = replace(task, status="pending")
        used = any(answer and answer in note for note in state.retries.values())
        if answer and not used and state.current:
            self._answer = answer
        elif answer and not used:
            run.guidance.append(answer)
            run.journal.add("guidance", answer)
        state.asked, state.over, run.state.decisions = [], False, []
        run.state.attempt_warnings = []
        if state.current and (record := self._store.get(state.current.run)):
            self._flying = self._runs.outcome(record).usage
        self._save()

    async def work(self) -> None:
        with ExitStack() as stack:
            try:
                await self._open(stack)
                while task := await self._next():
                    await self._take_on(task)
                self._state.over = True
            finally:
                await self._close()
        self._conclude()

    async def _open(self, stack: ExitStack) -> None:
        run, state, path = self._run, self._state, self._source
        if branch := self._branch:
            opened = branch.opened(sandboxed=not run.settings.no_sandbox)
            await in_thread(lambda: stack.enter_context(opened))
            stack.callback(self._leave_copy, branch)
            if not state.tasks and (paths := await in_thread(branch.uncommitted)):
                text = f"The branch starts from the last commit, without {some(paths)}."
                run.tell(events.Notice(text=text))
            path = self._root / (self._inside or "")
        if not branch or (self._inside and (state.content or path.is_file())):
            saved = history.plan_folder(self._store, run.id)
            self._file = file = PlanFile(path, saved, state.content if state.current else "")
            self._watch = Watch(run, file, self._save)
            if not self._after_a_kill:
                file.accept(with_ticks=True)
            elif state.current:
                self._watch.settle(by_worker=not self._edited_after_the_kill(file, state.current))
        self._reread()
        for task in self._plan.tasks:
            if task.skip:
                run.state.decisions.append(f"Left out, as {task.skip}: {one_line(task.title)}")
        run.state.attempt_warnings = preview.warnings(self._plan, self._shared, self._root)
        for warning in run.state.attempt_warnings:
            run.tell(events.Notice(text=warning.text))
        self._save()
        self._tell_plan()

    def _edited_after_the_kill(self, file: PlanFile, current: Current) -> bool:
        pulse = Snapshots(self._root, self._store.folder, current.run).pulse.read()
        died = max(pulse[1] if pulse else 0, self._run.journal.last_written)
        return file.path.is_file() and file.path.stat().st_ctime > died + GRACE_SECONDS

    def _leave_copy(self, branch: Branch) -> None:
        if all(task.status == "done" for task in self._run.state.tasks) and self._state.over:
            branch.copy.remove()
        else:
            branch.copy.set_sweepable(False)

    def _reread(self) -> None:
        """The user may edit the plan as it goes. An error here stops it, and loses nothing."""
        content = self._file.known if self._file and not self._branch else self._source.read_bytes()
        if content != self._read:
            self._plan, self._read = plans.parse_plan(content, self._plan.file), content

    @property
    def _shared(self) -> list[Criterion]:
        return assignment.shared_criteria(self._runs.settings.criteria, self._plan)

    def _standing(self) -> list[TaskOutcome]:
        """The file says what is done, except on a branch, where the user's is not ticked."""
        found: dict[str, TaskOutcome] = {}
        titles = {task.id: task.title for task in self._plan.tasks}
        for task in self._plan.tasks:
            each = self._state.tasks.get(task.id) or preview.listed(task)
            reopened = each.status == "done" and not task.done and not self._branch
            if reopened or (task.done and each.status != "done"):
                each = preview.listed(task)
            unmet = [
                titles[name]
                for name in task.depends_on
                if name not in found or found[name].status in ("failed", "blocked", "skipped")
            ]
            if unmet and each.status == "pending":
                reason = f"It depends on what is not done: {one_line(some(unmet), 300)}."
                each = replace(each, status="skipped", reason=reason)
            if not task.skip:
                found[task.id] = each
        return list(found.values())

    async def _next(self) -> plans.Task | None:
        state = self._state
        if self._file and not state.current:
            self._file.accept(with_ticks=True)
        self._reread()
        tasks = {task.id: task for task in self._plan.tasks if not (task.done or task.skip)}
        if current := state.current:
            task = tasks.get(current.task)
            if not task or self._fingerprint(task) != current.fingerprint:
                await self._drop(current, task)
        waiting = (each.id for each in self._standing() if each.status == "pending")
        if (name := state.current.task if state.current else next(waiting, None)) is None:
            return None
        await self._confirm()
        return tasks[name]

    def _fingerprint(self, task: plans.Task) -> str:
        given = [each.text for each in self._shared]
        return digest(assignment.text_of(task), task.criteria, given)

    async def _drop(self, current: Current, task: plans.Task | None) -> None:
        """The task in hand, or what it must meet, was changed while the plan stood still."""
        began = self._state.tasks[current.task]
        ticked = any(each.id == current.task and each.done for each in self._plan.tasks)
        if not ticked and (restore := (await self._set_aside(current.run))[0]):
            self._run.warn(
                "set_aside",
                f'"{one_line(began.title, 80)}" or its checks changed, so the work on it so far '
                f"was set aside; to restore: `{restore}`.",
            )
        self._settle(replace(began, status="pending", run=None), quietly=True)

    async def _confirm(self) -> None:
        run, state = self._run, self._state
        users = assignment.commands_in(self._runs.settings.criteria)
        commands = state.unconfirmed(
            [c for c in plans.named_commands(self._plan) if c not in users]
        )
        # --yes is for the commands that the file had when it was given.
        confirmed, self._confirmed = self._confirmed, False
        if not commands:
            return
        name, listed = self._source.name, "; ".join(f"`{command}`" for command in commands)
        question = f"{name} names commands that have not been confirmed: {listed}"
        if confirmed:
            run.tell(events.Notice(text=f"These commands from {name} will be run: {listed}."))
        elif person := run.dependencies.person:
            run.tell(events.Notice(text=f"{name} names these commands as checks."))
            if not YES.fullmatch(await person.allow("\n$ ".join(commands))):
                raise Stop("cancelled", f"The commands in {name} were declined.")
        else:
            state.asked = [digest(command) for command in commands]
            reason = f"{question}. To let them run, pass --yes."
            raise Stop("needs_input", reason, detail=StopDetail(f"{question}.", ["yes"]))
        state.confirmed += map(digest, commands)

    async def _take_on(self, task: plans.Task) -> None:
        state, runs = self._state, self._runs
        if not state.current:
            if spent := runs.totals(state.spent).exhausted():
                raise Stop("budget", spent)
            if runs.options.commit and not self._branch:
                now = await in_thread(lambda: require_committable(self._root))
                # A failed task's own commits are taken back by the next commit.
                state.baseline = replace(now, head=(state.baseline or now).head)
            state.current = Current(task.id, self._store.new_id(), self._fingerprint(task))
        current = state.current
        began = TaskOutcome(id=task.id, title=task.title, status="started", run=current.run)
        state.tasks[task.id] = began
        self._run.take_guidance()
        self._save()
        self._tell(began)
        if not current.verdict:
            verdict, outcome = await self._evaluate(task, current)
            if verdict.status == "done":
                verdict = await self._finish(task, verdict, outcome)
            if verdict.status == "done":
                return
            current.verdict = verdict
            self._save()
        restore, warnings = await self._set_aside(current.run)
        warnings = [*current.verdict.warnings, *warnings]
        self._settle(replace(current.verdict, restore=restore, warnings=warnings))

    async def _evaluate(self, task: plans.Task, current: Current) -> tuple[TaskOutcome, Outcome]:
        """Raises `Stop` where the next task would fare no better."""
        record, judge = self._store.get(current.run), assignment.judged_by_its_words(task)
        shared = self._shared
        if record:
            criteria = list(codec.load(RunSpec, record.settings).criteria)
        else:
            criteria = [*shared, *assignment.own_criteria(task, shared, self._root)]
        if record and self._has_ended(record):
            outcome = self._runs.outcome(record)
        else:
            outcome = await self._attempt(task, current.run, criteria)
        if outcome.status == "done" and judge not in criteria:
            idle = not set(outcome.changed_files) - {self._inside}
            own = [each for each in criteria if each not in shared]
            shown = (
                outcome.verified or assignment.has_own_evidence(task, self._plan, own)
                if idle
                else True
            )
            if self._runs.has_judge and (not shown or has_warning(outcome, "no_tests")):
                outcome = await self._attempt(task, current.run, [*criteria, judge])
            elif not shown:
                return _result(task, outcome, "failed", NOTHING_SHOWN), outcome
        detail = StopDetail.of(self._store.find(current.run).outcome)
        if outcome.status == "done":
            return _result(task, outcome, "done"), outcome
        if outcome.status == "needs_input" and detail.from_worker:
            return _result(task, outcome, "blocked", outcome.reason), outcome
        if outcome.status == "budget" and (spent := self._total_reached(outcome.usage)):
            raise Stop("budget", spent)
        is_its_own = detail.check and detail.check not in assignment.commands_in(shared)
        if outcome.status in _FAILED or is_its_own:
            return _result(task, outcome, "failed", self._why(outcome, detail)), outcome
        raise Stop(outcome.status, outcome.reason, detail=detail)

    def _why(self, outcome: Outcome, detail: StopDetail) -> str:
        """With what its last attempt failed, which may since have been rolled back."""
        entries = self._store.entries(outcome.run, kind="event")
        tried = [e.data for e in entries if e.data["event"] == "Evaluated" and e.data["iteration"]]
        results = codec.load(events.Evaluated, tried[-1]).criteria if tried else []
        failing = "; ".join(f"{each.text} ({each.evidence})" for each in results if not each.passed)
        why = detail.cause or outcome.reason
        if outcome.status == "max_iterations":
            why = f"It was not done within the limit of {outcome.max_iterations} (--max)."
        return why + (failing and f" The last attempt failed: {one_line(failing, 500)}.")

    def _has_ended(self, record: Record) -> bool:
        """Whether its end stands, and a kill only kept the plan from acting on it."""
        blocked = record.status == "needs_input" and StopDetail.of(record.outcome).from_worker
        stands = blocked or record.status in ("done", *_FAILED)
        return stands and not self._answer and record.status != "budget"

    def _total_reached(self, usage: Usage) -> str | None:
        """For a run that is out of budget: the sentence, if the budget was the plan's."""
        limits, settings = self._runs.limits(self._state.spent), self._runs.settings
        own = [name for name in ("token_budget", "max_cost") if getattr(settings, name)]
        totals = self._runs.totals(self._state.spent, usage)
        if not limits or any(name not in limits for name in own):
            return totals.exhausted()
        return max(totals.shares())[1]

    async def _attempt(self, task: plans.Task, run: str, criteria: list[Criterion]) -> Outcome:
        state, settings, record = self._state, self._runs.settings, self._store.get(run)
        limits = self._runs.limits(state.spent)
        if any(left <= 0 for left in limits.values()):
            raise Stop("budget", self._runs.totals(state.spent).exhausted() or "")
        is_last = sum(each.status in ("pending", "started") for each in self._standing()) == 1
        named = [*plans.named_commands(self._plan), *assignment.commands_in(settings.criteria)]
        background = assignment.background(
            self._plan,
            task,
            name=self._inside or self._source.name,
            handover=state.handover,
            retry=assignment.concealed(state.retries.get(task.id, ""), criteria),
            guidance=self._run.guidance,
            setting_up=state.setting_up,
        )
        changes = limits | {
            "task": self._run.journal.redacted(assignment.text_of(task)),
            "background": self._run.journal.redacted(background),
            "part_of": self._run.id,
            "setting_up": state.setting_up,
            "tests_may_wait": state.setting_up and not is_last,
            "keep": (*settings.keep, *([escape(self._inside)] if self._inside else [])),
            # Such as the project's test command, which nobody has confirmed.
            "sandbox_only": (
                *settings.sandbox_only,
                *(each for each in assignment.commands_in(criteria) if each not in named),
            ),
        }
        answer, self._answer = self._answer if record else None, None
        try:
            return await self._runs.run(run, self._root, criteria, changes, self._hear, answer)
        finally:
            if self._watch:
                self._watch.turn(working=False)
            if record := self._store.get(run):
                self._flying = self._runs.outcome(record).usage

    def _hear(self, event: events.Event) -> None:
        run = self._run
        if self._watch:
            self._watch.hear(event)
        if isinstance(event, events.IterationStarted):
            self._note_start(event.run)
        elif isinstance(event, events.Evaluated) and not (
            event.iteration and all(each.passed for each in event.criteria)
        ):
            self._pass_on_guidance(event.run)  # just before the task's next iteration
        if listener := run.dependencies.on_event:
            listener(event)

    def _pass_on_guidance(self, task_run: str) -> None:
        known = len(self._run.guidance)
        if self._run.take_guidance():
            for text in self._run.guidance[known:]:
                Inbox(self._store.database, task_run).add(text)

    def _note_start(self, task_run: str) -> None:
        """So that after a kill the plan's `diff` and `undo` take in the task in hand."""
        if ledger := Ledger.latest(self._store.entries(task_run, kind="files")):
            self._write_ledger(ledger.stretches(""), ended=False)

    def _write_ledger(self, more: list[Stretch], *, ended: bool = True) -> None:
        if stretches := joined(self._state.stretches, more):
            *earlier, (start, end) = stretches
            ledger = Ledger(start, earlier, end if ended else None)
            self._run.journal.write("files", codec.dump(ledger))

    async def _finish(
        self, task: plans.Task, verdict: TaskOutcome, outcome: Outcome
    ) -> TaskOutcome:
        """Tick the task and commit its work. The verdict changes if the commit is refused."""
        state, file = self._state, self._file
        work = await in_thread(lambda: TaskWork(self._store, outcome.run, self._root))
        if self._watch:
            self._watch.turn(working=False)
        before, ticked = (file.known, file.ticked(task)) if file else (b"", None)
        made = Committed(None)
        with self._alone():
            if file and ticked:  # first, since a hook may stage the file again
                file.write(ticked)
            try:
                if self._branch or self._runs.options.commit:
                    outcome = replace(
                        outcome, changed_files=work.changed, warnings=verdict.warnings
                    )
                    made = await in_thread(lambda: self._commit(task, work, outcome, before))
            except BaseException as error:
                if file and ticked and file.read() == ticked:
                    file.write(before)
                if not isinstance(error, CommitRefusedError):
                    raise
                if error.cause not in ("hook", "mixed"):
                    raise Stop("error", str(error)) from error
                reason = f"It passed its checks, but could not be committed. {error}"
                return replace(verdict, status="failed", verified=False, proof=None, reason=reason)
        after = ticked or before
        more = await in_thread(
            lambda: work.with_tick(self._inside if file else None, before, after)
        )
        state.stretches, state.baseline = joined(state.stretches, more), None
        line = assignment.handover_line(task, outcome, work.changed)
        state.handover = [*state.handover, line][-assignment.REMEMBERED :]
        checked = not has_warning(outcome, "no_tests") and outcome.proof
        state.setting_up &= not (checked or any(map(is_test, work.changed)))
        differs = commit_warnings(made)
        verdict = replace(
            verdict,
            commit=made.commit,
            verified=verdict.verified and not differs,
            changed_files=work.changed,
            warnings=[*verdict.warnings, *differs],
        )
        if file:
            file.known = after
            if not (ticked or self._branch):
                text = (
                    f'"{one_line(task.title, 80)}" is done, but is no longer in the file to tick.'
                )
                self._run.warn("not_ticked", text)
        self._settle(verdict)
        return verdict

    def _commit(
        self, task: plans.Task, work: TaskWork, outcome: Outcome, known: bytes
    ) -> Committed:
        branch, baseline = self._branch, self._state.baseline or Baseline()
        base, timeout = branch.tip if branch else baseline.head, self._run.settings.check_timeout
        change = work.to_commit(task, self._inside, known, base)
        message = assignment.concealed(message_for(task.title, outcome), self._shared)
        message = self._run.journal.redacted(message)
        if branch:
            return branch.commit(change, message, outcome.run, timeout=timeout)
        if self._state.baseline is None:  # --commit was added while the task was in hand
            baseline = require_committable(self._root)
        return commit_change(change, message, outcome.run, baseline, timeout=timeout)

    async def _set_aside(self, run: str) -> tuple[str, list[RunWarning]]:
        """Returns the command that restores the work."""

        def set_aside() -> tuple[str, list[RunWarning]]:
            warnings = work.set_aside()
            if self._branch and work.stretches:  # a commit of nothing drops the agent's own
                nothing = Work(work.snapshots, [(work.stretches[0][0],) * 2])
                self._branch.commit(nothing, "", run)
            elif baseline := self._state.baseline:
                work.unstage(baseline, self._inside)
            return work.restore_command(), [*warnings, *work.own_commits()]

        with self._alone():
            work = await in_thread(lambda: TaskWork(self._store, run, self._root))
            done = await in_thread(set_aside)
        self._write_ledger([(start, start) for start, _ in work.stretches[:1]])
        return done

    @contextmanager
    def _alone(self) -> Iterator[None]:
        lock = FolderLock(self._root, self._run.id)
        lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _settle(self, task: TaskOutcome, *, quietly: bool = False) -> None:
        state = self._state
        state.tasks[task.id], state.current = task, None
        state.spent, self._flying = self._runs.totals(state.spent, self._flying).usage, Usage()
        state.retries.pop(task.id, None)
        self._reread()
        self._save()
        self._write_ledger([])
        if not quietly:
            self._tell(task)

    async def _close(self) -> None:
        """The task in hand has left its best attempt in the folder, to go on from."""
        if current := self._state.current:
            with suppress(Exception):  # what ended the plan matters more
                work = await in_thread(lambda: TaskWork(self._store, current.run, self._root))
                self._write_ledger(work.stretches)
        self._save()
        self._tell_plan()

    def _conclude(self) -> None:
        tasks = self._run.state.tasks
        if not (left := [task for task in tasks if task.status != "done"]):
            return
        count = f"{len(left)} of {len(tasks)} tasks {'is' if len(left) == 1 else 'are'} not done"
        if blocked := [task for task in left if task.status == "blocked"]:
            asks = " ".join(f'"{one_line(t.title, 80)}" asks: {t.reason}' for t in blocked[:3])
            reason = f"{count}. {asks}"
            raise Stop("needs_input", reason, detail=StopDetail(reason, from_worker=True))
        first = f'"{one_line(left[0].title, 80)}" {left[0].status}: {left[0].reason}'
        raise Stop("stuck", f"{count}. {first}")

    def _save(self) -> None:
        run, state, standing = self._run, self._state, self._run.state
        standing.tasks = tasks = self._standing()
        standing.usage = self._runs.totals(state.spent, self._flying).usage
        standing.iterations = sum(task.iterations for task in tasks)
        standing.result = f"{sum(t.status == 'done' for t in tasks)} of {len(tasks)} tasks done."
        if (branch := self._branch) and branch.published:
            standing.branch = branch.name, branch.published[-1]

        def checkpoint(version: str) -> None:
            state.content = version
            run.checkpoint(state)
            run.journal.flush()

        if self._file:
            self._file.save(checkpoint)
        else:
            checkpoint(state.content)

    def _tell(self, task: TaskOutcome) -> None:
        ids = [each.id for each in self._run.state.tasks]
        number = ids.index(task.id) + 1 if task.id in ids else len(ids)
        said = f"Task {number} of {len(ids)} {task.status}: {one_line(task.title)}"
        self._run.tell(events.Notice(text=f"{said} (run {task.run}). {task.reason}".strip()))

    def _tell_plan(self) -> None:
        tasks = [
            events.PlanTask(t.title, _STATES.get(t.status, "failed")) for t in self._run.state.tasks
        ]
        self._run.tell(events.Planned(tasks=tasks, revised=False))


_STATES: dict[str, Literal["pending", "active", "done"]] = {
    "pending": "pending",
    "started": "active",
    "done": "done",
}


def _result(
    task: plans.Task, outcome: Outcome, status: TaskStatus, reason: str = ""
) -> TaskOutcome:
    return TaskOutcome(
        id=task.id,
        title=task.title,
        status=status,
        run=outcome.run,
        reason=reason,
        verified=outcome.verified,
        proof=outcome.proof,
        iterations=outcome.iterations,
        criteria=outcome.criteria,
        # Guidance that one task did not take goes to the next.
        warnings=[each for each in outcome.warnings if each.kind != "unused_guidance"],
        usage=outcome.usage,
    )
