"""Chat Completions, as llama.cpp speaks it."""

import json
from collections.abc import Sequence
from typing import Any

from iterant.models.base import Listener, Message, Reply, Tokens, ToolCall, ToolSpec


def encode_messages(messages: Sequence[Message]) -> list[dict[str, Any]]:
    encoded = []
    for message in messages:
        entry: dict[str, Any] = {"role": message.role, "content": message.text}
        if message.call_id:
            entry["tool_call_id"] = message.call_id
        if message.tool_calls:
            entry["tool_calls"] = [
                {
                    "id": c.id,
                    "type": "function",
                    "function": {"name": c.name, "arguments": json.dumps(c.arguments)},
                }
                for c in message.tool_calls
            ]
        encoded.append(entry)
    return encoded


def encode_tools(tools: Sequence[ToolSpec]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": vars(tool)} for tool in tools]


class Assembly:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._text = ""
        self._calls: dict[int, dict[str, str]] = {}
        self._tokens = Tokens()
        self._cut_off = False

    def add(self, chunk: dict[str, Any]) -> None:
        if usage := chunk.get("usage"):
            cached = usage["prompt_tokens_details"]["cached_tokens"]
            self._tokens = Tokens(usage["prompt_tokens"], usage["completion_tokens"], cached)
        for choice in chunk["choices"]:
            self._cut_off |= choice["finish_reason"] == "length"
            delta = choice["delta"]
            if piece := delta.get("content"):
                self._text += piece
                self._listener.text(piece)
            if piece := delta.get("reasoning_content"):
                self._listener.unseen(piece)
            for part in delta.get("tool_calls", ()):
                call = self._calls.setdefault(
                    part["index"], {"id": part.get("id", ""), "name": "", "arguments": ""}
                )
                for key, piece in part["function"].items():
                    call[key] += piece
                    self._listener.unseen(piece)

    def reply(self) -> Reply:
        calls = []
        for call in self._calls.values():
            try:
                calls.append(ToolCall(call["id"], call["name"], json.loads(call["arguments"])))
            except ValueError:
                calls.append(ToolCall(call["id"], call["name"], problem="The call was cut off."))
        return Reply(
            Message("assistant", self._text, tool_calls=tuple(calls)), self._tokens, self._cut_off
        )
