"""A process that takes runs from Temporal until it is told to stop."""

import asyncio
import contextlib
import logging
import os
import shutil
import threading
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from iterant import keys
from iterant.api import history
from iterant.api.launch import Job, LocalRunner
from iterant.api.models import ModelPool
from iterant.engine import codec
from iterant.errors import IterantError, MachineError, UsageError
from iterant.fronts.fleet.bundles import KIND, Bundle, WorkspaceCopy, bundles_of
from iterant.fronts.fleet.queue import ACTIVITY, Queue, RunWorkflow, WorkflowInput
from iterant.fronts.fleet.remote_job import RemoteJob
from iterant.fronts.handover import has_begun
from iterant.store.runs import Entry, Lease, Record, Store
from iterant.store.submissions import Submission, Submissions
from iterant.threads import in_thread

GRACE_SECONDS = 5  # for runs to end, before a stopping worker hands them on
WATCH_SECONDS = 10
TRIES = 3  # before a fault of a worker's machine is reported to the submitter
POLL_SECONDS = 0.25
# A resumed run does not repeat these, so the files must be stored as they left them.
_TOUCH_FILES = {"step", "files", "checkpoint"}
logger = logging.getLogger("iterant.worker")


@dataclass(frozen=True)
class _Shared:
    """What a worker's runs share."""

    store: Store
    scratch: Path
    config: str | None
    pool: ModelPool = field(default_factory=dict)


async def work(
    address: str, store: Store, *, jobs: int, config: str | None, stop: asyncio.Event
) -> None:
    queue = await Queue.open(address, store)
    # It logs a traceback for each run that is handed on, which is told here in a line.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
    with _scratch(store) as scratch:
        shared = _Shared(store, scratch, config)

        @activity.defn(name=ACTIVITY)
        async def take(call: WorkflowInput) -> None:
            await _take(shared, call)

        worker = Worker(
            queue.client,
            task_queue=queue.name,
            workflows=[RunWorkflow],
            activities=[take],
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_cached_workflows=0,  # so that no workflow waits for a worker that has died
            max_concurrent_activities=jobs,
            # Each poll that a paused worker has open swallows a task until that times out.
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
            max_heartbeat_throttle_interval=timedelta(seconds=min(store.lease_seconds / 6, 5)),
            graceful_shutdown_timeout=timedelta(seconds=GRACE_SECONDS),
        )
        try:
            async with worker:
                logger.info("Taking runs from %s, %d at a time.", store.database.name, jobs)
                await _watch(queue, stop)
                logger.info("Stopping; runs that do not end in %ds are handed on.", GRACE_SECONDS)
        except RuntimeError as error:
            raise MachineError(
                f"Temporal at {address} refuses this worker; check the TEMPORAL_ variables."
            ) from error
        finally:
            for model in shared.pool.values():
                await model.close()


async def _watch(queue: Queue, stop: asyncio.Event) -> None:
    """Until the stop. The client tries for ever in silence, so say when Temporal is away."""
    away = False
    while not stop.is_set():
        was_away, away = away, True
        with contextlib.suppress(RPCError, TimeoutError):
            await asyncio.wait_for(queue.has_workers(), WATCH_SECONDS)
            away = False
        if away != was_away:
            logger.info(
                "Temporal does not answer; waiting for it." if away else "Temporal is back."
            )
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), WATCH_SECONDS)


async def _take(shared: _Shared, call: WorkflowInput) -> None:
    """What is raised here goes into Temporal's history, so it says nothing of the run."""
    submissions, submission = Submissions(shared.store.database), None
    try:
        submission = submissions.get(call.run)
        if submission and submission.ticket == call.ticket:
            await _with_heartbeats(shared, submission, call.lease_seconds)
        return
    except Exception as error:
        known = isinstance(error, IterantError)
        reason = str(error) if known else f"A worker failed with {type(error).__name__}: {error}"
        reason, usage = keys.redact(reason, keys.known_secrets()), isinstance(error, UsageError)
        logger.error("Run %s: %s", call.run, reason)
    if submission and (usage or activity.info().attempt >= TRIES):
        with contextlib.suppress(MachineError):
            submissions.refuse(submission, {"reason": reason, "usage": usage})
            return
    raise ApplicationError("The worker failed; its log says how.")


async def _with_heartbeats(shared: _Shared, submission: Submission, lease_seconds: float) -> None:
    attempt, began = _Attempt(shared, submission), time.monotonic()
    task = asyncio.create_task(attempt.run())
    try:
        while not (await asyncio.wait([task], timeout=min(lease_seconds / 6, 1)))[0]:
            activity.heartbeat()
    except asyncio.CancelledError:
        # Unless the run itself was cancelled, it is another worker's now, and must not end here.
        why = activity.cancellation_details()
        try:
            if not (why and why.cancel_requested):
                attempt.abandon()
                logger.info("Run %s is left to another worker.", submission.run)
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
        raise
    if record := task.result():
        seconds = time.monotonic() - began
        logger.info("Run %s: %s, after %.1fs here.", record.id, record.status, seconds)


@contextlib.contextmanager
def _scratch(store: Store) -> Iterator[Path]:
    """This worker's folder, inside the store's, which the sandbox hides. Dead workers' go."""
    top = store.folder.resolve() / "workers"
    store.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    top.mkdir(mode=0o700, exist_ok=True)

    def clear(folder: Path) -> None:
        for workspace in list(folder.glob("*")):
            WorkspaceCopy(workspace, store, "").remove()
        shutil.rmtree(folder, ignore_errors=True)
        folder.with_suffix(".lock").unlink(missing_ok=True)

    for folder in filter(Path.is_dir, list(top.iterdir())):
        with contextlib.suppress(Timeout), FileLock(folder.with_suffix(".lock"), timeout=0):
            clear(folder)
    own = top / Store.new_id()
    with FileLock(own.with_suffix(".lock")):
        own.mkdir()
        try:
            yield own
        finally:
            clear(own)


class _RunStore(Store):
    """The store, as a run sees it that works on a copy of the submitter's workspace."""

    def __init__(
        self, store: Store, submission: Submission, remote: RemoteJob, record: Record | None
    ) -> None:
        super().__init__(store.database, store.folder)
        self.seen = _position(record)
        self.lease: Lease | None = None
        self.copy: WorkspaceCopy | None = None
        self.bundles: list[Bundle] = []
        self.unlisted: list[Bundle] = []  # the last of `bundles`, which the journal lacks
        self._submission = submission
        self._remote = remote
        self._packing = threading.Lock()

    def get(self, run: str) -> Record | None:
        record = super().get(run)
        if record is None or self.copy is None:
            return record
        return replace(record, settings=record.settings | {"dir": str(self.copy.root)})

    def create(
        self,
        run: str,
        title: str,
        settings: dict[str, Any],
        tag: str | None = None,
        label: str | None = None,
    ) -> Lease:
        self._require_wanted()
        self.lease = super().create(run, title, self._as_submitted(settings), tag, label)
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
        return settings | {"dir": self._remote.folder} if self.copy else settings

    def append(self, lease: Lease, entries: Sequence[Entry]) -> None:
        with self._packing:
            super().append(lease, self._with_bundles(entries))
            self.unlisted = []

    def release(
        self, lease: Lease, status: str, outcome: dict[str, Any], entries: Sequence[Entry]
    ) -> None:
        with self._packing:
            super().release(lease, status, outcome, self._with_bundles(entries))

    def _with_bundles(self, entries: Sequence[Entry]) -> list[Entry]:
        if self.copy and any(entry.kind in _TOUCH_FILES for entry in entries):
            last, new = self.bundles[-1], self.copy.pack(self.bundles)
            if new.snapshots or (new.now, new.empty_folders) != (last.now, last.empty_folders):
                self.bundles.append(new)
                self.unlisted.append(new)
        elapsed = entries[0].elapsed if entries else 0.0
        return [*(Entry(KIND, codec.dump(p), elapsed=elapsed) for p in self.unlisted), *entries]


class _Attempt:
    """One worker's turn at a submission."""

    def __init__(self, shared: _Shared, submission: Submission) -> None:
        self._shared = shared
        self._submission = submission
        self._remote = RemoteJob.load(submission.document)
        self._run_store: _RunStore | None = None

    async def run(self) -> Record | None:
        """Until the job has ended, here or elsewhere, or has been withdrawn."""
        store, remote, run = self._shared.store, self._remote, self._submission.run
        while not remote.has_ended(record := store.get(run)):
            if not _is_wanted(store, self._submission):
                break
            if record and record.status == "running":
                await asyncio.sleep(POLL_SECONDS)  # its last worker still has the lease
            elif record and has_begun(record, remote.fence) and record.cancel_requested:
                history.cancel(store, record)
            else:
                await self._work(record)
        return record

    def abandon(self) -> None:
        """From now on it writes nothing, not even its end, and another worker may go on."""
        if self._run_store and self._run_store.lease:
            self._shared.store.abandon(self._run_store.lease)

    async def _work(self, record: Record | None) -> None:
        store = self._shared.store
        self._run_store = run_store = _RunStore(store, self._submission, self._remote, record)
        job = self._with_config(self._remote.job_left(record), record)
        async with self._workspace(run_store) as folder:
            if folder:
                job = replace(job, options=job.options | {"dir": str(folder)})
            try:
                await LocalRunner(run_store, self._shared.pool).run(job)
            except UsageError:
                now = store.get(job.run)
                # Otherwise the fault is only that another worker was quicker.
                if _position(now) == run_store.seen and not (now and now.status == "running"):
                    raise

    def _with_config(self, job: Job, record: Record | None) -> Job:
        """A config may hold keys, so it does not travel."""
        named = job.options.get("config") or (record and record.settings["config"])
        if not named:
            return job
        config = self._shared.config or named
        if not os.path.isfile(config):
            raise UsageError(
                f"A worker has no {config}; copy it there, or start the worker with --config FILE."
            )
        return replace(job, options=job.options | {"config": config})

    @contextlib.asynccontextmanager
    async def _workspace(self, run_store: _RunStore) -> AsyncIterator[Path | None]:
        """A new folder each time: a paused worker on this machine may yet write to its own."""
        remote, store, run = self._remote, self._shared.store, self._submission.run
        if remote.folder is None:
            yield None
            return
        run_store.bundles = bundles_of(store, run)
        listed = {bundle.name for bundle in run_store.bundles}
        if remote.parcel and remote.parcel.name not in listed:
            run_store.bundles.append(remote.parcel)
            run_store.unlisted.append(remote.parcel)
        if not run_store.bundles:
            raise UsageError(f"The files of run {run} are on another machine; resume it there.")
        run_store.copy = copy = WorkspaceCopy(self._shared.scratch / Store.new_id(), store, run)
        try:
            await in_thread(lambda: copy.unpack(run_store.bundles))
            yield copy.root
        finally:
            await in_thread(copy.remove)


def _is_wanted(store: Store, submission: Submission) -> bool:
    current = Submissions(store.database).get(submission.run)
    return current is not None and current.ticket == submission.ticket and not current.cancelled


def _position(record: Record | None) -> tuple[int, int]:
    return (record.fence, record.length) if record else (0, 0)
