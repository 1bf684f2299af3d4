"""Anthropic's Messages format as plain dicts."""

from dataclasses import replace
from typing import Any

from iterant.models.accumulator import BaseAccumulator, count
from iterant.models.adapters.openai_chat import accepted
from iterant.models.base import Listener, Message, Request, Tokens, ToolCall
from iterant.models.history import laid_out, native_of, sendable
from iterant.models.providers import Quirks
from iterant.models.schemas import closed
from iterant.models.text_calls import RawCall

PATH = "/v1/messages"
LEAST_BUDGET = 1024
_BUDGETS = {"minimal": LEAST_BUDGET, "low": 2048, "medium": 8192}
_CACHE = {"type": "ephemeral"}


def encode(request: Request, model: str, quirks: Quirks) -> dict[str, Any]:
    shape = _shape(request, quirks)
    messages = sendable(request, quirks if shape else replace(quirks, structured="words"))
    limit = request.max_tokens or quirks.usual_output  # thinking counts towards it
    limit = min(limit, quirks.max_output or limit)
    caching = quirks.cache_marks and "cache_control" not in quirks.dropped
    body: dict[str, Any] = {
        "model": model.partition(":")[2],
        "max_tokens": limit,
        "stream": True,
        "cache_control": _CACHE if caching else None,  # this mark follows the history's end
    }
    if messages and messages[0].role == "system":
        # A second mark keeps the tools and the system prompt cached when history is rewritten.
        mark = {"cache_control": _CACHE} if caching else {}
        body["system"] = [{"type": "text", "text": messages.pop(0).text, **mark}]
    body["messages"] = _turns(messages, model, quirks)
    thinking, effort = _thinking(request, quirks, limit, body["messages"])
    body["thinking"] = thinking
    body["output_config"] = {k: v for k, v in {"format": shape, "effort": effort}.items() if v}
    body["output_config"] = body["output_config"] or None
    # Thinking rules out both a temperature and a forced call.
    thinks = thinking is not None and thinking["type"] != "disabled"
    if request.temperature is not None and not thinks:
        body["temperature"] = min(request.temperature, 1)
    if request.tools and quirks.native_tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in request.tools
        ]
        body["tool_choice"] = {"type": "any"} if request.must_call and not thinks else None
    return accepted(body, quirks)


def _shape(request: Request, quirks: Quirks) -> dict[str, Any] | None:
    schema = request.schema
    if schema is None or quirks.structure(schema) != "schema":
        return None
    enforced = closed(schema)
    return {"type": "json_schema", "schema": enforced} if enforced else None


def _thinking(
    request: Request, quirks: Quirks, limit: int, turns: list[dict[str, Any]]
) -> tuple[dict[str, Any] | None, str | None]:
    effort = request.reasoning_effort
    if effort is None or "thinking" in quirks.dropped:
        return None, None
    if effort == "none":  # newer models think unless they are told not to
        return {"type": quirks.no_thinking}, None
    if quirks.effort != "budget":
        return {"type": "adaptive"}, "low" if effort == "minimal" else effort
    budget = min(_BUDGETS.get(effort, 16_384), limit // 2)
    # With a budget, a tool loop has to have begun with thinking.
    loop_start = None
    for turn in turns:
        kinds = [block["type"] for block in turn["content"]]
        if turn["role"] == "assistant":
            loop_start = loop_start or kinds[0]
        elif "tool_result" not in kinds:
            loop_start = None
    if budget < LEAST_BUDGET or loop_start in ("text", "tool_use"):
        return None, None
    return {"type": "enabled", "budget_tokens": budget}, None


def _turns(messages: list[Message], model: str, quirks: Quirks) -> list[dict[str, Any]]:
    turns: list[dict[str, Any]] = []
    for message in messages:
        if message.role == "assistant":
            layout = native_of(message, model, quirks).get("blocks", ())
            blocks = [_block(slot, part) for slot, part in laid_out(message, layout)]
            turns.append({"role": "assistant", "content": blocks})
        elif turns and turns[-1]["role"] == "user":  # results share one turn, and come first
            turns[-1]["content"] += _user_blocks(message)
        else:
            turns.append({"role": "user", "content": _user_blocks(message)})
    return turns


def _block(slot: dict[str, Any], part: str | ToolCall | None) -> dict[str, Any]:
    if isinstance(part, ToolCall):
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.arguments}
    return slot if part is None else {"type": "text", "text": part}


def _user_blocks(message: Message) -> list[dict[str, Any]]:
    blocks: list[dict[str, Any]] = [
        {
            "type": "image",
            "source": {"type": "base64", "media_type": i.media_type, "data": i.base64},
        }
        for i in message.images
    ]
    if message.text.strip():
        blocks.append({"type": "text", "text": message.text})
    if message.role != "tool":
        return blocks
    result = {"tool_use_id": message.call_id, "content": blocks if message.images else message.text}
    return [{"type": "tool_result", **result, "is_error": message.is_error}]


class Accumulator(BaseAccumulator):
    def __init__(self, request: Request, listener: Listener, model: str) -> None:
        super().__init__(request, listener, model)
        self._blocks: dict[int, dict[str, Any]] = {}
        self._call_at: dict[int, RawCall] = {}
        self._usage: dict[str, Any] = {}

    def feed(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "message_start":
                self._read_usage(event["message"].get("usage"))
            case "content_block_start":
                self._start(event["index"], event["content_block"])
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "message_delta":
                self._stop(event["delta"].get("stop_reason"), event.get("usage"))
            case "message":
                for index, block in enumerate(event["content"]):
                    self._start(index, block)
                self._stop(event.get("stop_reason") or "end_turn", event.get("usage"))

    def native(self) -> dict[str, Any]:
        # Thinking that was cut off has no signature, and would be refused.
        blocks = [
            block
            for block in self._blocks.values()
            if block.get("type") != "thinking" or block.get("signature") or not self.cut_off
        ]
        return {"blocks": blocks} if any("slot" not in block for block in blocks) else {}

    def _start(self, index: int, block: dict[str, Any]) -> None:
        if block["type"] == "text":
            self._blocks[index] = {"slot": "text", "length": 0}
            self._extend(index, block)
        elif block["type"] == "tool_use":
            self._blocks[index] = {"slot": "call"}
            call = self._call_at[index] = RawCall(block["name"], id=block.get("id") or "")
            self.calls.append(call)
            self.add_arguments(call, block.get("input") or "")
        else:
            self._blocks[index] = dict(block)
            self.add_unseen(block.get("thinking", ""))

    def _extend(self, index: int, delta: dict[str, Any]) -> None:
        block = self._blocks[index]
        if text := delta.get("text"):
            block["length"] += len(text)
            self.add_text(text)
        elif "partial_json" in delta and index in self._call_at:
            self.add_arguments(self._call_at[index], delta["partial_json"])
        for field in ("thinking", "signature"):
            if field in delta:
                block[field] = (block.get(field) or "") + delta[field]
        self.add_unseen(delta.get("thinking", ""))

    def _stop(self, reason: str | None, usage: dict[str, Any] | None) -> None:
        self._read_usage(usage)
        self.filtered |= reason == "refusal"
        self.malformed |= reason == "schema_enforcement_failed"
        self.cut_off |= reason in ("max_tokens", "model_context_window_exceeded")
        self.ended |= reason is not None

    def _read_usage(self, usage: dict[str, Any] | None) -> None:
        self._usage |= {key: value for key, value in (usage or {}).items() if value}
        read = count(self._usage, "cache_read_input_tokens")
        written = count(self._usage, "cache_creation_input_tokens")
        # Unlike OpenAI's, this count of input leaves out what was cached.
        prompt = count(self._usage, "input_tokens") + read + written
        self.tokens = Tokens(prompt, count(self._usage, "output_tokens"), read, written)
