"""What is particular to one provider or server."""

import json

import pytest
from jsonschema import Draft202012Validator
from support.anthropic_server import AnthropicServer
from support.chat_server import ChatServer, Failure, Raw, Turn, call, chunk
from support.ollama_server import OllamaServer
from support.responses_server import ResponsesServer
from support.talk import HELLO, READ, Talk, answered, talking

from iterant.models.base import Message, ModelError, Tokens, ToolCall, ToolSpec, Traits
from iterant.models.registry import open_model

FOREIGN_CALL = [
    HELLO,
    Message("assistant", tool_calls=(ToolCall("c1", "read"),)),
    Message("tool", "text", call_id="c1"),
]


@pytest.mark.parametrize(
    ("server", "name", "cost"),
    [
        # Per million: $2.50, $1.25 cached, $10 out; and $3, $0.30 cached, $15 out.
        (ChatServer, "openai:gpt-4o", 0.0015 + 0.0005 + 0.001),
        (ResponsesServer, "openai-responses:gpt-4o", 0.003),
        (AnthropicServer, "anthropic:claude-sonnet-4-6", 0.0018 + 0.00012 + 0.0015),
        (ChatServer, "openai:claude-sonnet-4-6", 0.00342),
        (ChatServer, "openai:my-own", None),
        (ChatServer, "azure:my-deployment", None),
    ],
)
async def test_cost_counts_cached_tokens(server, name, cost):
    async with talking(server([Turn("Hi", usage=(1000, 100, 400))]), name) as talk:
        reply = await talk.ask()
    assert reply.tokens == Tokens(1000, 100, 400)
    assert reply.cost == talk.model.price(reply.tokens) == pytest.approx(cost)
    assert (talk.model.traits.context is None) == (cost is None)


def test_prices_that_need_no_call():
    claude = open_model("claude-sonnet-4-6", api_key="k")
    assert claude.price(Tokens(1000, 0, cache_write=1000)) == pytest.approx(0.00375)
    assert open_model("deepseek-chat", base_url="https://api.deepseek.com").price(Tokens(9, 9)) > 0
    assert open_model("ollama:qwen3").price(Tokens(9, 9)) == 0
    assert open_model("ollama:gpt-oss:120b-cloud").price(Tokens(9, 9)) is None


async def test_openrouter_caches_claude_reports_cost_and_gets_its_blocks_back():
    block = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}
    stream = [
        b": OPENROUTER PROCESSING\n\n",
        chunk(reasoning="Hm", reasoning_details=[{**block, "text": "Hm"}]),
        chunk(reasoning="m.", reasoning_details=[{**block, "text": "m."}]),
        chunk(reasoning_details=[{**block, "signature": "s"}]),
        chunk("stop", content="Hi"),
        {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 3, "cost": 0.25}},
    ]
    async with talking(ChatServer([Raw(stream), "ok"]), "openrouter:anthropic/claude-x") as talk:
        reply = await talk.ask()
        await talk.ask(HELLO, reply.message, HELLO, reasoning_effort="low")
    assert reply.cost == 0.25
    assert talk.sent["cache_control"] == {"type": "ephemeral"}
    assert talk.sent["reasoning"] == {"effort": "low"}
    details = talk.sent["messages"][1]["reasoning_details"]
    assert details == [{**block, "text": "Hmm.", "signature": "s"}]


async def test_gemini_gets_plain_schemas_and_a_stand_in_signature():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}}
    properties = {
        "title": {"anyOf": [{"type": "string", "format": "uri"}, {"type": "null"}]},
        "mode": {"const": "fast"},
        "tree": {"$ref": "#/$defs/node"},
    }
    schema = {"properties": properties, "$defs": {"node": node}, "additionalProperties": False}
    async with talking(ChatServer(["ok"]), "gemini:gemini-x") as talk:
        await talk.ask(*FOREIGN_CALL, tools=[ToolSpec("read", "", schema)])
    sent = talk.sent["tools"][0]["function"]["parameters"]
    assert "$" not in json.dumps(sent) and "additionalProperties" not in sent
    assert sent["properties"]["title"] == {"type": "string"}
    assert sent["properties"]["mode"] == {"type": "string", "enum": ["fast"]}
    assert "skip_thought_signature_validator" in json.dumps(talk.sent["messages"][1])


async def test_azure_uses_its_own_variables_and_none_of_openais(monkeypatch):
    with ChatServer(["ok"]) as server:
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{server.origin}/?api-version=preview")
        monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
        for variable in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_ADMIN_KEY"):
            monkeypatch.setenv(variable, "private")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private\nauthorization: private")
        talk = Talk(open_model("azure:mine"), server)
        await talk.ask(max_tokens=50)
        await talk.model.close()
    assert server.paths == ["/openai/v1/chat/completions?api-version=preview"]
    assert server.headers[0]["api-key"] == "azure-key"
    assert server.headers[0]["authorization"] == "Bearer azure-key"
    assert "private" not in json.dumps(server.headers)
    assert (talk.sent["model"], talk.sent["max_completion_tokens"]) == ("mine", 50)


async def test_azure_with_a_dated_version_uses_the_deployments_route(monkeypatch):
    monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
    with ChatServer(["ok"]) as server:
        talk = Talk(open_model("azure:mine", base_url=server.origin))
        await talk.ask()
        await talk.model.close()
    assert server.paths == ["/openai/deployments/mine/chat/completions?api-version=2024-10-21"]


async def test_anthropic_asks_for_caching_and_keeps_interleaved_blocks_in_order():
    blocks = [
        {"type": "thinking", "thinking": "One.", "signature": "a"},
        {"type": "text", "text": "First. "},
        {"type": "tool_use", "id": "t1", "name": "read", "input": {"path": "a"}},
        {"type": "thinking", "thinking": "", "signature": "b"},
        {"type": "text", "text": "Second."},
        {"type": "tool_use", "id": "t2", "name": "read", "input": {}},
    ]
    usage = {"input_tokens": 5, "cache_creation_input_tokens": 90, "output_tokens": 8}
    whole = {"type": "message", "content": blocks, "stop_reason": "tool_use", "usage": usage}
    script = [Raw([json.dumps(whole).encode()], "application/json"), "ok"]
    async with talking(AnthropicServer(script), "anthropic:x") as talk:
        reply = await talk.ask(tools=[READ])
        await talk.ask(Message("system", "Rules."), HELLO, *answered(reply), tools=[READ])
    assert reply.tokens == Tokens(95, 8, cache_write=90)
    assert talk.sent["messages"][1]["content"] == blocks
    assert talk.sent["cache_control"] == talk.sent["system"][0]["cache_control"]


async def test_older_claude_thinks_on_a_budget_unless_the_loop_began_without():
    def refuse(body):
        if body.get("thinking") == {"type": "adaptive"}:
            return Failure(400, "adaptive thinking is not supported on this model")
        return None

    async with talking(AnthropicServer(["a", "b"], refuse=refuse), "anthropic:x") as talk:
        await talk.ask(reasoning_effort="medium", temperature=0.3)
        assert talk.sent["thinking"] == {"type": "enabled", "budget_tokens": 8192}
        await talk.ask(*FOREIGN_CALL, tools=[READ], reasoning_effort="medium")
    assert "thinking" not in talk.sent and len(talk.server.requests) == 3


async def test_anthropic_is_told_in_words_of_a_schema_that_it_would_close():
    async with talking(AnthropicServer([{"a": 1}]), "anthropic:x") as talk:
        await talk.ask(schema={"type": "object", "additionalProperties": {"type": "integer"}})
    assert "output_config" not in talk.sent and "integer" in talk.sent["system"][0]["text"]


async def test_responses_are_not_stored_at_the_provider():
    async with talking(ResponsesServer(["ok"]), "openai-responses:x") as talk:
        await talk.ask(seed=3, reasoning_effort="low")
    assert (talk.sent["store"], talk.sent["reasoning"]) == (False, {"effort": "low"})


async def test_ollama_is_given_a_context_and_may_not_cut_the_prompt(monkeypatch):
    async with talking(OllamaServer(["ok"]), "ollama:x") as talk:
        await talk.ask()
    assert talk.model.traits == Traits(small=True, context=16_384)
    assert (talk.sent["options"], talk.sent["truncate"]) == ({"num_ctx": 16_384}, False)
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", "999999")
    async with talking(OllamaServer(["ok"]), "ollama:x") as talk:
        await talk.ask()
    assert talk.sent["options"] == {"num_ctx": 131_072}


async def test_a_model_without_tools_is_told_of_them_in_the_prompt():
    written = '<tool_call>{"name": "read", "arguments": {"path": "a"}}</tool_call>'
    server = OllamaServer([written, "ok"], capabilities=["completion"])
    async with talking(server, "ollama:x") as talk:
        reply = await talk.ask(tools=[READ])
        await talk.ask(HELLO, *answered(reply), tools=[READ])
    system, _, assistant, result = talk.sent["messages"]
    assert "Read a file." in system["content"] and assistant["content"] == written
    assert result["role"] == "user" and not server.refusals


async def test_a_model_without_tools_is_held_to_a_call_by_a_schema():
    written = {"name": "read", "arguments": {"path": "a"}}
    async with talking(OllamaServer([written], capabilities=[]), "ollama:x") as talk:
        reply = await talk.ask(tools=[READ], must_call=True)
    assert reply.message.tool_calls[0].arguments == {"path": "a"}
    shape = Draft202012Validator(talk.sent["format"])
    assert shape.is_valid(written) and not shape.is_valid({**written, "arguments": {}})


async def test_ollamas_overflow_has_the_context_that_it_was_given():
    server = OllamaServer([Failure(400, "the input length exceeds the context length")])
    async with talking(server, "ollama:x") as talk:
        with pytest.raises(ModelError, match=r"16,384 .*OLLAMA_CONTEXT_LENGTH") as caught:
            await talk.ask()
    assert (caught.value.kind, caught.value.context) == ("overflow", 16_384)


@pytest.mark.parametrize("name", ["ollama:x", "openai:x"])
async def test_ollama_through_chat_completions_comes_with_a_warning(name):
    pages = {"/v1/models": {"data": [{"id": "x", "owned_by": "library"}]}}
    async with talking(ChatServer([call("read", path="a")], pages=pages), name) as talk:
        assert (await talk.ask(tools=[READ])).message.tool_calls
    assert talk.server.paths == ["/v1/chat/completions"]
    assert "start of a" in talk.notices[0]


async def test_a_compatible_server_describes_its_model():
    entry = {"id": "a.gguf", "owned_by": "llamacpp", "meta": {"n_params": 1_700_000_000}}
    props = {"default_generation_settings": {"n_ctx": 2048}, "modalities": {"vision": True}}
    pages = {"/v1/models": {"data": [entry]}, "/props": props}
    async with talking(ChatServer(["ok"], pages=pages)) as talk:
        await talk.ask(max_tokens=9)
    assert talk.model.traits == Traits(small=True, images=True, context=2048)
    assert talk.sent["max_tokens"] == 9 and "authorization" not in talk.server.headers[0]


async def test_calls_go_back_as_text_where_llama_server_would_drop_them():
    caps = {"chat_template_caps": {"supports_tools": True, "supports_tool_calls": False}}
    pages = {"/v1/models": {"data": [{"id": "a.gguf", "owned_by": "llamacpp"}]}, "/props": caps}
    written = '<tool_call>\n{"name": "read", "arguments": {"path": "a"}}\n</tool_call>'
    async with talking(ChatServer([written, "Done."], pages=pages)) as talk:
        reply = await talk.ask(tools=[READ])
        await talk.ask(HELLO, *answered(reply, "7391"), tools=[READ])
    _, called, result = talk.sent["messages"]
    assert (called["content"], result["role"]) == (written, "user")
    assert "7391" in result["content"] and talk.sent["tools"]
