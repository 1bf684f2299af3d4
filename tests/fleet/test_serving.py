"""`iterant serve --temporal`: the server takes tasks, and a worker does them."""

import json
from contextlib import ExitStack

import pytest
from support.a2a_caller import Caller, said, state
from support.chat_server import ChatServer, Turn
from support.command import model_flags, start_iterant

INFERRED = {"criteria": ["under 9 words", 'contains "bread"', "no digits"]}


@pytest.fixture
def serve(fleet):
    with ExitStack() as stack:

        def start(model):
            flags = ["--port", 0, "--json", "--temporal", fleet.address, *model_flags(model)]
            process = start_iterant("serve", *flags, cwd=fleet.folder, **fleet.variables)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process, Caller(json.loads(process.stdout.readline())["url"])

        yield start


def test_a_task_asks_outlives_its_server_and_can_be_cancelled(fleet, serve):
    worker = fleet.worker()
    with ChatServer([INFERRED, Turn("Warm bread", delay=1), Turn(hang=True)]) as model:
        process, before = serve(model)
        asking = before.send("Write a slogan", strategy="iterate")
        assert state(asking) == "input-required"
        before.start("yes", task=asking["id"])
        model.wait_for(2)
        process.kill()
        process.wait()

        _, after = serve(model)
        assert said(after.wait(asking["id"])) == "Warm bread"
        hanging = after.start("Think for ever")
        model.wait_for(3)
        assert state(after.call("tasks/cancel", id=hanging)) == "canceled"
    assert len(model.requests) == 3
    assert f"Run {asking['id']}: done" in worker.log
