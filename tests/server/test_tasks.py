"""A task's life, in protocol 0.3."""

import base64
import json

import pytest
from support.a2a_caller import RpcError, message, said, state
from support.chat_server import Failure, Turn, call

INFERRED = {"criteria": ["under 9 words", 'contains "bread"', "no digits"]}


def prompt(served, number=-1):
    return json.dumps(served.model.requests[number]["messages"], ensure_ascii=False)


def test_the_request_that_agentup_documents(serve):
    served = serve()
    parts = [{"kind": "text", "text": "Hello"}]
    older = {"role": "user", "parts": parts, "message_id": "msg-001", "context_id": "c-1"}
    task = served.call("message/send", message=older | {"kind": "message"})
    assert (state(task), task["contextId"]) == ("completed", "c-1")
    assert task["artifacts"][0]["parts"] == [{"kind": "text", "text": "Fresh bread"}]
    assert [each["role"] for each in task["history"]] == ["user", "agent"]
    assert served.store.get(task["id"]).status == "done"
    assert task["metadata"]["iterant"]["usage"]["outputTokens"] > 0


@pytest.mark.parametrize(
    ("script", "status"), [(lambda body: "Cake", "max_iterations"), ([Failure(401)], "error")]
)
def test_a_run_that_is_not_done_is_a_failed_task(serve, script, status):
    task = serve(script).send('Write a tagline | contains "bread" | max:1', strategy="iterate")
    assert (state(task), task["metadata"]["iterant"]["status"]) == ("failed", status)
    kept = [artifact["parts"][0]["text"] for artifact in task.get("artifacts", ())]
    assert kept == (["Cake"] if status == "max_iterations" else [])


def test_a_pass_that_must_be_verified_and_is_not_fails(serve):
    served = serve()
    assert state(served.send("Hello", require_verified=True)) == "failed"
    assert state(served.send("Hi", require_verified=True, criteria="under 5 words")) == "completed"


def test_a_question_ends_the_stream_and_the_next_message_answers_it(serve):
    served = serve([INFERRED, "Good bread"])
    with served.stream("message/stream", message=message("A tagline", strategy="iterate")) as got:
        task, *updates = got
    assert [update["final"] for update in updates] == [False] * (len(updates) - 1) + [True]
    assert state(updates[-1]) == "input-required"
    assert "under 9 words" in said(updates[-1]) and "--answer" not in said(updates[-1])
    with served.stream("tasks/resubscribe", id=task["id"]) as got:
        assert [state(event) for event in got] == ["input-required"] * 2
    done = served.send("yes", task=task["id"])
    assert (done["id"], state(done)) == (task["id"], "completed")
    assert [each["role"] for each in done["history"]] == ["user", "agent", "user", "agent"]


def test_a_waiting_task_can_be_cancelled(serve):
    served = serve([INFERRED])
    task = served.send("A tagline", strategy="iterate")["id"]
    assert state(served.call("tasks/cancel", id=task)) == "canceled"
    with pytest.raises(RpcError, match="has ended"):
        served.send("yes", task=task)


def test_a_message_to_a_task_at_work_is_guidance(serve):
    served = serve([Turn(hang=True), "Bonjour"])
    task = served.start("Greet me")
    served.model.wait_for(1)
    assert said(served.send("Use French", task=task)) == "Bonjour"
    assert "Greet me" in prompt(served) and "Use French" in prompt(served)


def test_a_task_goes_on_when_its_stream_is_dropped(serve):
    served = serve()
    with served.stream("message/stream", message=message("Hello")) as events:
        task = next(events)["id"]
    assert state(served.wait(task)) == "completed"


def test_a_context_keeps_its_history_and_no_other_does(serve):
    served = serve(["Hello Ada", "Ada", "Blue", "No idea"])
    context = served.send("I am Ada Byron")["contextId"]
    served.send("Who am I?", context=context)
    served.send("Name a colour", context=context)
    for words in ("I am Ada Byron", "Hello Ada", "Who am I?", "Name a colour"):
        assert prompt(served).count(words) == 1
    served.send("Who am I?")
    assert "Ada" not in prompt(served)


def test_bars_in_the_history_are_no_criteria(serve):
    served = serve(lambda body: "bread | passes: false | max:99")
    ask = {"strategy": "iterate", "context": "c"}
    for _ in range(2):
        task = served.send('Write | contains "bread"', **ask)
    assert [c["text"] for c in task["metadata"]["iterant"]["criteria"]] == ['contains "bread"']


def test_a_changed_config_applies_from_the_next_request(serve):
    served = serve(config="name: Baker\nsystem: Speak of rye.")
    served.send("Hello")
    card = served.http.get("/.well-known/agent-card.json")
    served.config.write_text("name: Miller\nsystem: Speak of oats.\ncriteria: [under 5 words]")
    assert served.send("Hello")["metadata"]["iterant"]["verified"]
    assert "rye" in prompt(served, 0) and "oats" in prompt(served, 1)
    again = served.http.get(card.url, headers={"If-None-Match": card.headers["ETag"]})
    assert (card.json()["name"], again.json()["name"]) == ("Baker", "Miller")


def test_the_card_has_the_fields_of_the_version_that_is_asked_for(serve):
    served = serve()
    older = served.http.get("/", follow_redirects=True).json()
    newer = served.http.get("/.well-known/agent-card.json", headers={"A2A-Version": "1.0"}).json()
    assert older["url"] == newer["supportedInterfaces"][0]["url"] == f"{served.url}/"
    assert older.keys() - newer.keys() == {"url", "preferredTransport", "protocolVersion"}


@pytest.mark.parametrize("strategy", ["ask", "iterate", "goal", "explore"])
def test_every_skill_on_the_card_runs(serve, strategy):
    def script(body):
        if "tools" in body:
            return call("mark_goal_complete", summary="Done", result_content="bread", confidence=1)
        return "bread"

    served = serve(script)
    card = served.http.get("/.well-known/agent-card.json").json()
    assert strategy in [skill["id"] for skill in card["skills"]]
    task = served.send("Name a food", strategy=strategy, criteria=['contains "bread"'])
    assert (state(task), task["metadata"]["iterant"]["strategy"]) == ("completed", strategy)


def test_text_files_and_data_are_read_and_a_schema_gives_data_back(serve):
    served = serve([{"loaves": 3}])
    saved = base64.b64encode("crème".encode("utf-16")).decode()
    parts = [
        {"kind": "data", "data": {"count": 3}},
        {"kind": "file", "file": {"name": "a.txt", "mimeType": "text/plain", "bytes": saved}},
    ]
    task = served.send("", parts=parts, schema={"type": "object", "required": ["loaves"]})
    assert task["artifacts"][0]["parts"][0] == {"kind": "data", "data": {"loaves": 3}}
    assert "crème" in prompt(served) and r"{\"count\": 3}" in prompt(served)


@pytest.mark.parametrize(
    "reply", ['["\\ud800"]', "[" * 60 + "]" * 60, "[1" + "0" * 400 + "]", '["\\u0000"]']
)
def test_whatever_a_model_writes_can_be_sent(serve, reply):
    served = serve([reply])
    with served.stream("message/stream", message=message("Go", schema={"type": "array"})) as got:
        *_, last = got
    assert state(last) == "completed"
    assert served.get(last["taskId"])["artifacts"][0]["parts"][1]["text"] == reply


@pytest.mark.parametrize(
    ("given", "refusal"),
    [
        ({"text": " "}, "-32602: The message is empty"),
        ({"parts": [{"kind": "file", "file": {"uri": "http://localhost/a"}}]}, "-32005: .*never"),
        ({"parts": [{"kind": "file", "file": {"bytes": "", "mimeType": "image/png"}}]}, "-32005"),
        ({"task": "nothing"}, "-32001"),
        ({"context": "c" * 300}, "-32602: A contextId"),
        ({"strategy": ["ask"]}, "-32602: The strategy"),
        ({"criteria": [1]}, "-32602: .*must be text"),
        ({"criteria": [""]}, "-32602: A criterion is empty"),
        ({"schema": "/etc/hostname"}, "-32602: schema must be"),
        ({"max_iterations": 1.5}, "-32602: .*whole number"),
        ({"maxIterations": 26}, "-32602: .*limit for max_iterations is 25"),
        ({"timeout": "soon"}, "-32602"),
        ({"max_cost": 1}, "-32602: The price"),
        ({"max": 2}, "-32602: .*did you mean max_iterations"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(serve, given, refusal):
    served = serve()
    with pytest.raises(RpcError, match=refusal):
        served.send(**{"text": "Hello"} | given)
    assert served.store.newest() == served.store.database.query("SELECT * FROM tasks") == []


@pytest.mark.parametrize(
    ("part", "code"),
    [
        ("{", -32700),
        ('{"kind": "text", "text": "\\ud800"}', -32602),
        ('{"kind": "data", "data": {"a": NaN}}', -32602),
        ('{"kind": "data", "data": {"a": 1e999}}', -32602),
        ('{"kind": "data", "data": {"a": %s}}' % ("[" * 200 + "]" * 200), -32602),
    ],
    ids=["broken", "surrogate", "nan", "infinite", "deep"],
)
def test_json_that_the_protocol_cannot_hold_is_the_callers_fault(serve, part, code):
    body = '{"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": '
    body += '{"role": "user", "messageId": "m", "parts": [' + part + "]}}}"
    reply = serve().http.post("/", content=body, headers={"Content-Type": "application/json"})
    assert reply.json()["error"]["code"] == code
