"""One worker's turn at a submission."""

import asyncio
import contextlib
import os
import threading
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from iterant.api import history
from iterant.api.launch import Job, LocalRunner
from iterant.api.models import ModelPool
from iterant.engine import codec
from iterant.errors import UsageError
from iterant.fronts.fleet.orders import Order
from iterant.fronts.fleet.parcels import KIND, Depot, Parcel, parcels_of
from iterant.store.runs import Entry, Lease, Record, Store
from iterant.store.submissions import Submission, Submissions
from iterant.threads import in_thread

POLL_SECONDS = 0.25
# A resumed run does not repeat these, so the files must be stored as they left them.
_TOUCH_FILES = {"step", "files", "checkpoint"}


@dataclass(frozen=True)
class Bench:
    """What a worker's runs share."""

    store: Store
    scratch: Path
    config: str | None
    pool: ModelPool = field(default_factory=dict)


class _Visit(Store):
    """The store, as a run sees it that works on a copy of the submitter's workspace."""

    def __init__(
        self, store: Store, submission: Submission, order: Order, record: Record | None
    ) -> None:
        super().__init__(store.database, store.folder)
        self.seen = _place(record)
        self.lease: Lease | None = None
        self.depot: Depot | None = None
        self.parcels: list[Parcel] = []
        self.unlisted: list[Parcel] = []  # the last of `parcels`, which the journal lacks
        self._submission = submission
        self._order = order
        self._packing = threading.Lock()

    def get(self, run: str) -> Record | None:
        record = super().get(run)
        if record is None or self.depot is None:
            return record
        return replace(record, settings=record.settings | {"dir": str(self.depot.root)})

    def create(
        self, run: str, title: str, settings: dict[str, Any], tag: str | None = None
    ) -> Lease:
        self._require_wanted()
        self.lease = super().create(run, title, self._as_submitted(settings), tag)
        return self.lease

    def claim(self, record: Record, settings: dict[str, Any]) -> Lease:
        # The files were fetched for the journal as it was. If it has grown, they are behind.
        if (record.fence, record.length) != self.seen:
            raise UsageError(f"Run {record.id} has changed hands.")
        self._require_wanted()
        self.lease = super().claim(record, self._as_submitted(settings))
        return self.lease

    def _require_wanted(self) -> None:
        """Fetching a workspace takes long enough for a submitter to give up."""
        if not _is_wanted(self, self._submission):
            raise UsageError(f"Run {self._submission.run} was cancelled before it began.")

    def _as_submitted(self, settings: dict[str, Any]) -> dict[str, Any]:
        return settings | {"dir": self._order.folder} if self.depot else settings

    def append(self, lease: Lease, entries: Sequence[Entry]) -> None:
        with self._packing:
            super().append(lease, self._with_parcels(entries))
            self.unlisted = []

    def release(
        self, lease: Lease, status: str, outcome: dict[str, Any], entries: Sequence[Entry]
    ) -> None:
        with self._packing:
            super().release(lease, status, outcome, self._with_parcels(entries))

    def _with_parcels(self, entries: Sequence[Entry]) -> list[Entry]:
        if self.depot and any(entry.kind in _TOUCH_FILES for entry in entries):
            last, new = self.parcels[-1], self.depot.pack(self.parcels)
            if new.snapshots or (new.now, new.empty_folders) != (last.now, last.empty_folders):
                self.parcels.append(new)
                self.unlisted.append(new)
        elapsed = entries[0].elapsed if entries else 0.0
        return [*(Entry(KIND, codec.dump(p), elapsed=elapsed) for p in self.unlisted), *entries]


class Attempt:
    def __init__(self, bench: Bench, submission: Submission) -> None:
        self._bench = bench
        self._submission = submission
        self._order = Order.read(submission.document)
        self._visit: _Visit | None = None

    async def run(self) -> Record | None:
        """Until the order has ended, here or elsewhere, or has been withdrawn."""
        store, order, run = self._bench.store, self._order, self._submission.run
        while not order.has_ended(record := store.get(run)):
            if not _is_wanted(store, self._submission):
                break
            if record and record.status == "running":
                await asyncio.sleep(POLL_SECONDS)  # its last worker still has the lease
            elif record and order.has_begun(record) and record.cancel_requested:
                history.cancel(store, record)
            else:
                await self._work(record)
        return record

    def abandon(self) -> None:
        """From now on it writes nothing, not even its end, and another worker may go on."""
        if self._visit and self._visit.lease:
            self._bench.store.abandon(self._visit.lease)

    async def _work(self, record: Record | None) -> None:
        store = self._bench.store
        self._visit = visit = _Visit(store, self._submission, self._order, record)
        job = self._with_config(self._order.job_left(record), record)
        async with self._workspace(visit) as folder:
            if folder:
                job = replace(job, options=job.options | {"dir": str(folder)})
            try:
                await LocalRunner(visit, self._bench.pool).run(job)
            except UsageError:
                now = store.get(job.run)
                # Otherwise the fault is only that another worker was quicker.
                if _place(now) == visit.seen and not (now and now.status == "running"):
                    raise

    def _with_config(self, job: Job, record: Record | None) -> Job:
        """A config may hold keys, so it does not travel."""
        named = job.options.get("config") or (record and record.settings["config"])
        if not named:
            return job
        config = self._bench.config or named
        if not os.path.isfile(config):
            raise UsageError(
                f"A worker has no {config}; copy it there, or start the worker with --config FILE."
            )
        return replace(job, options=job.options | {"config": config})

    @contextlib.asynccontextmanager
    async def _workspace(self, visit: _Visit) -> AsyncIterator[Path | None]:
        """A new folder each time: a paused worker on this machine may yet write to its own."""
        order, store, run = self._order, self._bench.store, self._submission.run
        if order.folder is None:
            yield None
            return
        visit.parcels = parcels_of(store, run)
        if order.parcel and order.parcel.name not in {parcel.name for parcel in visit.parcels}:
            visit.parcels.append(order.parcel)
            visit.unlisted.append(order.parcel)
        if not visit.parcels:
            raise UsageError(f"The files of run {run} are on another machine; resume it there.")
        visit.depot = depot = Depot(self._bench.scratch / Store.new_id(), store, run)
        try:
            await in_thread(lambda: depot.unpack(visit.parcels))
            yield depot.root
        finally:
            await in_thread(depot.remove)


def _is_wanted(store: Store, submission: Submission) -> bool:
    standing = Submissions(store.database).get(submission.run)
    return standing is not None and standing.ticket == submission.ticket and not standing.cancelled


def _place(record: Record | None) -> tuple[int, int]:
    return (record.fence, record.length) if record else (0, 0)
