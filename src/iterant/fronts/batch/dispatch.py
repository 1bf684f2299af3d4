"""Running the waiting tasks, some at a time, until they end or the batch must stop."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any

from iterant import events
from iterant.fronts.batch.pace import Pace, is_pushback
from iterant.fronts.batch.plan import Item, Result
from iterant.fronts.batch.tally import Tally
from iterant.outcome import Outcome

ERRORS_IN_A_ROW = 10
_BEFORE_MORE_CALLS = (events.IterationStarted, events.ToolReturned)
Listener = Callable[[events.Event], None]


@dataclass
class _Flight:
    item: Item
    round: int  # of the pace, when its latest call began
    allowed: int  # tasks at once, when it began
    usage: dict[str, Any]
    pushed_back: bool = False
    outcome: Outcome | None = None  # heard as an event, since a cancelled run returns nothing


class Dispatcher:
    """`run` does one task. `result_of` words the outcome of one that was cut off."""

    def __init__(
        self,
        pace: Pace,
        tally: Tally,
        run: Callable[[Item, Listener], Awaitable[Result]],
        result_of: Callable[[Item, Outcome], Result],
        keep: Callable[[Item], None],
    ) -> None:
        self.stop: tuple[str, str] | None = None  # a status and a reason
        self._pace = pace
        self._tally = tally
        self._run = run
        self._result_of = result_of
        self._keep = keep
        self._flying: dict[asyncio.Task[Result], _Flight] = {}
        self._landed: deque[asyncio.Task[Result]] = deque()
        self._again: deque[Item] = deque()
        self._changed = asyncio.Event()
        self._errors = 0
        self._only_errors = True
        self._last_error = ""

    async def run(self, items: Iterator[Item]) -> None:
        try:
            while self._launch(items):
                await self._changed.wait()
                self._changed.clear()
                while self._landed:
                    self._land(self._landed.popleft())
        except asyncio.CancelledError:
            self.stop = ("cancelled", "The batch was cancelled.")
            raise
        finally:
            await self._cut_off()
        if self._last_error and self._only_errors and not self.stop:
            self.stop = ("error", self._last_error)

    def _launch(self, items: Iterator[Item]) -> bool:
        """Start as many as there is room for. False when there is nothing to wait for."""
        tally = self._tally
        if tally.waiting and (spent := tally.exhausted()):
            self.stop = self.stop or ("budget", spent)
        while not self.stop and tally.running < self._pace.allowed and tally.affords_another():
            if (item := self._again.popleft() if self._again else next(items, None)) is None:
                break
            self._start(item)
        # After a stop the calls in flight may finish, as they are paid for already.
        return bool(self._flying)

    def _start(self, item: Item) -> None:
        usage = item.result["usage"] if item.result else {}
        flight = _Flight(item, self._pace.round, self._pace.allowed, usage)

        async def fly() -> Result:
            return await self._run(item, lambda event: self._hear(task, flight, event))

        task = asyncio.create_task(fly())
        task.add_done_callback(self._on_done)
        self._flying[task] = flight
        self._tally.running += 1

    def _on_done(self, task: asyncio.Task[Result]) -> None:
        self._landed.append(task)
        self._changed.set()

    def _hear(self, task: asyncio.Task[Result], flight: _Flight, event: events.Event) -> None:
        if isinstance(event, events.Replied):
            flight.round = self._pace.round
            self._charge(flight, vars(event.usage))
        elif isinstance(event, _BEFORE_MORE_CALLS) and (spent := self._tally.exhausted()):
            self.stop = self.stop or ("budget", spent)
            if not task.cancelling():
                task.cancel()
        elif isinstance(event, events.Notice) and is_pushback(event.text):
            flight.pushed_back = True
            self._pace.pushed_back(flight.round, self._tally.running)
        elif isinstance(event, events.RunEnded):
            flight.outcome = event.outcome

    def _charge(self, flight: _Flight, usage: dict[str, Any]) -> None:
        self._tally.charge(flight.usage, usage)
        flight.usage = usage
        if self._tally.total_cost and usage["calls"] and usage["cost"] is None:
            unknown = "A call's price is unknown, so --total-cost cannot hold; use --total-tokens."
            self.stop = self.stop or ("budget", unknown)

    def _land(self, task: asyncio.Task[Result]) -> None:
        flight = self._flying.pop(task)
        item, earlier = flight.item, flight.item.result
        self._tally.running -= 1
        if not task.cancelled():
            result = task.result()
        elif flight.outcome:
            result = self._result_of(item, flight.outcome)
        else:
            return
        if result["run"]:
            self._charge(flight, result["usage"])
        item.result = result
        if self._was_crowded_out(flight, result):
            self._again.append(item)
            return
        self._keep(item)
        if not task.cancelled():
            self._judge_service(flight, result, earlier)

    def _was_crowded_out(self, flight: _Flight, result: Result) -> bool:
        """It used up its tries while too many ran at once, so it gets more at the lower pace."""
        refused = result["status"] == "error" and is_pushback(result["reason"])
        waited = flight.pushed_back and "more time than is left" not in result["reason"]
        return refused and waited and not self.stop and self._pace.allowed < flight.allowed

    def _judge_service(self, flight: _Flight, result: Result, earlier: Result | None) -> None:
        if result["status"] != "error":
            self._errors, self._only_errors = 0, False
            if not flight.pushed_back:
                self._pace.went_well()
        # A task that fails as it did before may be at fault itself, and must not bar the others.
        elif result["run"] and not (earlier and earlier["reason"] == result["reason"]):
            self._errors += 1
            if self._errors >= ERRORS_IN_A_ROW:
                sentence = f"{ERRORS_IN_A_ROW} tasks in a row ended in an error: {result['reason']}"
                self.stop = self.stop or ("error", sentence)
        if result["status"] == "error" and result["run"]:
            self._last_error = result["reason"]

    async def _cut_off(self) -> None:
        """Each run records its end, and keeps its finished calls for the next sitting."""
        for task in self._flying:
            if not task.cancelling():  # a second cancel would cut the recording short
                task.cancel()
        await asyncio.gather(*self._flying, return_exceptions=True)
        for task in list(self._flying):
            self._land(task)
        while self._again:
            self._keep(self._again.popleft())
