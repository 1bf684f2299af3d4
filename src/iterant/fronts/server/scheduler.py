"""Queues accepted jobs, runs a few at a time, and goes on with them after a restart."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from iterant import keys
from iterant.api import history, workspaces
from iterant.api.launch import Job, Runner
from iterant.errors import IterantError, UsageError
from iterant.events import Event
from iterant.fronts.handover import LEAVE, fence_of, has_begun
from iterant.fronts.server.job_store import UNDER_WAY, JobStore, StoredJob
from iterant.fronts.server.policy import Operator, kept_on_resuming
from iterant.store.blobs import map_strings
from iterant.store.runs import Store
from iterant.threads import in_thread

logger = logging.getLogger("iterant.server")
POLL_SECONDS = 0.5  # for a run that another process holds
REFUSAL_SECONDS = 2  # a job that takes longer to start is accepted; if refused later, it says so


class BusyError(UsageError):
    """The queue is full, or the server is stopping."""


@dataclass
class _Work:
    task: asyncio.Task[None]
    begun: asyncio.Event = field(default_factory=asyncio.Event)
    error: IterantError | None = None


class Scheduler:
    def __init__(self, store: Store, runner: Runner, operator: Operator) -> None:
        self.store = store
        self.jobs = JobStore(store, operator.agent)
        self.closing = False
        self._runner = runner
        self._operator = operator
        self._queue: dict[str, None] = {}  # only ids: a long queue stays in the store
        self._working: dict[str, _Work] = {}
        self._subscribers: dict[str, set[asyncio.Event]] = {}

    def open(self) -> int:
        """Go on with what an earlier server left, and say how many runs that is."""
        left = [stored.job.run for stored in self.jobs.waiting()]
        self._queue = dict.fromkeys(left)
        self._operator.on_change = self._start_queued  # there may be room for more
        self._start_queued()
        return len(left)

    async def close(self) -> None:
        self.closing = True
        await asyncio.gather(*(self.pause(run, LEAVE) for run in list(self._working)))
        for run in self._subscribers:
            self._notify(run)
        await self._runner.close()

    def holds(self, run: str) -> bool:
        return run in self._working or run in self._queue

    def require_room(self) -> None:
        limits = self._operator.policy.server
        if self.closing:
            raise BusyError("The server is stopping; try again when it is back.")
        if len(self._working) + len(self._queue) >= limits.concurrent_runs + limits.queued_runs:
            raise BusyError(
                f"The server is full, with {len(self._working)} running and "
                f"{len(self._queue)} queued; try again later."
            )

    async def submit(self, stored: StoredJob, *, check_room: bool = True) -> None:
        """Queue a new run, or more work on one. If that is refused at once, nothing changes."""
        run = stored.job.run
        if (work := self._working.get(run)) and work.begun.is_set() and not self._is_running(run):
            await asyncio.wait([work.task])  # it has ended, and --notify is telling of that
        if check_room:
            self.require_room()
        before, record = self.jobs.get(run), self.store.get(run)
        if self.holds(run):
            raise UsageError(f"Run {run} is running; wait for it or cancel it first.")
        self.jobs.save(self._redacted(stored), state="waiting", fence=fence_of(record), reason="")
        self._queue[run] = None
        self._start_queued()
        if work := self._working.get(run):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(work.begun.wait(), REFUSAL_SECONDS)
            if work.error:
                if before is None:
                    self.jobs.remove(run)
                elif before.state != "waiting":  # else it would wait for work that cannot start
                    self.jobs.save(before)
                raise work.error

    async def cancel(self, run: str) -> None:
        stored = self.jobs.get(run)
        if stored and stored.state == "waiting":
            self.jobs.save(stored, state="cancelled", reason="The task was cancelled.")
        await self._stop(run, None)
        if record := self.store.get(run):
            await in_thread(lambda: history.cancel(self.store, record))
        self._notify(run)

    async def pause(self, run: str, why: str | None = None) -> None:
        """Stop work on a run, and leave its job waiting."""
        stored, record = self.jobs.get(run), self.store.get(run)
        if not (stored and stored.state == "waiting" and has_begun(record, stored.fence)):
            return await self._stop(run, why)
        # Saved first: a run that is stopped looks just like one that its caller cancelled.
        self.jobs.save(stored, job=_continuation(stored.job), fence=fence_of(record))
        await self._stop(run, why)
        ended, now = self.store.get(run), self.jobs.get(run)
        if ended and ended.status != "cancelled" and now and now.state == "waiting":
            # It was not stopped after all: it has ended by itself, or is at work elsewhere.
            self.jobs.save(stored, state="waiting" if ended.status in UNDER_WAY else "settled")
        return None

    @contextlib.contextmanager
    def subscribe(self, run: str) -> Iterator[asyncio.Event]:
        """Is set when the run may have changed, if this process holds it."""
        changed = asyncio.Event()
        self._subscribers.setdefault(run, set()).add(changed)
        try:
            yield changed
        finally:
            self._subscribers[run].discard(changed)
            if not self._subscribers[run]:
                del self._subscribers[run]

    async def wait_for_change(self, run: str, changed: asyncio.Event) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if self.holds(run) else POLL_SECONDS):
                await changed.wait()
        changed.clear()

    def _notify(self, run: str) -> None:
        for changed in self._subscribers.get(run, ()):
            changed.set()

    async def _stop(self, run: str, why: str | None) -> None:
        self._queue.pop(run, None)
        if work := self._working.get(run):
            if not work.task.cancelling():  # a second time would cut its tidying short
                work.task.cancel(why)
            await asyncio.wait([work.task])

    def _start_queued(self) -> None:
        limit = 0 if self.closing else self._operator.policy.server.concurrent_runs
        while self._queue and len(self._working) < limit:
            run = next(iter(self._queue))
            del self._queue[run]
            task = asyncio.create_task(self._work(run), name=run)
            task.add_done_callback(self._finished)
            self._working[run] = _Work(task)

    def _finished(self, task: asyncio.Task[None]) -> None:
        run = task.get_name()
        self._working.pop(run).begun.set()
        if not task.cancelled() and task.exception():
            logger.error("Run %s is left for the next start. %s", run, task.exception())
        self._notify(run)
        self._start_queued()

    async def _work(self, run: str) -> None:
        work, state, reason = self._working[run], "settled", ""

        def on_event(event: Event) -> None:
            work.begun.set()
            if event.stored:
                self._notify(run)

        try:
            await self._runner.rejoin(run, on_event)
            while job := await self._next_job(run):
                try:
                    outcome = await self._runner.run(job, on_event)
                except UsageError:
                    if not self._is_running(run):  # else another server got to it first
                        raise
                else:
                    logger.info("Run %s ended as %s.", run, outcome.status)
                    break
        except IterantError as error:
            work.error = error
            state, reason = "rejected" if isinstance(error, UsageError) else "error", error.plain
        except Exception:
            logger.exception("Run %s could not be started.", run)
            state, reason = "error", "The server failed; its log says how."
        if (stored := self.jobs.get(run)) and stored.state == "waiting":
            self.jobs.save(stored, state=state, reason=reason, fence=fence_of(self.store.get(run)))

    async def _next_job(self, run: str) -> Job | None:
        """What is left of the stored job, once no other process is at work on its run."""
        while self._is_running(run):
            self._notify(run)
            await asyncio.sleep(POLL_SECONDS)
        stored, record = self.jobs.get(run), self.store.get(run)
        if stored is None or stored.state != "waiting" or stored.status(record) not in UNDER_WAY:
            return None
        job = stored.job
        if record:
            return _continuation(job) if has_begun(record, stored.fence) else job
        if workspaces.needs_workspace(job.options):
            folder = await in_thread(lambda: workspaces.own_folder(self.store, run, job.options))
            return replace(job, options=job.options | {"dir": str(folder)})
        return job

    def _is_running(self, run: str) -> bool:
        record = self.store.get(run)
        return record is not None and record.status == "running"

    def _redacted(self, stored: StoredJob) -> StoredJob:
        def redact(text: str) -> str:
            return keys.redact(text, self._operator.policy.secrets)

        job = stored.job
        job = replace(job, text=redact(job.text), answer=job.answer and redact(job.answer))
        if criteria := job.options.get("criteria"):
            job = replace(job, options=job.options | {"criteria": map_strings(criteria, redact)})
        return replace(stored, job=job, messages=map_strings(stored.messages, redact))


def _continuation(job: Job) -> Job:
    """The run has its options already. Its answer must not be given to a later question too."""
    return replace(job, options=kept_on_resuming(job), answer=None)
