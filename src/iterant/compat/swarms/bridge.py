"""Between the async search and an instance's synchronous step methods, in both directions.

The search calls each method in a thread. A method that is not overridden, or an override that
calls `super()`, comes back across the bridge to take its step in the same run.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from iterant.engine.state import Stop
from iterant.strategies.explore import lists
from iterant.strategies.explore.reading import Simulation
from iterant.strategies.explore.steps import Steps
from iterant.threads import in_thread

if TYPE_CHECKING:
    from iterant.compat.swarms.reasoner import IterativeReflectiveExpansion

T = TypeVar("T")

# The 0.0 that `simulate_path` gives for an unreadable score. A run knows it by identity, even
# through an override, and so does not take it for a score of 0.
UNREAD = float("0")

current: ContextVar["Bridge | None"] = ContextVar("bridge", default=None)


class Bridge(Steps):
    def __init__(self, owner: "IterativeReflectiveExpansion", plain: Steps) -> None:
        super().__init__(plain.run, plain.state, plain.task)
        self.owner = owner
        self._plain = plain
        self._loop = asyncio.get_running_loop()
        self._taking: set[asyncio.Task[Any]] = set()
        self._closed = False

    def take(self, step: Callable[[Steps], Awaitable[T]]) -> T:
        """From a method's thread: take a step in the run, and wait for it."""

        async def tracked() -> T:
            if self._closed:
                raise Stop("cancelled", "The run has ended.")
            self._taking.update(filter(None, [asyncio.current_task()]))
            return await step(self._plain)

        return asyncio.run_coroutine_threadsafe(tracked(), self._loop).result()

    async def close(self) -> None:
        """A thread cannot be cancelled, but the model call that it waits for can."""
        self._closed = True
        for task in self._taking:
            task.cancel()
        await asyncio.gather(*self._taking, return_exceptions=True)

    async def hypothesise(self, count: int, tried: Sequence[str] = ()) -> list[str]:
        return _paths(await self._call(self.owner.generate_initial_hypotheses, self.task))

    async def simulate(self, path: str) -> Simulation:
        outcome, score, errors = await self._call(self.owner.simulate_path, path)
        read = None if score is UNREAD or score is None else float(score)
        return Simulation(_text(outcome), read, _text(errors))

    async def reflect(self, errors: str) -> str:
        return _text(await self._call(self.owner.meta_reflect, errors))

    async def revise(self, path: str, advice: str) -> list[str]:
        return _paths(await self._call(self.owner.revise_path, path, advice))

    async def select(self, paths: Sequence[str]) -> list[str]:
        return _paths(await self._call(self.owner.select_promising_paths, list(paths)))

    async def synthesise(
        self, paths: Sequence[str], memory: Sequence[str], agreed: str = ""
    ) -> str:
        return _text(await self._call(self.owner.synthesize_solution, list(paths), list(memory)))

    async def _call(self, method: Callable[..., T], *arguments: object) -> T:
        token = current.set(self)
        try:
            return await in_thread(partial(method, *arguments))
        finally:
            current.reset(token)


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _paths(value: Iterable[object] | None) -> list[str]:
    if isinstance(value, str):
        return lists.read_paths(value)
    return lists.distinct(map(_text, value or ()))
