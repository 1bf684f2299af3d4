"""A tool, its result, and where a config's tools come from before any is started or imported."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from iterant.models.base import Image, ToolSpec

# An entry point's name, or a module or a file with a function's name.
TOOL_REFERENCE = re.compile(r"[\w.-]+(?<!\.py)|(?:[\w.]+|.+\.py):[\w.]+")
WEB_TOOLS = ("web_search", "fetch_url")


@dataclass(frozen=True)
class ToolResult:
    text: str
    is_error: bool = False
    fetched: tuple[str, ...] = ()  # the addresses of the web page that the text is from
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    # Bad arguments and the tool's own failures come back as results; only cancellation raises.
    call: Callable[[dict[str, Any]], Awaitable[ToolResult]]
    read_only: bool = False  # may run beside other read-only calls, and again after a crash


@dataclass(frozen=True)
class McpServer:
    name: str
    transport: str  # stdio, streamable_http or sse
    command: str = ""
    args: tuple[str, ...] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    folder: Path | None = None
    url: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    timeout: float = 30
    tool_scopes: Mapping[str, Sequence[str]] | None = None  # None offers every tool
    secrets: frozenset[str] = field(default=frozenset(), repr=False)  # masked in what it says

    def scopes_for(self, tool: str) -> Sequence[str] | None:
        """The scopes that a caller needs for a tool, or None if nobody may use it."""
        if self.tool_scopes is None:
            return ()
        return self.tool_scopes.get(f"{self.name}:{tool}", self.tool_scopes.get(tool))


@dataclass(frozen=True)
class ToolSources:
    folder: Path  # what references are relative to
    references: tuple[str, ...] = ()
    servers: tuple[McpServer, ...] = ()
    allow_private_hosts: tuple[str, ...] = ()
    web: bool = False
    searxng: str | None = None
    # What the caller holds, with patterns such as "files:*". The config's owner holds every scope.
    scopes: frozenset[str] = frozenset({"*"})
