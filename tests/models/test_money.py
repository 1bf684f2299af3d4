"""Budgets against what a provider would bill."""

import itertools
import signal
import subprocess
import sys
import threading

import pytest
from support.anthropic_server import AnthropicServer
from support.chat_server import ChatServer, Failure, Raw, Turn, chunk
from support.reasoner import Reasoner
from support.responses_server import ResponsesServer

import iterant
from iterant import events

LINE = 'Write a tagline | contains "bread"'
pytestmark = pytest.mark.usefixtures("short_waits")


def served(server, task=LINE, **options):
    return iterant.iterate(task, **{"model": "openai:o3", "base_url": server.url} | options)


@pytest.mark.parametrize("parallel", [1, 4])
@pytest.mark.parametrize("thinking", [20_000, 45_000, 500_000])
def test_unseen_reasoning_spends_the_budget_and_no_more(thinking, parallel):
    drafts = itertools.count()
    model = Reasoner(thinking)
    model.before = lambda: setattr(model, "answer", f"Cake number {next(drafts)}")
    with ChatServer(model) as server:
        outcome = served(server, max_cost=0.6, parallel=parallel, max_iterations=50)
    assert outcome.status == "budget" and 0.54 < model.bill < 0.606
    assert (outcome.usage.cost, outcome.usage.calls) == (pytest.approx(model.bill), len(model.caps))


def test_a_cap_above_the_models_limit_is_lowered_to_it():
    model = Reasoner(10, "bread")
    with ChatServer(model) as server:
        outcome = served(server, max_cost=500)
    assert (outcome.status, outcome.usage.calls, model.caps) == ("done", 1, [100_000])


def test_a_server_that_does_not_say_what_it_disliked_gets_a_modest_cap():
    def refuse(body):
        return body["max_tokens"] > 10_000 and Failure(400, "Bad request")

    with ChatServer(["bread"], refuse=refuse) as server:
        assert served(server, model="openai:test", token_budget=10**6).status == "done"


@pytest.mark.parametrize(("words", "least"), [(0, 3000), (2300, 1024)])
def test_the_cap_fits_the_context_and_leaves_a_long_prompt_a_reply(words, least):
    pages = {"/v1/models": {"data": [{"id": "test", "max_model_len": 4096}]}}
    with ChatServer(["bread"], pages=pages) as server:
        iterant.ask("word " * words + "Hi", model="test", base_url=server.url, token_budget=10**6)
    assert least <= server.requests[0]["max_tokens"] < 4096


def test_calls_made_at_once_share_the_room_and_do_not_wait():
    model = Reasoner(10, "bread", before=threading.Barrier(4, timeout=30).wait)
    with ChatServer(model) as server:
        assert served(server, max_cost=2, parallel=4).status == "done"
    assert len(model.caps) == 4 and 240_000 < sum(model.caps) < 250_000


def test_a_reply_that_its_share_cut_is_asked_for_again_with_what_the_others_left():
    short, long, turns = Reasoner(10), Reasoner(60_000, "bread"), itertools.count()
    together = threading.Barrier(4, timeout=30)

    def script(body):
        if (turn := next(turns)) < 4:
            together.wait()
        return (short if 0 < turn < 4 else long)(body)

    with ChatServer(script) as server:
        outcome = served(server, max_cost=1.1, parallel=4)
    assert (outcome.status, outcome.iterations, len(long.caps)) == ("done", 1, 2)
    assert short.bill + long.bill < 1.1


def test_a_fallback_is_capped_at_its_own_price():
    model = Reasoner(500_000)
    with ChatServer(lambda body: model(body) if body["model"] == "o1" else Failure(503)) as server:
        outcome = served(server, max_cost=0.5, fallback="openai:o1")
    assert outcome.status == "budget" and 0.45 < model.bill < 0.505


def test_a_long_prompt_in_another_script_leaves_less_room():
    model = Reasoner(500_000)
    with ChatServer(model) as server:
        outcome = served(server, "面包" * 20_000 + LINE, max_cost=0.1)
    assert outcome.status == "budget" and 0.09 < model.bill < 0.101


@pytest.mark.parametrize(
    ("lost", "counted"),
    [
        (Turn("word " * 50, drop_after=5), True),
        (Raw([chunk(content="half"), {"error": "overloaded"}]), True),
        (Failure(504), True),
        (Failure(503), False),
        (Raw([{"error": "overloaded"}]), False),
    ],
)
def test_a_try_that_reached_the_model_is_counted(lost, counted):
    with ChatServer([lost, Turn("bread", usage=(50, 5))]) as server:
        usage = served(server).usage
    assert (usage.calls, usage.estimated) == (1 + counted, counted)
    assert (usage.input_tokens > 50) == counted


def test_silence_is_charged_as_reasoning_so_that_retries_end_with_the_budget(monkeypatch):
    monkeypatch.setenv("ITERANT_STALL_SECONDS", "0.3")
    monkeypatch.setattr("iterant.models.accumulator.USUAL_LATENCY", -600)
    with ChatServer(lambda _: Turn(hang=True)) as server:
        outcome = served(server, max_cost=1.5)
        server.wait_for(2)
    caps = [body["max_completion_tokens"] for body in server.requests]
    assert (outcome.status, outcome.usage.calls) == ("budget", 2) and caps[1] < caps[0]
    assert outcome.usage.cost == pytest.approx(1.5, rel=0.01)


@pytest.mark.parametrize(
    ("server", "provider", "turn"),
    [
        (ChatServer, "openai", Turn(refusal="No.", usage=(40, 900))),
        (ResponsesServer, "openai-responses", Turn(refusal="No.", usage=(40, 900))),
        (AnthropicServer, "anthropic", Turn(finish_reason="content_filter", usage=(40, 900))),
    ],
)
def test_a_refusal_is_paid_for_once(server, provider, turn):
    with server([turn, Turn("bread", usage=(1, 1))]) as running:
        stopped = served(running, model=f"{provider}:test", token_budget=5000)
        usage = iterant.resume(stopped.run).usage
    assert (stopped.status, stopped.usage.output_tokens) == ("error", 900)
    assert (usage.calls, usage.output_tokens, usage.estimated) == (2, 901, False)


def test_a_call_that_a_crash_cut_off_is_counted_once():
    code = (
        "import iterant, sys; iterant.ask('Hi', model='m', base_url=sys.argv[1], token_budget=900)"
    )
    with ChatServer([Turn(hang=True), Failure(402), "Hello"]) as server:
        with subprocess.Popen([sys.executable, "-c", code, server.url]) as process:
            server.wait_for(1)
            process.send_signal(signal.SIGKILL)
        assert iterant.resume("last").usage.calls == 1
        assert iterant.resume("last").usage.calls == 2


def test_the_user_is_told_where_reasoning_cannot_be_capped():
    told = []
    with ChatServer(["bread"]) as server:
        served(server, model="xai:grok-4.6", max_cost=1, on_event=told.append)
    assert any("cannot cap" in each.text for each in told if isinstance(each, events.Notice))
