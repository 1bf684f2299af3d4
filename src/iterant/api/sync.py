"""The blocking functions that `iterant` exports, and their one bridge to the async engine."""

import asyncio
import contextlib
import contextvars
import functools
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from typing import Any, ParamSpec, TypeVar

from iterant.api import functions

P = ParamSpec("P")
T = TypeVar("T")


def blocking(twin: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @functools.wraps(twin, assigned=("__name__", "__qualname__", "__doc__", "__annotations__"))
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_blocking(twin(*args, **kwargs))

    return call


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C cancels the run, which records that, and then raises KeyboardInterrupt as usual."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _beside_a_running_loop(work)
    return asyncio.run(work)


def _beside_a_running_loop(work: Coroutine[Any, Any, T]) -> T:
    """A notebook's thread already has a loop, so the run gets a thread of its own."""
    started: Future[asyncio.Task[Any] | None] = Future()
    result: Future[T] = Future()

    async def main() -> T:
        started.set_result(asyncio.current_task())
        return await work

    def in_thread() -> None:
        try:
            result.set_result(asyncio.run(main()))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(in_thread,), daemon=True).start()
    try:
        wait([result])
    except KeyboardInterrupt:
        if task := started.result():
            with contextlib.suppress(RuntimeError):  # it has just ended by itself
                task.get_loop().call_soon_threadsafe(task.cancel)
        wait([result])
        raise
    return result.result()


iterate = blocking(functions.iterate)
optimize = blocking(functions.optimize)
goal = blocking(functions.goal)
explore = blocking(functions.explore)
ask = blocking(functions.ask)
resume = blocking(functions.resume)
