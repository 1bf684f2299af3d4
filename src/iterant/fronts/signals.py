"""Ctrl-C, SIGTERM and SIGHUP: the first stops the work in good order, a second at once."""

import asyncio
import os
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
_HANGUP = getattr(signal, "SIGHUP", None)
_SIGNALS = (signal.SIGINT, signal.SIGTERM, *([_HANGUP] if _HANGUP else []))


def on_signal(stop: Callable[[], object]) -> None:
    """Call `stop` on the running loop at the first signal."""
    loop = asyncio.get_running_loop()
    terminals = [stream for stream in (1, 2) if os.isatty(stream)]
    stopping = False

    def handle(number: int, _frame: object) -> None:
        nonlocal stopping
        if number == _HANGUP:
            # A terminal that has gone fails every write, and its shell sends the signal again.
            for stream in terminals:
                if not os.isatty(stream):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            if stopping:
                return
        else:
            signal.signal(number, signal.SIG_DFL)
        stopping = True
        with suppress(RuntimeError):  # the loop has closed, so the process is ending anyway
            loop.call_soon_threadsafe(stop)

    for number in _SIGNALS:
        if number != _HANGUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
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
