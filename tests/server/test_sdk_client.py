"""Protocol 1.0, through the SDK's own client."""

import uuid

import httpx
import pytest
from a2a import types as a2a
from a2a.client import ClientConfig, create_client
from a2a.utils import errors
from support.chat_server import Turn

State = a2a.TaskState


@pytest.fixture
async def connect():
    async with httpx.AsyncClient(timeout=120, trust_env=False, verify=False) as http:
        yield lambda served, **how: create_client(
            served.url, ClientConfig(httpx_client=http, **how)
        )


def asking(text, metadata=None, **ids):
    parts, role = [a2a.Part(text=text)], a2a.Role.ROLE_USER
    message = a2a.Message(
        message_id=str(uuid.uuid4()), role=role, parts=parts, metadata=metadata, **ids
    )
    return a2a.SendMessageRequest(message=message)


async def send(client, *arguments, **ids):
    return [event async for event in client.send_message(asking(*arguments, **ids))]


async def test_a_stream_shows_each_attempt_and_ends_on_the_one_that_passed(serve, connect):
    client = await connect(serve(["Good cakes", "Good bread"]))
    first, *middle, artifact, last = await send(
        client, 'Write a tagline | contains "bread"', {"strategy": "iterate"}
    )
    assert first.task.status.state == State.TASK_STATE_SUBMITTED
    lines = [event.status_update.status.message.parts[0].text for event in middle]
    assert [line.partition(":")[0] for line in lines] == [
        *("Criteria", "Iteration 1 of 5", "Not met"),
        *("Iteration 2 of 5", "Every criterion is met"),
    ]
    assert artifact.artifact_update.artifact.parts[0].text == "Good bread"
    assert last.status_update.status.state == State.TASK_STATE_COMPLETED
    assert last.status_update.metadata["iterant"]["verified"] is True
    task = await client.get_task(a2a.GetTaskRequest(id=first.task.id))
    assert list(task.artifacts) == [artifact.artifact_update.artifact]


async def test_a_subscriber_sees_the_cancel(serve, connect):
    served = serve([Turn(hang=True)])
    client = await connect(served, streaming=False, polling=True)
    (reply,) = await send(client, "Think for ever")
    served.model.wait_for(1)
    events = (await connect(served)).subscribe(a2a.SubscribeToTaskRequest(id=reply.task.id))
    assert (await anext(events)).task.status.state == State.TASK_STATE_WORKING
    cancelled = await client.cancel_task(a2a.CancelTaskRequest(id=reply.task.id))
    assert cancelled.status.state == State.TASK_STATE_CANCELED
    assert [e.status_update.status.state async for e in events] == [State.TASK_STATE_CANCELED]
    assert served.store.get(reply.task.id).status == "cancelled"
    with pytest.raises(errors.TaskNotCancelableError):
        await client.cancel_task(a2a.CancelTaskRequest(id=reply.task.id))


async def test_a_subscriber_to_a_waiting_task_sees_it_go_on(serve, connect):
    criteria = {"criteria": ["under 9 words", 'contains "bread"', "no digits"]}
    client = await connect(serve([criteria, "Good bread"]))
    first, *_, asked = await send(client, "Write a tagline", {"strategy": "iterate"})
    assert asked.status_update.status.state == State.TASK_STATE_INPUT_REQUIRED
    events = client.subscribe(a2a.SubscribeToTaskRequest(id=first.task.id))
    assert (await anext(events)).task.status.state == State.TASK_STATE_INPUT_REQUIRED
    await send(client, "yes", task_id=first.task.id)
    *_, last = [event async for event in events]
    assert last.status_update.status.state == State.TASK_STATE_COMPLETED


async def test_tasks_are_listed_newest_first_in_pages(serve, connect):
    client = await connect(serve(), streaming=False)
    ids = [(await send(client, "Hello", context_id=name))[0].task.id for name in "aaba"]
    first = await client.list_tasks(a2a.ListTasksRequest(context_id="a", page_size=2))
    rest = await client.list_tasks(
        a2a.ListTasksRequest(context_id="a", page_size=2, page_token=first.next_page_token)
    )
    assert [task.id for task in (*first.tasks, *rest.tasks)] == [ids[3], ids[1], ids[0]]
    assert (first.total_size, rest.next_page_token) == (3, "")
    failed = await client.list_tasks(a2a.ListTasksRequest(status=State.TASK_STATE_FAILED))
    assert not failed.tasks


async def test_errors_arrive_as_the_protocols_own(serve, connect):
    client = await connect(serve(), streaming=False)
    (done,) = await send(client, "Hello")
    with pytest.raises(errors.TaskNotFoundError):
        await client.get_task(a2a.GetTaskRequest(id="no\0such"))
    with pytest.raises(errors.UnsupportedOperationError, match="has ended"):
        await send(client, "More", task_id=done.task.id)
    with pytest.raises(errors.InvalidParamsError, match="strategy must be one of"):
        await send(client, "Hello", {"strategy": "check"})
    hook = a2a.TaskPushNotificationConfig(task_id=done.task.id, url="http://localhost/hook")
    with pytest.raises(errors.PushNotificationNotSupportedError):
        await client.create_task_push_notification_config(hook)
