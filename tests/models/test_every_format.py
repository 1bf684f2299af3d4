"""What must hold for each provider, against a server that checks the request."""

import json
from dataclasses import replace

import pytest
from support.anthropic_server import AnthropicServer
from support.chat_server import Call, ChatServer, Failure, Turn, call
from support.ollama_server import OllamaServer
from support.responses_server import ResponsesServer
from support.talk import HELLO, READ, VERDICT, Talk, answered, talking

from iterant.models.base import Image, Message, ModelError, Tokens, ToolCall, ToolSpec
from iterant.models.registry import open_model
from iterant.models.replies import read_json

SERVERS = {
    "openai": ChatServer,
    "gemini": ChatServer,
    "openrouter": ChatServer,
    "azure": ChatServer,
    "openai-responses": ResponsesServer,
    "anthropic": AnthropicServer,
    "ollama": OllamaServer,
}
pytestmark = pytest.mark.usefixtures("short_waits")


@pytest.fixture(params=SERVERS)
def provider(request):
    return request.param


def scripted(provider, *script, **options):
    return talking(SERVERS[provider](script), f"{provider}:test", **options)


async def test_text_is_streamed_and_reasoning_is_not(provider):
    turn = Turn("Grüße aus\u2028Köln, 世界 😀", reasoning="Let me think.", usage=(30, 7))
    async with scripted(provider, turn) as talk:
        reply = await talk.ask(Message("system", "Be brief."), HELLO, temperature=0.2, seed=1)
    assert reply.message.text == talk.heard == turn.text
    assert (reply.tokens, reply.cut_off, reply.model) == (Tokens(30, 7), False, f"{provider}:test")
    assert "Be brief." in json.dumps(talk.sent)
    assert not talk.server.refusals


async def test_a_tool_loop_keeps_its_reasoning_across_a_resume(provider):
    first = Turn("Looking.", [call("read", path="a"), call("read", path="b")], "I need both.")
    async with scripted(provider, first, "Done.") as talk:
        reply = await talk.ask(tools=[READ], must_call=True, reasoning_effort="high")
        stored = replace(reply.message, native=json.loads(json.dumps(reply.message.native)))
        later = Talk(open_model(talk.model.name, base_url=talk.server.url))
        final = await later.ask(HELLO, *answered(replace(reply, message=stored)), tools=[READ])
        await later.model.close()
    assert [c.arguments for c in reply.message.tool_calls] == [{"path": "a"}, {"path": "b"}]
    assert final.message.text == "Done."
    assert "I need both." in json.dumps(talk.sent)
    assert "Looking." not in json.dumps(stored.native)
    assert not talk.server.refusals


async def test_one_providers_reasoning_never_reaches_another(provider):
    async with scripted(provider, Turn("", [call("read", path="a")], "Secret plan.")) as talk:
        reply = await talk.ask(tools=[READ])
    other = "openai" if provider == "anthropic" else "anthropic"
    for name in (other, "gemini" if provider == "openai" else "openai"):
        async with scripted(name, "Done.") as second:
            await second.ask(HELLO, *answered(reply), tools=[READ])
        assert "Secret plan." not in json.dumps(second.sent)


async def test_a_damaged_history_is_mended_before_it_is_sent(provider):
    odd = "functions.read:0"
    history = [
        HELLO,
        Message("tool", "orphan", call_id="gone"),
        Message("assistant", " \n"),
        Message("assistant", tool_calls=(ToolCall(odd, "read"), ToolCall("dangling", "read"))),
        Message("user", "Go on."),
        Message("tool", "", call_id=odd),
        Message("assistant", tool_calls=(ToolCall(odd, "read"),)),
        Message("tool", "half a pair: \ud83d", call_id=odd),
    ]
    async with scripted(provider, "Fine.") as talk:
        await talk.ask(*history, tools=[READ])
    sent = json.dumps(talk.sent)
    assert not talk.server.refusals
    assert "orphan" not in sent and "outcome is unknown" in sent and "\\ud83d" not in sent


async def test_mcp_names_and_schemas_are_mapped_there_and_back(provider):
    loose = {"type": "object", "properties": {"list": {"type": "array"}, "map": {"type": "object"}}}
    union = {"anyOf": [{"properties": {"a": {"type": "string"}}}, {"$ref": "#/$defs/b"}]}
    union["$defs"] = {"b": {"properties": {"b": {"type": "integer"}}}}
    names = ["docs.create", "docs_create", "x" * 70, "x" * 71, "9 lives/é"]
    schemas = [{"type": "object"}, loose, union, {}, {}]
    tools = [ToolSpec(name, "", schema) for name, schema in zip(names, schemas, strict=True)]
    before = json.dumps(schemas)

    def call_each(body):
        return [call(tool.get("function", tool)["name"]) for tool in body["tools"]]

    async with talking(SERVERS[provider](call_each), f"{provider}:test") as talk:
        reply = await talk.ask(tools=tools)
        await talk.ask(HELLO, *answered(reply), tools=tools)
    assert [c.name for c in reply.message.tool_calls] == names
    assert not talk.server.refusals
    assert json.dumps(schemas) == before


async def test_a_call_that_was_cut_off_must_not_run(provider):
    calls = [call("read", path="a"), Call("read", '{"path":"README.md","content":"first half')]
    async with scripted(provider, Turn(calls=calls, finish_reason="length"), "Fine.") as talk:
        reply = await talk.ask(tools=[READ])
        await talk.ask(HELLO, *answered(reply), tools=[READ])
    whole, cut = reply.message.tool_calls
    assert reply.cut_off and whole.problem is None
    assert "smaller pieces" in cut.problem and cut.arguments == {}


async def test_a_schema_and_an_image_reach_the_server(provider):
    schema = {**VERDICT, "properties": {**VERDICT["properties"], "score": {"type": "number"}}}
    schema["properties"]["score"]["minimum"] = 0
    picture = Message("user", "Is it red?", (Image("image/png", "aW1hZ2U="),))
    async with scripted(provider, {"pass": True}) as talk:
        reply = await talk.ask(picture, schema=schema, max_tokens=3)
    assert read_json(reply) == {"pass": True}
    assert "aW1hZ2U=" in json.dumps(talk.sent) and '"score": {' in json.dumps(talk.sent)
    assert not talk.server.refusals


async def test_a_stream_that_breaks_is_tried_again(provider):
    async with scripted(provider, Turn("first try " * 20, drop_after=5), "second") as talk:
        reply = await talk.ask()
    assert reply.message.text == talk.heard == "second"
    assert talk.restarts == len(talk.notices) == 1


async def test_missing_usage_is_estimated_and_said_once(provider):
    async with scripted(provider, *[Turn("word " * 70, usage=False)] * 2) as talk:
        await talk.ask()
        tokens = (await talk.ask(Message("user", "long " * 700))).tokens
    assert tokens.estimated and 700 <= tokens.input <= 1100 and 70 <= tokens.output <= 110
    assert len(talk.notices) == 1 and "estimates" in talk.notices[0]


async def test_an_empty_reply_is_a_reply(provider):
    async with scripted(provider, "") as talk:
        assert (await talk.ask()).message == Message("assistant")


async def test_a_wrong_key_stops_at_once_and_is_not_shown(provider):
    server = SERVERS[provider](["never"], key="the-right-key")
    async with talking(server, f"{provider}:test", api_key="the-wrong-key") as talk:
        with pytest.raises(ModelError, match="_API_KEY") as caught:
            await talk.ask()
    assert caught.value.kind == "key" and len(server.requests) == 1
    assert "the-wrong-key" not in f"{caught.value!r} {talk.model!r} {caught.value.__cause__}"


async def test_the_right_key_is_sent(provider):
    server = SERVERS[provider]([Failure(529), "in"], key="the-right-key")
    async with talking(server, f"{provider}:test", api_key="the-right-key\n") as talk:
        assert (await talk.ask()).message.text == "in"


@pytest.mark.parametrize("name", ["openai", "openai-responses", "anthropic"])
async def test_a_content_filter_is_not_taken_for_an_answer(name):
    async with scripted(name, Turn("Half", finish_reason="content_filter")) as talk:
        with pytest.raises(ModelError, match="content filter"):
            await talk.ask()
