"""The real command, stopped and started again."""

import json
import signal
import socket
import threading
from contextlib import ExitStack

import pytest
from support.a2a_caller import Caller, said, state
from support.chat_server import ChatServer, Turn
from support.command import finish, model_flags, run_iterant, start_iterant, wait_until

TASK = 'Write a tagline | contains "bread"'
CONFIG = "server: {strategy: iterate, concurrent_runs: 1}"
INFERRED = {"criteria": ["under 9 words", 'contains "bread"', "no digits"]}


@pytest.fixture
def command(tmp_path):
    with ExitStack() as stack:

        def start(*arguments):
            process = start_iterant(*arguments, "--port", 0, "--json", cwd=tmp_path)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process, Caller(json.loads(process.stdout.readline())["url"])

        yield start


def test_tasks_outlive_a_kill(command, tmp_path):
    (tmp_path / "iterant.yml").write_text(CONFIG)
    script = [INFERRED, "Good cakes", Turn(hang=True), "Good bread", "Rye bread", "Warm bread"]
    with ChatServer(script) as model:
        process, before = command("serve", *model_flags(model))
        waiting = before.send("Write a slogan")["id"]
        at_work, queued = before.start(TASK), before.start(TASK)
        model.wait_for(3)
        process.send_signal(signal.SIGKILL)
        process.wait()

        process, after = command("serve", *model_flags(model))
        model.wait_for(5)  # with no request to prompt it
        assert [said(after.wait(task)) for task in (at_work, queued)] == ["Good bread", "Rye bread"]
        assert after.get(at_work)["metadata"]["iterant"]["iterations"] == 2
        assert state(after.get(waiting)) == "input-required"
        assert said(after.send("yes", task=waiting)) == "Warm bread"
        assert len(model.requests) == len(script)  # only the call that was cut off was made again
        process.send_signal(signal.SIGINT)
        ran = finish(process)
    assert ran.code == 130 and "Going on with 2 unfinished runs" in ran.err


def test_an_orderly_stop_cancels_nothing(serve):
    before = serve(["Good cakes", Turn(hang=True), "Good bread"], CONFIG)
    task, dropped = before.start(TASK), before.start(TASK)
    before.call("tasks/cancel", id=dropped)
    before.model.wait_for(2)
    with before.stream("tasks/resubscribe", id=task) as events:
        assert state(next(events)) == "working"
        before.stop()
        assert not any(event["final"] for event in events)
    after = serve(before.model)
    assert said(after.wait(task)) == "Good bread"
    assert state(after.get(dropped)) == "canceled"


def test_a_second_server_follows_and_cancels_the_firsts_task(serve):
    first = serve([Turn(hang=True)])
    task = first.start("Think for ever")
    first.model.wait_for(1)
    second = serve(first.model)
    assert state(second.call("tasks/cancel", id=task)) == "canceled"
    assert state(first.wait(task)) == "canceled" and len(first.model.requests) == 1


def test_a_server_that_leaves_does_not_undo_anothers_work(serve):
    go = threading.Event()
    first = serve(lambda body: go.wait(120) and "Cake", CONFIG)
    task = first.start(f"{TASK} | max:1")
    first.model.wait_for(1)
    second = serve(first.model)
    assert state(second.get(task)) == "working"
    second.stop()
    go.set()
    wait_until(lambda: first.store.get(task).status == "max_iterations")
    assert state(first.get(task)) == "failed"


def test_ui_serves_the_page_and_no_a2a(command):
    _, page = command("ui")
    assert page.http.get("/", follow_redirects=True).headers["Content-Type"].startswith("text/html")
    assert page.http.get("/ui/api/runs").json()["runs"] == []
    assert page.http.get("/.well-known/agent-card.json").status_code == 404


def test_the_page_starts_and_resumes_a_run(serve):
    page = serve(["Cake", "Bread and bread"], keyed=False)
    form = {"strategy": "iterate", "text": TASK, "max_iterations": 1}
    run = page.http.post("/ui/api/runs", json=form).json()["run"]

    def ends_as(status):
        return wait_until(lambda: page.store.get(run).status == status)

    ends_as("max_iterations")
    refused = page.http.post(f"/ui/api/runs/{run}/resume", json={})
    assert refused.status_code == 400 and "reached its limit" in refused.json()["error"]
    assert page.http.post(f"/ui/api/runs/{run}/resume", json={"max_iterations": 9}).is_success
    ends_as("done")


@pytest.mark.parametrize(
    ("flags", "refusal"),
    [
        (["--host", "0.0.0.0"], "needs keys; set ITERANT_TOKEN"),
        (["--port", "TAKEN"], "Cannot listen on"),
        (["--port", "0", "--model", "opnai:x"], "did you mean openai"),
    ],
)
def test_it_refuses_to_start_with_one_sentence(tmp_path, flags, refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = [taken.getsockname()[1] if flag == "TAKEN" else flag for flag in flags]
        ran = run_iterant("serve", *flags, cwd=tmp_path)
    assert (ran.code, ran.err.count("\n")) == (2, 1) and refusal in ran.err
