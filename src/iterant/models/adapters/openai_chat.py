"""The Chat Completions format as plain dicts, with no SDK and no I/O."""

import json
import re
from typing import Any

from iterant.models.accumulator import BaseAccumulator, count
from iterant.models.base import Image, Listener, Message, ModelError, Request, Tokens, ToolSpec
from iterant.models.history import native_of, sendable
from iterant.models.providers import Quirks
from iterant.models.schemas import is_strict
from iterant.models.server_errors import ServerError
from iterant.models.text_calls import RawCall

PATH = "/chat/completions"
PLAIN = Quirks()
# Gemini's documented value for a call that another model made.
NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_MALFORMED = re.compile(r"malformed_|unexpected_tool_call|schema_enforcement_failed", re.I)
USD_PER_TICK = 1e-10  # xAI's unit


def encode(request: Request, model: str = "", quirks: Quirks = PLAIN) -> dict[str, Any]:
    """The body of a streamed request. `model` is provider:name."""
    body: dict[str, Any] = {
        "model": model.partition(":")[2],
        "messages": [_message(m, model, quirks) for m in sendable(request, quirks)],
        "stream": True,
        "stream_options": {"include_usage": True},
        "temperature": request.temperature,
        quirks.seed_field: request.seed,
        quirks.max_tokens_field: output_limit(request, quirks),
        "response_format": reply_format(request, quirks),
    }
    if request.tools and quirks.native_tools:
        body["tools"] = [function_tool(tool) for tool in request.tools]
        body["tool_choice"] = "required" if request.must_call else None
    if request.reasoning_effort and quirks.effort == "nested":
        body["reasoning"] = {"effort": request.reasoning_effort}
    elif request.reasoning_effort == "none" and quirks.effort == "switch":
        body["thinking"] = {"type": "disabled"}
    elif request.reasoning_effort:
        body["reasoning_effort"] = request.reasoning_effort
        body["thinking"] = {"type": "enabled"} if quirks.effort == "switch" else None
    if quirks.cache_marks:
        body["cache_control"] = {"type": "ephemeral"}
    return accepted(body, quirks)


def accepted(body: dict[str, Any], quirks: Quirks) -> dict[str, Any]:
    """The fields that have a value and that the server has not refused."""
    return {k: v for k, v in body.items() if v is not None and k not in quirks.dropped}


def output_limit(request: Request, quirks: Quirks) -> int | None:
    if request.max_tokens and quirks.max_output:
        return min(request.max_tokens, quirks.max_output)
    return request.max_tokens


def function_tool(tool: ToolSpec) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def reply_format(request: Request, quirks: Quirks) -> dict[str, Any] | None:
    if request.schema is None or quirks.structure(request.schema) == "words":
        return None
    if quirks.structure(request.schema) == "object":
        return {"type": "json_object"} if request.schema.get("type") == "object" else None
    shape = {"name": "reply", "schema": request.schema, "strict": is_strict(request.schema)}
    return {"type": "json_schema", "json_schema": shape}


def _message(message: Message, model: str, quirks: Quirks) -> dict[str, Any]:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    if message.role == "assistant":
        return _assistant(message, native_of(message, model, quirks), quirks)
    if not message.images:
        return {"role": message.role, "content": message.text}
    parts: list[Any] = [{"type": "text", "text": message.text}] if message.text else []
    parts += [{"type": "image_url", "image_url": {"url": data_url(i)}} for i in message.images]
    return {"role": message.role, "content": parts}


def _assistant(message: Message, native: dict[str, Any], quirks: Quirks) -> dict[str, Any]:
    turn = {"role": "assistant", "content": message.text or None, **native.get("message", {})}
    if thoughts := native.get("thoughts"):
        turn["content"] = thoughts + [{"type": "text", "text": message.text}] * bool(message.text)
    calls: list[dict[str, Any]] = [
        {
            "id": call.id,
            "type": "function",
            "function": {
                "name": call.name,
                "arguments": call.arguments_json,
            },
        }
        for call in message.tool_calls
    ]
    for call, extra in zip(calls, native.get("calls", ()), strict=False):
        if extra:
            call["extra_content"] = extra
    if calls:
        turn["tool_calls"] = calls
        if quirks.stand_in == "signature":
            calls[0].setdefault("extra_content", NO_SIGNATURE)
    if quirks.stand_in == "reasoning":
        turn.setdefault("reasoning_content", " ")
    return turn


class Accumulator(BaseAccumulator):
    """Builds a reply from stream chunks, or from one whole completion."""

    def __init__(self, request: Request, listener: Listener, model: str = "") -> None:
        super().__init__(request, listener, model)
        self._fields: dict[str, Any] = {}
        self._thoughts: list[dict[str, Any]] = []
        self._by_index: dict[Any, RawCall] = {}
        self._extras: dict[int, Any] = {}  # by the identity of the call

    def feed(self, event: dict[str, Any]) -> None:
        groq = event.get("x_groq") or {}
        if usage := event.get("usage") or groq.get("usage"):
            self._read_usage(usage)
        if groq.get("error"):
            raise ServerError(200, groq)
        for choice in (event.get("choices") or ())[:1]:
            whole = not choice.get("delta") and bool(choice.get("message"))
            if not (whole and (self._text or self.calls)):  # some streams end with a full copy
                self._read_delta(choice["message"] if whole else choice.get("delta") or {}, whole)
            reason = str(choice.get("finish_reason") or "").lower()
            self.filtered |= reason.startswith("content_filter")
            # OpenRouter calls it an error, and keeps the provider's word in a field of its own.
            if reason and _MALFORMED.search(f"{reason} {choice.get('native_finish_reason')}"):
                self.malformed, reason = True, "stop"
            if reason in ("error", "abort", "insufficient_system_resource"):
                raise ModelError("outage", f"{self.model} broke off its reply ({reason}).")
            self.cut_off |= reason in ("length", "max_tokens", "model_length")
            self.ended |= whole or bool(reason)

    def native(self) -> dict[str, Any]:
        extras = [self._extras.get(id(call)) for call in self.calls]
        found = {
            "message": self._fields,
            "calls": extras if any(extras) else None,
            "thoughts": self._thoughts,
        }
        return {key: value for key, value in found.items() if value}

    def _read_usage(self, usage: dict[str, Any]) -> None:
        prompt = count(usage, "prompt_tokens")
        # Gemini counts thinking in the total alone.
        rest = count(usage, "total_tokens") - prompt if prompt else 0
        self.tokens = Tokens(
            input=prompt,
            output=max(count(usage, "completion_tokens"), rest),
            cache_read=count(usage, "prompt_tokens_details", "cached_tokens")
            or count(usage, "prompt_cache_hit_tokens"),
            cache_write=count(usage, "prompt_tokens_details", "cache_write_tokens"),
        )
        if self.model.startswith("openrouter:") and isinstance(usage.get("cost"), int | float):
            self.cost = float(usage["cost"])
        elif ticks := count(usage, "cost_in_usd_ticks"):
            self.cost = ticks * USD_PER_TICK

    def _read_delta(self, delta: dict[str, Any], whole: bool) -> None:
        for field in ("reasoning_content", "reasoning"):
            if isinstance(thought := delta.get(field), str) and thought:
                self._fields[field] = self._fields.get(field, "") + thought
                self.add_unseen(thought)
                break
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail)
        if extra := delta.get("extra_content"):
            self._fields["extra_content"] = extra
        self.add_refusal(delta.get("refusal") or "")
        content = delta.get("content") or ""
        for part in content if isinstance(content, list) else [{"text": content}]:
            if isinstance(part.get("thinking"), list):
                self._add_thought(part)
            self.add_text(part.get("text") or "")
        parts = delta.get("tool_calls") or []
        if not parts and delta.get("function_call"):
            parts = [{"function": delta["function_call"]}]
        for position, part in enumerate(parts):
            self._read_call({**part, "index": position} if whole else part)

    def _add_thought(self, part: dict[str, Any]) -> None:
        """Mistral streams reasoning as parts of the content, and a signature ends each block."""
        if not self._thoughts or "signature" in self._thoughts[-1]:
            self._thoughts.append({"type": "thinking", "thinking": [{"type": "text", "text": ""}]})
        piece = "".join(each.get("text") or "" for each in part["thinking"])
        self._thoughts[-1]["thinking"][0]["text"] += piece
        if part.get("signature"):
            self._thoughts[-1]["signature"] = part["signature"]
        self.add_unseen(piece)

    def _add_detail(self, detail: dict[str, Any]) -> None:
        """OpenRouter streams one signed block as many parts, and wants the whole block back."""
        details = self._fields.setdefault("reasoning_details", [])
        last = details[-1] if details else {}
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail["type"])
        if field and all(last.get(key) == detail.get(key) for key in ("type", "index")):
            text = (last.get(field) or "") + (detail.get(field) or "")
            last.update({key: value for key, value in detail.items() if value}, **{field: text})
        else:
            details.append(dict(detail))

    def _read_call(self, part: dict[str, Any]) -> None:
        function = part.get("function") or {}
        index, name = part.get("index"), str(function.get("name") or "")
        given_id = "" if part.get("id") is None else str(part["id"])
        call = self._continued(index, given_id, name, function.get("arguments"))
        if call is None:
            call = RawCall()
            self.calls.append(call)
        self._by_index[index] = call
        call.id = call.id or given_id
        if name != call.name:  # a name may come in pieces, or again with every chunk
            call.name += name
        self.add_arguments(call, function.get("arguments"))
        if part.get("extra_content"):
            self._extras[id(call)] = part["extra_content"]

    def _continued(self, index: Any, given_id: str, name: str, more: Any) -> RawCall | None:
        """The call that a delta continues. Servers omit, reuse and renew indexes and ids."""
        call = self._by_index.get(index)
        if index is None and self.calls:
            same_id = [call for call in self.calls if given_id and call.id == given_id]
            call = (same_id or self.calls)[-1]
        if call is None or not name:
            return call
        if given_id and call.id and given_id != call.id:
            return None
        repeats_itself = given_id and (not more or more == call.arguments)
        if call.name and _is_complete(call.arguments) and not repeats_itself:
            return None
        return call


def _is_complete(arguments: Any) -> bool:
    try:
        return not isinstance(arguments, str) or isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        return False
