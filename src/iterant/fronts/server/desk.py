"""Takes tickets in, works through them a few at a time, and goes on with them after a restart."""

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
from iterant.fronts.server.inbox import UNDER_WAY, Inbox, Ticket
from iterant.fronts.server.policy import Operator, kept_on_resuming
from iterant.store.blobs import map_strings
from iterant.store.runs import Store
from iterant.threads import in_thread

logger = logging.getLogger("iterant.fronts.server")
POLL_SECONDS = 0.5  # for a run that another process holds
REFUSAL_SECONDS = 2  # a job that takes longer to start is accepted; if refused later, it says so
LEAVE = "leave"  # as the reason to cancel, lets a run on another machine go on


class BusyError(UsageError):
    """The queue is full, or the server is stopping."""


@dataclass
class _Work:
    task: asyncio.Task[None]
    begun: asyncio.Event = field(default_factory=asyncio.Event)
    error: IterantError | None = None


class Desk:
    def __init__(self, store: Store, runner: Runner, operator: Operator) -> None:
        self.store = store
        self.inbox = Inbox(store, operator.agent)
        self.closing = False
        self._runner = runner
        self._operator = operator
        self._queue: dict[str, None] = {}  # only ids: a long queue stays in the store
        self._working: dict[str, _Work] = {}
        self._bells: dict[str, set[asyncio.Event]] = {}

    def open(self) -> int:
        """Go on with what an earlier server left, and say how many runs that is."""
        left = [ticket.job.run for ticket in self.inbox.waiting()]
        self._queue = dict.fromkeys(left)
        self._operator.on_change = self._fill  # there may be room for more
        self._fill()
        return len(left)

    async def close(self) -> None:
        self.closing = True
        await asyncio.gather(*(self.pause(run, LEAVE) for run in list(self._working)))
        for run in self._bells:
            self._ring(run)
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

    async def submit(self, ticket: Ticket, *, check_room: bool = True) -> None:
        """Queue a new run, or more work on one. If that is refused at once, nothing changes."""
        run = ticket.job.run
        if check_room:
            self.require_room()
        before, record = self.inbox.get(run), self.store.get(run)
        if self.holds(run):
            raise UsageError(f"Run {run} is running; wait for it or cancel it first.")
        self.inbox.save(
            self._redacted(ticket), state="waiting", fence=record.fence if record else 0, reason=""
        )
        self._queue[run] = None
        self._fill()
        if work := self._working.get(run):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(work.begun.wait(), REFUSAL_SECONDS)
            if work.error:
                if before is None:
                    self.inbox.remove(run)
                elif before.state != "waiting":  # else it would wait for work that cannot start
                    self.inbox.save(before)
                raise work.error

    async def cancel(self, run: str) -> None:
        ticket = self.inbox.get(run)
        if ticket and ticket.state == "waiting":
            self.inbox.save(ticket, state="cancelled", reason="The task was cancelled.")
        await self._stop(run, None)
        if record := self.store.get(run):
            await in_thread(lambda: history.cancel(self.store, record))
        self._ring(run)

    async def pause(self, run: str, why: str | None = None) -> None:
        """Stop work on a run, and leave its ticket waiting."""
        ticket, record = self.inbox.get(run), self.store.get(run)
        if not (ticket and record and record.fence > ticket.fence and ticket.state == "waiting"):
            return await self._stop(run, why)
        # Saved first: a run that is stopped looks just like one that its caller cancelled.
        self.inbox.save(ticket, job=_going_on(ticket.job), fence=record.fence)
        await self._stop(run, why)
        ended, now = self.store.get(run), self.inbox.get(run)
        if ended and ended.status != "cancelled" and now and now.state == "waiting":
            # It was not stopped after all: it has ended by itself, or is at work elsewhere.
            self.inbox.save(ticket, state="waiting" if ended.status in UNDER_WAY else "settled")
        return None

    @contextlib.contextmanager
    def bell(self, run: str) -> Iterator[asyncio.Event]:
        """Is set when the run may have news, if this process holds it."""
        bell = asyncio.Event()
        self._bells.setdefault(run, set()).add(bell)
        try:
            yield bell
        finally:
            self._bells[run].discard(bell)
            if not self._bells[run]:
                del self._bells[run]

    async def news(self, run: str, bell: asyncio.Event) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if self.holds(run) else POLL_SECONDS):
                await bell.wait()
        bell.clear()

    def _ring(self, run: str) -> None:
        for bell in self._bells.get(run, ()):
            bell.set()

    async def _stop(self, run: str, why: str | None) -> None:
        self._queue.pop(run, None)
        if work := self._working.get(run):
            if not work.task.cancelling():  # a second time would cut its tidying short
                work.task.cancel(why)
            await asyncio.wait([work.task])

    def _fill(self) -> None:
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
        self._ring(run)
        self._fill()

    async def _work(self, run: str) -> None:
        work, state, reason = self._working[run], "settled", ""

        def hear(event: Event) -> None:
            work.begun.set()
            if event.stored:
                self._ring(run)

        try:
            await self._runner.rejoin(run, hear)
            while job := await self._next_job(run):
                try:
                    outcome = await self._runner.run(job, hear)
                except UsageError:
                    if not self._is_running(run):  # else another server got to it first
                        raise
                else:
                    logger.info("Run %s ended as %s.", run, outcome.status)
                    break
        except IterantError as error:
            work.error = error
            state, reason = "rejected" if isinstance(error, UsageError) else "error", str(error)
        except Exception:
            logger.exception("Run %s could not be started.", run)
            state, reason = "error", "The server failed; its log says how."
        if (ticket := self.inbox.get(run)) and ticket.state == "waiting":
            record = self.store.get(run)
            self.inbox.save(ticket, state=state, reason=reason, fence=record.fence if record else 0)

    async def _next_job(self, run: str) -> Job | None:
        """What is left of a ticket's job, once no other process is at work on its run."""
        while self._is_running(run):
            self._ring(run)
            await asyncio.sleep(POLL_SECONDS)
        ticket, record = self.inbox.get(run), self.store.get(run)
        if ticket is None or ticket.state != "waiting" or ticket.status(record) not in UNDER_WAY:
            return None
        job = ticket.job
        if record:
            return _going_on(job) if record.fence > ticket.fence else job
        if workspaces.needs_workspace(job.options):
            folder = await in_thread(lambda: workspaces.own_folder(self.store, run, job.options))
            return replace(job, options=job.options | {"dir": str(folder)})
        return job

    def _is_running(self, run: str) -> bool:
        record = self.store.get(run)
        return record is not None and record.status == "running"

    def _redacted(self, ticket: Ticket) -> Ticket:
        def redact(text: str) -> str:
            return keys.redact(text, self._operator.policy.secrets)

        job = ticket.job
        job = replace(job, text=redact(job.text), answer=job.answer and redact(job.answer))
        if criteria := job.options.get("criteria"):
            job = replace(job, options=job.options | {"criteria": map_strings(criteria, redact)})
        return replace(ticket, job=job, messages=map_strings(ticket.messages, redact))


def _going_on(job: Job) -> Job:
    """The run has its options already. Its answer must not be given to a later question too."""
    return replace(job, options=kept_on_resuming(job), answer=None)
