"""iterant's values under the names of OpenTelemetry's GenAI semantic conventions."""

from typing import Any
from urllib.parse import urlsplit

from iterant.models.base import Message, Reply, Request

Attributes = dict[str, Any]

# The conventions' names, where they differ from ours.
_PROVIDERS = {"openai-responses": "openai", "gemini": "gcp.gemini", "azure": "azure.ai.openai"}


def of_model(name: str) -> Attributes:
    provider, _, model = name.partition(":")
    return {
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
        "gen_ai.request.model": model or provider,
    }


def of_server(url: str) -> Attributes:
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return {"server.address": parts.hostname, "server.port": port}


def of_request(request: Request) -> Attributes:
    return {
        "gen_ai.request.temperature": request.temperature,
        "gen_ai.request.max_tokens": request.max_tokens,
        "gen_ai.request.seed": request.seed,
        "gen_ai.output.type": None if request.schema is None else "json",
    }


def of_reply(reply: Reply) -> Attributes:
    return {
        "gen_ai.response.model": reply.model.partition(":")[2] or reply.model or None,
        "gen_ai.response.finish_reasons": [finish_reason(reply)],
        "iterant.cost": reply.cost,
        "iterant.usage.estimated": reply.tokens.estimated or None,
    }


def of_usage(reply: Reply) -> dict[str, int]:
    return {
        "gen_ai.usage.input_tokens": reply.tokens.input,
        "gen_ai.usage.output_tokens": reply.tokens.output,
        "gen_ai.usage.cache_read.input_tokens": reply.tokens.cache_read,
        "gen_ai.usage.cache_creation.input_tokens": reply.tokens.cache_write,
    }


def finish_reason(reply: Reply) -> str:
    return "length" if reply.cut_off else "tool_call" if reply.message.tool_calls else "stop"


def as_message(message: Message, **more: str) -> dict[str, Any]:
    """Images are left out."""
    parts: list[dict[str, Any]] = []
    if message.role == "tool":
        parts.append(
            {"type": "tool_call_response", "id": message.call_id, "response": message.text}
        )
    elif message.text:
        parts.append({"type": "text", "content": message.text})
    parts += [
        {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.tool_calls
    ]
    return {"role": message.role, "parts": parts, **more}
