"""Holding work to the criteria, and never letting it end worse than its best."""

from dataclasses import dataclass, field, replace

from iterant import events
from iterant.checks import rules
from iterant.checks.base import Criterion, Evaluation
from iterant.checks.criteria import basis, wants_payload
from iterant.engine.run import Run
from iterant.engine.verdict import Verdict
from iterant.engine.workspace import Workspace
from iterant.outcome import CriterionResult
from iterant.strategies import settling
from iterant.strategies.attempt import Attempt, Score, score
from iterant.task.heuristics import checks_files

CUT_OFF = "the reply was cut off by the length limit"
ALL_BLOCKED = "its only changes were to protected files"
NOT_TRIED = Verdict(Evaluation(False, "no attempt has been kept"))


@dataclass
class Ratchet:
    """Part of a strategy's state. All strategies share it, so that its promises hold for all."""

    criteria: list[Criterion] = field(default_factory=list)
    on_files: list[int] = field(default_factory=list)  # the criteria that check the workspace
    floor: Attempt | None = None  # the files before the work, which no kept attempt is worse than
    best: Attempt | None = None
    given: int | None = None  # how many of the run's criteria have been taken in
    ground: str | None = None  # the snapshot that the work started from

    async def prepare(self, run: Run, site: Workspace, *, infer: bool = False) -> bool:
        """Settle the criteria and measure the start. True if there is news to checkpoint.

        On a resume this takes in added criteria and the user's own edits, if there are any.
        """
        given, files = run.settings.criteria, site.files
        added = self.given != len(given)
        if added:
            self.criteria += await settling.settle(run, given[self.given or 0 :])
            if self.criteria or not infer:
                settling.state(run, self.criteria)
            else:
                self.criteria = await settling.infer(run, site)
            self.given = len(given)
        if files:
            await files.protect([c.spec["command"] for c in self.criteria if c.kind == "command"])
        moved = files is not None and files.start != self.ground
        if not added and not moved:
            return False
        if files:
            await self._measure_start(run, site, files.start, moved=moved)
        if best := self.best:
            snapshot = self.ground if moved else best.snapshot
            self.best = replace(best, snapshot=snapshot, verdicts=[])
            if files and snapshot:
                await files.roll_back(snapshot)
            self.best = replace(self.best, verdicts=await self._verdicts(site, best.text, snapshot))
        self.publish(run)
        return True

    @property
    def standing(self) -> Attempt | None:
        """What the files are now, and what the run would end on."""
        return self.best or self.floor

    @property
    def finished(self) -> bool:
        return self.best is not None and self.best.acceptable

    def results(self, attempt: Attempt | None) -> list[CriterionResult]:
        verdicts = attempt.verdicts if attempt else [NOT_TRIED] * len(self.criteria)
        return [
            CriterionResult(c.text, v.passed, basis(c), v.finding.evidence)
            for c, v in zip(self.criteria, verdicts, strict=True)
        ]

    def failures(self, attempt: Attempt) -> list[tuple[Criterion, Evaluation]]:
        pairs = zip(self.criteria, attempt.verdicts, strict=True)
        return [(c, v.finding) for c, v in pairs if not v.passed and v != NOT_TRIED]

    def score(self, attempt: Attempt) -> tuple[bool, Score]:
        return not attempt.flaw, score(
            attempt.verdicts, self.floor.verdicts if self.floor else None
        )

    async def evaluate(
        self, run: Run, site: Workspace, number: int, text: str, *, cut_off: bool = False
    ) -> Attempt:
        attempt = await self.measure(run, site, number, text, cut_off=cut_off)
        self.report(run, attempt)
        return attempt

    async def measure(
        self, run: Run, site: Workspace, number: int, text: str, *, cut_off: bool = False
    ) -> Attempt:
        """Snapshot the work as it stands and try every criterion on it."""
        attempt = Attempt(number, self.result(text), [], flaw=CUT_OFF if cut_off else "")
        if files := site.files:
            capture = await files.capture((self.standing and self.standing.snapshot) or files.start)
            blocked = sorted({*capture.put_back, *files.refused})
            files.refused = []
            attempt = replace(
                attempt, snapshot=capture.snapshot, changed=capture.changed, blocked=blocked
            )
            # Checks that passed before the work began say nothing of work that was all undone.
            if blocked and capture.snapshot == files.start and self.on_files:
                attempt = replace(attempt, flaw=ALL_BLOCKED)
        if not attempt.text and not self.on_files and attempt.snapshot == self.ground:
            attempt = replace(attempt, flaw="it produced nothing")
        return replace(attempt, verdicts=await self._verdicts(site, attempt.text, attempt.snapshot))

    def report(self, run: Run, attempt: Attempt) -> None:
        if self.criteria:
            run.emit(
                events.Evaluated(
                    iteration=attempt.number,
                    criteria=self.results(attempt),
                    result=attempt.text,
                    snapshot=attempt.snapshot,
                )
            )

    async def keep(self, run: Run, site: Workspace, attempt: Attempt) -> bool:
        """Make the attempt the best, or roll it back if it is worse. True if it was kept."""
        kept = not self._is_worse(attempt)
        if kept:
            self.best = attempt
        elif site.files and (to := self.standing) and to.snapshot and attempt.changed:
            await site.files.roll_back(to.snapshot)
            run.emit(events.RolledBack(iteration=attempt.number, to=to.number))
        self.publish(run)
        return kept

    def publish(self, run: Run) -> None:
        attempt, standing = self.standing, run.state
        standing.criteria = self.results(attempt)
        if attempt:
            found = (v.finding.data for v in attempt.verdicts if v.finding.data is not None)
            standing.result, standing.data = attempt.text, next(found, None)
            # With nothing to measure by, the latest files are as good as any.
            standing.snapshot = attempt.snapshot if self.criteria else None

    def _is_worse(self, attempt: Attempt) -> bool:
        if self.best and self.score(attempt) < self.score(self.best):
            return True
        if self.floor is None or attempt.acceptable:
            return False
        before = [self.floor.verdicts[index] for index in self.on_files]
        now = [attempt.verdicts[index] for index in self.on_files]
        return score(now, before) < score(before, before)

    def result(self, text: str) -> str:
        """A fence comes off where the result is code or data, so that it is usable as it is."""
        piped = any(
            criterion.kind == "command" and index not in self.on_files
            for index, criterion in enumerate(self.criteria)
        )
        unwrap = piped or any(map(wants_payload, self.criteria))
        return (rules.payload(text) if unwrap else text).strip("\r\n").rstrip()

    async def _verdicts(self, site: Workspace, text: str, snapshot: str | None) -> list[Verdict]:
        best, verdicts = self.best, []
        unchanged = best is not None and (best.text, best.snapshot) == (text, snapshot)
        for index, criterion in enumerate(self.criteria):
            if best and best.verdicts and unchanged and criterion.kind == "judged":
                # Asking a judge again about the same work would only wait for it to slip.
                verdicts.append(best.verdicts[index])
            else:
                before = self._reference(index)
                verdicts.append(await site.referee.evaluate(criterion, text, snapshot, before))
        return verdicts

    def _reference(self, index: int) -> Verdict | None:
        """The earlier run of a command whose tests a later run must also run."""
        if self.floor is None or index not in self.on_files:
            return None
        first = self.floor.verdicts[index]
        later = self.best.verdicts[index] if self.best and self.best.verdicts else first
        loaded = first.report and first.report.passed + first.report.failed > first.report.unloaded
        return first if loaded or not later.report else replace(first, report=later.report)

    async def _measure_start(self, run: Run, site: Workspace, start: str, *, moved: bool) -> None:
        files = site.files
        assert files is not None
        self.ground = start
        self.on_files = [i for i, c in enumerate(self.criteria) if checks_files(c, files.root)]
        if (product := site.referee.product) and any(c.kind == "rule" for c in self.criteria):
            run.notice(f"Rules about text apply to {product}.")
        if not moved:
            await files.roll_back(start)
        verdicts = [
            await site.referee.evaluate(criterion, "", start)
            if index in self.on_files
            else NOT_TRIED
            for index, criterion in enumerate(self.criteria)
        ]
        self.floor = Attempt(0, "", verdicts, start)
        if self.on_files:
            results = [self.results(self.floor)[index] for index in self.on_files]
            run.emit(events.Evaluated(iteration=0, criteria=results, snapshot=start))
