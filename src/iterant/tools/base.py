"""A tool: what the model is told of it, and the function behind it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from iterant.models.base import ToolSpec


@dataclass(frozen=True)
class ToolResult:
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    # Bad arguments and the tool's own failures come back as results; only cancellation raises.
    call: Callable[[dict[str, Any]], Awaitable[ToolResult]]
    read_only: bool = False  # may run beside other read-only calls, and again after a crash
