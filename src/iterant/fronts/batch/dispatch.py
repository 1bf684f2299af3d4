"""Running the waiting tasks, some at a time, until they end or the batch must stop."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any

from iterant import events
from iterant.errors import UsageError
from iterant.fronts.batch.manifest import Item, Result
from iterant.fronts.batch.progress import Progress
from iterant.outcome import Outcome, StopDetail
from iterant.store.runs import Store

MOST_JOBS = 1000
ERRORS_IN_A_ROW = 10
_BEFORE_MORE_CALLS = (events.IterationStarted, events.ToolReturned)
Listener = Callable[[events.Event], None]


class ConcurrencyLimit:
    """How many tasks may run at once: halved when the service throttles, and regained slowly."""

    def __init__(self, jobs: int) -> None:
        if type(jobs) is not int or not 1 <= jobs <= MOST_JOBS:
            raise UsageError(f"--jobs must be a whole number from 1 to {MOST_JOBS}, not {jobs!r}.")
        self._most = jobs
        self._allowed = float(jobs)
        self.round = 0  # grows each time that the limit is cut

    @property
    def allowed(self) -> int:
        return int(self._allowed)

    def throttled(self, since: int, running: int) -> None:
        """One burst refuses many calls. Only one that began at the present limit says anything."""
        if since == self.round:
            self.round += 1
            self._allowed = max(1.0, min(self._allowed, running) / 2)

    def succeeded(self) -> None:
        """One more at once, for each full set of tasks that met no refusal."""
        self._allowed = min(self._most, self._allowed + 1 / self.allowed)


@dataclass
class _Attempt:
    item: Item
    round: int  # of the limit, when its latest call began
    allowed: int  # tasks at once, when it began
    usage: dict[str, Any]
    throttled: bool = False
    outcome: Outcome | None = None  # taken from an event, since a cancelled run returns nothing


class Dispatcher:
    """`run` does one task. `result_of` words the outcome of one that was cut off."""

    def __init__(
        self,
        limit: ConcurrencyLimit,
        progress: Progress,
        store: Store,
        run: Callable[[Item, Listener], Awaitable[Result]],
        result_of: Callable[[Item, Outcome], Result],
        record: Callable[[Item], None],
    ) -> None:
        self.stop: tuple[str, str] | None = None  # a status and a reason
        self._limit = limit
        self._progress = progress
        self._store = store
        self._run = run
        self._result_of = result_of
        self._record = record
        self._running: dict[asyncio.Task[Result], _Attempt] = {}
        self._finished: deque[asyncio.Task[Result]] = deque()
        self._retries: deque[Item] = deque()
        self._changed = asyncio.Event()
        self._errors = 0
        self._only_errors = True
        self._last_error = ""

    async def run(self, items: Iterator[Item]) -> None:
        try:
            while self._launch(items):
                await self._changed.wait()
                self._changed.clear()
                while self._finished:
                    self._finish(self._finished.popleft())
        except asyncio.CancelledError:
            self.stop = ("cancelled", "The batch was cancelled.")
            raise
        finally:
            await self._cancel_running()
        if self._last_error and self._only_errors and not self.stop:
            self.stop = ("error", self._last_error)

    def _launch(self, items: Iterator[Item]) -> bool:
        """Start as many as there is room for. False when there is nothing to wait for."""
        progress = self._progress
        if progress.waiting and (spent := progress.exhausted()):
            self.stop = self.stop or ("budget", spent)
        while (
            not self.stop and progress.running < self._limit.allowed and progress.affords_another()
        ):
            if (item := self._retries.popleft() if self._retries else next(items, None)) is None:
                break
            self._start(item)
        # After a stop the calls in flight may finish, as they are paid for already.
        return bool(self._running)

    def _start(self, item: Item) -> None:
        usage = item.result["usage"] if item.result else {}
        attempt = _Attempt(item, self._limit.round, self._limit.allowed, usage)

        async def run() -> Result:
            return await self._run(item, lambda event: self._on_event(task, attempt, event))

        task = asyncio.create_task(run())
        task.add_done_callback(self._on_done)
        self._running[task] = attempt
        self._progress.running += 1

    def _on_done(self, task: asyncio.Task[Result]) -> None:
        self._finished.append(task)
        self._changed.set()

    def _on_event(self, task: asyncio.Task[Result], attempt: _Attempt, event: events.Event) -> None:
        if isinstance(event, events.Replied):
            attempt.round = self._limit.round
            has_total = self._progress.total_tokens or self._progress.total_cost
            if has_total and not event.usage.calls:
                unknown = "The agent reported no usage, so the total cannot hold; use --max."
                self.stop = self.stop or ("budget", unknown)
            self._charge(attempt, vars(event.usage))
        elif isinstance(event, _BEFORE_MORE_CALLS) and (spent := self._progress.exhausted()):
            self.stop = self.stop or ("budget", spent)
            if not task.cancelling():
                task.cancel()
        elif isinstance(event, events.Notice) and event.outage == "throttled":
            attempt.throttled = True
            self._limit.throttled(attempt.round, self._progress.running)
        elif isinstance(event, events.RunEnded):
            attempt.outcome = event.outcome

    def _charge(self, attempt: _Attempt, usage: dict[str, Any]) -> None:
        self._progress.charge(attempt.usage, usage)
        attempt.usage = usage
        if self._progress.total_cost and usage["calls"] and usage["cost"] is None:
            unknown = "A call's price is unknown, so --total-cost cannot hold; use --total-tokens."
            self.stop = self.stop or ("budget", unknown)

    def _finish(self, task: asyncio.Task[Result]) -> None:
        attempt = self._running.pop(task)
        item, earlier = attempt.item, attempt.item.result
        self._progress.running -= 1
        if not task.cancelled():
            result = task.result()
        elif attempt.outcome:
            result = self._result_of(item, attempt.outcome)
        else:
            return
        if result["run"]:
            self._charge(attempt, result["usage"])
        item.result = result
        if self._should_retry(attempt, result):
            self._retries.append(item)
            return
        self._record(item)
        if not task.cancelled():
            self._track_errors(attempt, result, earlier)

    def _should_retry(self, attempt: _Attempt, result: Result) -> bool:
        """It used up its tries while too many ran at once, so it gets more at the lower limit."""
        lowered = attempt.throttled and self._limit.allowed < attempt.allowed
        if self.stop or not lowered or result["status"] != "error" or not result["run"]:
            return False
        record = self._store.get(result["run"])
        return record is not None and StopDetail.of(record.outcome).throttled

    def _track_errors(self, attempt: _Attempt, result: Result, earlier: Result | None) -> None:
        if result["status"] != "error":
            self._errors, self._only_errors = 0, False
            if not attempt.throttled:
                self._limit.succeeded()
        # A task that fails as it did before may be at fault itself, and must not bar the others.
        elif result["run"] and not (earlier and earlier["reason"] == result["reason"]):
            self._errors += 1
            if self._errors >= ERRORS_IN_A_ROW:
                sentence = f"{ERRORS_IN_A_ROW} tasks in a row ended in an error: {result['reason']}"
                self.stop = self.stop or ("error", sentence)
        if result["status"] == "error" and result["run"]:
            self._last_error = result["reason"]

    async def _cancel_running(self) -> None:
        """Each run records its end, and keeps its finished calls for the next invocation."""
        for task in self._running:
            if not task.cancelling():  # a second cancel would cut the recording short
                task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
        for task in list(self._running):
            self._finish(task)
        while self._retries:
            self._record(self._retries.popleft())
