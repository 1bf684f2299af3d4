"""Ctrl-C and SIGTERM: the first stops the work in good order, and a second ends the process."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def on_signal(stop: Callable[[], object]) -> None:
    """Call `stop` on the running loop at the first signal."""
    loop = asyncio.get_running_loop()

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        with suppress(RuntimeError):  # the loop has closed, so the process is ending anyway
            loop.call_soon_threadsafe(stop)

    for number in _SIGNALS:
        signal.signal(number, handle)


async def until_signalled(work: Coroutine[Any, Any, T]) -> T:
    """Cancel `work` at the first signal. The earlier handlers are put back afterwards."""
    before = {number: signal.getsignal(number) for number in _SIGNALS}
    task = asyncio.ensure_future(work)
    on_signal(task.cancel)
    try:
        return await task
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
