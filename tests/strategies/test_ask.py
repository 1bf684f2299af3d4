import asyncio
import json
from itertools import count, pairwise

from support.chat_server import ChatServer, Failure, Turn, call

import iterant
from iterant.testing import ScriptedModel, tool_call


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def test_mistakes_go_back_to_the_model_as_results():
    def fail() -> str:
        raise ValueError("no such city")

    calls = [
        tool_call("add", a="x"),
        tool_call("fail"),
        tool_call("ad"),
        tool_call("add", a=1, b=2),
    ]
    model = ScriptedModel([calls, "3"])
    outcome = iterant.ask("Add", tools=[add, fail], model=model)
    assert (outcome.status, outcome.verified, outcome.result, outcome.iterations) == (
        "done",
        False,
        "3",
        2,
    )
    assert "no such city" in model.prompts[1] and "use add" in model.prompts[1]


def test_read_only_calls_run_at_once():
    barrier = asyncio.Barrier(2)

    async def look(at: str) -> str:
        await barrier.wait()
        return f"saw {at}"

    look.read_only = True
    model = ScriptedModel([[tool_call("look", at="a"), tool_call("look", at="b")], "ok"])
    assert iterant.ask("Look", tools=[look], model=model, timeout=60).status == "done"
    assert model.prompts[1].endswith("saw a\n\nsaw b")


def test_an_answer_must_pass_the_criteria():
    model = ScriptedModel(["It is three", "3"])
    outcome = iterant.ask("Add", "1 word", model=model)
    assert (outcome.result, outcome.verified) == ("3", True)
    assert "3 words" in model.prompts[1]


def test_a_repeated_call_is_warned_and_then_stuck():
    model = ScriptedModel(lambda _: tool_call("add", a=1, b=2))
    outcome = iterant.ask("Add", tools=[add], model=model)
    assert (outcome.status, outcome.iterations) == ("stuck", 5)
    assert "Do something different" in model.prompts[3]
    model = ScriptedModel(["3"])
    assert iterant.resume("last", answer="Just say it", tools=[add], model=model).status == "done"
    assert model.prompts[0].endswith("Just say it")


def test_a_poll_whose_result_changes_runs_to_the_limit():
    ticks = count()

    def poll() -> int:
        return next(ticks)

    outcome = iterant.ask("Wait", tools=[poll], model=ScriptedModel(lambda _: tool_call("poll")))
    assert (outcome.status, outcome.iterations) == ("max_iterations", 25)


def test_a_long_run_learns_the_context_and_stays_inside_it():
    pages = count()

    def read(page: int) -> str:
        return f"page {page} " + "lorem ipsum " * 150

    def refuse(body):
        if (size := len(json.dumps(body)) // 4) > 3000:
            message = f"request ({size} tokens) exceeds the available context size (3000 tokens)"
            return Failure(400, message)
        return None

    def reply(body):
        if "tools" not in body:
            return "NOTES"
        return call("read", page=page) if (page := next(pages)) < 60 else "The end"

    with ChatServer(reply, refuse=refuse) as server:
        outcome = iterant.ask(
            "Read the book", tools=[read], model="openai:x", base_url=server.url, max_iterations=99
        )
    assert (outcome.status, outcome.iterations, server.refusals) == ("done", 61, [])
    assert sum(map(bool, map(refuse, server.requests))) == 1
    work = [body["messages"] for body in server.requests if "tools" in body]
    assert all(messages[0]["content"].startswith("Read the book") for messages in work)
    assert "NOTES" in str(work[-1])
    assert sum(later[: len(earlier)] == earlier for earlier, later in pairwise(work)) > 25


def test_a_request_that_can_never_fit_is_an_error_and_is_not_sent_again():
    overflow = Failure(400, "request (9000 tokens) exceeds the available context size (500 tokens)")
    with ChatServer([overflow, "Now it fits"]) as server:
        outcome = iterant.ask("word " * 900, model="openai:x", base_url=server.url)
        assert (outcome.status, len(server.requests)) == ("error", 1)
        assert iterant.resume("last").result == "Now it fits"


def test_replies_that_are_always_cut_off_stop_early_and_name_the_limit():
    with ChatServer(lambda body: Turn("Hello, and", finish_reason="length")) as server:
        outcome = iterant.ask("Say hello", model="openai:scripted", base_url=server.url)
    assert (outcome.status, len(server.requests)) == ("stuck", 3)
    assert "--max-output-tokens" in outcome.reason
