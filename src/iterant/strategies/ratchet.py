"""Holding work to the criteria, and never letting it end worse than its best."""

from dataclasses import dataclass, replace

from iterant import events
from iterant.checks.base import Evaluation
from iterant.engine.files import Files
from iterant.engine.objective import NOT_TRIED, Attempt, Scoreboard
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.evaluators import Candidate, evaluate
from iterant.strategies import inference
from iterant.task.heuristics import checks_files

ALL_BLOCKED = "its only changes were to protected files"


@dataclass(frozen=True)
class Ratchet:
    """All strategies share it, so that its promises hold for all."""

    run: Run
    workspace: Workspace
    board: Scoreboard

    async def prepare(self, *, infer: bool) -> bool:
        """Settle the criteria and measure the start. True if either is new.

        On a resume this takes in added criteria and the user's own edits, if there are any.
        """
        run, board, files = self.run, self.board, self.workspace.files
        given = run.settings.criteria
        added = board.given != len(given)
        if added:
            board.criteria += await inference.settle(run, given[board.given or 0 :])
            if board.criteria or not infer:
                inference.announce(run, board.criteria)
            else:
                board.criteria = await inference.infer(run)
            board.given = len(given)
        if guard := self.workspace.guard:
            await guard.protect([c.spec["command"] for c in board.criteria if c.kind == "command"])
        moved = files is not None and files.start != board.start
        if not added and not moved:
            return False
        if files:
            await self._measure_baseline(files, moved=moved)
        if best := board.best:
            snapshot = board.start if moved else best.snapshot
            board.best = replace(best, snapshot=snapshot, evaluations=[])
            await self.workspace.roll_back(snapshot)
            board.best = await self._evaluated(board.best)
        self.publish()
        return True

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
        return await self._evaluated(attempt)

    def report(self, attempt: Attempt) -> None:
        if self.board.criteria:
            self.run.emit(
                events.Evaluated(
                    iteration=attempt.number,
                    criteria=self.board.results(attempt),
                    result=attempt.text,
                    snapshot=attempt.snapshot,
                )
            )

    async def keep(self, attempt: Attempt) -> bool:
        """Make the attempt the best, or roll it back if it is worse. True if it was kept."""
        kept = not self.board.is_regression(attempt)
        if kept:
            self.board.best = attempt
        elif attempt.changed and (to := self.board.current):
            await self.workspace.roll_back(to.snapshot)
            self.run.emit(events.RolledBack(iteration=attempt.number, to=to.number))
        self.publish()
        return kept

    def publish(self) -> None:
        """Have the run end on the current attempt, should anything end it now."""
        attempt, state = self.board.current, self.run.state
        state.criteria = self.board.results(attempt)
        if attempt:
            data = (found.data for found in attempt.evaluations if found.data is not None)
            state.result, state.data = attempt.text, next(data, None)
            # With nothing to measure by, the latest files are as good as any.
            state.snapshot = attempt.snapshot if self.board.criteria else None

    async def _evaluated(self, attempt: Attempt) -> Attempt:
        best, found = self.board.best, []
        same = best is not None and (best.text, best.snapshot) == (attempt.text, attempt.snapshot)
        for index, criterion in enumerate(self.board.criteria):
            if best and best.evaluations and same and criterion.kind == "judged":
                # Asking a judge again about the same work would only wait for it to slip.
                found.append(best.evaluations[index])
            else:
                candidate = Candidate(attempt.text, attempt.snapshot, self.board.reference(index))
                found.append(await evaluate(self.run, self.workspace, criterion, candidate))
        return replace(attempt, evaluations=found)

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
        found: list[Evaluation] = [NOT_TRIED] * len(board.criteria)
        for at in board.on_files:
            found[at] = await evaluate(
                run, self.workspace, board.criteria[at], Candidate("", start)
            )
        board.baseline = Attempt(0, "", found, start)
        if board.on_files:
            results = [board.results(board.baseline)[at] for at in board.on_files]
            run.emit(events.Evaluated(iteration=0, criteria=results, snapshot=start))
