"""Ranking an iteration's drafts on files by the criteria, and adopting one."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace

from iterant.engine.objective import Attempt, Scoreboard
from iterant.strategies.drafts import Draft, Drafts
from iterant.strategies.iterate.autofix import Autofix, Fixed
from iterant.strategies.ratchet import Ratchet
from iterant.wording import one_line
from iterant.workers import handover
from iterant.workers.base import WorkResult

MOST_HANDED_OVER = 3


@dataclass(frozen=True)
class _Measured:
    draft: Draft
    fixed: Fixed
    question: str | None  # where its worker is blocked
    crowded: bool  # other workers were at work, and may have held a port that a check needs
    board: Scoreboard  # with what measuring it has noted, which holds only if it is adopted

    @property
    def attempt(self) -> Attempt:
        return self.fixed.attempt

    @property
    def is_unfinished(self) -> bool:
        draft = self.draft
        ended_early = draft.interim or draft.stop or draft.cut_short or draft.handover
        return bool(ended_early or self.question)


@dataclass
class Selection:
    ratchet: Ratchet
    drafts: Drafts
    is_shown_done: Callable[[Attempt], bool]
    question: Callable[[str, Attempt], str | None]  # in a worker's message
    _measured: dict[int, _Measured] = field(default_factory=dict)

    async def adopt_best(self) -> tuple[WorkResult, Fixed, str]:
        """Also returns what the next attempt is told of the others."""
        run, board, drafts = self.ratchet.run, self.ratchet.board, self.drafts
        if first := await self._first_verified():
            most = self._size(drafts.base, first.draft.snapshot)
            for draft in await drafts.stop():
                if self._size(drafts.base, draft.snapshot) < most:
                    await self._measure(draft, crowded=False)
        else:
            await self._measure_again()
        best, *others = self._measured.values()
        for other in others:
            best = other if self._beats(other, best) else best
        await drafts.adopt(best.draft, best.attempt.snapshot)
        vars(board).update(vars(best.board))
        run.notice(f"Of {drafts.count} drafts, number {best.draft.number} goes on.")
        losers = [each for _, each in sorted(self._measured.items()) if each is not best]
        run.state.decisions += [
            f"Draft {each.draft.number} of #{best.attempt.number} was blocked: "
            + one_line(each.question, 400)
            for each in losers
            if each.question
        ]
        told = (
            handover.other_draft(board, each.attempt, best.attempt, each.question)
            for each in losers[:MOST_HANDED_OVER]
        )
        return best.draft.result, best.fixed, "".join(told)

    async def _first_verified(self) -> _Measured | None:
        while draft := await self.drafts.next():
            measured = await self._measure(draft, crowded=not self.drafts.alone)
            if self._is_verified(measured):
                return measured
            if draft.interim:
                del self._measured[draft.number]
        return None

    async def _measure_again(self) -> None:
        """Now that no worker is at work, where that or the user's edits could change a result."""
        for each in list(self._measured.values()):
            doubtful = each.crowded and not self.ratchet.board.files_pass(each.attempt)
            # One that changed nothing has no result of its own to lose.
            if (doubtful and each.attempt.changed) or await self.drafts.is_outdated(each.draft):
                await self._measure(each.draft, crowded=False)

    async def _measure(self, draft: Draft, *, crowded: bool) -> _Measured:
        run = self.ratchet.run
        board = Scoreboard(**{name: copy(each) for name, each in vars(self.ratchet.board).items()})
        with run.about_draft(draft.number):
            await self.drafts.check_out(draft)
            fixed = await Autofix(replace(self.ratchet, board=board)).measure(draft.result)
            attempt = fixed.attempt
            await self.drafts.put_away(draft, attempt.snapshot)
            again = "Checked again: " if draft.number in self._measured else ""
            failed = "".join(f"; {found.evidence}" for _, found in board.failures(attempt)[:1])
            tally = f"{attempt.passes}/{len(attempt.evaluations)} criteria passed"
            run.notice(one_line(again + tally + failed, 300))
        question = self.question(draft.text, attempt)
        measured = self._measured[draft.number] = _Measured(draft, fixed, question, crowded, board)
        return measured

    def _is_verified(self, measured: _Measured) -> bool:
        """Checks that pass say little of a draft that did nothing, or could not finish."""
        attempt = measured.attempt
        if measured.is_unfinished:
            return not attempt.idle and self.is_shown_done(attempt)
        return attempt.acceptable and not attempt.idle

    def _beats(self, a: _Measured, b: _Measured) -> bool:
        better = self.ratchet.board.better
        if better(a.attempt, b.attempt) or better(b.attempt, a.attempt):
            return better(a.attempt, b.attempt)
        return self._tie_break(a) < self._tie_break(b)

    def _tie_break(self, measured: _Measured) -> tuple[int, ...]:
        """Doing nothing is the smallest change, and the least use."""
        draft, attempt = measured.draft, measured.attempt
        size = self._size(self.drafts.base, attempt.snapshot)
        return (
            bool(measured.question),
            not attempt.changed,
            measured.is_unfinished,
            size,
            draft.number,
        )

    def _size(self, before: str, after: str | None) -> int:
        """In lines added and removed, and one for each file."""
        patch = self.ratchet.workspace.diff(before, after).splitlines()
        lines = (line for line in patch if not line.startswith(("+++ ", "--- ")))
        return sum(line.startswith(("+", "-", "diff --git ")) for line in lines)
