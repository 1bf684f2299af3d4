"""Holding work to the criteria, and never letting it end worse than its best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from iterant import events
from iterant.checks.base import Criterion
from iterant.checks.criteria import is_final
from iterant.engine.objective import NOT_RUN, NOT_TRIED, Attempt, Scoreboard
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.evaluators import Candidate, evaluate
from iterant.outcome import Proof
from iterant.strategies import infer_criteria, warnings
from iterant.strategies.evidence import Evidence, evaluated
from iterant.task.heuristics import asks_only_that_checks_pass, checks_files

if TYPE_CHECKING:  # a run with no files or commands starts without these
    from iterant.engine.files import Files

ALL_BLOCKED = "its only changes were to protected files"
# A resume that changes one of these can change what a check finds on the same files.
CONDITIONS = (
    "ignore_failing",
    "check_timeout",
    "allow_network",
    "allow_write",
    "env",
    "no_sandbox",
)
NO_CHANGE = (
    "no file has changed, and the checks passed before the work, so they do not show that the "
    "task is done. Do the task, or say why it needs no change"
)
NO_PROOF = (
    "no new test fails on the starting code. Add one that fails without your change and passes "
    "with it"
)


@dataclass(frozen=True)
class Ratchet:
    """All strategies share it, so that its promises hold for all."""

    run: Run
    workspace: Workspace
    board: Scoreboard
    expects_changes: bool = False  # a worker that changes nothing is told so

    async def prepare(self, *, infer: bool) -> bool:
        """Settle the criteria and measure the start. True if either is new.

        On a resume this takes in added criteria and the user's own edits, if there are any.
        """
        run, board, files = self.run, self.board, self.workspace.files
        given = self.given_criteria()
        added = board.given != len(given)
        if added:
            board.criteria += await infer_criteria.settle(run, given[board.given or 0 :])
            if board.criteria or not infer:
                infer_criteria.announce(run, board.criteria)
            else:
                board.criteria = await infer_criteria.infer(run)
            board.given = len(given)
        await self.protect([c.spec["command"] for c in board.criteria if c.kind == "command"])
        moved = files is not None and files.start != board.start
        conditions = [repr(getattr(run.settings, name)) for name in CONDITIONS]
        # In the middle of an iteration, measuring again would cost the attempt that is under way.
        stale = board.conditions not in ([], conditions) or self.broken_check() is not None
        rerun = stale and run.journal.is_between_iterations()
        if rerun or not board.conditions:
            board.conditions = conditions
        if not (added or moved or rerun):
            return False
        if files:
            await self._measure_baseline(files, moved=moved)
        if best := board.best:
            snapshot = board.start if moved else best.snapshot
            board.best = replace(best, snapshot=snapshot, evaluations=[], lacks="")
            await self.workspace.roll_back(snapshot)
            board.best = await self._judged(board.best)
        self.publish()
        return True

    def broken_check(self) -> Stop | None:
        """No attempt can pass it. A resume tries it again, as the user may have mended it."""
        evaluations = self.board.best.evaluations if self.board.best else []
        # Criteria that a resume has just added have no evaluation yet.
        for criterion, found in zip(self.board.criteria, evaluations, strict=False):
            if found.broken == "yes":
                reason = f'The criterion "{criterion.text}" is broken: {found.evidence}'
                return Stop("error", reason, "mend it, and resume the run")
        return None

    def given_criteria(self) -> Sequence[Criterion]:
        """Those that every attempt is held to."""
        return self.run.settings.criteria

    async def protect(self, commands: Sequence[str]) -> None:
        if guard := self.workspace.guard:
            await guard.protect(commands)

    async def evaluate(self, text: str, flaw: str = "") -> Attempt:
        attempt = await self.measure(text, flaw)
        self.report(attempt)
        return attempt

    async def measure(self, text: str, flaw: str = "") -> Attempt:
        """Snapshot the work as it stands and try every criterion on it."""
        board = self.board
        attempt = Attempt(self.run.state.iterations + 1, board.result_of(text), [], flaw=flaw)
        if (files := self.workspace.files) and (guard := self.workspace.guard):
            capture = await guard.capture((board.current and board.current.snapshot) or files.start)
            blocked = sorted({*capture.put_back, *guard.refused})
            guard.refused = []
            attempt = replace(
                attempt, snapshot=capture.snapshot, changed=capture.changed, blocked=blocked
            )
            # Checks that passed before the work began say nothing of work that was all undone.
            if blocked and capture.snapshot == files.start and board.on_files:
                attempt = replace(attempt, flaw=ALL_BLOCKED)
        if not attempt.text and not board.on_files and attempt.snapshot == board.start:
            attempt = replace(attempt, flaw="it produced nothing")
        return await self._judged(attempt)

    async def _judged(self, attempt: Attempt) -> Attempt:
        run, board, files, guard = self.run, self.board, self.workspace.files, self.workspace.guard
        attempt = await evaluated(run, self.workspace, board, attempt, self.hand_back)
        if not (files and guard and board.baseline):
            return attempt
        evidence = Evidence(run, self.workspace, board, files, guard)
        attempt = await evidence.tested(attempt)
        snapshot = attempt.snapshot or files.start
        failures = [f for e in board.baseline.evaluations if e.report for f in e.report.failures]
        warnings = await files.work(lambda: guard.review(snapshot, failures))
        attempt = replace(attempt, idle=not files.changed_by_run(snapshot), warnings=warnings)
        return await self._finished(attempt, evidence) if attempt.acceptable else attempt

    def report(self, attempt: Attempt) -> None:
        if self.board.criteria:
            self.run.emit(
                events.Evaluated(
                    iteration=attempt.number,
                    criteria=self.board.results(attempt),
                    result=attempt.text,
                    snapshot=attempt.snapshot,
                    tests=self.board.test_counts(attempt),
                )
            )

    async def keep(self, attempt: Attempt, *, revises: bool = False) -> bool:
        """Make the attempt the best, or roll it back if it is worse. True if it was kept.

        `revises`: its text was to replace the best, as that of a search's rival path is not.
        """
        kept, best = not self.board.is_regression(attempt), self.board.best
        if kept:
            self.board.best = replace(attempt, ties=self.board.ties_of(attempt))
        elif attempt.changed and (to := self.board.current):
            await self.workspace.roll_back(to.snapshot)
            self.run.emit(events.RolledBack(iteration=attempt.number, to=to.number))
        elif revises and best and attempt.text != best.text:
            self.run.emit(events.RolledBack(iteration=attempt.number, to=best.number))
        self.publish()
        return kept

    def hand_back(self, unjudged: Attempt) -> None:
        """The run is ending on an attempt that is paid for. A resume will take it up again."""
        best = self.board.best
        if (best is None or best.evaluations) and not self.board.is_regression(unjudged):
            self._end_on(unjudged)

    def publish(self) -> None:
        """Have the run end on the current attempt, should anything end it now."""
        self._end_on(self.board.current)

    def _end_on(self, attempt: Attempt | None) -> None:
        state = self.run.state
        state.criteria = self.board.results(attempt)
        if attempt:
            data = (found.data for found in attempt.evaluations if found.data is not None)
            state.result, state.data = attempt.text, next(data, None)
            # With nothing to measure by, the latest files are as good as any.
            state.snapshot = attempt.snapshot if self.board.criteria else None
            state.proof = self._proof(attempt)
            state.unchanged = attempt.acceptable and self._did_nothing(attempt)
            about = warnings.about(self.run, self.board, attempt, unchanged=state.unchanged)
            state.attempt_warnings = [*about, *attempt.warnings]

    async def _finished(self, attempt: Attempt, evidence: Evidence) -> Attempt:
        """The criteria pass. What shows that the work did something?"""
        board = self.board
        if self.run.settings.prove and (attempt.idle or not board.failed_at_start()):
            proved = not attempt.idle and await evidence.new_tests_fail_at_start(attempt)
            attempt = replace(attempt, proved=proved, lacks="" if proved else NO_PROOF)
        elif self._should_tell_idle(attempt):
            board.told_idle, attempt = True, replace(attempt, lacks=NO_CHANGE)
        return await evidence.as_it_passed(attempt)

    def _should_tell_idle(self, attempt: Attempt) -> bool:
        """Only once: it may be right that there is nothing to do."""
        if not self.expects_changes or self.board.told_idle or self.board.failed_at_start():
            return False
        return attempt.number < self.run.settings.max_iterations and self._did_nothing(attempt)

    def _did_nothing(self, attempt: Attempt) -> bool:
        """Whether only checks on files decide, and the work gave them nothing to decide on."""
        board = self.board
        if not attempt.idle or not board.criteria or len(board.on_files) < len(board.criteria):
            return False
        return board.failed_at_start() or not asks_only_that_checks_pass(self.run.settings.task)

    def _proof(self, attempt: Attempt) -> Proof | None:
        if attempt.proved:
            return "new_tests"
        return "checks" if self.board.failed_at_start() and not attempt.idle else None

    async def _measure_baseline(self, files: Files, *, moved: bool) -> None:
        run, board, start = self.run, self.board, files.start
        board.start = start
        board.on_files = [
            at for at, each in enumerate(board.criteria) if checks_files(each, files.root)
        ]
        if (product := self.workspace.product) and any(c.kind == "rule" for c in board.criteria):
            run.notice(f"Rules about text apply to {product}.")
        if not moved:
            await files.roll_back(start)
        found = [
            NOT_RUN if at in board.on_files else NOT_TRIED for at in range(len(board.criteria))
        ]
        usual = [at for at in board.on_files if not is_final(board.criteria[at])]
        for at in (*usual, *(at for at in board.on_files if at not in usual)):
            if at in usual or all(found[each].passed for each in usual):
                candidate = Candidate("", start, is_baseline=True)
                found[at] = await evaluate(run, self.workspace, board.criteria[at], candidate)
        board.baseline = Attempt(0, "", found, start)
        if board.on_files:
            results = [board.results(board.baseline)[at] for at in board.on_files]
            tests = [board.test_counts(board.baseline)[at] for at in board.on_files]
            run.emit(events.Evaluated(iteration=0, criteria=results, snapshot=start, tests=tests))
