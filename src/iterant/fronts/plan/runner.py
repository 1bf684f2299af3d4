"""The plan's loop: choose a task, run it, and then tick it or set it aside.

Each step is stored before it has an effect, and may be taken twice, so a kill can fall anywhere.
"""

from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from iterant import events, plans
from iterant.api import history
from iterant.api.branching import commit_warnings
from iterant.checks.base import Criterion
from iterant.engine import codec
from iterant.engine.commands import YES
from iterant.engine.interruption import GRACE_SECONDS
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.errors import IterantError
from iterant.fronts.plan import assignment, preview, schedule, verdicts
from iterant.fronts.plan.checkout import Checkout
from iterant.fronts.plan.plan_file import PlanFile
from iterant.fronts.plan.state import Current, PlanState, digest
from iterant.fronts.plan.task_runs import TaskRuns
from iterant.fronts.plan.verdicts import verdict
from iterant.fronts.plan.watch import Watch
from iterant.fronts.verdict import has_warning
from iterant.outcome import Outcome, RunWarning, StopDetail, TaskOutcome, Usage
from iterant.spec import RunSpec
from iterant.store.guidance import Inbox
from iterant.wording import one_line, some
from iterant.workspace.branches import Branch
from iterant.workspace.commits import CommitRefusedError
from iterant.workspace.protection import is_test
from iterant.workspace.snapshots import Snapshots

_STATES: dict[str, Literal["pending", "active", "done"]] = {
    "pending": "pending",
    "started": "active",
    "done": "done",
}


class PlanRunner:
    def __init__(
        self,
        run: Run,
        runs: TaskRuns,
        plan: plans.Plan,
        state: PlanState | None,
        branch: Branch | None,
    ) -> None:
        self._run, self._runs, self._store = run, runs, runs.store
        self._plan, self._source = plan, Path(runs.options.file)
        folder = Path(run.settings.dir or "")
        self._state = state or PlanState(setting_up=assignment.is_empty(folder, self._source))
        self._checkout = Checkout(run, self._state, runs.options, branch)
        self._file: PlanFile | None = None  # on a branch, the copy's, if it has one
        self._watch: Watch | None = None
        self._read: bytes | None = None  # the content that `_plan` was read from
        self._unticked: set[str] = set()  # finished, where the file had no place to say so
        self._flying = Usage()  # of the task in hand
        self._answer: str | None = None  # for the task in hand
        self._confirmed = self._has_worked = False

    def begin(
        self, *, after_a_kill: bool, confirmed: bool, answer: str | None, addressee: str | None
    ) -> None:
        """Take the user's answer, and start a new pass if the last one came to its end."""
        state, run = self._state, self._run
        left = schedule.reopen(state, answer, addressee, anew=state.over and not after_a_kill)
        if left and state.current:
            self._answer = left
        elif left:
            run.guidance.append(left)
            run.journal.add("guidance", left)
        self._confirmed, state.over, run.state.decisions = confirmed, False, []
        if state.current and (record := self._store.get(state.current.run)):
            self._flying = self._runs.outcome(record).usage
        self._save()

    async def work(self) -> None:
        with ExitStack() as stack:
            await self._checkout.open(stack)
            self._open_file()
            try:
                stop = await self._pass()
                self._state.over = True
            except Stop as ended:
                if ended.status == "budget":
                    flags = self._runs.raised_total([*self._state.spent, self._flying])
                    ended.detail = StopDetail(flags=flags)
                raise
            finally:
                await self._close()
        if stop:
            raise stop

    async def _pass(self) -> Stop | None:
        self._announce()
        while task := await self._next():
            await self._take_on(task)
        return schedule.ending(self._run.state.tasks)

    def _open_file(self) -> None:
        """Edits since the plan stopped are the user's, unless it was killed with a task in hand."""
        state, checkout, path = self._state, self._checkout, self._source
        if checkout.branch:
            path = checkout.root / (checkout.inside or "")
            if not (checkout.inside and (state.content or path.is_file())):
                return
        exposed = state.current if state.watching else None
        saved = history.plan_folder(self._store, self._run.id)
        self._file = file = PlanFile(path, saved, state.content if exposed else "")
        self._watch, state.watching = Watch(self._run, file, self._save), True
        if exposed:
            pulse = Snapshots(checkout.root, self._store.folder, exposed.run).pulse.read()
            died = max(pulse[1] if pulse else 0, self._run.journal.last_written)
            later = path.is_file() and path.stat().st_ctime > died + GRACE_SECONDS
            self._watch.settle(by_worker=not later)

    def _announce(self) -> None:
        run = self._run
        self._reread()
        for task in self._plan.tasks:
            if task.skip:
                run.state.decisions.append(f"Left out, as {task.skip}: {one_line(task.title)}")
        run.state.attempt_warnings = self._plan_warnings()
        for text in (*run.state.decisions, *(each.text for each in run.state.attempt_warnings)):
            run.tell(events.Notice(text=text))
        self._save()
        self._tell_plan()

    def _plan_warnings(self) -> list[RunWarning]:
        return preview.warnings(self._plan, self._shared, self._checkout.root)

    def _reread(self) -> None:
        """The user may edit the plan as it goes. An error here stops it, and loses nothing."""
        checkout = self._checkout
        if checkout.branch and checkout.inside and self._read is not None:
            return  # their checkout is free, and may by now be on a branch with another plan
        file = None if checkout.branch else self._file
        content = file.known if file else self._source.read_bytes()
        if content != self._read:
            self._plan, self._read = plans.parse_plan(content, self._plan.file), content

    @property
    def _shared(self) -> list[Criterion]:
        return assignment.shared_criteria(self._runs.settings.criteria, self._plan)

    def _own_criteria(self, task: plans.Task) -> list[Criterion]:
        return assignment.own_criteria(task, self._shared, self._checkout.root)

    def _standing(self) -> list[TaskOutcome]:
        unticked = self._state.tasks if self._checkout.branch else self._unticked
        return schedule.standing(self._plan, self._state, unticked)

    async def _next(self) -> plans.Task | None:
        state = self._state
        if self._file and not state.current:
            self._file.accept(with_ticks=True)
        self._reread()
        tasks = {task.id: task for task in self._plan.tasks if not (task.done or task.skip)}
        if current := state.current:
            task = tasks.get(current.task)
            if not task or self._fingerprint(task) != current.fingerprint:
                await self._drop(current)
        waiting = (each.id for each in self._standing() if each.status == "pending")
        if (name := state.current.task if state.current else next(waiting, None)) is None:
            return None
        await self._confirm()
        return tasks[name]

    def _fingerprint(self, task: plans.Task) -> str:
        return digest(assignment.text_of(task), task.criteria, [c.text for c in self._shared])

    async def _drop(self, current: Current) -> None:
        """The task in hand, or what it must meet, was changed while the plan stood still."""
        began = self._state.tasks[current.task]
        ticked = any(each.id == current.task and each.done for each in self._plan.tasks)
        if not ticked and (restore := (await self._checkout.set_aside(current.run))[0]):
            self._run.warn(
                "set_aside",
                f'"{one_line(began.title, 80)}" or its checks changed, so the work on it so far '
                f"was set aside; to restore: `{restore}`.",
            )
        self._settle(replace(began, status="pending", run=None))

    async def _confirm(self) -> None:
        run, state = self._run, self._state
        users = assignment.commands_in(self._runs.settings.criteria)
        named = [command for command in plans.named_commands(self._plan) if command not in users]
        # --yes is for the commands that the file had when it was given.
        confirmed, self._confirmed = self._confirmed, False
        if not (commands := state.unconfirmed(named)):
            return
        name, listed = self._source.name, "; ".join(f"`{command}`" for command in commands)
        question = f"{name} names commands that have not been confirmed: {listed}"
        if confirmed:
            run.tell(events.Notice(text=f"These commands from {name} will be run: {listed}."))
        # In the night nobody is there, and the user must hear that the plan has stopped.
        elif (person := run.dependencies.person) and not self._has_worked:
            run.tell(events.Notice(text=f"{name} names these commands as checks."))
            if not YES.fullmatch(await person.allow("\n$ ".join(commands))):
                raise Stop("cancelled", f"The commands in {name} were declined.")
        else:
            state.asked = [digest(command) for command in commands]
            reason = f"{question}. To let them run, pass --yes."
            detail = StopDetail(f"{question}.", ["yes"], flags="--yes")
            raise Stop("needs_input", reason, detail=detail)
        state.confirmed += map(digest, commands)

    async def _take_on(self, task: plans.Task) -> None:
        state = self._state
        if not state.current:
            if spent := self._runs.totals(state.spent).exhausted():
                raise Stop("budget", spent)
            await self._checkout.before_a_task()
            if earlier := state.tasks.get(task.id):
                state.earlier_iterations += earlier.iterations
            state.current = Current(task.id, self._store.new_id(), self._fingerprint(task))
        current, self._has_worked = state.current, True
        began = TaskOutcome(id=task.id, title=task.title, status="started", run=current.run)
        state.tasks[task.id] = began
        self._run.take_guidance()
        self._save()
        self._tell(began)
        if not current.verdict:
            found, outcome = await self._evaluate(task, current.run)
            if found.status == "done":
                found = await self._finish(task, found, outcome)
            if found.status == "done":
                return self._settle(found)
            current.verdict = found
            self._save()
        restore, warnings = await self._checkout.set_aside(current.run)
        warnings = [*current.verdict.warnings, *warnings]
        return self._settle(replace(current.verdict, restore=restore, warnings=warnings))

    async def _evaluate(self, task: plans.Task, run: str) -> tuple[TaskOutcome, Outcome]:
        """Raises `Stop` where the next task would fare no better."""
        record, shared = self._store.get(run), self._shared
        if record:
            criteria = list(codec.load(RunSpec, record.settings).criteria)
        else:
            criteria = [*shared, *self._own_criteria(task)]
        if record and verdicts.stands(record) and not self._answer:
            outcome = self._runs.outcome(record)
        else:
            outcome = await self._attempt(task, run, criteria)
        judge = assignment.judged_by_its_words(task)
        if outcome.status == "done" and judge not in criteria:
            own = [each for each in criteria if each not in shared]
            worked = set(outcome.changed_files) - {self._checkout.inside}
            asks_no_more = outcome.verified and not outcome.changed_files
            shown = worked or asks_no_more or assignment.has_own_evidence(task, self._plan, own)
            if self._runs.has_judge and (not shown or has_warning(outcome, "no_tests")):
                outcome = await self._attempt(task, run, [*criteria, judge])
            elif not shown:
                failed = verdict(task, outcome, "failed", verdicts.NOTHING_SHOWN)
                return replace(failed, verified=False, proof=None), outcome
        record = self._store.find(run)
        detail = StopDetail.of(record.outcome)
        if outcome.status == "done":
            return verdict(task, outcome, "done"), outcome
        if verdicts.is_blocked(record):
            return verdict(task, outcome, "blocked", outcome.reason), outcome
        if outcome.status == "budget" and (spent := self._runs.reached(self._state.spent, outcome)):
            raise Stop("budget", spent)
        own_check_is_broken = detail.check and detail.check not in assignment.commands_in(shared)
        if outcome.status in verdicts.FAILED or own_check_is_broken:
            why = verdicts.why_it_failed(self._store, outcome, detail)
            return verdict(task, outcome, "failed", why), outcome
        raise Stop(outcome.status, outcome.reason, detail=detail)

    async def _attempt(self, task: plans.Task, run: str, criteria: list[Criterion]) -> Outcome:
        state, runs, checkout = self._state, self._runs, self._checkout
        if spent := runs.totals(state.spent).exhausted():
            raise Stop("budget", spent)
        is_last = sum(each.status in ("pending", "started") for each in self._standing()) == 1
        background = assignment.background(
            self._plan,
            task,
            name=checkout.inside or self._source.name,
            handover=state.handover,
            retry=assignment.concealed(state.retries.get(task.id, ""), criteria),
            guidance=self._run.guidance,
            setting_up=state.setting_up,
        )
        changes = {
            "task": self._run.journal.redacted(assignment.text_of(task)),
            "background": self._run.journal.redacted(background),
            "tests_may_wait": state.setting_up and not is_last,
            **self._settings_for(criteria),
        }
        answer, self._answer = self._answer, None
        try:
            return await runs.run(run, criteria, changes, self._hear, answer)
        finally:
            if self._watch:
                self._watch.turn(working=False)
            if record := self._store.get(run):
                self._flying = runs.outcome(record).usage

    def _settings_for(self, criteria: list[Criterion]) -> dict[str, Any]:
        state, runs, checkout = self._state, self._runs, self._checkout
        return {
            "part_of": self._run.id,
            "dir": str(checkout.root),
            "setting_up": state.setting_up,
            **runs.limits(state.spent),
            **runs.permissions(checkout.inside, criteria, plans.named_commands(self._plan)),
        }

    def _hear(self, event: events.Event) -> None:
        run = self._run
        if self._watch:
            self._watch.hear(event)
        if isinstance(event, events.IterationStarted):
            self._checkout.record_start(event.run)
        elif isinstance(event, events.Evaluated):
            goes_on = not event.iteration or not all(each.passed for each in event.criteria)
            known = len(run.guidance)
            if goes_on and run.take_guidance():  # in time for the task's next iteration
                for text in run.guidance[known:]:
                    Inbox(self._store.database, event.run).add(text)
        if listener := run.dependencies.on_event:
            listener(event)

    async def _finish(self, task: plans.Task, found: TaskOutcome, outcome: Outcome) -> TaskOutcome:
        """The verdict changes if the commit is refused."""
        state, work = self._state, await self._checkout.work_of(outcome.run)
        if self._watch:
            self._watch.turn(working=False)
        before = self._file and self._file.known
        try:
            outcome = replace(outcome, verified=found.verified, warnings=found.warnings)
            made = await self._checkout.deliver(task, outcome, work, self._file)
        except CommitRefusedError as error:
            if error.cause not in ("hook", "mixed"):
                raise
            cause = str(error)
            if error.cause == "mixed":  # its remedy is for work that stays in the folder
                cause = (
                    f"Its changes to {some(error.paths)} cannot be told from your uncommitted "
                    "ones: commit or stash yours, and try it again."
                )
            reason = f"It passed its checks, but could not be committed. {cause}"
            return replace(found, status="failed", verified=False, proof=None, reason=reason)
        if self._file and self._file.known == before and not self._checkout.branch:
            self._unticked.add(task.id)
            text = f'"{one_line(task.title, 80)}" is done, but is no longer in the file to tick.'
            self._run.warn("not_ticked", text)
        line = assignment.handover_line(task, outcome, work.changed)
        state.handover = [*state.handover, line][-assignment.REMEMBERED :]
        state.setting_up &= not (outcome.proof or any(map(is_test, work.changed)))
        differs = commit_warnings(made)
        return replace(
            found,
            commit=made.commit,
            verified=found.verified and not differs,
            changed_files=work.changed,
            warnings=[*found.warnings, *differs],
        )

    def _settle(self, task: TaskOutcome) -> None:
        state = self._state
        state.tasks[task.id], state.current = task, None
        state.retries.pop(task.id, None)
        self._charge()
        with suppress(IterantError, OSError):  # `_next` reports it, once the task is stored
            self._reread()
        self._save()
        self._checkout.record([])
        if task.run:
            self._tell(task)

    def _charge(self) -> None:
        self._state.spent += [self._flying] if self._flying.calls else []
        self._flying = Usage()

    async def _close(self) -> None:
        """The task in hand has left its best attempt in the folder, to go on from."""
        if current := self._state.current:
            with suppress(IterantError, OSError):  # what ended the plan matters more
                self._checkout.record((await self._checkout.work_of(current.run)).stretches)
        self._state.watching = False
        self._save()
        self._tell_plan()

    def _save(self) -> None:
        run, state, standing = self._run, self._state, self._run.state
        standing.tasks = tasks = self._standing()
        standing.usage = self._runs.totals([*state.spent, self._flying]).usage
        standing.iterations = state.earlier_iterations + sum(task.iterations for task in tasks)
        standing.result = f"{sum(t.status == 'done' for t in tasks)} of {len(tasks)} tasks done."
        if (branch := self._checkout.branch) and branch.published:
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
        tasks = self._run.state.tasks
        shown = [events.PlanTask(task.title, _STATES.get(task.status, "failed")) for task in tasks]
        self._run.tell(events.Planned(tasks=shown, revised=False))
