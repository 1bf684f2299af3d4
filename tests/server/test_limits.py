"""The limits on size, rate and runs at once."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.a2a_caller import RpcError, message, said, state
from support.chat_server import Turn


def test_a_large_body_is_refused_whether_or_not_it_says_its_size(serve):
    served = serve(config="server: {max_body_bytes: 1000}")
    for content in (b" " * 1001, iter([b" " * 600] * 2)):
        refused = served.http.post("/", content=content)
        assert refused.status_code == 413 and "1,000 bytes" in refused.json()["error"]
    assert state(served.send("x" * 500)) == "completed"


def test_each_key_has_its_own_rate(serve):
    served = serve(
        config="server: {requests_per_minute: 1}\nsecurity: {auth: {api_key: {keys: [a, b]}}}"
    )
    first, second, other = (served.holding(key).http.get("/ui/api/runs") for key in "aab")
    assert [each.status_code for each in (first, second, other)] == [200, 429, 200]
    assert 0 < int(second.headers["Retry-After"]) <= 60
    assert served.holding("a").http.get("/health").status_code == 200


def test_tasks_queue_and_are_then_refused(serve):
    go = threading.Event()
    served = serve(
        lambda body: go.wait(120) and "Done", "server: {concurrent_runs: 1, queued_runs: 2}"
    )
    first, second, third = (served.start(text) for text in ("One", "Two", "Three"))
    assert [state(served.get(t)) for t in (first, second, third)] == ["working"] + ["submitted"] * 2
    with pytest.raises(RpcError, match="full, with 1 running and 2 queued"):
        served.send("Four")
    assert state(served.call("tasks/cancel", id=second)) == "canceled"
    served.start("And this", task=third)
    go.set()
    assert [state(served.wait(t)) for t in (first, second, third)] == [
        *("completed", "canceled", "completed")
    ]
    asked = [body["messages"][-1]["content"] for body in served.model.requests]
    assert asked == ["One", "Three\n\nAnd this"]


def test_a_queued_task_that_cannot_start_is_rejected(serve):
    served = serve([Turn(hang=True)], "server: {concurrent_runs: 1}")
    first, second = served.start("One"), served.start("Two", max_cost=1)
    served.call("tasks/cancel", id=first)
    task = served.wait(second)
    assert state(task) == "rejected" and "price" in said(task)


def test_a_higher_limit_lets_the_queue_move(serve):
    served = serve([Turn(hang=True), "Done"], "server: {concurrent_runs: 1}")
    served.start("One")
    served.model.wait_for(1)
    second = served.start("Two")
    served.config.write_text("server: {concurrent_runs: 2}")
    assert state(served.wait(second)) == "completed"


def test_streams_at_once_are_not_mixed_up(serve):
    together = threading.Barrier(20)

    def script(body):
        together.wait(120)
        return re.search(r"parcel-\d+", json.dumps(body))[0]

    served = serve(script)

    def result(number):
        with served.stream("message/stream", message=message(f"parcel-{number}")) as events:
            return said(list(events)[-1])

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(result, range(20))) == [f"parcel-{n}" for n in range(20)]
