"""A server refuses part of a request, in its own words. The adapter adapts and remembers."""

import json

import pytest
from support.anthropic_server import AnthropicServer
from support.chat_server import ChatServer, Failure, Turn, call
from support.responses_server import ResponsesServer
from support.talk import HELLO, READ, VERDICT, answered, talking

from iterant.models.base import Message, ModelError, ToolCall, ToolSpec

HISTORY = [
    Message("system", "Rules."),
    HELLO,
    Message(
        "assistant",
        tool_calls=(ToolCall("call_1", "read"),),
        native={"openai:test": {"message": {"reasoning": "Hm."}}},
    ),
    Message("tool", "text", call_id="call_1"),
    Message("user", "Go on."),
]
OPTIONS = {"tools": [READ], "must_call": True, "temperature": 0.5, "seed": 1}
OPTIONS |= {"max_tokens": 90_000, "reasoning_effort": "low"}


def refusing(mark, status, message, server=ChatServer):
    """A server that refuses any body whose JSON holds the mark."""
    failure = Failure(status, message)
    return server(lambda _: "ok", refuse=lambda body: mark in json.dumps(body) and failure)


@pytest.mark.parametrize(
    ("mark", "status", "message"),
    [
        ('"temperature"', 400, "Unsupported value: 'temperature' does not support 0.5."),
        ('"seed"', 400, 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'),
        ('"stream_options"', 422, "Extra inputs are not permitted: body.stream_options"),
        ('"stream"', 400, "Your organization must be verified to stream this model."),
        ('"reasoning_effort"', 400, "Unrecognized request argument supplied: reasoning_effort"),
        ('"tool_choice"', 400, "deepseek-reasoner does not support this tool_choice"),
        ('"max_tokens"', 400, "'max_tokens' is not supported. Use 'max_completion_tokens'."),
        ('"tools"', 500, "tools param requires --jinja flag"),
        ('"tools"', 404, "No endpoints found that support tool use."),
        ('"system"', 400, "System role not supported"),
        ('"reasoning"', 400, "'messages.2': property 'reasoning' is unsupported"),
        ("call_1", 400, "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9."),
        ("call_1", 400, "Invalid 'messages[2].tool_calls[0].id': string too long."),
        ('"text"}, {"role": "user"', 400, "Unexpected role 'user' after role 'tool'"),
    ],
)
async def test_a_refused_part_is_changed_once_and_for_all(mark, status, message):
    async with talking(refusing(mark, status, message)) as talk:
        for _ in range(2):
            assert (await talk.ask(*HISTORY, **OPTIONS)).message.text == "ok"
    assert len(talk.server.requests) == 3
    assert ("temperature" in talk.sent) == ("temperature" not in mark)
    lost = any(word in mark for word in ("temperature", "seed", "effort", "options", '"tools"'))
    assert len(talk.notices) == lost


@pytest.mark.parametrize(
    ("message", "limit"),
    [
        ("max_tokens is too large: 90000. This model supports at most 16384 tokens.", 16384),
        ("max_tokens: 90000 > 64000, which is the maximum for claude-opus-4-5-20251101", 64000),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        ("maxOutputTokens value of 90000 but the range is 1 to 65537 (exclusive)", 65536),
        ("max_tokens is out of range", 8192),
        (
            "This model's maximum context length is 8192 tokens. However, you requested 90176 "
            "tokens (176 in the messages, 90000 in the completion).",
            8000,
        ),
    ],
)
async def test_an_output_limit_from_a_budget_is_lowered(message, limit):
    async with talking(refusing("90000", 400, message)) as talk:
        await talk.ask(max_tokens=90_000)
        assert talk.sent["max_tokens"] == limit
        await talk.ask(max_tokens=90_000)
        await talk.ask(max_tokens=100)
    assert len(talk.server.requests) == 4 and talk.sent["max_tokens"] == 100


@pytest.mark.parametrize("message", ["This response_format type is unavailable", "Bad request"])
async def test_structure_falls_back_step_by_step(message):
    async with talking(refusing("response_format", 400, message)) as talk:
        await talk.ask(schema=VERDICT)
        await talk.ask(schema={**VERDICT, "title": "other"})
    forms = [body.get("response_format", {}).get("type") for body in talk.server.requests]
    assert forms == ["json_schema", "json_object", None, None]
    assert '"pass"' in talk.sent["messages"][0]["content"]


async def test_one_refused_schema_does_not_loosen_the_others():
    odd = {**VERDICT, "title": "odd"}
    async with talking(refusing('"odd"}', 400, "Invalid schema for response_format 'x'")) as talk:
        for schema in (odd, VERDICT, odd):
            await talk.ask(schema=schema)
    forms = [body["response_format"]["type"] for body in talk.server.requests]
    assert forms == ["json_schema", "json_object", "json_schema", "json_object"]


async def test_a_guess_that_did_not_help_is_forgotten():
    async with talking(refusing("rude", 400, "Bad request")) as talk:
        with pytest.raises(ModelError, match="Bad request") as caught:
            await talk.ask(Message("user", "rude"), schema=VERDICT)
        await talk.ask(schema=VERDICT)
    assert caught.value.kind == "refused"
    assert talk.sent["response_format"]["type"] == "json_schema"


async def test_a_tool_that_cannot_be_offered_is_left_out_with_a_warning():
    tools = [READ, ToolSpec("bad", "", {"format": "x"}), ToolSpec("junk", "", {"anyOf": 3})]
    async with talking(refusing('"bad"', 400, "Invalid schema for function 'bad': no")) as talk:
        await talk.ask(tools=tools)
    assert [tool["function"]["name"] for tool in talk.sent["tools"]] == ["read"]
    assert ["bad" in talk.notices[0], "junk" in talk.notices[1]] == [True, True]


async def test_a_server_that_demands_reasoning_gets_a_stand_in():
    def refuse(body):
        if not body["messages"][2].get("reasoning_content"):
            return Failure(400, "The reasoning_content in the thinking mode must be passed back.")
        return None

    async with talking(ChatServer(["ok"], refuse=refuse)) as talk:
        assert (await talk.ask(*HISTORY, tools=[READ])).message.text == "ok"


async def test_thinking_that_went_stale_is_dropped_and_new_thinking_is_kept():
    def refuse(body):
        if "signature-1" in json.dumps(body):
            return Failure(400, "messages.1.content.0: Invalid `signature` in `thinking` block")
        return None

    script = [Turn("One", reasoning="a"), Turn("", [call("read")], "b"), "ok"]
    async with talking(AnthropicServer(script, refuse=refuse), "anthropic:x") as talk:
        history = [HELLO, (await talk.ask()).message, HELLO]
        history += answered(await talk.ask(*history, tools=[READ]))
        await talk.ask(*history, tools=[READ])
    assert len(talk.server.requests) == 4 and "signature-3" in json.dumps(talk.sent)


async def test_a_model_that_only_speaks_responses_is_reached_there():
    class Both(ResponsesServer):
        route = ("/responses", "/chat/completions")

        def step(self, path, headers, body):
            if "messages" in body:
                return Failure(404, "This model is only supported in v1/responses.")
            return super().step(path, headers, body)

    async with talking(Both(["ok"])) as talk:
        assert (await talk.ask()).message.text == "ok"


@pytest.mark.parametrize(
    ("asked", "message", "sent"),
    [
        ("xhigh", "Unsupported effort 'xhigh'. Use 'low', 'medium' or 'high'.", "high"),
        ("minimal", "Unsupported effort 'minimal'. Use 'none', 'low' or 'high'.", "low"),
        ("low", "reasoning_effort must be one of none, high", "high"),
        ("max", "Invalid reasoning effort: max", "xhigh"),
        ("none", "Reasoning is mandatory for this endpoint and cannot be disabled.", "minimal"),
        ("high", "`reasoning_effort` must be one of `none` or `default`", None),
    ],
)  # fmt: skip
async def test_a_refused_effort_becomes_the_nearest_that_is_allowed(asked, message, sent):
    async with talking(refusing(f'"{asked}"', 400, message)) as talk:
        for _ in range(2):
            await talk.ask(reasoning_effort=asked)
    assert talk.sent.get("reasoning_effort") == sent and len(talk.server.requests) == 3
    assert len(talk.notices) == 1 and f"so {sent or 'no effort'} is sent" in talk.notices[0]


async def test_claude_keeps_thinking_adaptively_when_a_level_is_refused():
    message = "This model does not support effort level 'xhigh'. Supported levels: high, low, max."
    async with talking(refusing("xhigh", 400, message, AnthropicServer), "anthropic:x") as talk:
        await talk.ask(reasoning_effort="xhigh")
    assert talk.sent["thinking"] == {"type": "adaptive"}
    assert talk.sent["output_config"] == {"effort": "high"}


@pytest.mark.parametrize(
    ("message", "thinking", "effort"),
    [
        (None, "disabled", None),
        ('"disabled" is not supported. Use thinking.type "between_tools".', "between_tools", None),
        ('"disabled" is not supported. Use "thinking.type.adaptive".', "adaptive", "low"),
    ],
)  # fmt: skip
async def test_no_effort_turns_claudes_thinking_off_or_down(message, thinking, effort):
    server = refusing('"disabled"' if message else "nothing", 400, message, AnthropicServer)
    async with talking(server, "anthropic:x") as talk:
        await talk.ask(reasoning_effort="none", tools=[READ], must_call=True)
    assert talk.sent["thinking"] == {"type": thinking} and not server.refusals
    assert talk.sent.get("output_config", {}).get("effort") == effort
    assert ("tool_choice" in talk.sent) == (thinking == "disabled")


async def test_a_call_is_sent_again_with_the_cap_that_the_credit_pays_for():
    words = "Use fewer max_tokens. You requested up to 65536 tokens, but can only afford 3919."
    async with talking(ChatServer([Failure(402, words), "ok", "ok"]), "openrouter:x") as talk:
        await talk.ask()
        await talk.ask()
    assert [body.get("max_tokens") for body in talk.server.requests] == [None, 3919, None]


async def test_more_tools_than_chat_completions_takes_are_never_sent():
    tools = [ToolSpec(f"tool_{number}", "", {}) for number in range(129)]
    async with talking(ChatServer(["ok"]), "openai:gpt-4o") as talk:
        with pytest.raises(ModelError, match=r"at most 128 tools, and 129 .*tool_scopes"):
            await talk.ask(tools=tools)
        await talk.ask(tools=tools[:128])
    assert len(talk.server.requests) == 1
    async with talking(ChatServer(["ok"]), "openai:claude-behind-a-gateway") as talk:
        assert (await talk.ask(tools=tools)).message.text == "ok"
