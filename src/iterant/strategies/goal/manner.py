"""The steps that depend on how able the model is. A module is a manner."""

from typing import Protocol

from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.models.base import Message
from iterant.strategies.goal import free, guided
from iterant.strategies.goal.state import State, Turn


class Manner(Protocol):
    def opening(self, run: Run, site: Workspace, state: State) -> list[Message]: ...

    async def decompose(self, run: Run, site: Workspace, state: State, setback: str = "") -> None:
        """Make the plan, or after a setback remake the part of it that is still open."""

    async def execute(self, run: Run, site: Workspace, state: State, number: int) -> Turn: ...

    async def take_results(self, run: Run, site: Workspace, state: State, turn: Turn) -> None: ...

    async def reflect(self, run: Run, site: Workspace, state: State, turn: Turn) -> None: ...


async def choose(run: Run) -> Manner:
    if (await run.traits()).small:
        return guided
    return free
