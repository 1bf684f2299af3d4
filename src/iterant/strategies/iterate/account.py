"""An attempt in the summary: the log says what happened, and the decisions what was traded."""

from collections.abc import Iterator
from dataclasses import dataclass

from iterant.checks.base import Criterion, Evaluation
from iterant.engine.objective import Attempt, Scoreboard
from iterant.strategies.iterate import diagnosis
from iterant.strategies.iterate.autofix import Fixed
from iterant.wording import one_line, some
from iterant.workers import handover
from iterant.workers.statements import Diagnosis


@dataclass(frozen=True)
class Account:
    board: Scoreboard  # once the attempt has been kept or rolled back
    fixed: Fixed
    before: Attempt | None  # what it started from
    kept: bool
    said: Diagnosis | None
    is_text: bool

    @property
    def attempt(self) -> Attempt:
        return self.fixed.attempt

    def log_line(self, move: str) -> str:
        attempt, what = self.attempt, move
        if self.before and self.before.number and (mended := self._mended()):
            what = f"Fixed {'; '.join(criterion.text for criterion, _ in mended)} ({move.lower()})"
        if self.fixed.notes:
            what += f", then without the model: {'; '.join(self.fixed.notes)}"
        verdict = (
            attempt.flaw
            or attempt.lacks.partition(". ")[0]
            or ("" if self.kept else "worse, so not kept")
        )
        said = self.said or Diagnosis()
        judged = (found.cause for _, found in self.board.failures(attempt))
        notes = [
            f"{attempt.passes}/{len(attempt.evaluations)} criteria passed",
            verdict,
            said.cause and f"cause: {_clause(said.cause)}",
            said.fix and f"fix: {_clause(said.fix)}",
            *(f"the judge's cause: {_clause(cause)}" for cause in judged if cause),
        ]
        return f"#{attempt.number}: {what} → {'; '.join(filter(None, notes))}"

    def decisions(self) -> Iterator[str]:
        attempt, board, before = self.attempt, self.board, self.before
        number, said = attempt.number, self.said or Diagnosis()
        if attempt.blocked:
            paths = ", ".join(attempt.blocked)
            yield f"#{number}: changes to protected paths were put back: {paths}."
        if not self.kept:
            if before:
                held = f"#{before.number}" if before.number else "the original files"
                why = _clause(handover.harm(board, attempt, before))
                foreseen = said.risk and f" The worker had named a risk: {_clause(said.risk)}."
                yield f"#{number} scored lower, so the run went back to {held}: {why}.{foreseen}"
            return
        took_effect = bool(attempt.changed) and (said.risk or board.better(attempt, before))
        if took_effect and (said.fix or said.risk):
            chose = said.fix and f" {_clause(said.fix)}."
            risk = said.risk and f" The risk taken: {_clause(said.risk)}."
            yield f"#{number}:{chose}{risk}"
        elif attempt.changed and number > 1 and any(c.kind == "command" for c, _ in self._mended()):
            yield f"#{number}: the change that worked was to {some(attempt.changed, 5)}."
        yield from self._trades()

    def _trades(self) -> Iterator[str]:
        before, number, mended = self.before, self.attempt.number, self._mended()
        if not (before and mended):
            return
        pairs = zip(self.board.criteria, before.evaluations, self.attempt.evaluations, strict=True)
        lost = [criterion.text for criterion, was, now in pairs if was.passed and not now.passed]
        if lost:
            won = "; ".join(criterion.text for criterion, _ in mended)
            yield f"#{number} gave up {'; '.join(lost)} to meet {won}."
        for criterion, was in mended:
            known = self.is_text or criterion.kind == "judged"
            risked = diagnosis.at_risk(self.board, before, criterion, was) if known else []
            held = "; ".join(text for text in risked if text not in lost)
            if was.fix and criterion.kind != "command":
                author = "judge" if criterion.kind == "judged" else "check"
                risk = held and f" That put {held} at risk, which held."
                yield f"#{number} followed the {author}: {_clause(was.fix)}.{risk}"

    def _mended(self) -> list[tuple[Criterion, Evaluation]]:
        """The criteria that it newly meets, each with how it had failed."""
        if not (self.kept and self.before):
            return []
        results = zip(self.board.criteria, self.attempt.evaluations, strict=True)
        met = [criterion for criterion, found in results if found.passed]
        return [pair for pair in self.board.failures(self.before) if pair[0] in met]


def _clause(text: str) -> str:
    return one_line(text, 300).rstrip(".")
