"""A goal for a coding agent: it writes the plan, and the goal's own criteria have the last word."""

from dataclasses import replace
from functools import partial
from typing import Any

from iterant import checks, events, plans
from iterant.checks.base import Criterion
from iterant.checks.criteria import is_final
from iterant.engine.driver import Strategy
from iterant.engine.state import Stop
from iterant.fronts.plan import assignment, schedule
from iterant.fronts.plan.runner import PlanRunner
from iterant.fronts.plan.state import GoalState
from iterant.outcome import Outcome, RunWarning, StopDetail, TaskOutcome
from iterant.strategies.goal import agent_plan
from iterant.strategies.goal.agent_plan import Start
from iterant.wording import one_line, some
from iterant.workers import feedback

LAST_TASK = "iterant:goal"  # an id that no plan's reader makes
# The other warnings of a planning or a review are about the work, and its tasks have given them.
_OF_THE_RUN_ITSELF = ("set_aside", "not_restorable", "deleted", "interrupted", "unmetered", "flaky")


class GoalRunner(PlanRunner):
    """Its plan lies beside the store and is never ticked, so the state says what is done."""

    @property
    def _goal(self) -> GoalState:
        return self._state.goal

    @property
    def _criteria(self) -> list[Criterion]:
        words = (
            f"The files show that this goal is reached: {one_line(self._run.settings.task, 600)}"
        )
        return [*self._runs.settings.criteria] or [checks.judged(words)]

    async def _pass(self) -> Stop | None:
        run, goal = self._run, self._goal
        run.state.criteria = []
        # --yes was given for the plan that was to come, and a kill does not take it back.
        self._confirmed |= run.settings.yes and not self._state.tasks
        start = goal.start or await self._write_plan()
        if start.failed:  # which will be the proof
            self._runs = replace(self._runs, settings=replace(self._runs.settings, prove=False))
        if not self._state.tasks:
            run.tell(events.Notice(text=f"The agent's plan is in {self._source}."))
        unfinished = await super()._pass()
        review = await self._review(start)
        if review.status != "done" and not (unfinished or goal.falls_short):
            goal.falls_short, self._read = True, None
            unfinished = await super()._pass()
            review = review if unfinished else await self._review(start)
        return self._verdict(review, unfinished, start)

    async def _write_plan(self) -> Start:
        if spent := self._runs.totals(self._state.spent).exhausted():
            raise Stop("budget", spent)
        outcome = await self._delegate(agent_plan.write_plan, feedback.guidance(self._run.guidance))
        if outcome.status != "done":
            self._forget_run()
            raise Stop("stuck", outcome.reason)
        self._source.parent.mkdir(parents=True, exist_ok=True)
        self._source.write_text(outcome.result, "utf-8")
        start = self._goal.start = Start(**outcome.data)
        self._forget_run()
        return start

    async def _review(self, start: Start) -> Outcome:
        changed = sorted({path for task in self._run.state.tasks for path in task.changed_files})
        self._run.tell(events.Notice(text="Trying the goal's own criteria."))
        strategy = partial(agent_plan.review, start=start)
        outcome = await self._delegate(strategy, "\n".join(["Changed:", *changed]))
        self._run.state.criteria = outcome.criteria
        self._forget_run()
        return outcome

    def _verdict(self, review: Outcome, unfinished: Stop | None, start: Start) -> Stop | None:
        state = self._run.state
        if review.status != "done":
            return unfinished or Stop("stuck", review.reason)
        changed = any(task.changed_files for task in state.tasks)
        proved = changed and start.failed
        # Checks that passed all along cannot tell half of the work from all of it.
        if unfinished and not (proved or any(c.basis == "judged" for c in review.criteria)):
            return unfinished
        state.proof = "checks" if proved else next((t.proof for t in state.tasks if t.proof), None)
        doubts = [w for task in state.tasks for w in task.warnings if w.kind == "commit_differs"]
        if not changed:
            doubts = [RunWarning("unchanged", "The goal's criteria pass, but no file changed.")]
        state.unchanged = bool(doubts)
        state.attempt_warnings += doubts[:1]
        if self._run.settings.prove and not state.proof:
            return Stop("stuck", "The goal's criteria pass, but none shows what --prove asks.")
        return None

    async def _delegate(self, strategy: Strategy, background: str) -> Outcome:
        """A run on the goal as a whole. Raises `Stop` unless it is done or stuck."""
        state, goal, runs = self._state, self._goal, self._runs
        if goal.run and (record := self._store.get(goal.run)) and record.status == "done":
            outcome = runs.outcome(record)
        else:
            goal.run = goal.run or self._store.new_id()
            self._save()
            changes = self._settings_for(self._criteria) | {
                "task": self._run.settings.task,
                "background": self._run.journal.redacted(background),
                "prove": False,
            }
            listener = self._run.dependencies.on_event
            try:
                outcome = await runs.run(
                    goal.run, self._criteria, changes, listener, None, strategy
                )
            finally:
                if record := self._store.get(goal.run):
                    self._flying = runs.outcome(record).usage
        self._flying = outcome.usage
        for warning in outcome.warnings:
            if warning.kind in _OF_THE_RUN_ITSELF:
                self._run.warn(warning.kind, warning.text)
        if outcome.status == "budget" and (spent := runs.reached(state.spent, outcome)):
            raise Stop("budget", spent)
        if outcome.status not in ("done", "stuck"):
            detail = StopDetail.of(self._store.find(outcome.run).outcome)
            raise Stop(outcome.status, outcome.reason, detail=detail)
        return outcome

    def _forget_run(self) -> None:
        self._goal.run = None
        self._charge()
        self._save()

    def _open_file(self) -> None:
        pass

    def _reread(self) -> None:
        if not self._goal.start:
            return
        super()._reread()
        tasks = self._plan.tasks
        if self._goal.falls_short and tasks[-1].id != LAST_TASK:
            last = plans.Task(
                id=LAST_TASK,
                number=len(tasks) + 1,
                title="Meet the goal's criteria",
                body="All the tasks of the plan are done, but the goal is not reached yet.",
                file=self._plan.file,
                line=0,
            )
            self._plan = replace(self._plan, tasks=(*tasks, last))

    def _standing(self) -> list[TaskOutcome]:
        return schedule.standing(self._plan, self._state, self._state.tasks)

    def _plan_warnings(self) -> list[RunWarning]:
        return [each for each in super()._plan_warnings() if each.kind != "unverifiable"]

    @property
    def _shared(self) -> list[Criterion]:
        """No task may break a check of the goal's that passed. The others wait for the review."""
        passed = self._goal.start.passed if self._goal.start else []
        held = [each for each in self._criteria if each.text in passed and not is_final(each)]
        return assignment.shared_criteria(held, self._plan)

    def _own_criteria(self, task: plans.Task) -> list[Criterion]:
        if task.id == LAST_TASK:
            return [each for each in self._criteria if each not in self._shared]
        own = super()._own_criteria(task)
        return [each for each in own if each.kind != "judged" or self._runs.has_judge]

    async def _evaluate(self, task: plans.Task, run: str) -> tuple[TaskOutcome, Outcome]:
        """With no judge, a task that is done may still not be shown to be."""
        found, outcome = await super()._evaluate(task, run)
        if found.status != "done" or self._runs.has_judge or task.id == LAST_TASK:
            return found, outcome
        readings = assignment.readings(task, self._shared, self._checkout.root)
        if words := [f'"{one_line(each.text, 120)}"' for each in readings if each.kind == "judged"]:
            text = f"With no judge, nothing checked {some(words)}. Name one with --judge."
        elif not outcome.criteria:
            text = (
                "It had no check and there is no judge, so all that is known is that files changed."
            )
        else:
            return found, outcome
        warnings = [*found.warnings, RunWarning("unchecked", text)]
        return replace(found, verified=False, warnings=warnings), outcome

    def _settings_for(self, criteria: list[Criterion]) -> dict[str, Any]:
        """The agent wrote the plan, so its words lift no protection and permit it no command."""
        goal = {"goal": self._run.settings.task, "goal_criteria": tuple(self._criteria)}
        return super()._settings_for(criteria) | self._runs.permissions(None, criteria, ()) | goal
