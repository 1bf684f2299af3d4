"""How many tasks run at once, and when a batch stops starting them."""

import asyncio
import threading
import time
from collections import Counter
from dataclasses import replace

import pytest
from support.batches import loaf_of, run_batch, write_tasks
from support.chat_server import ChatServer, Failure, Turn

import iterant
from iterant.fronts.batch.dispatch import ConcurrencyLimit
from iterant.models.retry import TRIES
from iterant.testing import ScriptedModel


@pytest.fixture
def batch(tmp_path):
    def batch(count, server, **options):
        tasks = write_tasks(tmp_path / "tasks.jsonl", count)
        out = tmp_path / "out.jsonl"
        return iterant.batch(tasks, out, model="openai:scripted", base_url=server.url, **options)

    return batch


def test_jobs_tasks_run_at_once_and_results_keep_the_order_of_the_sheet(tmp_path):
    flying, most, full = set(), [0], asyncio.Event()

    async def reply(prompt):
        flying.add(prompt)
        most[0] = max(most[0], len(flying))
        if len(flying) == 5:
            full.set()
        await full.wait()
        await asyncio.sleep(0.01 * (loaf_of(prompt) % 3))
        flying.remove(prompt)
        return f"bread {loaf_of(prompt)}"

    tasks = write_tasks(tmp_path / "tasks.jsonl", 20)
    outcome, _ = run_batch(tasks, tmp_path / "out.jsonl", reply, jobs=5, timeout=60)
    assert most == [5]
    assert [row["result"] for row in outcome.rows()] == [f"bread {n}" for n in range(20)]


def test_over_a_hundred_calls_can_be_open_at_once(batch):
    everyone = threading.Barrier(110, timeout=60)
    with ChatServer(lambda body: f"bread {everyone.wait()}") as server:
        assert batch(110, server, jobs=110, timeout=60).ok


def test_it_backs_off_when_the_service_refuses_calls(batch, monkeypatch):
    monkeypatch.setattr("iterant.models.retry.FIRST_WAIT", 0.1)
    room, begun, ended, at_each_start = threading.Semaphore(3), set(), set(), []

    def script(body):
        if not room.acquire(blocking=False):
            return Failure(429, "Rate limit reached", "rate_limit_exceeded")
        time.sleep(0.05)  # the service's latency
        room.release()
        return "bread"

    def hear(event):
        if isinstance(event, iterant.events.RunStarted):
            begun.add(event.run)
            at_each_start.append(len(begun - ended))
        elif isinstance(event, iterant.events.RunEnded):
            ended.add(event.run)

    with ChatServer(script) as server:
        outcome = batch(80, server, jobs=24, on_event=hear)
    assert outcome.statuses == {"done": 80}
    assert len(server.requests) > 80
    assert max(at_each_start) == 24 and max(at_each_start[-20:]) < 18


@pytest.mark.parametrize(("status", "statuses"), [(429, {"done": 2}), (500, {"error": 2})])
def test_a_task_that_was_throttled_out_of_tries_gets_more(batch, monkeypatch, status, statuses):
    monkeypatch.setattr("iterant.models.retry.FIRST_WAIT", 0.001)
    tries, outages = Counter(), set()

    def script(body):
        tries[loaf_of(body)] += 1
        return Failure(status, "Try later") if tries[loaf_of(body)] <= TRIES else "bread"

    def hear(event):
        outages.add(getattr(event, "outage", None))

    with ChatServer(script) as server:
        outcome = batch(2, server, jobs=2, on_event=hear)
    assert outcome.statuses == statuses
    assert outages == {None, "throttled" if status == 429 else "failed"}
    assert not any("stop" in row for row in outcome.rows())


def test_one_burst_of_refusals_halves_the_limit_once_and_it_comes_back():
    limit = ConcurrencyLimit(16)
    for _ in range(10):
        limit.throttled(since=0, running=16)
    assert limit.allowed == 8
    for _ in range(200):
        limit.succeeded()
    assert limit.allowed == 16


def test_a_service_that_fails_every_task_stops_the_batch(batch):
    with ChatServer(lambda body: "bread", key="the-right-key") as server:
        outcome = batch(100, server, api_key="the-wrong-key", jobs=2)
        assert outcome.stopped == "error" and "10 tasks in a row" in outcome.reason
        assert outcome.statuses["pending"] >= 89
        assert "the-wrong-key" not in outcome.out.read_text()
        assert batch(20, server, api_key="the-right-key").ok


def test_tasks_that_always_fail_do_not_bar_the_rest(tmp_path):
    def reply(prompt):
        return OSError("filtered") if loaf_of(prompt) < 10 else "bread"

    arguments = (write_tasks(tmp_path / "tasks.jsonl", 15), tmp_path / "out.jsonl", reply)
    assert run_batch(*arguments, jobs=1)[0].statuses == {"error": 10, "pending": 5}
    assert run_batch(*arguments, jobs=1)[0].statuses == {"error": 10, "done": 5}


def test_total_tokens_hold_across_invocations(batch):
    with ChatServer(lambda body: Turn("bread", usage=(90, 10))) as server:
        for _ in range(2):
            outcome = batch(30, server, jobs=8, total_tokens=1000)
            assert (outcome.stopped, outcome.statuses) == ("budget", {"pending": 20, "done": 10})
        assert "raise --total-tokens" in outcome.reason
        outcome = batch(30, server, jobs=8, total_tokens=3000)
    assert outcome.ok and outcome.stopped is None
    assert len(server.requests) == outcome.usage.calls == 30


def test_a_total_also_stops_a_run_between_its_iterations(batch):
    with ChatServer([Turn("Stale", usage=(90, 10)), Turn(hang=True)]) as server:
        outcome = batch(2, server, total_tokens=100)
    assert (outcome.stopped, outcome.statuses) == ("budget", {"cancelled": 1, "pending": 1})
    with ChatServer(lambda body: "bread") as server:
        assert [row["iterations"] for row in batch(2, server).rows()] == [2, 1]


def test_total_cost_needs_a_price(batch):
    with ChatServer(lambda body: Turn("bread", usage=(1000, 1000))) as server:
        with pytest.raises(iterant.UsageError, match="price of openai:scripted is unknown"):
            batch(5, server, total_cost=1)
        assert server.requests == []


def test_total_cost_stops_at_the_price_of_the_calls(tmp_path):
    class Priced(ScriptedModel):
        def price(self, tokens):
            return 0.25

        async def complete(self, request, listener):
            return replace(await super().complete(request, listener), cost=0.25)

    tasks, model = write_tasks(tmp_path / "tasks.jsonl", 9), Priced(lambda prompt: "bread")
    outcome = iterant.batch(tasks, tmp_path / "out.jsonl", model=model, total_cost=1)
    assert (outcome.usage.cost, outcome.statuses["done"]) == (1, 4)
    assert outcome.reason == "The total of $1 is spent; raise --total-cost."
