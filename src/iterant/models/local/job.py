"""Slow, blocking work on a thread that reports to a listener and stops when it is cancelled."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from iterant.models.base import Listener
from iterant.threads import in_thread

T = TypeVar("T")


class Job:
    """What the thread sees. Every method raises `CancelledError` once nobody waits for it."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._loop = asyncio.get_running_loop()
        self._cancelled = threading.Event()

    async def run(self, work: Callable[["Job"], T]) -> T:
        try:
            return await in_thread(lambda: work(self))
        finally:
            self._cancelled.set()

    def pause(self, seconds: float) -> None:
        if self._cancelled.wait(seconds):
            raise asyncio.CancelledError

    def notice(self, sentence: str) -> None:
        self.pause(0)
        self._loop.call_soon_threadsafe(self._listener.notice, sentence)

    def progress(self, label: str, done: int, total: int | None) -> None:
        self.pause(0)
        self._loop.call_soon_threadsafe(self._listener.progress, label, done, total)

    @contextlib.contextmanager
    def locked(self, folder: Path) -> Iterator[None]:
        """Keep other threads and processes out of a folder of the cache."""
        from filelock import FileLock, Timeout

        folder.mkdir(parents=True, exist_ok=True)
        lock, told = FileLock(folder / "lock"), False
        while not lock.is_locked:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                if not told:
                    self.notice("Waiting for another run that is getting the same model.")
                    told = True
                self.pause(0.1)
        try:
            yield
        finally:
            lock.release()
