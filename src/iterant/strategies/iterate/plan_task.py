"""The criteria loop for a task of a plan, whose project may be too new to have a test."""

import re
from dataclasses import dataclass, replace

from iterant import plans
from iterant.checks.base import Evaluation
from iterant.engine.objective import Attempt
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.outcome import RunWarning
from iterant.strategies.iterate import IterateLoop, State
from iterant.strategies.ratchet import Ratchet
from iterant.workers.base import Brief
from iterant.workers.feedback import paragraphs

NO_TESTS = Evaluation(True, "the project has no test yet", 1.0)
_TEST_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun|make|just)(?: run)? test\b")


async def plan_task(run: Run, workspace: Workspace) -> None:
    await _TaskLoop(run, workspace, run.restore(State) or State()).drive()


class _TaskLoop(IterateLoop):
    infers_criteria = False  # only a goal's task can have none, and the goal's own then decide

    def __init__(self, run: Run, workspace: Workspace, state: State) -> None:
        super().__init__(run, workspace, state)
        if run.settings.tests_may_wait:
            self.ratchet = _BeforeTests(run, workspace, self.board, expects_changes=True)

    def _brief(self) -> Brief:
        brief = super()._brief()
        task = paragraphs(brief.task, self.run.settings.background)
        return replace(brief, task=task, edits_files=True)


@dataclass(frozen=True)
class _BeforeTests(Ratchet):
    """A test runner that has nothing to run does not fail the work, and does not verify it."""

    async def _judged(self, attempt: Attempt) -> Attempt:
        from iterant.workspace.protection import is_test

        attempt, files = await super()._judged(attempt), self.workspace.files
        if not (files and attempt.snapshot) or attempt.idle:
            return attempt
        paths = files.snapshots.files(attempt.snapshot)

        def read(path: str) -> str:
            return self.workspace.read_text(attempt.snapshot, path) or ""

        for at in () if any(map(is_test, paths)) else self.board.on_files:
            found, command = attempt.evaluations[at], self.board.criteria[at].spec["command"]
            report = found.report
            counted = report and (
                report.passed or report.failed or report.problems or report.broken
            )
            tests = _TEST_SCRIPT.match(command) or "tests" in plans.kinds_of(command, paths, read)
            if tests and not (found.passed or found.timed_out or counted):
                text = f"The project has no test yet, so `{command}` shows nothing of this work."
                attempt = attempt.with_evaluation(at, NO_TESTS)
                attempt = replace(
                    attempt, warnings=[*attempt.warnings, RunWarning("no_tests", text)]
                )
        return attempt

    def publish(self) -> None:
        super().publish()
        if (attempt := self.board.current) and NO_TESTS in attempt.evaluations:
            self.run.state.proof, self.run.state.unchanged = None, True
