"""The criteria loop for an agent that the user has open. Each of its stops is one iteration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from iterant import events
from iterant.engine.driver import Pause
from iterant.engine.objective import NOT_CHECKED, Attempt
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.outcome import RunWarning
from iterant.strategies.iterate import IterateLoop, State
from iterant.strategies.iterate.autofix import Fixed
from iterant.strategies.ratchet import Ratchet
from iterant.workers.base import WorkResult
from iterant.workers.feedback import paragraphs
from iterant.workers.prompts import assignment


@dataclass
class AttendedState(State):
    # The board's best is always the latest attempt here, since that is what the files hold.
    peak: Attempt | None = None


async def attend(
    message: str | None, warnings: Sequence[RunWarning], run: Run, workspace: Workspace
) -> None:
    """Take the files and the agent's last `message` as an attempt. With None, only brief it."""
    for warning in warnings:
        run.warn(warning.kind, warning.text)
    state = run.restore(AttendedState) or AttendedState()
    await AttendedLoop(run, workspace, state, message).drive()


@dataclass(frozen=True, kw_only=True)
class _AdvisingRatchet(Ratchet):
    """The user is at the keyboard, so going back is theirs to decide."""

    state: AttendedState

    async def keep(self, attempt: Attempt, *, revises: bool = False) -> bool:
        ranked, files = replace(self.board, best=self.state.peak), self.workspace.files
        if files and files.ledger.earlier:  # the start that was measured is no longer #0
            ranked.baseline = None
        best = ranked.current
        if not (best and ranked.is_regression(attempt)):
            self.state.peak = attempt
        elif best.snapshot != attempt.snapshot:
            than = f"#{best.number}" if best.number else "the original files"
            text = (
                f"#{attempt.number} did worse than {than}, and is still in the folder. "
                f"To go back: `iterant undo {self.run.id} --to {best.number}`."
            )
            attempt = replace(attempt, warnings=[RunWarning("worse", text), *attempt.warnings])
        self.board.best = attempt
        self.publish()
        return True

    def publish(self) -> None:
        super().publish()
        self.run.state.snapshot = None


class AttendedLoop(IterateLoop):
    state: AttendedState

    def __init__(
        self, run: Run, workspace: Workspace, state: AttendedState, message: str | None
    ) -> None:
        super().__init__(run, workspace, state)
        self.ratchet = _AdvisingRatchet(run, workspace, self.board, True, state=state)
        self._message = message
        self._has_checked = False
        self._found: str | None = None

    async def drive(self) -> None:
        self._found = await self.workspace.snapshot()
        await super().drive()

    def on_new_start(self) -> None:
        self.state.peak = None  # it was measured by other criteria, or on other files

    async def set_up(self) -> None:
        await super().set_up()
        # Added criteria were measured on earlier files, and what the agent did since must be back.
        if self.workspace.files and self._found:
            await self.workspace.files.restore(self._found)

    def finished(self) -> bool:
        return self._has_checked and super().finished()

    def takes_guidance(self) -> bool:
        return self._message is None  # the attempt that is about to be checked never saw it

    async def next_move(self) -> str:
        move = await super().next_move()
        if self._message is None:
            self.run.checkpoint(self.state)
            raise Pause(self._prompt())
        return move

    async def _attempt(self) -> tuple[WorkResult, Fixed, str]:
        run, message = self.run, self._message or ""
        self._message, self._has_checked = None, True
        # Should the run end during the checks, the last attempt's results are not these files'.
        unchecked = Attempt(self.brief.number, message, [NOT_CHECKED] * len(self.board.criteria))
        run.state.criteria, run.state.attempt_warnings = self.board.results(unchecked), []
        run.emit(events.Replied(purpose="work", text=message, usage=run.budget.usage))
        result = WorkResult(message)
        return result, await self._best_of([result]), ""

    def _prompt(self) -> str:
        brief = self.brief
        worse = [each.text for each in self.run.state.attempt_warnings if each.kind == "worse"]
        return paragraphs(
            f"This is attempt {brief.number} of {self.limit} in iterant's run {self.run.id}. "
            "The work is checked when you stop.",
            self.run.settings.system or "",
            assignment(self.workspace, brief, afresh=False),
            brief.situation(with_answer=False),
            *(f"{text} Only the user runs that; you may mend your own edits." for text in worse),
        )
