"""Servers' and models' faults as a whole run meets them, with its tools, store and resuming."""

import json

import pytest
from support.anthropic_server import AnthropicServer
from support.chat_server import Call, ChatServer, Failure, Turn, call
from support.ollama_server import OllamaServer
from support.responses_server import ResponsesServer

import iterant

SERVERS = {
    "openai": ChatServer,
    "openai-responses": ResponsesServer,
    "anthropic": AnthropicServer,
    "ollama": OllamaServer,
}
pytestmark = pytest.mark.usefixtures("short_waits")


class Desk:
    def __init__(self):
        self.paths = []

    def read(self, path: str = "the default") -> str:
        """Read a file."""
        self.paths.append(path)
        return f"{path}: " + "word " * 300

    def ask(self, server, provider="openai", **options):
        named = {"model": f"{provider}:test", "base_url": server.url}
        return iterant.ask("Read them.", tools=[self.read], **named, **options)


@pytest.fixture
def desk():
    return Desk()


@pytest.mark.parametrize("provider", SERVERS)
def test_reasoning_comes_back_from_the_store(desk, provider):
    thought = "I need a. " * 40  # long enough to be stored apart
    script = [Turn("", [call("read", path="a")], thought), Failure(402, "No credit."), "Done."]
    with SERVERS[provider](script) as server:
        stopped = desk.ask(server, provider, reasoning_effort="high")
        resumed = iterant.resume(stopped.run, tools=[desk.read])
    assert (stopped.status, resumed.status, desk.paths) == ("error", "done", ["a"])
    assert server.requests[2] == server.requests[1] and thought in json.dumps(server.requests[2])


@pytest.mark.parametrize(
    ("failure", "remedy"),
    [
        (Failure(404, "The model `test` does not exist", "model_not_found"), "check the model's"),
        (Failure(429, "You exceeded your current quota", "insufficient_quota"), "add credit"),
        (Failure(429, "Slow down", headers={"Retry-After": "3600"}), "resume the run later"),
    ],
)
def test_a_stop_names_its_remedy_costs_no_attempt_and_resumes(failure, remedy):
    with ChatServer([failure, "Red"]) as server:
        named = {"model": "openai:test", "base_url": server.url}
        stopped = iterant.iterate("Name a colour | 1 word", max_iterations=1, **named)
        resumed = iterant.resume(stopped.run)
    assert (stopped.status, stopped.iterations) == ("error", 0) and remedy in stopped.reason
    assert (resumed.status, resumed.iterations, len(server.requests)) == ("done", 1, 2)


@pytest.mark.parametrize(
    "turn",
    [
        Turn(calls=[Call("read", '{"path":"README.md')], finish_reason="length"),
        Turn(calls=[Call("read", '{"path": ')]),
        Turn(calls=[Call("read", "[1]")]),
        Turn(""),
    ],
)
def test_a_reply_that_stays_unusable_runs_nothing_and_ends_the_run(desk, turn):
    with ChatServer(lambda _: turn) as server:
        outcome = desk.ask(server)
    assert (outcome.status, desk.paths, server.refusals) == ("stuck", [], [])
    assert len(server.requests) <= 5


def test_untidy_calls_run_with_their_arguments(desk):
    script = [
        Call("read", '```json\n{"path":"a"}\n```', id=""),
        "Let me look.\n\n<function=read>\n<parameter=path>\nb\n</parameter>\n</function>",
        '{"name":"read","parameters":{"path":"c"}}',
        "<think>Is that all?</think>Done.",
    ]
    with ChatServer(script) as server:
        outcome = desk.ask(server)
    assert (outcome.result, desk.paths, server.refusals) == ("Done.", ["a", "b", "c"], [])


def test_an_overflow_is_answered_with_a_shorter_prompt(desk):
    def too_long(body):
        if (size := len(json.dumps(body)) // 4) > 2000:
            words = f"request ({size} tokens) exceeds the available context size (2000 tokens)"
            return Failure(400, words)
        return None

    steps = iter([*(call("read", path=str(n)) for n in range(8)), "Done."])

    def script(body):
        return next(steps) if "tools" in body else "A summary."

    with ChatServer(script, refuse=too_long) as server:
        outcome = desk.ask(server)
    assert (outcome.result, len(desk.paths), server.refusals) == ("Done.", 8, [])
    assert sum(map(bool, map(too_long, server.requests))) == 1


def test_an_outcome_says_that_its_usage_is_estimated(desk):
    with ChatServer([Turn("Done.", usage=False)]) as server:
        usage = desk.ask(server).usage
    assert usage.estimated and usage.input_tokens and usage.cost is None


@pytest.mark.parametrize("stuck", [call("read", path="a"), ""])
def test_a_stronger_model_takes_over_from_one_that_is_stuck(desk, stuck):
    with ChatServer(lambda body: "Done." if body["model"] == "strong" else stuck) as server:
        outcome = desk.ask(server, escalate="openai:strong")
    assert (outcome.status, outcome.result) == ("done", "Done.")


@pytest.mark.parametrize("provider", ["openai", "openai-responses"])
def test_a_refusal_is_no_result(provider):
    with SERVERS[provider]([Turn(refusal="I can't\x1b help.", usage=(40, 7))]) as server:
        named = {"model": f"{provider}:test", "base_url": server.url}
        outcome = iterant.iterate("Write a tagline | under 9 words", **named)
    assert (outcome.status, outcome.verified, outcome.result) == ("error", False, "")
    assert """gave a refusal ("I can't help.")""" in outcome.reason


@pytest.mark.parametrize(
    ("provider", "turn"),
    [
        ("openai", Turn(finish_reason="function_call_filter: MALFORMED_FUNCTION_CALL")),
        ("anthropic", Turn(calls=[call("read", path="wrong")], finish_reason="malformed")),
    ],
)
def test_a_call_that_the_provider_found_malformed_is_not_run(desk, provider, turn):
    with SERVERS[provider]([turn, call("read", path="a"), "Done."]) as server:
        outcome = desk.ask(server, provider)
    assert (outcome.result, desk.paths, server.refusals) == ("Done.", ["a"], [])
    assert "found it malformed" in json.dumps(server.requests[1]["messages"][-1])


@pytest.mark.parametrize(
    ("chosen", "status", "caps"),
    [(None, "done", [32_000, 128_000, 64_000]), (32_000, "stuck", [32_000] * 3)],
)
def test_a_cap_that_thinking_filled_rises_unless_the_user_chose_it(desk, chosen, status, caps):
    def script(body):
        if body["max_tokens"] > 64_000:
            return Failure(400, f"max_tokens: {body['max_tokens']} > 64000, which is the maximum")
        return (
            "Done." if body["max_tokens"] > 40_000 else Turn("", [], "Hm", finish_reason="length")
        )

    with AnthropicServer(script) as server:
        outcome = desk.ask(server, "anthropic", max_output_tokens=chosen)
    assert (outcome.status, [body["max_tokens"] for body in server.requests]) == (status, caps)


def test_azures_variables_alone_ask_for_a_deployment(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "http://server.invalid")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "k")
    with pytest.raises(iterant.UsageError, match="--model azure:DEPLOYMENT"):
        iterant.ask("Hello")
