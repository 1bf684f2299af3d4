import asyncio
import socket
import time
from email.utils import formatdate

import pytest
from support.anthropic_server import AnthropicServer
from support.chat_server import ChatServer, Failure, Raw, Turn, chunk
from support.responses_server import ResponsesServer
from support.talk import Talk, talking

from iterant.models import retry
from iterant.models.base import ModelError
from iterant.models.registry import open_model


@pytest.fixture
def waits(monkeypatch):
    """The waits of the retry layer, recorded in place of being waited."""
    asked = []

    async def record(seconds):
        asked.append(seconds)

    monkeypatch.setattr(retry, "sleep", record)
    return asked


@pytest.mark.parametrize(
    "fault",
    [
        Failure(408),
        Failure(429, "Rate limit reached"),
        Failure(429, "You exceeded your current quota. Please retry in 2.5s."),
        Failure(502, body="<html><title>Bad gateway</title></html>"),
        Failure(503, "Loading model"),
        Failure(200, body={"error": {"message": "Upstream failed", "code": 502}}),
        Failure(200, body=""),
        Failure(200, body={"choices": []}),
        Failure(200, body={"choices": "none"}),
        Raw([chunk(content="half"), {"error": "overloaded"}]),
        Raw([chunk(content="half")]),
        Raw([chunk("error", content="half")]),
        Raw([b'data: {"choices": [{"de\n\n', chunk("stop", content="gap"), b"data: [DONE]\n\n"]),
    ],
)
async def test_what_is_worth_retrying(fault, waits):
    async with talking(ChatServer([fault, "whole"])) as talk:
        reply = await talk.ask()
    assert reply.message.text == talk.heard == "whole"
    assert len(waits) == len(talk.notices) == 1 and "Trying again" in talk.notices[0]


async def test_errors_inside_the_other_streams(waits):
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    failed = {"status": "failed", "error": {"code": "server_error", "message": "Overloaded"}}
    for server, name, event in [
        (AnthropicServer, "anthropic:x", overloaded),
        (ResponsesServer, "openai-responses:x", {"type": "response.failed", "response": failed}),
    ]:
        async with talking(server([Raw([event]), "whole"]), name) as talk:
            assert (await talk.ask()).message.text == "whole"
        assert "Overloaded" in talk.notices[0]


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        (
            Failure(400, body=[{"error": {"message": "API key not valid."}}]),
            "key",
            "OPENAI_API_KEY",
        ),
        (Failure(200, body={"error": {"message": "No auth", "code": 401}}), "key", "No auth"),
        (Failure(404, "The model `x` does not exist"), "unknown_model", "check the model's name"),
        (Failure(400, "x is not a valid model ID"), "unknown_model", "'test'"),
        (Failure(429, "Check your plan", "insufficient_quota"), "quota", "add credit"),
        (Failure(400, "Your credit balance is too low"), "quota", "add credit"),
        (Failure(500, "image input is not supported"), "refused", "image"),
        *(
            (Failure(429, "No.", code), "quota", "add credit")
            for code in (
                "enforced_spend_limit_reached",
                "credit_balance_exhausted",
                "project_spend_limit_exceeded",
                "organization_usage_limit_exceeded",
                "billing_not_active",
            )
        ),
        (Failure(402, "You requested up to 9 tokens, but can only afford 0."), "quota", "credit"),
        (Failure(400, "Invalid 'tools': array too long."), "refused", "tool_scopes"),
        (Failure(402), "quota", "add credit"),
        (Failure(400, "No\x1b[2J\nway " + "x" * 9000), "refused", r"No \[2J way"),
        (Failure(307, headers={"Location": "/elsewhere"}), "refused", "307"),
    ],
)
async def test_what_stops_at_once_even_with_a_fallback(fault, kind, words):
    with ChatServer(["never"]) as spare:
        fallback = open_model("spare", base_url=spare.url)
        async with talking(ChatServer([fault, "later"]), fallback=fallback) as talk:
            with pytest.raises(ModelError, match=words) as caught:
                await talk.ask()
            assert (await talk.ask()).message.text == "later"
    assert caught.value.kind == kind and len(str(caught.value)) < 500
    assert not spare.requests


@pytest.mark.parametrize(
    ("message", "context"),
    [
        ("request (60179 tokens) exceeds the available context size (60160 tokens)", 60160),
        ("This model's maximum context length is 8192 tokens. Yours resulted in 9000.", 8192),
        ("prompt is too long: 210000 tokens > 200000 maximum", 200000),
        ("The input token count (9) exceeds the maximum number of tokens allowed (8)", 8),
        ("40000 tokens, too large for model with 32768 maximum context length", 32768),
        ("Input tokens exceed the configured limit of 272,000 tokens.", 272000),
        ("Your input exceeds the context window of this model.", None),
    ],
)  # fmt: skip
async def test_an_overflow_names_the_real_limit_and_is_not_sent_again(message, context):
    async with talking(ChatServer(lambda _: Failure(400, message))) as talk:
        with pytest.raises(ModelError) as caught:
            await talk.ask(max_tokens=500_000)
    assert (caught.value.kind, caught.value.context) == ("overflow", context)
    assert talk.model.traits.context == context and len(talk.server.requests) == 1


async def test_retries_back_off_with_jitter_and_end(waits):
    async with talking(ChatServer(lambda _: Failure(500))) as talk:
        with pytest.raises(ModelError, match="resume the run later") as caught:
            await talk.ask()
    assert caught.value.kind == "outage" and len(talk.server.requests) == 7
    assert all(2**n / 4 <= wait < 2**n / 2 for n, wait in enumerate(waits))


@pytest.mark.parametrize("form", ["seconds", "milliseconds", "date"])
async def test_retry_after_is_honoured(form, waits):
    headers = {
        "seconds": {"Retry-After": "30"},
        "milliseconds": {"retry-after-ms": "30000"},
        "date": {"Retry-After": formatdate(time.time() + 90, usegmt=True)},
    }
    async with talking(ChatServer([Failure(429, headers=headers[form]), "ok"])) as talk:
        await talk.ask(deadline=time.monotonic() + 1000)
    assert 30 <= waits[0] <= (91 if form == "date" else 31)


async def test_a_wait_past_the_deadline_stops_now(waits):
    async with talking(ChatServer([Failure(429, headers={"Retry-After": "3600"})])) as talk:
        with pytest.raises(ModelError, match="3600 s") as caught:
            await talk.ask(deadline=time.monotonic() + 1800)
    assert (caught.value.kind, caught.value.retry_after, waits) == ("outage", 3600, [])


async def test_a_wait_can_be_cancelled():
    async with talking(ChatServer([Failure(429, headers={"Retry-After": "500"})])) as talk:
        task = asyncio.create_task(talk.ask())
        while not talk.notices and not task.done():
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task


async def test_a_listeners_error_aborts_the_call_unchanged():
    async with talking(ChatServer([Turn("word " * 50, stall_after=3), "next"])) as talk:
        talk.text = {}.pop
        with pytest.raises(KeyError):
            await talk.ask()
        del talk.text
        assert (await talk.ask()).message.text == "next"


@pytest.mark.parametrize("turn", [Turn(hang=True), Turn("word " * 50, stall_after=3)])
async def test_a_stall_is_an_outage(turn, waits, monkeypatch):
    monkeypatch.setenv("ITERANT_STALL_SECONDS", "0.3")
    async with talking(ChatServer([turn, *["whole"] * 6])) as talk:
        assert (await talk.ask()).message.text == talk.heard == "whole"
    assert "sent nothing for 0.3 s" in talk.notices[0]


async def test_pings_alone_are_a_stall(waits, monkeypatch):
    monkeypatch.setenv("ITERANT_STALL_SECONDS", "0.3")
    pings = (time.sleep(0.02) or b": ping\n\n" for _ in range(5000))
    async with talking(ChatServer([Raw(pings), *["whole"] * 6])) as talk:
        assert (await talk.ask()).message.text == "whole"
    assert "stalled" in talk.notices[0] or "sent nothing" in talk.notices[0]


@pytest.mark.parametrize("turn", [Turn("whole", drop_after=3), Turn("whole", stall_after=3)])
async def test_a_whole_reply_is_kept_whatever_follows(turn, monkeypatch):
    monkeypatch.setattr("iterant.models.remote.LINGER_FOR_USAGE", 0.05)
    async with talking(ChatServer([turn])) as talk:
        reply = await talk.ask()
    assert (reply.message.text, reply.tokens.estimated, talk.restarts) == ("whole", True, 0)


@pytest.mark.parametrize("name", ["openai:x", "anthropic:x", "ollama:x"])
async def test_a_server_that_is_not_there_fails_soon(name, waits):
    with socket.socket() as unused:  # ours, and not listening
        unused.bind(("127.0.0.1", 0))
        talk = Talk(open_model(name, base_url=f"http://127.0.0.1:{unused.getsockname()[1]}"))
        with pytest.raises(ModelError, match="that the server is running"):
            await talk.ask()
        await talk.model.close()
    assert sum(waits) <= 1.5


@pytest.mark.parametrize(("rest", "third"), [(60, "openai:gpt-4o"), (0, "openai:test")])
async def test_the_fallback_takes_over_for_a_while(rest, third, waits, monkeypatch):
    monkeypatch.setattr(retry, "COOLDOWN", rest)
    with ChatServer(lambda _: "spare") as spare:
        fallback = open_model("gpt-4o", base_url=spare.url)
        script = [Failure(503), Turn("half " * 20, drop_after=3), "back"]
        async with talking(ChatServer(script), fallback=fallback) as talk:
            reply = await talk.ask()
            assert (talk.heard, reply.model, reply.cost > 0) == ("spare", "openai:gpt-4o", True)
            assert (await talk.ask()).model == third
    assert "openai:gpt-4o takes over" in talk.notices[-1]


async def test_calls_may_overlap():
    async with talking(ChatServer(lambda body: Turn(str(body["seed"]), pace=0.01))) as talk:
        replies = await asyncio.gather(*(talk.ask(seed=seed) for seed in range(8)))
    assert [reply.message.text for reply in replies] == list("01234567")
