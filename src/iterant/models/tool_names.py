"""Tools under the names and schemas that a provider takes, and the way back."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

from iterant.models.base import Message, Reply, Request, ToolSpec
from iterant.models.schemas import Schema, for_tool

# What all providers agree on. Gemini refuses a leading digit or dash.
_ALLOWED = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


@lru_cache(maxsize=1024)
def _provider_name(name: str) -> str:
    """The suffix depends on the name alone, so it holds whatever other tools are offered."""
    if _ALLOWED.fullmatch(name):
        return name
    stem = re.sub(r"^(?=[\d-])|[^A-Za-z0-9_-]", "_", name, flags=re.ASCII)
    return f"{stem[:55]}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


def call_schema(tools: Sequence[ToolSpec]) -> Schema:
    """The shape of a reply that is one call, written as JSON."""
    forms = [
        {
            "type": "object",
            "properties": {"name": {"const": t.name}, "arguments": for_tool(t.parameters, True)},
            "required": ["name", "arguments"],
            "additionalProperties": False,
        }
        for t in tools
    ]
    return {"anyOf": forms}


class ToolNames:
    def __init__(self, tools: Sequence[ToolSpec], plain: bool) -> None:
        self.tools = tuple(tools)
        self.plain = plain
        self.unusable: list[str] = []
        self._offered = []
        self._names = {_provider_name(tool.name): tool.name for tool in tools}
        for tool in tools:
            try:
                schema = for_tool(tool.parameters, plain)
            except (TypeError, AttributeError, RecursionError):  # it is not a JSON Schema
                self.unusable.append(tool.name)
            else:
                self._offered.append(ToolSpec(_provider_name(tool.name), tool.description, schema))

    def to_provider(self, request: Request, skipped: frozenset[str]) -> Request:
        return replace(
            request,
            messages=[_renamed(message, _provider_name) for message in request.messages],
            tools=[tool for tool in self._offered if tool.name not in skipped],
        )

    def from_provider(self, reply: Reply) -> Reply:
        return replace(reply, message=_renamed(reply.message, self.real_name))

    def real_name(self, name: str) -> str:
        return self._names.get(name, name)


def _renamed(message: Message, rename: Callable[[str], str]) -> Message:
    for call in message.tool_calls:
        if rename(call.name) != call.name:
            calls = tuple(replace(each, name=rename(each.name)) for each in message.tool_calls)
            return replace(message, tool_calls=calls)
    return message
