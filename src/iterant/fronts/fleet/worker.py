"""A process that takes runs from Temporal until it is told to stop."""

import asyncio
import contextlib
import logging
import shutil
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from filelock import FileLock, Timeout
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from iterant import keys
from iterant.errors import IterantError, MachineError, UsageError
from iterant.fronts.fleet.attempt import Attempt, Bench
from iterant.fronts.fleet.parcels import Depot
from iterant.fronts.fleet.queue import ACTIVITY, Call, Queue, RunWorkflow
from iterant.store.runs import Store
from iterant.store.submissions import Submission, Submissions

GRACE_SECONDS = 5  # for runs to end, before a stopping worker hands them on
WATCH_SECONDS = 10
TRIES = 3  # before a fault of a worker's machine is reported to the submitter
logger = logging.getLogger("iterant.worker")


async def work(
    address: str, store: Store, *, jobs: int, config: str | None, stop: asyncio.Event
) -> None:
    queue = await Queue.open(address, store)
    # It logs a traceback for each run that is handed on, which is told here in a line.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
    with _scratch(store) as scratch:
        bench = Bench(store, scratch, config)

        @activity.defn(name=ACTIVITY)
        async def take(call: Call) -> None:
            await _take(bench, call)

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
            for model in bench.pool.values():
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


async def _take(bench: Bench, call: Call) -> None:
    """What is raised here goes into Temporal's history, so it says nothing of the run."""
    submissions, submission = Submissions(bench.store.database), None
    try:
        submission = submissions.get(call.run)
        if submission and submission.ticket == call.ticket:
            await _beating(bench, submission, call.lease_seconds)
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


async def _beating(bench: Bench, submission: Submission, patience: float) -> None:
    attempt, began = Attempt(bench, submission), time.monotonic()
    task = asyncio.create_task(attempt.run())
    try:
        while not (await asyncio.wait([task], timeout=min(patience / 6, 1)))[0]:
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
            Depot(workspace, store, "").remove()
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
