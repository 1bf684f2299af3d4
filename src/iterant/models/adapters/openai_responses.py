"""OpenAI's Responses format as plain dicts. Nothing is stored at the provider."""

from typing import Any

from iterant.models.accumulator import BaseAccumulator, count
from iterant.models.adapters.openai_chat import (
    accepted,
    data_url,
    function_tool,
    output_limit,
    reply_format,
)
from iterant.models.base import Listener, Message, Request, Tokens, ToolCall
from iterant.models.history import as_json, laid_out, native_of, sendable
from iterant.models.providers import Quirks
from iterant.models.server_errors import ServerError
from iterant.models.text_calls import RawCall

PATH = "/responses"
LEAST_OUTPUT = 16


def encode(request: Request, model: str, quirks: Quirks) -> dict[str, Any]:
    limit = output_limit(request, quirks)
    body: dict[str, Any] = {
        "model": model.partition(":")[2],
        "input": [item for m in sendable(request, quirks) for item in _items(m, model, quirks)],
        "stream": True,
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "temperature": request.temperature,
        "max_output_tokens": limit and max(limit, LEAST_OUTPUT),
        "reasoning": {"effort": request.reasoning_effort} if request.reasoning_effort else None,
    }
    if shape := reply_format(request, quirks):
        body["text"] = {"format": {"type": shape["type"], **shape.get("json_schema", {})}}
    if request.tools and quirks.native_tools:
        # Left out, `strict` would make every optional parameter required.
        body["tools"] = [
            {"type": "function", **function_tool(tool)["function"], "strict": False}
            for tool in request.tools
        ]
        body["tool_choice"] = "required" if request.must_call else None
    return accepted(body, quirks)


def _items(message: Message, model: str, quirks: Quirks) -> list[dict[str, Any]]:
    if message.role == "tool":
        output = _content(message)
        return [{"type": "function_call_output", "call_id": message.call_id, "output": output}]
    if message.role == "assistant":
        layout = native_of(message, model, quirks).get("items", ())
        items = [_item(slot, part) for slot, part in laid_out(message, layout)]
        while items[-1].get("type") == "reasoning":  # it is refused without what it led to
            items.pop()
        return items
    return [{"role": message.role, "content": _content(message)}]


def _content(message: Message) -> str | list[dict[str, str]]:
    if not message.images:
        return message.text
    parts = [{"type": "input_text", "text": message.text}] if message.text else []
    parts += [
        {"type": "input_image", "image_url": data_url(image), "detail": "auto"}
        for image in message.images
    ]
    return parts


def _item(slot: dict[str, Any], part: str | ToolCall | None) -> dict[str, Any]:
    if part is None:
        return slot
    kept = {key: slot[key] for key in ("id", "phase") if slot.get(key)}
    if isinstance(part, ToolCall):
        call = {"call_id": part.id, "name": part.name, "arguments": as_json(part.arguments)}
        return {"type": "function_call", **call, **kept}
    if "id" not in kept:
        return {"role": "assistant", "content": part, **kept}
    content = [{"type": "output_text", "text": part, "annotations": []}]
    return {
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": content,
    } | kept


class Accumulator(BaseAccumulator):
    def __init__(self, request: Request, listener: Listener, model: str) -> None:
        super().__init__(request, listener, model)
        self._done: list[dict[str, Any]] = []
        self._layout: list[dict[str, Any]] = []
        self._streamed = False

    def feed(self, event: dict[str, Any]) -> None:
        kind = event.get("type", "")
        if kind == "response.output_text.delta":
            self._streamed = True
            self.add_text(event["delta"])
        elif kind.endswith(".delta"):
            self.add_unseen(str(event.get("delta") or ""))
        elif kind == "response.output_item.done":
            self._done.append(event["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._finish(event["response"])
        elif "output" in event:
            self._finish(event)

    def native(self) -> dict[str, Any]:
        worth_keeping = any("slot" not in item or item.get("phase") for item in self._layout)
        return {"items": self._layout} if worth_keeping else {}

    def _finish(self, response: dict[str, Any]) -> None:
        if response.get("status") in ("failed", "cancelled"):
            raise ServerError(200, {"error": response.get("error") or "the response failed"})
        self.filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
        self.cut_off, self.ended = response.get("status") == "incomplete", True
        for item in response.get("output") or self._done:
            self._read_item(item)
        usage = response.get("usage")
        self.tokens = Tokens(
            count(usage, "input_tokens"),
            count(usage, "output_tokens"),
            count(usage, "input_tokens_details", "cached_tokens"),
            count(usage, "input_tokens_details", "cache_write_tokens"),
        )

    def _read_item(self, item: dict[str, Any]) -> None:
        if item["type"] == "message":
            text = "".join(part.get("text") or "" for part in item["content"])
            self.refusal += "".join(part.get("refusal") or "" for part in item["content"])
            if not self._streamed:
                self.add_text(text)
            kept = {key: item[key] for key in ("id", "phase") if item.get(key)}
            self._layout.append({"slot": "text", "length": len(text), **kept})
        elif item["type"] == "function_call":
            call_id, unfinished = item.get("call_id") or "", item.get("status") == "incomplete"
            self.calls.append(RawCall(item["name"], item.get("arguments"), call_id, unfinished))
            self._layout.append({"slot": "call", "id": item.get("id")})
        # A bare id would point at something that was not stored.
        elif item["type"] == "reasoning" and (item.get("encrypted_content") or item.get("content")):
            self._layout.append(item)
