"""The criteria loop for a task of a plan, whose project may be too new to have a test."""

from dataclasses import dataclass, replace

from iterant.engine.objective import Attempt
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.evaluators.no_tests import NO_TESTS
from iterant.outcome import RunWarning
from iterant.strategies.iterate import IterateLoop, State
from iterant.strategies.ratchet import Ratchet
from iterant.workers.base import Brief
from iterant.workers.feedback import paragraphs


async def plan_task(run: Run, workspace: Workspace) -> None:
    await _TaskLoop(run, workspace, run.restore(State) or State()).drive()


class _TaskLoop(IterateLoop):
    infers_criteria = False  # only a goal's task can have none, and the goal's own then decide

    def __init__(self, run: Run, workspace: Workspace, state: State) -> None:
        super().__init__(run, workspace, state)
        if run.settings.tests_may_wait:
            self.ratchet = _BeforeTests(run, workspace, self.board, expects_changes=True)

    def on_cut_short(self) -> None:
        """A tick ends the task for good, so a warning is not enough."""
        if self._hold_open():
            advice = " It was cut short: finish the task, or say that it is finished."
            self.state.earlier[-1] += advice

    def _is_shown_done(self, attempt: Attempt) -> bool:
        return NO_TESTS not in attempt.evaluations and super()._is_shown_done(attempt)

    def _brief(self) -> Brief:
        brief = super()._brief()
        task = paragraphs(brief.task, self.run.settings.background)
        return replace(brief, task=task, edits_files=True)


@dataclass(frozen=True)
class _BeforeTests(Ratchet):
    """A test runner that has nothing to run does not fail the work, and does not verify it."""

    async def _judged(self, attempt: Attempt) -> Attempt:
        attempt = await super()._judged(attempt)
        warnings = [
            RunWarning("no_tests", f"The project has no test yet, so `{command}` shows nothing.")
            for criterion, found in zip(self.board.criteria, attempt.evaluations, strict=True)
            if found == NO_TESTS and (command := criterion.spec["command"])
        ]
        return replace(attempt, warnings=[*attempt.warnings, *warnings])

    def publish(self) -> None:
        super().publish()
        if (attempt := self.board.current) and NO_TESTS in attempt.evaluations:
            self.run.state.proof, self.run.state.unchanged = None, True
