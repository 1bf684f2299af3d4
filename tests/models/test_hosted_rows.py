"""Groq, DeepSeek, Mistral, xAI, Bedrock and Vertex, against stand-ins with their known quirks."""

import json

import openai
import pytest
from openai.providers import bedrock
from support.chat_server import ChatServer, Raw, Turn, call, chunk
from support.hosted_servers import DeepSeekServer, MistralServer
from support.talk import HELLO, READ, VERDICT, Talk, answered, talking

import iterant
from iterant import keys
from iterant.errors import UsageError
from iterant.models.base import Message, Tokens, ToolCall
from iterant.models.providers import PROVIDERS
from iterant.models.registry import default_model, open_model

pytestmark = pytest.mark.usefixtures("short_waits")
ROWS = [
    ("groq:openai/gpt-oss-120b", "GROQ_API_KEY"),
    ("deepseek:deepseek-v4-pro", "DEEPSEEK_API_KEY"),
    ("mistral:mistral-medium-latest", "MISTRAL_API_KEY"),
    ("xai:grok-4.6", "XAI_API_KEY"),
    ("bedrock:openai.gpt-oss-120b-1:0", "AWS_BEARER_TOKEN_BEDROCK"),
    ("vertex:google/gemini-3.8-flash", "GOOGLE_OAUTH_ACCESS_TOKEN"),
]
FOREIGN_CALL = [
    HELLO,
    Message("assistant", tool_calls=(ToolCall("toolu_01", "read"),)),
    Message("tool", "text", call_id="toolu_01"),
    Message("user", "Go on."),
]


@pytest.fixture
def clouds(monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "bakery")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "global")


def url_of(name):
    """Opening a model contacts nothing."""
    return open_model(name, api_key="k")._model._endpoint.url


@pytest.mark.parametrize(("name", "variable"), ROWS)
def test_a_run_sends_its_own_key_alone_has_a_price_and_stores_no_key(
    name, variable, monkeypatch, iterant_home
):
    key = "0f3a9c1d7b2e4a6c8d0f"
    monkeypatch.setenv(variable, key)
    monkeypatch.setenv("OPENAI_API_KEY", "private")
    monkeypatch.setenv("OPENAI_ORG_ID", "private")
    with ChatServer([f"It is {key}."], key=key) as server:
        outcome = iterant.ask("Hello", model=name, base_url=server.url, max_cost=1)
    assert (outcome.status, outcome.usage.cost > 0) == ("done", True)
    assert server.requests[0]["model"] == name.partition(":")[2]
    assert "private" not in json.dumps(server.headers)
    stored = b"".join(path.read_bytes() for path in iterant_home.rglob("*") if path.is_file())
    assert key.encode() not in stored


def test_every_key_variable_is_kept_from_commands():
    assert all(keys.holds_secret(v, "x") for row in PROVIDERS.values() for v in row.key_variables)
    for start in ("gsk_", "xai-", "ABSK", "ya29."):
        assert keys.holds_secret("OTHER", start + "a1B2" * 13)


@pytest.mark.parametrize(("name", "variable"), ROWS)
def test_a_key_is_asked_for_and_chooses_no_model(name, variable, monkeypatch, clouds):
    with pytest.raises(UsageError, match=f"set {variable}"):
        open_model(name)
    monkeypatch.setenv(variable, "k")
    chosen, why = default_model()
    assert chosen == "local" and f"--model {name.partition(':')[0]}:NAME" in why
    assert open_model(name).price(Tokens(1000, 1000)) > 0


def test_a_clouds_address_is_built_from_its_variables(monkeypatch, clouds):
    with openai.OpenAI(provider=bedrock(api_key="k", endpoint="runtime")) as client:
        assert url_of("bedrock:x") == str(client.base_url).rstrip("/")
    place = "googleapis.com/v1/projects/bakery/locations/{}/endpoints/openapi"
    assert url_of("vertex:x") == "https://aiplatform." + place.format("global")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "us-east5")
    assert url_of("vertex:x") == "https://us-east5-aiplatform." + place.format("us-east5")
    monkeypatch.setenv("AWS_REGION", "elsewhere.invalid/")
    with pytest.raises(UsageError, match="AWS_REGION does not hold"):
        url_of("bedrock:x")
    monkeypatch.delenv("GOOGLE_CLOUD_PROJECT")
    with pytest.raises(UsageError, match="set GOOGLE_CLOUD_PROJECT"):
        url_of("vertex:x")


@pytest.mark.parametrize(
    "name", ["mistral", "mistral:7b", "mistral:latest", "mixtral:8x7b", "deepseek-r1:8b"]
)
def test_a_servers_own_names_stay_its_own(name):
    with ChatServer(lambda _: "Red") as server:
        iterant.iterate("A colour | warm | max:1", model="m", judge=name, base_url=server.url)
        assert open_model(name, base_url=server.url).name == f"openai:{name}"
    assert {body["model"] for body in server.requests} == {"m", name}


async def test_groq_is_found_under_its_root_and_reports_in_a_field_of_its_own(monkeypatch):
    usage = {"prompt_tokens": 9, "completion_tokens": 3}
    script = [
        Raw([chunk("stop", content="Ha") | {"x_groq": {"error": "over_capacity"}}]),
        Raw([chunk("stop", content="Hi") | {"x_groq": {"usage": usage}}]),
    ]
    with ChatServer(script) as server:
        monkeypatch.setenv("GROQ_BASE_URL", server.origin)
        talk = Talk(open_model("groq:x"), server)
        reply = await talk.ask(max_tokens=50)
        await talk.model.close()
    assert (reply.message.text, reply.tokens) == ("Hi", Tokens(9, 3))
    assert server.paths[0] == "/openai/v1/chat/completions"


async def test_deepseek_refuses_nothing_that_is_sent():
    script = [Turn("", [call("read", path="a")], "I need a."), {"pass": True}]
    async with talking(DeepSeekServer(script), "deepseek:x") as talk:
        reply = await talk.ask(*FOREIGN_CALL, tools=[READ], reasoning_effort="max", max_tokens=9)
        assert (talk.sent["thinking"], talk.sent["max_tokens"]) == ({"type": "enabled"}, 9)
        await talk.ask(HELLO, *answered(reply), schema=VERDICT, reasoning_effort="none")
    assert talk.sent["thinking"] == {"type": "disabled"} and not talk.server.refusals
    assert talk.sent["messages"][2]["reasoning_content"] == "I need a."


async def test_mistral_refuses_nothing_that_is_sent_and_gets_its_thinking_back():
    script = [Turn("Looking.", [call("read", path="a")], "I need a, and only a."), "Done."]
    async with talking(MistralServer(script), "mistral:x") as talk:
        reply = await talk.ask(*FOREIGN_CALL, tools=[READ], seed=3)
        assert (talk.heard, talk.sent["random_seed"]) == ("Looking.", 3)
        await talk.ask(HELLO, *answered(reply), tools=[READ])
    assert not (talk.server.refusals or reply.tokens.estimated)
    thinking = [{"type": "text", "text": "I need a, and only a."}]
    assert talk.sent["messages"][1]["content"] == [
        {"type": "thinking", "thinking": thinking, "signature": "signed"},
        {"type": "text", "text": "Looking."},
    ]


async def test_xai_counts_reasoning_apart_and_reports_its_cost():
    usage = {"prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 112}
    end = {"choices": [], "usage": usage | {"cost_in_usd_ticks": 25_000_000}}
    async with talking(ChatServer([Raw([chunk("stop", content="Hi"), end])]), "xai:x") as talk:
        reply = await talk.ask()
    assert (reply.tokens, reply.cost) == (Tokens(9, 103), pytest.approx(0.0025))
