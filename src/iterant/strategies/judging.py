"""Having an attempt judged: all criteria at once, and never twice for the same work."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from iterant import events
from iterant.checks.base import Evaluation
from iterant.checks.criteria import is_holdout
from iterant.engine.codec import AS_RELEASED
from iterant.engine.objective import NOT_JUDGED, NOT_RUN, Attempt, Scoreboard
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.evaluators import Candidate
from iterant.outcome import StopDetail

REMEMBERED_RULINGS = 60


@dataclass(frozen=True)
class Judging:
    run: Run
    workspace: Workspace
    board: Scoreboard

    def earlier(self, at: int, attempt: Attempt) -> Evaluation | None:
        """Asking a judge again about the same work would only wait for it to slip."""
        best, rulings = self.board.best, self.board.rulings
        same = best and (best.text, best.snapshot) == (attempt.text, attempt.snapshot)
        if best and best.evaluations and same and not best.evaluations[at].undecided:
            return best.evaluations[at]
        keys = (self._key(at, attempt, with_reply=each) for each in (False, True))
        return next((rulings[key] for key in keys if key in rulings), None)

    def in_place_of(self, unsure: Evaluation, at: int, attempt: Attempt) -> Evaluation:
        """For a rule that code cannot decide on this attempt. With no judge, it fails."""
        if self.run.dependencies.models:
            return self.earlier(at, attempt) or NOT_JUDGED
        evidence = f"code cannot tell, and no --judge was given: {unsure.evidence}"
        return replace(unsure, evidence=evidence)

    async def judged(self, attempt: Attempt, steps: Mapping[int, str]) -> Attempt:
        """`steps` has a journal key for each criterion that is to be ruled on."""
        from iterant.evaluators.judge import Judge, Judged

        run, board, given = self.run, self.board, dict[int, Judged]()
        numbered = {at + 1: each for at, each in enumerate(board.criteria) if not is_holdout(each)}
        before = board.best.evaluations if board.best else []
        causes = {at + 1: each.cause for at, each in enumerate(before) if each.cause}

        async def step(at: int) -> Judged:
            if at in given:
                return given[at]
            asked = {n + 1: board.criteria[n] for n in steps if n >= at and n not in given}
            texts = "; ".join(criterion.text for criterion in asked.values())
            run.tell(events.Working(activity=f"check: {texts}"))
            judge = Judge(run, self.workspace, asked, numbered, board.told_judge, causes)
            return await judge.rule(Candidate(attempt.text, attempt.snapshot))

        for at, key in steps.items():
            kind = Annotated[Judged, AS_RELEASED]
            found = await run.once("check", kind, partial(step, at), board.criteria[at], key=key)
            for number, other in found.others.items():
                given[number - 1] = Judged(**vars(other), read_reply=found.read_reply)
            own = replace(found.own, unsure=board.criteria[at].kind == "rule")
            attempt = attempt.with_evaluation(at, own)
            if not found.undecided:
                board.rulings[self._key(at, attempt, with_reply=found.read_reply)] = own
        board.rulings = dict(list(board.rulings.items())[-REMEMBERED_RULINGS:])
        return attempt

    def is_open(self, attempt: Attempt) -> bool:
        """Whether all that is wrong with it is that the judge could not tell."""
        failed = [each for each in attempt.evaluations if not each.passed and each != NOT_RUN]
        return not attempt.flaw and bool(failed) and all(each.undecided for each in failed)

    async def with_the_users_help(self, attempt: Attempt) -> Attempt:
        """End the run, since another attempt would meet the same judge. A resume asks it again."""
        run, board = self.run, self.board
        open_ = [at for at, found in enumerate(attempt.evaluations) if found.undecided]
        criterion, found = board.criteria[open_[0]], attempt.evaluations[open_[0]]
        cause = f'On "{criterion.text}", {found.evidence.rstrip(".")}.'
        remedy = "Tell it what it lacks with --answer, or resume with another --judge."
        detail = StopDetail(cause, from_judge=True)
        run.stop_once(Stop("needs_input", f"{cause} {remedy}", detail=detail))

        async def answer() -> str:
            said, run.answer = run.answer, None
            return said or ""

        if note := await run.once("answer", str, answer):
            board.told_judge.append(note)
        return await self.judged(attempt, {at: run.journal.next_key("check") for at in open_})

    def _key(self, at: int, attempt: Attempt, *, with_reply: bool) -> str:
        work = at, self.board.start, attempt.snapshot, attempt.text if with_reply else None
        return hashlib.sha256(ascii(work).encode()).hexdigest()[:16]
