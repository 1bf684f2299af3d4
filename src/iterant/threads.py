"""Calling users' code, which may block for ever, from the event loop."""

import asyncio
import contextlib
import contextvars
import inspect
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


async def in_thread(function: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but a call that is given up on cannot keep the process alive."""
    loop = asyncio.get_running_loop()
    finished = asyncio.Event()
    results: list[T] = []
    errors: list[BaseException] = []

    def work() -> None:
        try:
            results.append(function())
        except BaseException as error:
            errors.append(error)
        with contextlib.suppress(RuntimeError):  # the loop closed while the call ran
            loop.call_soon_threadsafe(finished.set)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    await finished.wait()
    if errors:
        raise errors[0]
    return results[0]


async def call_any(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a sync or async function without blocking the loop."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    result = await in_thread(lambda: function(*args, **kwargs))
    return await result if inspect.isawaitable(result) else result
