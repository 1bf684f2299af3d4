"""Nothing is lost and nothing is paid for twice."""

import asyncio
import signal
from collections import Counter

import pytest
from support.batches import loaf_of, read_results, run_batch, write_tasks
from support.chat_server import ChatServer, Turn
from support.command import finish, model_flags, run_iterant, start_iterant

import iterant
from iterant.testing import ScriptedModel


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.jsonl"


def loaves(*numbers, **more):
    return [
        {"id": n, "task": f"Describe loaf {n}.", "criteria": 'contains "bread"', **more}
        for n in numbers
    ]


def test_kills_lose_no_task_and_repeat_no_finished_call(tmp_path, out):
    """Each task needs two calls. Before each kill, all four in flight are left unanswered."""
    answered = Counter()

    def script(body):
        if next(tickets, None) is None:
            return Turn(hang=True)
        answered[loaf_of(body)] += 1
        return "Good bread" if "Stale" in str(body) else "Stale"

    write_tasks(tmp_path / "tasks.jsonl", 30)
    with ChatServer(script) as server:
        command = ["batch", "tasks.jsonl", "--out", out, "--retry", "repair", *model_flags(server)]
        for calls in (3, 26):
            tickets, before = iter(range(calls)), len(server.requests)
            process = start_iterant(*command, cwd=tmp_path)
            server.wait_for(before + calls + 4, timeout=120)
            process.kill()
            assert finish(process).code == -signal.SIGKILL
            ids = [row["id"] for row in read_results(out)]
            assert len(ids) == len(set(ids)) == sum(count == 2 for count in answered.values())
        with out.open("a") as file:
            file.write('{"id": 29, "run": "torn by the ki')
        tickets = iter(range(1000))
        ran = run_iterant(*command, "--json", cwd=tmp_path)
    assert (ran.code, ran.json["usage"]["calls"]) == (0, 60)
    assert answered == dict.fromkeys(range(30), 2)
    assert [(r["id"], r["status"]) for r in read_results(out)] == [(n, "done") for n in range(30)]


def test_ctrl_c_stops_in_good_order(tmp_path, out):
    write_tasks(tmp_path / "tasks.jsonl", 6)
    with ChatServer(lambda body: "bread" if loaf_of(body) < 2 else Turn(hang=True)) as server:
        flags = ["--out", out, "--jobs", 2, "--json", *model_flags(server)]
        process = start_iterant("batch", "tasks.jsonl", *flags, cwd=tmp_path)
        server.wait_for(4, timeout=120)
        with pytest.raises(iterant.UsageError, match="Another batch is writing"):
            run_batch(tmp_path / "tasks.jsonl", out)
        process.send_signal(signal.SIGINT)
        ran = finish(process)
    assert (ran.code, ran.json["statuses"]) == (130, {"done": 2, "cancelled": 2, "pending": 2})
    outcome, prompts = run_batch(tmp_path / "tasks.jsonl", out)
    assert outcome.ok and sorted(map(loaf_of, prompts)) == [2, 3, 4, 5]


async def test_cancelling_the_async_twin_keeps_what_was_finished(out):
    reached = asyncio.Event()

    async def reply(prompt):
        if loaf_of(prompt):
            reached.set()
            await asyncio.Event().wait()
        return "bread"

    work = asyncio.create_task(
        iterant.aio.batch(loaves(0, 1, 2), out, model=ScriptedModel(reply), jobs=1)
    )
    await reached.wait()
    work.cancel()
    with pytest.raises(asyncio.CancelledError):
        await work
    assert [row["status"] for row in read_results(out)] == ["done", "cancelled"]


def test_a_result_that_the_file_lacks_comes_from_the_store(out):
    run_batch(loaves(0, 1), out)
    whole = out.read_text()
    out.write_text(whole.splitlines(keepends=True)[1])
    assert run_batch(loaves(0, 1), out)[1] == []
    assert out.read_text() == whole


def test_only_edited_and_new_rows_run_again(out):
    run_batch(loaves(0, 1, 2, 3), out)
    edited = [*loaves(4, 0), *loaves(1, criteria="no commas"), *loaves(2, task="Describe loaf 7.")]
    outcome, prompts = run_batch(edited, out)
    assert sorted(map(loaf_of, prompts)) == [1, 4, 7]
    assert [row["id"] for row in outcome.rows()] == [4, 0, 1, 2]
    assert [row["id"] for row in read_results(out.with_name("out.jsonl.old"))] == [1, 2, 3]
    assert len(run_batch(edited, out, criteria="under 5 words")[1]) == 4


def test_rows_without_ids_are_known_by_their_content(out):
    run_batch(["Describe loaf 1.", "Describe loaf 1."], out, strategy="ask")
    outcome, prompts = run_batch(
        ["Describe loaf 0.", *["Describe loaf 1."] * 2], out, strategy="ask"
    )
    assert list(map(loaf_of, prompts)) == [0]
    assert [row["id"] for row in outcome.rows()] == ["row-1", "row-2", "row-3"]
    assert len({row["run"] for row in outcome.rows()}) == 3


def test_an_error_runs_again_and_a_failure_only_with_a_raised_limit(out):
    replies = ["bread", OSError("down"), "Stale"]
    outcome, _ = run_batch(loaves(0, 1, 2), out, lambda p: replies[loaf_of(p)], max_iterations=1)
    assert [row["status"] for row in outcome.rows()] == ["done", "error", "max_iterations"]
    outcome, prompts = run_batch(loaves(0, 1, 2), out, max_iterations=1)
    assert list(map(loaf_of, prompts)) == [1] and not outcome.ok
    outcome, prompts = run_batch(loaves(0, 1, 2, max=2), out, max_iterations=1)
    assert list(map(loaf_of, prompts)) == [2] and outcome.ok
    assert [row["iterations"] for row in outcome.rows()] == [1, 1, 2]


def test_a_run_resumed_by_itself_counts_for_its_batch(out):
    outcome, _ = run_batch(loaves(0), out, "Stale", max_iterations=1)
    iterant.resume(next(outcome.rows())["run"], max_iterations=2, model=ScriptedModel(["bread"]))
    outcome, prompts = run_batch(loaves(0), out, max_iterations=1)
    assert outcome.ok and prompts == []


def test_removing_the_results_starts_afresh(out):
    for reply in ("Rye bread", "Spelt bread", "Oat bread"):
        out.unlink(missing_ok=True)
        run_batch(loaves(0), out, reply)
        out.write_text("")  # as after a kill, when only the store has the result
        outcome, prompts = run_batch(loaves(0), out)
        assert [row["result"] for row in outcome.rows()] == [reply] and prompts == []
