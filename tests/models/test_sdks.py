"""Requests are held to the SDKs' types, and the reading of replies to the SDKs' reading."""

import functools
import json
from dataclasses import replace

import anthropic
import jsonschema
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import ConfigDict, TypeAdapter
from support.anthropic_server import AnthropicServer
from support.chat_server import ChatServer, Turn, call
from support.responses_server import ResponsesServer
from support.talk import HELLO, READ, VERDICT, answered, talking

from iterant.models.base import Image, Message
from iterant.models.schemas import closed

# With this, an SDK raises on an event that is not of its types, so the stand-ins are tested too.
STRICT = {"api_key": "k", "max_retries": 0, "_strict_response_validation": True}


def read_by_chat_sdk(url, body):
    with openai.OpenAI(base_url=url, **STRICT) as client:
        state = ChatCompletionStreamState()
        for chunk in client.chat.completions.create(**body):
            state.handle_chunk(chunk)
    whole = state.current_completion_snapshot
    choice, usage = whole.choices[0], whole.usage
    calls = [
        (c.id, c.function.name, json.loads(c.function.arguments))
        for c in choice.message.tool_calls or ()
    ]
    cached = usage.prompt_tokens_details.cached_tokens
    counts = usage.prompt_tokens, usage.completion_tokens, cached
    return choice.message.content, calls, counts, choice.finish_reason == "length"


def read_by_responses_sdk(url, body):
    with openai.OpenAI(base_url=url, **STRICT) as client:
        events = list(client.responses.create(**body))
    whole = events[-1].response
    deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
    assert "".join(deltas) == whole.output_text
    made = [item for item in whole.output if item.type == "function_call"]
    calls = [(c.call_id, c.name, json.loads(c.arguments)) for c in made]
    usage = whole.usage
    counts = usage.input_tokens, usage.output_tokens, usage.input_tokens_details.cached_tokens
    return whole.output_text, calls, counts, whole.status == "incomplete"


def read_by_anthropic_sdk(url, body):
    asked = {name: value for name, value in body.items() if name != "stream"}
    client = anthropic.Anthropic(base_url=url, **STRICT)
    with client, client.messages.stream(**asked) as stream:
        whole = stream.get_final_message()
    text = "".join(block.text for block in whole.content if block.type == "text")
    calls = [(b.id, b.name, b.input) for b in whole.content if b.type == "tool_use"]
    usage, cached = whole.usage, whole.usage.cache_read_input_tokens
    counts = usage.input_tokens + cached, usage.output_tokens, cached
    return text, calls, counts, whole.stop_reason == "max_tokens"


FORMATS = {
    "openai": (ChatServer, CompletionCreateParamsStreaming, read_by_chat_sdk),
    "openai-responses": (ResponsesServer, ResponseCreateParamsStreaming, read_by_responses_sdk),
    "anthropic": (AnthropicServer, MessageCreateParamsStreaming, read_by_anthropic_sdk),
}


@functools.cache
def request_types(provider):
    """The SDK's typed dicts as one JSON Schema, which allows no field that they lack."""
    types = TypeAdapter(list[FORMATS[provider][1]], config=ConfigDict(extra="forbid"))
    return jsonschema.Draft202012Validator(types.json_schema())


@pytest.mark.parametrize("provider", FORMATS)
async def test_every_part_of_a_request_is_of_the_sdks_types(provider):
    # OpenAI's Chat Completions returns no reasoning; `reasoning_content` is other servers'.
    first = Turn("Looking.", [call("read", path="a")], "Why not." * (provider != "openai"))
    picture = Message("user", "Is it red?", (Image("image/png", "aW1hZ2U="),))
    opening = [Message("system", "Be brief."), picture]
    async with talking(FORMATS[provider][0]([first, "{}", "ok"]), f"{provider}:o3") as talk:
        reply = await talk.ask(*opening, tools=[READ], reasoning_effort="high", seed=1)
        turn, result = answered(reply)
        seen = replace(result, images=picture.images)
        await talk.ask(*opening, turn, seen, schema=VERDICT, max_tokens=50)
        await talk.ask(HELLO, Message("assistant", "Hi"), HELLO, tools=[READ], must_call=True)
    assert len(talk.server.requests) == 3
    request_types(provider).validate(talk.server.requests)
    turns = talk.sent.get("messages") or talk.sent["input"]
    turns[0]["stray"] = 1
    assert not request_types(provider).is_valid([talk.sent])


@pytest.mark.parametrize("provider", FORMATS)
@pytest.mark.parametrize(
    "turn",
    [
        Turn("Grüße aus\u2028Köln, 世界 😀", reasoning="Let me think.", usage=(30, 7, 20)),
        Turn("Looking.", [call("read", path='a "b"\n'), call("read", path="c", lines=2)], "Both."),
        Turn("The first half of", finish_reason="length"),
    ],
)
async def test_a_reply_is_read_as_the_sdk_reads_it(provider, turn):
    stand_in, _, read_by_sdk = FORMATS[provider]
    async with talking(stand_in([turn]), f"{provider}:o3") as talk:
        reply = await talk.ask(tools=[READ])
    with stand_in([turn]) as server:
        theirs = read_by_sdk(server.url, talk.sent)
    calls = [(c.id, c.name, c.arguments) for c in reply.message.tool_calls]
    counts = reply.tokens.input, reply.tokens.output, reply.tokens.cache_read
    assert (reply.message.text, calls, counts, reply.cut_off) == theirs


LEAVES = [
    {"type": "integer", "minimum": 1, "title": "N"},
    {"type": "string", "format": "date"},
    {"type": "string", "format": "colour", "pattern": "^a"},
    {"type": ["string", "null"], "default": None},
    {"type": "string", "enum": ["a", "b"]},
    {"const": 3},
    {"$ref": "#/$defs/verdict"},
]


def around(inner):
    fields = st.dictionaries(st.sampled_from(["a", "type", "format"]), inner, min_size=1)
    return st.one_of(
        fields.map(lambda each: {"type": "object", "properties": each, "required": [*each][:1]}),
        st.builds(
            lambda items, least: {"type": "array", "items": items, "minItems": least},
            inner,
            st.integers(0, 2),
        ),
        st.builds(
            lambda word, branches: {word: branches},
            st.sampled_from(["anyOf", "oneOf", "allOf"]),
            st.lists(inner, min_size=1, max_size=2),
        ),
    )


def wordless(schema):
    """With a mark in place of each description, whose wording is free."""
    return json.loads(
        json.dumps(schema),
        object_hook=lambda node: node | {"description": "…"} if "description" in node else node,
    )


@settings(max_examples=60)
@given(st.recursive(st.sampled_from(LEAVES), around, max_leaves=6))
def test_a_schema_is_closed_as_anthropics_sdk_closes_it(part):
    schema = {"type": "object", "properties": {"x": part}, "$defs": {"verdict": VERDICT}}
    assert wordless(closed(schema)) == wordless(anthropic.transform_schema(schema))


@pytest.mark.parametrize(
    "part",
    [
        {},
        True,
        {"type": "object"},
        {"$ref": "#/definitions/a"},
        VERDICT | {"oneOf": [VERDICT]},
    ],
)
def test_a_schema_that_closing_would_change_is_not_closed(part):
    assert closed({"type": "object", "properties": {"x": part}}) is None
