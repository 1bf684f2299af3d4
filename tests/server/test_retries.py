"""A message that is sent twice, as after a dropped connection."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.a2a_caller import RpcError, message, said, state
from support.chat_server import Turn, call

KEYS = "security: {auth: {api_key: {keys: [ann-1234567890, bob-1234567890]}}}"


def send(caller, sent, **more):
    return caller.call("message/send", message=sent, **more)


def test_it_is_one_run_at_once_afterwards_as_a_stream_and_after_a_restart(serve):
    served, sent = serve(), message("Hello")
    with ThreadPoolExecutor(3) as pool:
        tasks = list(pool.map(send, [served] * 3, [sent] * 3))
    with served.stream("message/stream", message=sent) as got:
        accepted, *_, last = got
    assert state(last) == "completed"
    served.stop()
    tasks.append(send(serve(served.model), sent))
    assert {(each["id"], said(each)) for each in tasks} == {(accepted["id"], "Fresh bread")}
    assert len(served.model.requests) == 1


def test_one_id_does_not_join_other_words_options_or_callers(serve):
    served, sent = serve(config=KEYS), message("Hello")
    ann, bob = served.holding("ann-1234567890"), served.holding("bob-1234567890")
    tasks = [send(ann, sent), send(bob, sent), send(ann, message("Hello"))]
    tasks.append(send(ann, message("Goodbye") | {"messageId": sent["messageId"]}))
    tasks.append(send(ann, sent, metadata={"criteria": "under 5 words"}))
    assert len({each["id"] for each in tasks}) == 5


def test_long_after_its_task_has_stopped_it_starts_another(serve, monkeypatch):
    monkeypatch.setattr("iterant.fronts.server.a2a.handler.RETRY_SECONDS", 0)
    served, sent = serve([Turn(hang=True), "Hello"]), message("Hello")
    first = send(served, sent, configuration={"blocking": False})["id"]
    served.model.wait_for(1)
    assert send(served, sent, configuration={"blocking": False})["id"] == first
    served.call("tasks/cancel", id=first)
    assert state(send(served, sent)) == "completed"


def test_one_that_was_refused_is_refused_again(serve):
    served, sent = serve(model="nowhere:at-all", base_url=None), message("Hello")
    for _ in range(2):
        with pytest.raises(RpcError, match="nowhere"):
            send(served, sent)


def test_a_yes_answers_one_question(serve, tmp_path):
    (tmp_path / "work").mkdir()
    script = [call("shell", command="echo one"), call("shell", command="echo two")]
    served = serve(script, approve=True, dir=str(tmp_path / "work"))
    yes = message("yes", task=served.send("Look around")["id"])
    for _ in range(2):
        task = send(served, yes)
        assert (state(task), "echo two" in said(task)) == ("input-required", True)


def test_guidance_is_taken_once(serve):
    served = serve([Turn(hang=True), "Bonjour"])
    guidance = message("Use French", task=served.start("Greet me"))
    served.model.wait_for(1)
    with ThreadPoolExecutor(2) as pool:
        tasks = list(pool.map(send, [served] * 2, [guidance] * 2))
    assert [said(task) for task in tasks] == ["Bonjour"] * 2
    assert str(served.model.requests[-1]).count("Use French") == 1
