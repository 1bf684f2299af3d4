"""Against a server that counts tokens its own way, and refuses a call without its result."""

import json
from itertools import count, pairwise

import pytest
from support.chat_server import ChatServer, Failure, Turn, call
from support.goals import Agent, claim, pursue, step_of

CONTEXT = 8192
STATED = f"This model's maximum context length is {CONTEXT} tokens."
KEPT = ("Goal: Read the ledger", 'contains "sum"', "Turn every page", "ledger worked before")


def tokens(body):
    return len(json.dumps([body["messages"], body.get("tools")])) // 3


def step(body):
    return step_of(body["messages"][0]["content"])


def reader(pages):
    numbers = count(1)

    def reply(body):
        usage = (tokens(body), 20)
        if step(body) != "act":
            thought = {"tasks": ["Turn every page"], "progress": "Reading on. " * 5}
            return Turn(
                "Notes. " * 900 if step(body) == "summary" else json.dumps(thought), usage=usage
            )
        if (number := next(numbers)) <= pages:
            return Turn(f"On to page {number}.", [call("page", number=number)], usage=usage)
        return call("mark_goal_complete", summary="Read", result_content="The sum", confidence=1)

    return reply


def read(pages, size, *, message=STATED, listed=False):
    def page(number: int) -> str:
        return f"Page {number}: " + "12.50 " * (size // 6)

    def refuse(body):
        return tokens(body) > CONTEXT and Failure(400, message, "context_length_exceeded")

    pursue(Agent(claim(summary="The ledger worked before")), "Open the ledger")
    models = {"/v1/models": {"data": [{"id": "test", "max_model_len": CONTEXT}]}} if listed else {}
    with ChatServer(reader(pages), refuse=refuse, pages=models) as server:
        options = {"base_url": server.url, "tools": [page], "criteria": ['contains "sum"']}
        outcome, _ = pursue("openai:test", "Read the ledger", **options, max_iterations=100)
    assert (outcome.status, outcome.iterations) == ("done", pages + 1), outcome.reason
    return server, [body for body in server.requests if tokens(body) > CONTEXT]


def test_a_hundred_iterations_fit_8k():
    server, overflows = read(99, 1000, listed=True)
    assert overflows == []
    actions = [body["messages"] for body in server.requests if step(body) == "act"]
    assert all(
        text in " ".join(m["content"] or "" for m in sent) for sent in actions for text in KEPT
    )
    shrunk = [after for before, after in pairwise(actions) if after[: len(before)] != before]
    assert 2 < len(shrunk) < 20
    pruned_only = json.dumps(shrunk[0])
    assert "characters cut" in pruned_only and "Notes on your earlier" not in pruned_only
    assert "Notes on your earlier turns" in json.dumps(actions[-1])
    for number, sent in enumerate(actions[1:], 1):
        latest = [message["content"] for message in sent if message["role"] == "tool"][-1]
        assert latest.startswith(f"Page {number}:") and "cut" not in latest


@pytest.mark.parametrize("message", [STATED, "Your input exceeds the context window."])
def test_the_limit_is_learnt_from_one_overflow(message):
    _, overflows = read(30, 2000, message=message)
    assert len(overflows) == 1


def test_one_result_larger_than_the_context_is_cut():
    server, _ = read(3, 60_000)
    assert "characters cut" in json.dumps(server.requests[-1])


def test_a_goal_that_can_never_fit_ends_with_the_servers_reason():
    with ChatServer(lambda body: Failure(400, STATED, "context_length_exceeded")) as server:
        outcome, _ = pursue("openai:test", "word " * 9000, base_url=server.url)
    assert (outcome.status, str(CONTEXT) in outcome.reason) == ("error", True)
    assert len(server.requests) < 5
