"""Handing jobs to workers, and collecting what comes of them."""

import asyncio
import contextlib
import logging
import os
from dataclasses import replace
from pathlib import Path

from temporalio.client import WorkflowFailureError
from temporalio.exceptions import ActivityError
from temporalio.service import RPCError, RPCStatusCode

from iterant.api import history
from iterant.api.launch import Job
from iterant.errors import IterantError, MachineError, UsageError
from iterant.fronts.fleet.orders import Order
from iterant.fronts.fleet.parcels import Depot, parcels_of
from iterant.fronts.fleet.queue import MOST_ATTEMPTS, Queue
from iterant.fronts.fleet.relay import POLL_SECONDS, Listener, Relay
from iterant.outcome import Outcome
from iterant.store.runs import Record, Store
from iterant.store.submissions import BinaryBlobs, Submission, Submissions
from iterant.threads import in_thread

LEAVE = "leave"
_REFUSED = (
    RPCStatusCode.INVALID_ARGUMENT,
    RPCStatusCode.PERMISSION_DENIED,
    RPCStatusCode.UNAUTHENTICATED,
)
logger = logging.getLogger("iterant")


class Submitter:
    def __init__(self, queue: Queue, store: Store) -> None:
        self._queue = queue
        self._store = store
        self._submissions = Submissions(store.database)
        self._relay = Relay(store)
        self._cut_off = False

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
        submission = await self._standing(job)
        record = self._store.get(job.run)
        if submission is None:
            if record and record.status == "done":
                await self._fetch_files(job.run, record.settings["dir"])
                return history.outcome_of(record, ())
            submission = await self._submit(job, record)
        return await self._see_through(submission, record, on_event)

    async def rejoin(self, run: str, on_event: Listener | None = None) -> None:
        standing = self._submissions.get(run)
        if standing and not standing.cancelled and not standing.refusal:
            await self._see_through(standing, self._store.get(run), on_event)

    async def close(self) -> None:
        await self._collect_leftovers()

    async def _see_through(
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

    async def _standing(self, job: Job) -> Submission | None:
        """The run's submission, from a submitter that died or left, if this job is the same."""
        standing = self._submissions.get(job.run)
        if standing is None:
            return None
        order = Order.read(standing.document)
        ended = order.has_ended(self._store.get(job.run))
        if standing.cancelled or standing.refusal or (job.answer and ended):
            with contextlib.suppress(UsageError):
                await self._conclude(standing)
            if self._submissions.get(job.run) is None:
                return None
        elif job.answer in (None, order.job.answer):
            return standing
        raise UsageError(f"Run {job.run} is running; wait for it or cancel it first.")

    async def _submit(self, job: Job, record: Record | None) -> Submission:
        if record and record.status == "running":
            raise UsageError(f"Run {job.run} is running; wait for it or cancel it first.")
        order = Order.of(job, record)
        await self._fetch_files(job.run, order.folder)
        if order.folder and os.path.isdir(order.folder):
            depot = Depot(Path(order.folder), self._store, job.run)
            earlier = parcels_of(self._store, job.run)
            parcel = await in_thread(lambda: depot.pack(earlier))
            depot.note(parcel)
            order = replace(order, parcel=parcel)
        return self._submissions.add(Submission(job.run, Store.new_id(), order.written()))

    async def _wait(self, submission: Submission) -> bool:
        """Until the workflow ends. True if that was because Temporal gave the run up."""
        while True:
            try:
                handle = await self._queue.start(submission)
                self._cut_off = False
                await handle.result()
                return False
            except WorkflowFailureError as error:
                return isinstance(error.cause, ActivityError)
            except RPCError as error:
                await self._bear(error)

    async def _bear(self, error: RPCError) -> None:
        if error.status in _REFUSED:
            raise MachineError(
                f"Temporal refused a run ({error.status.name}); check the TEMPORAL_ variables."
            ) from None
        if not self._cut_off:
            logger.warning("Temporal does not answer (%s); waiting for it.", error.status.name)
        self._cut_off = True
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
        run, order = submission.run, Order.read(submission.document)
        refusal = (self._submissions.get(run) or submission).refusal
        record = self._store.get(run)
        if record and order.has_begun(record) and not order.has_ended(record):
            reason = _gave_up(run) if failed else refusal and refusal["reason"]
            record = await self._end(record, reason)
        await self._collect(submission, order)
        if record and order.has_ended(record):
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

    async def _collect(self, submission: Submission, order: Order) -> None:
        await self._fetch_files(submission.run, order.folder)
        self._submissions.remove(submission)
        if order.folder and self._store.get(submission.run) is None:
            BinaryBlobs(self._store.database, submission.run).drop_if_unused()
            await in_thread(Depot(Path(order.folder), self._store, submission.run).forget)

    async def _collect_leftovers(self) -> None:
        """Runs go on when their submitter dies, and the next one may find their results in the
        store without ever asking for them here."""
        for submission in self._submissions.of_ended_runs():
            order = Order.read(submission.document)
            here = order.folder is None or os.path.isdir(order.folder)
            if here and order.has_ended(self._store.get(submission.run)):
                await self._collect(submission, order)

    async def _fetch_files(self, run: str, folder: str | None) -> None:
        """A folder that is missing is made only among iterant's own."""
        home = self._store.folder.resolve()
        if folder and (os.path.isdir(folder) or Path(folder).is_relative_to(home)):
            parcels = parcels_of(self._store, run)
            await in_thread(lambda: Depot(Path(folder), self._store, run).unpack(parcels))


def _gave_up(run: str) -> str:
    return f"Workers took run {run} {MOST_ATTEMPTS} times and never finished; see their logs."
