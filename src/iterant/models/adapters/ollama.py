"""Ollama's own chat format. Its Chat Completions one cannot set the context or forbid cutting."""

from typing import Any

from iterant.models.accumulator import BaseAccumulator, count
from iterant.models.adapters.openai_chat import accepted, function_tool, output_limit
from iterant.models.base import Message, Request, Tokens
from iterant.models.history import native_of, sendable
from iterant.models.providers import Quirks
from iterant.models.text_calls import RawCall

PATH = "/api/chat"
_THINK = {"none": False, "minimal": "low", "xhigh": "high", "max": "high"}


def encode(request: Request, model: str, quirks: Quirks) -> dict[str, Any]:
    messages = sendable(request, quirks)
    names = {call.id: call.name for message in messages for call in message.tool_calls}
    options = {
        "num_ctx": quirks.window,
        "num_predict": output_limit(request, quirks),
        "temperature": request.temperature,
        "seed": request.seed,
    }
    effort = request.reasoning_effort
    body: dict[str, Any] = {
        "model": model.partition(":")[2],
        "messages": [_message(m, native_of(m, model, quirks), names) for m in messages],
        "stream": True,
        "options": accepted(options, quirks),
        # Otherwise the start of a long prompt is dropped without a word.
        "truncate": False,
        "shift": False,
        "think": effort and _THINK.get(effort, effort),
    }
    if request.tools and quirks.native_tools:
        body["tools"] = [function_tool(tool) for tool in request.tools]
    if request.schema is not None:
        forms = {"schema": request.schema, "object": "json", "words": None}
        body["format"] = forms[quirks.structure(request.schema)]
    return accepted(body, quirks)


def _message(message: Message, native: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    turn: dict[str, Any] = {"role": message.role, "content": message.text}
    if "thinking" in native:
        turn["thinking"] = native["thinking"]
    if message.images:
        turn["images"] = [image.base64 for image in message.images]
    if message.tool_calls:
        turn["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
    if message.role == "tool" and message.call_id:
        turn |= {"tool_call_id": message.call_id, "tool_name": names[message.call_id]}
    return turn


class Accumulator(BaseAccumulator):
    _thinking = ""

    def feed(self, event: dict[str, Any]) -> None:
        message = event.get("message") or {}
        self._thinking += message.get("thinking") or ""
        self.add_unseen(message.get("thinking") or "")
        self.add_text(message.get("content") or "")
        for part in message.get("tool_calls") or ():
            self.calls.append(RawCall(part["function"]["name"], id=part.get("id") or ""))
            self.add_arguments(self.calls[-1], part["function"].get("arguments"))
        if event.get("done"):
            self.cut_off, self.ended = event.get("done_reason") == "length", True
            self.tokens = Tokens(count(event, "prompt_eval_count"), count(event, "eval_count"))

    def native(self) -> dict[str, Any]:
        return {"thinking": self._thinking} if self._thinking else {}
