"""The skeleton of every strategy. It owns the iteration limit, escalation and checkpoints."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Generic, TypeVar

from iterant import events
from iterant.engine.codec import stored_as
from iterant.engine.objective import Scoreboard
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.strategies.ratchet import Ratchet

STALLED_BEFORE_ESCALATING = 2


@dataclass
class LoopState:
    """What a strategy carries from one iteration to the next. It is stored at each checkpoint."""

    board: Annotated[Scoreboard, stored_as("ratchet")] = field(default_factory=Scoreboard)
    # Iterations in a row that gained nothing, where each is a whole attempt.
    stalled: Annotated[int, stored_as("dry")] = 0


@dataclass(frozen=True)
class Iteration:
    """How one ended."""

    stop: Stop | None = None  # one that is `stuck` gives way to a stronger model, if there is one
    idle: bool = False  # there was nothing left to try, so it does not count


S = TypeVar("S", bound=LoopState)


class Loop(ABC, Generic[S]):
    """Given the same answers, a subclass must take the same steps. Resuming asks no more."""

    infers_criteria: ClassVar[bool] = False  # where the user gave none
    expects_changes: ClassVar[bool] = False  # where the checks are all on files

    def __init__(self, run: Run, workspace: Workspace, state: S) -> None:
        self.run = run
        self.workspace = workspace
        self.state = state
        self.board = state.board
        self.ratchet = Ratchet(run, workspace, state.board, self.expects_changes)
        self.limit = run.settings.max_iterations

    async def drive(self) -> None:
        """Returns when the work is done, and raises `Stop` to end any other way."""
        run, state = self.run, self.state
        if await self.ratchet.prepare(infer=self.infers_criteria):
            self.on_new_start()
            run.checkpoint(state)
        await self.set_up()
        while not self.finished():
            if broken := self.ratchet.broken_check():
                run.stop(state, broken)
            number = run.state.iterations + 1
            if number > self.limit:
                await self.on_limit()
                break
            if self.takes_guidance() and run.take_guidance():
                self.on_guidance()
                run.checkpoint(state)
            move = await self.next_move()
            run.emit(events.IterationStarted(iteration=number, limit=self.limit, move=move))
            iteration = await self.step(number)
            if not iteration.idle:
                run.state.iterations = number
            elif not iteration.stop:
                break
            if self._needs_help(number, iteration.stop) and run.escalate():
                await self.on_escalation()
            elif iteration.stop and not self._is_steered(iteration.stop):
                run.stop(state, iteration.stop)
            run.checkpoint(state)
        await self.conclude()

    def _needs_help(self, number: int, stop: Stop | None) -> bool:
        if stop:
            return stop.status == "stuck"
        stalled = self.state.stalled >= STALLED_BEFORE_ESCALATING
        return stalled and number < self.limit and not self.finished()

    def _is_steered(self, stop: Stop) -> bool:
        """Guidance is what a stuck run would ask for, and the user may have sent it already."""
        run = self.run
        may_go_on = stop.status == "stuck" and run.state.iterations < self.limit
        return may_go_on and bool(run.waiting_guidance())

    @abstractmethod
    async def step(self, number: int) -> Iteration: ...

    def finished(self) -> bool:
        return self.board.finished

    def on_new_start(self) -> None:
        """The criteria or the user's files are new: the run has begun, or a resume changed them."""

    async def set_up(self) -> None:
        """Before the first iteration, and again after each resume."""

    async def next_move(self) -> str:
        """Decide how the coming iteration goes about the work, and name that for the user."""
        return ""

    async def on_limit(self) -> None:
        """To return is to conclude with what there is."""
        raise Stop(
            "max_iterations", f"The limit of {self.limit} was reached", "raise --max to go on"
        )

    def takes_guidance(self) -> bool:
        """Whether the coming iteration's work is still to be done."""
        return True

    def on_guidance(self) -> None:
        """The user has added to `run.guidance`."""

    async def on_escalation(self) -> None:
        """A stronger model has taken over."""

    async def conclude(self) -> None:
        """After the last iteration of a run that was not stopped."""
