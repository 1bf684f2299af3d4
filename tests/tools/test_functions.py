import asyncio
import datetime
import enum
import functools
import itertools
import socket
import sys
from dataclasses import dataclass
from typing import Annotated, Literal

import jsonschema
import pydantic
import pytest

from iterant.errors import UsageError
from iterant.sandbox import Access, Shell
from iterant.tools.base import ToolResult
from iterant.tools.functions import function_tool
from iterant.tools.shell import shell_tool


@dataclass
class Point:
    x: int


class Colour(enum.Enum):
    RED = "red"


def book(city: str, nights: int = 1, tags: list[str] | None = None) -> "Unimported":  # noqa: F821
    """Book a room.

    Args:
        city: Where to stay,
            by name.
        nights (int): How long.
    """
    return f"{city!r} {nights!r} {tags!r}"


def test_the_schema_comes_from_signature_and_docstring():
    tool = function_tool(book)
    assert (tool.spec.name, tool.spec.description, tool.read_only) == (
        "book",
        "Book a room.",
        False,
    )
    schema = tool.spec.parameters
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema["required"] == ["city"]
    assert schema["properties"]["city"] == {
        "type": "string",
        "description": "Where to stay, by name.",
    }
    assert schema["properties"]["nights"]["default"] == 1


@pytest.mark.parametrize(
    "rest", [":param a: The a.\n:returns: b", "Parameters\n---\na : int\n  The a."]
)
def test_other_docstring_styles(rest):
    def f(a: int): ...

    f.__doc__, f.read_only = f"Does it.\n\n{rest}", True
    tool = function_tool(f)
    assert (tool.spec.description, tool.read_only) == ("Does it.", True)
    assert tool.spec.parameters["properties"]["a"]["description"] == "The a."


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"city": 7, "nights": "2"}, "'7' 2 None"),
        ({"city": "[1]", "nights": None, "tags": '["a"]'}, "'[1]' 1 ['a']"),
    ],
)
async def test_arguments_are_coerced(arguments, text):
    assert await function_tool(book).call(arguments) == ToolResult(text)


async def test_bad_arguments_are_explained():
    result = await function_tool(book).call({"town": "a", "nights": "many"})
    assert result.is_error
    for part in ("`city` is missing", "`town` is not a", "`nights` is wrong", "nights (optional)"):
        assert part in result.text


async def test_any_kind_of_parameter():
    shared = []

    async def f(
        p: "Point",
        /,
        json: Colour,
        _id: Annotated[int, pydantic.Field(gt=0)],
        *,
        model_config: Literal["a"] = "a",
        log=shared,
        **rest,
    ):
        log.append((p, json, _id, model_config, rest))

    tool = function_tool(f)
    assert not (await tool.call({"p": {"x": "1"}, "json": "red", "_id": 2, "more": 3})).is_error
    assert (await tool.call({"p": {"x": 1}, "json": "red", "_id": 0})).is_error
    assert shared == [(Point(1), Colour.RED, 2, "a", {"more": 3})]


async def test_partials_and_callable_objects():
    class Doubler:
        async def __call__(self, n: int):
            return 2 * n

    assert (await function_tool(Doubler()).call({"n": "2"})).text == "4"
    tool = function_tool(functools.partial(book, city="Oslo"))
    assert (tool.spec.name, "city" in tool.spec.parameters["properties"]) == ("book", False)
    assert (await tool.call({})).text == "'Oslo' 1 None"


@pytest.mark.parametrize("error", [ValueError("no"), SystemExit(2), asyncio.CancelledError()])
async def test_exceptions_become_results(error):
    def sync():
        raise error

    async def not_sync():
        raise error

    for function in (sync, not_sync):
        result = await function_tool(function).call({})
        assert result.is_error
        assert result.text.startswith(type(error).__name__)


async def test_cancellation_is_not_a_result():
    async def wait():
        await asyncio.Event().wait()

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(function_tool(wait).call({}), 0.01)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "Done."),
        ({"é": [Point(1)]}, '{"é":[{"x":1}]}'),
        (datetime.date(2020, 1, 2), "2020-01-02"),
        (b"a\xff\0", "a��"),
        ("\ud800", "?"),
        ([b"\xff"], "[b'\\xff']"),
        (sys, str(sys)),
    ],
)
async def test_results_become_text(value, text):
    assert await function_tool(lambda: value, name="f").call({}) == ToolResult(text)


async def test_results_are_bounded_and_masked(monkeypatch):
    monkeypatch.setenv("A_KEY", "abc123def456")
    endless = await function_tool(lambda: itertools.repeat("abc123def456"), name="f").call({})
    assert len(endless.text) <= 16_000
    assert "characters cut" in endless.text
    assert "abc" not in endless.text


def test_what_cannot_be_a_tool():
    def star(*args): ...
    def opaque(connection: socket.socket): ...
    def unknown(a: "Missing"): ...  # noqa: F821

    for function in (star, opaque, unknown, lambda: 1, "book"):
        with pytest.raises(UsageError, match="tool"):
            function_tool(function)


async def test_the_shell_tool(tmp_path):
    shell = Shell(tmp_path, Access(sandbox=False))
    call = shell_tool(shell, timeout=20).call
    assert await call({"command": "echo hi"}) == ToolResult("hi")
    assert await call({"command": "true"}) == ToolResult("[exit code 0]")
    assert await call({"command": "echo no; exit 2"}) == ToolResult("no\n[exit code 2]", True)
    assert "`command` is missing" in (await call({"cmd": "ls"})).text
    slow = await shell_tool(shell, timeout=0.1).call({"command": "sleep 60"})
    assert slow == ToolResult("[stopped: still running after 0.1 seconds]", True)
    shell.close()
