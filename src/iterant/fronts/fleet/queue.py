"""A store's queue in Temporal, and the workflow that each submission gets.

A workflow holds two ids and one activity, and an activity's retries add nothing to its history.
So no history grows with the work, the number of takeovers or the size of a batch.
"""

import asyncio
import functools
import re
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowHandle
from temporalio.common import RetryPolicy, WorkflowIDConflictPolicy
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from iterant import keys
from iterant.errors import MachineError, UsageError
from iterant.store.runs import Store
from iterant.store.submissions import Submission

ACTIVITY = "iterant.work"
MOST_ATTEMPTS = 20  # so that a run that kills its worker cannot go on doing so
CONNECT_SECONDS = 20
_ADDRESS = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):(\d{1,5})", re.ASCII)


@dataclass(frozen=True)
class WorkflowInput:
    """All that Temporal learns of a job."""

    run: str
    ticket: str
    lease_seconds: float


@workflow.defn(name="iterant.run")
class RunWorkflow:
    @workflow.run
    async def run(self, call: WorkflowInput) -> None:
        await workflow.execute_activity(
            ACTIVITY,
            call,
            start_to_close_timeout=timedelta(days=365),  # the run has its own limit
            heartbeat_timeout=timedelta(seconds=call.lease_seconds),
            retry_policy=RetryPolicy(
                maximum_interval=timedelta(seconds=30), maximum_attempts=MOST_ATTEMPTS
            ),
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )


Handle = WorkflowHandle[RunWorkflow, None]


class Queue:
    def __init__(self, client: Client, store: Store) -> None:
        self.client = client
        # Named for the store, so that no worker is given a run that it could not read.
        self.name = f"iterant-{store.database.identity}"
        self.had_workers = False
        self._lease_seconds = store.lease_seconds

    @classmethod
    async def open(cls, address: str, store: Store) -> "Queue":
        found = _ADDRESS.fullmatch(address := address.strip())
        if not found or not 0 < int(found[1]) < 65536:  # not repeated: it may hold a password
            raise UsageError("--temporal takes HOST:PORT, such as localhost:7233.")
        if store.database.dialect == "sqlite" and store.database.path is None:
            raise UsageError("Workers cannot reach a store in memory; set ITERANT_STORE.")
        try:
            # A profile in Temporal's own file may hold the key to some other server.
            settings = ClientConfig.load_client_connect_config(disable_file=True)
            settings["target_host"] = address
            async with asyncio.timeout(CONNECT_SECONDS):
                queue = cls(await Client.connect(**settings, runtime=_runtime()), store)
                queue.had_workers = await queue.has_workers()
        except (RPCError, RuntimeError, OSError, ValueError) as error:
            raise _explained(address, error) from None
        return queue

    async def start(self, submission: Submission) -> Handle:
        """Safe to repeat: a workflow that is started again finds in the store what was done."""
        return await self.client.start_workflow(
            RunWorkflow.run,
            WorkflowInput(submission.run, submission.ticket, self._lease_seconds),
            id=_workflow_id(submission),
            task_queue=self.name,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        )

    def handle(self, submission: Submission) -> Handle:
        return self.client.get_workflow_handle_for(RunWorkflow.run, _workflow_id(submission))

    async def has_workers(self) -> bool:
        request = DescribeTaskQueueRequest(
            namespace=self.client.namespace,
            task_queue=TaskQueue(name=self.name),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        return bool((await self.client.workflow_service.describe_task_queue(request)).pollers)


@functools.cache
def _runtime() -> Runtime:
    """The usual one prints its own log, in colour, over whatever is on the terminal."""
    return Runtime(telemetry=TelemetryConfig(logging=None))


def _workflow_id(submission: Submission) -> str:
    return f"iterant-{submission.run}-{submission.ticket}"


def _explained(address: str, error: Exception) -> Exception:
    # The client wraps the cause in its own types, with the plainest words last.
    words = [str(error), *re.findall(r'"([^"]+)"', str(error))][-1]
    cause = keys.redact(" ".join(words.split()), keys.known_secrets())[:200].rstrip(".")
    if isinstance(error, RPCError) and error.status == RPCStatusCode.NOT_FOUND:
        return UsageError(f"Temporal at {address} says: {cause}; correct TEMPORAL_NAMESPACE.")
    return MachineError(
        f"Temporal at {address} cannot be used ({cause or 'no answer'}); "
        "check the server, the address and any TEMPORAL_ variables."
    )
