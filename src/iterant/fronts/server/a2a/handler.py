"""The A2A methods. A task's state is always read from the store, so it outlives the process."""

import asyncio
import contextlib
import time
import uuid
import weakref
from collections.abc import AsyncGenerator, Iterator, MutableMapping
from dataclasses import replace
from typing import Any, NoReturn

from a2a import types as a2a
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler, validate_request_params
from a2a.utils import errors
from a2a.utils import task as tasks
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE, TERMINAL_TASK_STATES
from google.protobuf.json_format import MessageToDict

from iterant.errors import IterantError, UsageError
from iterant.fronts.server.a2a import messages
from iterant.fronts.server.a2a.views import AT_WORK, TaskView, state_of, timestamp
from iterant.fronts.server.job_store import UNDER_WAY, StoredJob
from iterant.fronts.server.policy import kept_on_resuming, new_job
from iterant.fronts.server.scheduler import BusyError, Scheduler

LONGEST_CONTEXT_ID = 256
# After this, the same message is no retry: a script with a fixed id is asking for a fresh result.
RETRY_SECONDS = 600


class Handler(RequestHandler):
    """The context's state holds the `policy`, the `principal` and the server's `base_url`."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        # By digest, so that a message sent again waits until the first is accepted or refused.
        self._turns: MutableMapping[str, asyncio.Lock] = weakref.WeakValueDictionary()

    @validate_request_params
    async def on_message_send(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> a2a.Task:
        run, _ = await self._accept(params, context)
        with self._scheduler.subscribe(run) as changed:
            view = self._view(run, context)
            waits = not params.configuration.return_immediately
            while waits and view.state in AT_WORK and not self._scheduler.closing:
                await self._scheduler.wait_for_change(run, changed)
                view = self._view(run, context)
        return tasks.apply_history_length(view.task(), params.configuration)

    @validate_request_params
    async def on_message_send_stream(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        run, seen = await self._accept(params, context)
        # The task as it was accepted, though a quick run may have ended since.
        view = self._view(run, context)
        accepted = replace(view, stored=replace(view.stored, state="waiting"), record=None).task()
        if seen:
            accepted.status.state = a2a.TaskState.TASK_STATE_WORKING
        yield tasks.apply_history_length(accepted, params.configuration)
        async for event in self._follow(run, seen, context):
            yield event

    @validate_request_params
    async def on_subscribe_to_task(
        self, params: a2a.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        view = self._view(params.id, context)
        if view.state in TERMINAL_TASK_STATES:
            raise errors.UnsupportedOperationError("The task has ended; get it instead.")
        seen = view.length
        yield view.task()
        # A 0.3 client reads a stream to its end before it answers, so it cannot be kept waiting.
        if view.state not in AT_WORK and context.state["method"] == "SubscribeToTask":
            with self._scheduler.subscribe(view.id) as changed:
                while not self._scheduler.closing and self._view(view.id, context) == view:
                    await self._scheduler.wait_for_change(view.id, changed)
        async for event in self._follow(view.id, seen, context):
            yield event

    @validate_request_params
    async def on_get_task(self, params: a2a.GetTaskRequest, context: ServerCallContext) -> a2a.Task:
        tasks.validate_history_length(params)
        return tasks.apply_history_length(self._view(params.id, context).task(), params)

    @validate_request_params
    async def on_cancel_task(
        self, params: a2a.CancelTaskRequest, context: ServerCallContext
    ) -> a2a.Task:
        if self._view(params.id, context).state in TERMINAL_TASK_STATES:
            raise errors.TaskNotCancelableError("The task has already ended.")
        with _as_a2a_errors():
            await self._scheduler.cancel(params.id)
        return self._view(params.id, context).task()

    @validate_request_params
    async def on_list_tasks(
        self, params: a2a.ListTasksRequest, context: ServerCallContext
    ) -> a2a.ListTasksResponse:
        tasks.validate_history_length(params)
        size = params.page_size if params.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
        tasks.validate_page_size(size)
        since = params.status_timestamp_after.ToNanoseconds()
        listing = self._scheduler.jobs.listing(
            context.state["principal"].name, _checked_context(params.context_id)
        )
        found = [
            tasks.ListTasksCursor(at, run)
            for changed, run, status in listing
            if (at := timestamp(changed).ToNanoseconds()) >= since
            and (not params.status or params.status == state_of(status))
        ]
        rest = found
        if params.page_token:
            if (last := tasks.decode_list_tasks_cursor(params.page_token)) is None:
                raise errors.InvalidParamsError("The page token is not one that this server gave.")
            rest = [each for each in found if each.sort_key() < last.sort_key()]
        views = [self._view(each.task_id, context) for each in rest[:size]]
        return a2a.ListTasksResponse(
            tasks=[
                tasks.apply_history_length(view.task(artifacts=params.include_artifacts), params)
                for view in views
            ],
            next_page_token=tasks.encode_list_tasks_cursor(rest[size - 1]) if rest[size:] else "",
            page_size=size,
            total_size=len(found),
        )

    async def _no_push(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    async def on_get_extended_agent_card(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("There is no extended card; use the public one.")

    def _view(self, run: str, context: ServerCallContext) -> TaskView:
        """Another key's task looks just like one that does not exist."""
        stored, store = self._scheduler.jobs.get(run), self._scheduler.store
        if not stored or not stored.context or stored.job.caller != context.state["principal"].name:
            raise errors.TaskNotFoundError
        return TaskView(store, stored, store.get(run), context.state["base_url"])

    async def _accept(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> tuple[str, int]:
        """The task's id, and how many entries its journal had before this message."""
        tasks.validate_history_length(params.configuration)
        if params.configuration.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        with _as_a2a_errors():
            text = messages.text_of(params.message)
            if not text.strip():
                raise UsageError("The message is empty; say what is to be done.")
            # A caller who hangs up midway must not leave the run paused.
            return await asyncio.shield(self._accept_once(params, text, context))

    async def _accept_once(
        self, params: a2a.SendMessageRequest, text: str, context: ServerCallContext
    ) -> tuple[str, int]:
        digest = messages.digest(params, context.state["principal"].name)
        async with self._turns.setdefault(digest, asyncio.Lock()):
            if run := params.message.task_id:
                return run, await self._continue(params, text, digest, context)
            return self._started_by(digest) or await self._start(params, text, digest, context), 0

    def _started_by(self, digest: str) -> str | None:
        if not (stored := self._scheduler.jobs.last_started_by(digest)):
            return None
        record = self._scheduler.store.get(stored.job.run)
        is_recent = time.time() - stored.changed(record) < RETRY_SECONDS
        return stored.job.run if is_recent or stored.status(record) in UNDER_WAY else None

    async def _start(
        self, params: a2a.SendMessageRequest, text: str, digest: str, context: ServerCallContext
    ) -> str:
        self._scheduler.require_room()
        message, principal = params.message, context.state["principal"]
        job = new_job(context.state["policy"], principal, text, messages.asked_in(params))
        if known := _checked_context(message.context_id):
            job = replace(
                job, text=messages.with_earlier_turns(self._scheduler, job.caller, known, job.text)
            )
        message.task_id, message.context_id = job.run, known or str(uuid.uuid4())
        job = replace(job, tag=message.context_id)
        history = [messages.stored_form(message, text)]
        await self._scheduler.submit(
            StoredJob(job, message.context_id, history, requests=(digest,))
        )
        return job.run

    async def _continue(
        self, params: a2a.SendMessageRequest, text: str, digest: str, context: ServerCallContext
    ) -> int:
        """The message is the answer that the run waits for, or guidance for one at work."""
        scheduler, message = self._scheduler, params.message
        view = self._view(message.task_id, context)
        if message.context_id not in ("", view.stored.context):
            raise UsageError("The task belongs to another context; leave contextId out.")
        if digest in view.stored.requests:  # or a "yes" would also answer the next question
            return view.length
        steering = view.state in AT_WORK
        if steering:
            if not scheduler.holds(view.id):
                raise BusyError("Another process is at work on the task; try again later.")
            await scheduler.pause(view.id)
            view = self._view(view.id, context)
        if view.state in TERMINAL_TASK_STATES:
            raise errors.UnsupportedOperationError(
                "The task has ended; send the message with only its contextId to start another."
            )
        job = replace(view.stored.job, scopes=context.state["principal"].scopes)
        if view.record is None:
            job = replace(job, text=f"{job.text}\n\n{text}")
        else:
            undelivered = job.answer if view.state in AT_WORK else None
            answer = "\n\n".join(filter(None, (undelivered, text)))
            job = replace(job, options=kept_on_resuming(job), answer=answer)
        message.context_id = view.stored.context
        question = [MessageToDict(asked)] if (asked := view.final_message()) else []
        history = [*view.stored.messages, *question, messages.stored_form(message, text)]
        requests = (*view.stored.requests, digest)
        await scheduler.submit(
            replace(view.stored, job=job, messages=history, requests=requests),
            check_room=not steering,
        )
        return view.length

    async def _follow(
        self, run: str, seen: int, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        """The journal from `seen` on, until the run stops. A slow reader costs no memory."""
        with self._scheduler.subscribe(run) as changed:
            while True:
                view = self._view(run, context)  # first, so that no entry comes after the end
                fresh = view.length > seen
                for entry in (
                    self._scheduler.store.entries(run, seen, kind="event") if fresh else ()
                ):
                    seen = entry.position
                    if update := view.progress(entry):
                        yield update
                if view.state not in AT_WORK:
                    break
                if self._scheduler.closing:
                    return
                await self._scheduler.wait_for_change(run, changed)
        for artifact in view.artifacts():
            yield a2a.TaskArtifactUpdateEvent(
                task_id=run, context_id=view.stored.context, artifact=artifact, last_chunk=True
            )
        yield view.update(view.status(), view.metadata())


def _checked_context(context_id: str) -> str:
    if len(context_id) > LONGEST_CONTEXT_ID or not context_id.isprintable():
        raise errors.InvalidParamsError(
            f"A contextId is at most {LONGEST_CONTEXT_ID} printable characters."
        )
    return context_id


@contextlib.contextmanager
def _as_a2a_errors() -> Iterator[None]:
    try:
        yield
    except IterantError as error:
        theirs = isinstance(error, UsageError) and not isinstance(error, BusyError)
        raise (errors.InvalidParamsError if theirs else errors.InternalError)(str(error)) from None
