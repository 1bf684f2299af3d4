"""Passing on the events of runs that other machines write. One query asks after them all."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from iterant import events
from iterant.api import history
from iterant.errors import MachineError
from iterant.outcome import Outcome
from iterant.store.runs import Record, Store

POLL_SECONDS = 0.2
Listener = Callable[[events.Event], object]
logger = logging.getLogger("iterant")


@dataclass(eq=False)
class _Follower:
    run: str
    seen: int
    listener: Listener
    record: Record | None = None


class Relay:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._followers: set[_Follower] = set()
        self._polling: asyncio.Task[None] | None = None

    @contextlib.contextmanager
    def following(
        self, run: str, after: int, listener: Listener | None
    ) -> Iterator[Callable[[Outcome], None]]:
        """Gives a function that tells the end, which waits until the run's files are fetched."""
        if listener is None:
            yield lambda _: None
            return
        follower = _Follower(run, after, listener)

        def end(outcome: Outcome) -> None:
            self._pass_on(follower)
            _tell(listener, events.RunEnded(run=run, outcome=outcome))

        self._followers.add(follower)
        self._polling = self._polling or asyncio.create_task(self._poll())
        try:
            yield end
        finally:
            self._followers.remove(follower)
            if not self._followers and self._polling:
                self._polling.cancel()
                self._polling = None

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with contextlib.suppress(MachineError):  # the runs go on, and so may the store
                lengths = self._store.lengths(follower.run for follower in self._followers)
                for follower in list(self._followers):
                    if lengths.get(follower.run, 0) > follower.seen:
                        self._pass_on(follower, lengths[follower.run])

    def _pass_on(self, follower: _Follower, length: int = 0) -> None:
        follower.record = follower.record or self._store.get(follower.run)
        if follower.record is None:
            return
        entries = self._store.entries(follower.run, follower.seen, kind="event")
        follower.seen = max([length, follower.seen, *(entry.position for entry in entries)])
        for event in history.stored_events(follower.record, entries):
            if not isinstance(event, events.RunEnded):
                _tell(follower.listener, event)


def _tell(listener: Listener, event: events.Event) -> None:
    try:
        listener(event)
    except Exception:
        logger.exception("on_event raised; the run goes on")
