"""Typed Python functions as tools."""

import asyncio
import functools
import inspect
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

from iterant import keys
from iterant.errors import IterantError, UsageError
from iterant.models.base import ToolSpec
from iterant.sandbox.process import shorten
from iterant.threads import call_any, in_thread
from iterant.tools.base import Tool, ToolResult

LIMIT = 16_000  # characters of one result


def function_tool(function: Callable[..., Any], *, name: str | None = None) -> Tool:
    """A tool that calls a sync or async function. `function.read_only = True` marks it harmless."""
    from iterant.tools.signature import Signature  # pydantic is slow to import

    if not callable(function):
        raise UsageError(f"A tool must be a function, not {type(function).__name__}.")
    name = name or _name(function)
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise UsageError(
            f"{name} cannot name a tool: define it with `def`, "
            "under a name of at most 64 ASCII letters, digits and underscores."
        )
    if inspect.isasyncgenfunction(function):
        raise UsageError(f"{name} cannot be a tool: make it return its result, not yield it.")
    signature = Signature(function, name)

    async def call(arguments: dict[str, Any]) -> ToolResult:
        try:
            positional, named = signature.bind(arguments)
            value = await call_any(function, *positional, **named)
            if isinstance(value, Iterator):  # it runs the user's code, and may never end
                value = await in_thread(functools.partial(list, itertools.islice(value, LIMIT)))
            result = value if isinstance(value, ToolResult) else ToolResult(_as_text(value))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            task = asyncio.current_task()
            if isinstance(error, GeneratorExit) or (task and task.cancelling()):
                raise
            result = ToolResult(_describe(error), is_error=True)
        text = shorten(keys.redact(result.text, keys.known_secrets()), LIMIT)
        storable = text.encode(errors="replace").decode().replace("\0", "\ufffd")
        return ToolResult(storable, result.is_error)

    spec = ToolSpec(name, signature.description or name.replace("_", " "), signature.schema)
    return Tool(spec, call, read_only=getattr(function, "read_only", False) is True)


def _name(function: Callable[..., Any]) -> str:
    if isinstance(function, functools.partial) and not hasattr(function, "__name__"):
        return _name(function.func)
    return getattr(function, "__name__", type(function).__name__)


def _as_text(value: object) -> str:
    from pydantic_core import to_json, to_jsonable_python

    if value is None:
        return "Done."
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if isinstance(value, str):
        return value
    try:
        plain = to_jsonable_python(value, fallback=str)
        return plain if isinstance(plain, str) else to_json(plain).decode()
    except (ValueError, TypeError):  # it contains itself, or bytes that are not text
        return repr(value)


def _describe(error: BaseException) -> str:
    if isinstance(error, IterantError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")
