"""Handing jobs to workers, and collecting what comes of them."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from temporalio.client import WorkflowFailureError
from temporalio.exceptions import ActivityError
from temporalio.service import RPCError, RPCStatusCode

from iterant import events
from iterant.api import history
from iterant.api.launch import Job
from iterant.errors import IterantError, MachineError, UsageError
from iterant.fronts.fleet.bundles import WorkspaceCopy, bundles_of
from iterant.fronts.fleet.queue import MOST_ATTEMPTS, Queue
from iterant.fronts.fleet.remote_job import RemoteJob
from iterant.fronts.handover import LEAVE, has_begun
from iterant.outcome import Outcome
from iterant.store.runs import Record, Store
from iterant.store.submissions import BinaryBlobs, Submission, Submissions
from iterant.threads import in_thread

_REFUSED = (
    RPCStatusCode.INVALID_ARGUMENT,
    RPCStatusCode.PERMISSION_DENIED,
    RPCStatusCode.UNAUTHENTICATED,
)
logger = logging.getLogger("iterant")
POLL_SECONDS = 0.2
Listener = Callable[[events.Event], object]


class Submitter:
    def __init__(self, queue: Queue, store: Store) -> None:
        self._queue = queue
        self._store = store
        self._submissions = Submissions(store.database)
        self._relay = _EventRelay(store)
        self._unreachable = False

    @classmethod
    async def open(cls, address: str, store: Store) -> "Submitter":
        queue = await Queue.open(address, store)
        if not queue.had_workers:
            logger.warning(
                "No worker takes runs from %s yet; start `iterant worker --temporal %s` "
                "with the same ITERANT_STORE.",
                store.database.name,
                address,
            )
        submitter = cls(queue, store)
        await submitter._collect_leftovers()
        return submitter

    async def run(self, job: Job, on_event: Listener | None = None) -> Outcome:
        submission = await self._existing(job)
        record = self._store.get(job.run)
        if submission is None:
            if record and record.status == "done":
                await self._fetch_files(job.run, record.settings["dir"])
                return history.outcome_of(record, ())
            submission = await self._submit(job, record)
        return await self._follow(submission, record, on_event)

    async def rejoin(self, run: str, on_event: Listener | None = None) -> None:
        existing = self._submissions.get(run)
        if existing and not existing.cancelled and not existing.refusal:
            await self._follow(existing, self._store.get(run), on_event)

    async def close(self) -> None:
        await self._collect_leftovers()

    async def _follow(
        self, submission: Submission, record: Record | None, on_event: Listener | None
    ) -> Outcome:
        seen = record.length if record else 0
        with self._relay.following(submission.run, seen, on_event) as end:
            try:
                failed = await self._wait(submission)
            except asyncio.CancelledError as why:
                # If its worker is slow to hear, the submission stays, marked as cancelled.
                if why.args != (LEAVE,):
                    with contextlib.suppress(IterantError, TimeoutError):
                        async with asyncio.timeout(history.CANCEL_WAIT):
                            await self._cancel(submission)
                            end(await self._conclude(submission))
                raise
            end(outcome := await self._conclude(submission, failed=failed))
            return outcome

    async def _existing(self, job: Job) -> Submission | None:
        """The run's submission, from a submitter that died or left, if this job is the same."""
        existing = self._submissions.get(job.run)
        if existing is None:
            return None
        remote = RemoteJob.load(existing.document)
        ended = remote.has_ended(self._store.get(job.run))
        if existing.cancelled or existing.refusal or (job.answer and ended):
            with contextlib.suppress(UsageError):
                await self._conclude(existing)
            if self._submissions.get(job.run) is None:
                return None
        elif job.answer in (None, remote.job.answer):
            return existing
        raise UsageError(f"Run {job.run} is running; wait for it or cancel it first.")

    async def _submit(self, job: Job, record: Record | None) -> Submission:
        if record and record.status == "running":
            raise UsageError(f"Run {job.run} is running; wait for it or cancel it first.")
        remote = RemoteJob.of(job, record)
        await self._fetch_files(job.run, remote.folder)
        if remote.folder and os.path.isdir(remote.folder):
            copy = WorkspaceCopy(Path(remote.folder), self._store, job.run)
            earlier = bundles_of(self._store, job.run)
            bundle = await in_thread(lambda: copy.pack(earlier))
            copy.mark_applied(bundle)
            remote = replace(remote, parcel=bundle)
        return self._submissions.add(Submission(job.run, Store.new_id(), remote.dump()))

    async def _wait(self, submission: Submission) -> bool:
        """Until the workflow ends. True if that was because Temporal gave the run up."""
        while True:
            try:
                handle = await self._queue.start(submission)
                self._unreachable = False
                await handle.result()
                return False
            except WorkflowFailureError as error:
                return isinstance(error.cause, ActivityError)
            except RPCError as error:
                await self._wait_out(error)

    async def _wait_out(self, error: RPCError) -> None:
        if error.status in _REFUSED:
            raise MachineError(
                f"Temporal refused a run ({error.status.name}); check the TEMPORAL_ variables."
            ) from None
        if not self._unreachable:
            logger.warning("Temporal does not answer (%s); waiting for it.", error.status.name)
        self._unreachable = True
        await asyncio.sleep(1)

    async def _cancel(self, submission: Submission) -> None:
        """By way of the store too, which is quicker, and works while Temporal does not."""
        self._submissions.cancel(submission)
        self._store.request_cancel(submission.run)
        with contextlib.suppress(RPCError, TimeoutError):
            async with asyncio.timeout(history.CANCEL_WAIT / 3):
                await self._queue.handle(submission).cancel()

    async def _conclude(self, submission: Submission, *, failed: bool = False) -> Outcome:
        """Nobody is to work on the submission any more. End its run, if that is still to do."""
        run, remote = submission.run, RemoteJob.load(submission.document)
        refusal = (self._submissions.get(run) or submission).refusal
        record = self._store.get(run)
        if record and has_begun(record, remote.fence) and not remote.has_ended(record):
            reason = _gave_up(run) if failed else refusal and refusal["reason"]
            record = await self._end(record, reason)
        await self._collect(submission, remote)
        if record and remote.has_ended(record):
            return history.outcome_of(record, ())
        if refusal:
            raise (UsageError if refusal["usage"] else MachineError)(refusal["reason"])
        raise UsageError(_gave_up(run) if failed else f"Run {run} was cancelled before it began.")

    async def _end(self, record: Record, error: str | None) -> Record:
        """Once its worker has ended it, or has lost the lease."""
        store = self._store
        store.request_cancel(record.id)
        while (record := store.find(record.id)).status == "running":
            await asyncio.sleep(POLL_SECONDS)
        if record.status == "interrupted":
            outcome = history.outcome_of(record, store.entries(record.id))
            outcome = replace(outcome, reason=error or "The run was cancelled.")
            outcome = replace(outcome, status="error") if error else outcome
            store.release(
                store.claim(record, record.settings), outcome.status, outcome.to_dict(), ()
            )
        return store.find(record.id)

    async def _collect(self, submission: Submission, remote: RemoteJob) -> None:
        await self._fetch_files(submission.run, remote.folder)
        self._submissions.remove(submission)
        if remote.folder and self._store.get(submission.run) is None:
            BinaryBlobs(self._store.database, submission.run).drop_if_unused()
            await in_thread(WorkspaceCopy(Path(remote.folder), self._store, submission.run).forget)

    async def _collect_leftovers(self) -> None:
        """Runs go on when their submitter dies, and the next one may find their results in the
        store without ever asking for them here."""
        for submission in self._submissions.of_ended_runs():
            remote = RemoteJob.load(submission.document)
            here = remote.folder is None or os.path.isdir(remote.folder)
            if here and remote.has_ended(self._store.get(submission.run)):
                await self._collect(submission, remote)

    async def _fetch_files(self, run: str, folder: str | None) -> None:
        """A folder that is missing is made only among iterant's own."""
        home = self._store.folder.resolve()
        if folder and (os.path.isdir(folder) or Path(folder).is_relative_to(home)):
            bundles = bundles_of(self._store, run)
            await in_thread(lambda: WorkspaceCopy(Path(folder), self._store, run).unpack(bundles))


def _gave_up(run: str) -> str:
    return f"Workers took run {run} {MOST_ATTEMPTS} times and never finished; see their logs."


@dataclass(eq=False)
class _Follower:
    run: str
    seen: int
    listener: Listener
    record: Record | None = None


class _EventRelay:
    """Passes on the events of runs that other machines write. One query polls for them all."""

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
            _deliver(listener, events.RunEnded(run=run, outcome=outcome))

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
                _deliver(follower.listener, event)


def _deliver(listener: Listener, event: events.Event) -> None:
    try:
        listener(event)
    except Exception:
        logger.exception("on_event raised; the run goes on")
