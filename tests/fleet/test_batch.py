"""`iterant batch --temporal`, with workers and the batch itself failing midway."""

import json
import os
import re
import signal
import threading
from collections import Counter
from pathlib import Path

from support.chat_server import ChatServer, Turn, call
from support.command import finish, model_flags, run_iterant, start_iterant, wait_until
from support.fleet import Fleet, workflows
from temporalio.client import Client

from iterant.store.opening import open_store

TASKS = int(os.environ.get("ITERANT_FLEET_TASKS", "150"))
JOBS = 8  # for each worker


def command(fleet, server, tasks, *flags):
    lines = (json.dumps({"id": n, "task": f"Do item-{n}"}) for n in range(tasks))
    (fleet.folder / "tasks.jsonl").write_text("\n".join(lines))
    files = ["tasks.jsonl", "--out", "out.jsonl", "--json"]
    return ["batch", *files, "--temporal", fleet.address, *model_flags(server), *flags]


def results(fleet):
    return [json.loads(line) for line in (fleet.folder / "out.jsonl").read_text().splitlines()]


def item(body):
    return re.search(r"item-\d+", json.dumps(body))[0]


async def test_three_workers_with_one_killed_and_one_paused_give_each_result_once(fleet, store):
    workers = [fleet.worker("--jobs", JOBS, OPENAI_API_KEY=f"worker-number-{n}") for n in range(3)]
    killed, paused, _ = (worker.ready() for worker in workers)
    mishaps, struck = {"worker-number-0": killed.kill, "worker-number-1": paused.pause}, set()

    def script(body):
        again = "far too many words" in json.dumps(body)
        caller = next(h for h, b in zip(server.headers, server.requests, strict=False) if b is body)
        # In a run's second call, so that there is a finished one that must not be repeated.
        midway = again and len(server.requests) > TASKS * 0.8
        if midway and (mishap := mishaps.pop(caller["authorization"].split()[-1], None)):
            mishap()
            struck.add(item(body))
        return Turn(item(body) if again else "far too many words", delay=0.05)

    with ChatServer(script) as server:
        flags = ["--criterion", "under 3 words", "--retry", "repair", "--jobs", 60]
        batch = start_iterant(
            *command(fleet, server, TASKS, *flags), cwd=fleet.folder, **fleet.variables
        )

        def taken_over():
            runs = [r for r in store.newest() if r.title.split()[-1] in struck]
            return [run.status for run in runs] == ["done", "done"] or batch.poll() is not None

        wait_until(lambda: len(struck) == 2 and taken_over(), 600)
        paused.wake()
        ran = finish(batch)
    rows = results(fleet)
    assert (ran.code, len(struck)) == (0, 2), ran.err
    assert [(row["id"], row["result"]) for row in rows] == [(n, f"item-{n}") for n in range(TASKS)]
    assert {(row["status"], row["usage"]["calls"]) for row in rows} == {("done", 2)}
    calls = Counter(map(item, server.requests))
    for row in rows:
        told = Counter(e.data["event"] for e in store.entries(row["run"], kind="event"))
        assert told["RunEnded"] == 1
        # A takeover costs the call that was in flight, and no other.
        assert calls[row["result"]] - 2 <= told["RunStarted"] - 1
    repeats = calls.total() - 2 * TASKS
    assert len(store.newest()) == TASKS
    lengths = [
        w.history_length async for w in workflows(await Client.connect(fleet.address), store)
    ]
    print(f"{TASKS} tasks, {repeats} calls repeated, at most {max(lengths)} events in a history")
    assert max(lengths) <= 25


def test_a_batch_is_interrupted_then_killed_and_still_gets_its_files(tmp_path):
    """On SQLite, which serves workers on one machine."""
    go_on = threading.Event()

    def script(body):
        if body["messages"][-1]["role"] != "tool":
            return call("write_file", path="made", content=item(body))
        go_on.wait(120)
        return "Done."

    (project := tmp_path / "project").mkdir()
    (project / "given").write_text("x")
    with Fleet(tmp_path, str(tmp_path / "runs.db")) as fleet, ChatServer(script) as server:
        fleet.worker()
        store, place = open_store(fleet.store), {"cwd": tmp_path, **fleet.variables}
        arguments = command(fleet, server, 2, "--dir", project, "--check", "cat given made")
        batch = start_iterant(*arguments, **place)
        server.wait_for(4)
        batch.send_signal(signal.SIGINT)
        assert finish(batch).code == 130
        assert [record.status for record in store.newest()] == ["cancelled"] * 2
        batch = start_iterant(*arguments, **place)
        server.wait_for(6)
        batch.kill()
        finish(batch)
        go_on.set()
        wait_until(lambda: {record.status for record in store.newest()} == {"done"})
        assert (run_iterant(*arguments, **place).code, len(server.requests)) == (0, 6)
    made = [Path(row["workspace"], "made").read_text() for row in results(fleet)]
    assert made == ["item-0", "item-1"]


def test_the_options_for_evidence_reach_a_worker_and_its_findings_come_back(fleet):
    fleet.worker().ready()
    (fleet.folder / "project").mkdir()
    (fleet.folder / "tasks.csv").write_text("task\nAdd zebra\nIdle\n")
    flags = ["--out", "out.jsonl", "--dir", "project", "--temporal", fleet.address, "--no-sandbox"]
    flags += ["--check", "true", "--final-check", "test -f b", "--prove", "--max", 1]
    flags += ["--keep", "notes", "--ignore-failing", "old"]
    agent = "if grep -q zebra; then touch b; else touch c; fi"
    run_iterant("batch", "tasks.csv", *flags, "--agent", agent, cwd=fleet.folder, **fleet.variables)
    fixed, other = results(fleet)
    assert (fixed["proof"], len(fixed["criteria"])) == ("checks", 2)
    assert [each["kind"] for each in other["warnings"]] == ["unranked"]
