"""Workers and servers that die, hang or stop in the middle of a run."""

import asyncio
import contextlib
import signal
import threading

import pytest
from support import services
from support.chat_server import ChatServer, Turn, call
from support.fleet import job, until
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

import iterant.fronts.fleet
from iterant.errors import MachineError
from iterant.fronts.fleet import queue
from iterant.store.submissions import Submissions

SHORT = ["under 3 words"]


def starts(store, run):
    return [e.data["event"] for e in store.entries(run, kind="event")].count("RunStarted")


async def test_a_run_goes_on_with_its_files_when_its_worker_stops_or_dies(
    fleet, runner, store, tmp_path
):
    (project := tmp_path / "project").mkdir()
    (project / "log").write_text("start\n")
    steps = [
        call("shell", command="echo one >> log; mkdir out"),
        Turn(hang=True),
        call("shell", command="echo two >> log"),
        Turn(hang=True),
        call("shell", command="cp log out/log"),
        "Done.",
    ]
    first = fleet.worker()
    with ChatServer(steps) as server:
        asked = job(server, dir=str(project), checks=["grep two out/log"])
        task = asyncio.create_task(runner.run(asked))
        await until(lambda: len(server.requests) == 2)
        first.process.send_signal(signal.SIGTERM)
        second = fleet.worker()
        await until(lambda: len(server.requests) == 4)
        second.kill()
        assert list(second.home.glob("workers/*/*/log"))
        fleet.worker(ITERANT_HOME=str(second.home))
        outcome = await task
    assert (outcome.status, outcome.usage.calls, starts(store, asked.run)) == ("done", 4, 3)
    assert (project / "out/log").read_text() == "start\none\ntwo\n"
    assert first.process.wait() == 0
    assert list(tmp_path.glob("worker*/workers/*/*")) == []


async def test_a_paused_worker_writes_nothing_once_its_run_is_taken(fleet, runner, store, tmp_path):
    (project := tmp_path / "project").mkdir()
    sleeper, go_on = fleet.worker(), threading.Event()

    def script(body):
        if len(server.requests) == 1:
            sleeper.pause()  # the answer is waiting for it when it wakes
            return call("write_file", path="by", content="the sleeper")
        if len(server.requests) == 2:
            return call("write_file", path="by", content="its heir")
        go_on.wait(120)
        return "Done."

    with ChatServer(script) as server:
        asked = job(server, dir=str(project), checks=["test -f by"])
        task = asyncio.create_task(runner.run(asked))
        await until(lambda: server.requests)
        fleet.worker(ITERANT_HOME=str(sleeper.home))  # on the same machine
        await until(lambda: len(server.requests) == 3)
        before = store.entries(asked.run)
        sleeper.wake()
        await until(lambda: "left to another worker" in sleeper.log)
        await until(lambda: len(list(sleeper.home.glob("workers/*/*"))) == 1)
        assert (store.entries(asked.run), store.get(asked.run).status) == (before, "running")
        go_on.set()
        outcome = await task
    assert (outcome.status, outcome.usage.calls, len(server.requests)) == ("done", 2, 3)
    assert (project / "by").read_text() == "its heir"


async def test_a_cancel_that_a_dead_worker_never_heard_still_holds(fleet, runner, store):
    first = fleet.worker()
    with ChatServer([Turn(hang=True), "a pear"]) as server:
        task = asyncio.create_task(runner.run(asked := job(server, criteria=SHORT)))
        await until(lambda: server.requests)
        first.pause()
        store.request_cancel(asked.run)
        first.kill()
        fleet.worker()
        assert ((await task).status, len(server.requests)) == ("cancelled", 1)


async def test_with_no_worker_a_job_waits_and_can_be_withdrawn(fleet, store, caplog):
    runner = await iterant.fronts.fleet.connect(fleet.address, store)
    assert "No worker takes runs" in caplog.text
    with ChatServer(["a pear"]) as server:
        jobs = [job(server, criteria=SHORT) for _ in range(2)]
        withdrawn, kept = (asyncio.create_task(runner.run(asked)) for asked in jobs)
        await until(lambda: all(Submissions(store.database).get(asked.run) for asked in jobs))
        withdrawn.cancel()
        await asyncio.wait([withdrawn])
        fleet.worker()
        assert (await kept).status == "done"
    assert [record.id for record in store.newest()] == [jobs[1].run]


async def test_a_run_outlives_temporal_losing_all_it_knew(fleet, runner, store):
    fleet.worker()
    with ChatServer(["far too many words", Turn(hang=True), "a pear"]) as server:
        task = asyncio.create_task(runner.run(job(server, criteria=SHORT)))
        await until(lambda: len(server.requests) == 2)
        services.temporal().service.stop()
        await asyncio.to_thread(services.temporal().service.start)
        outcome = await task
    assert (outcome.status, outcome.usage.calls, len(server.requests)) == ("done", 2, 3)


async def test_a_worker_that_cannot_work_says_why(fleet, runner, tmp_path):
    (project := tmp_path / "project").mkdir()
    fleet.worker(PATH="/nowhere")
    with ChatServer() as server, pytest.raises(MachineError, match="install git"):
        await runner.run(job(server, criteria=SHORT, dir=str(project)))


async def test_a_run_that_kills_its_workers_is_given_up(fleet, store, monkeypatch):
    """The worker that holds the workflow sets the limit, so one in this process stands by."""
    monkeypatch.setattr(queue, "MOST_ATTEMPTS", 1)
    runner = await iterant.fronts.fleet.connect(fleet.address, store)
    line = await queue.Queue.open(fleet.address, store)
    keeper = Worker(
        line.client,
        task_queue=line.name,
        workflows=[queue.RunWorkflow],
        workflow_runner=UnsandboxedWorkflowRunner(),
    )
    with ChatServer([Turn(hang=True)]) as server:
        async with keeper:
            task = asyncio.create_task(runner.run(asked := job(server, criteria=SHORT)))
            while not await scheduled(line, Submissions(store.database).get(asked.run)):
                await asyncio.sleep(0.05)
            victim = fleet.worker()
            await until(lambda: server.requests)
            victim.kill()
            outcome = await task
    assert (outcome.status, store.get(asked.run).status) == ("error", "error")
    assert "never finished" in outcome.reason


async def scheduled(line, submission):
    with contextlib.suppress(RPCError):
        return submission and (await line.handle(submission).describe()).history_length >= 5
