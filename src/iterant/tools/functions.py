"""Typed Python functions as tools."""

import asyncio
import contextlib
import functools
import inspect
import itertools
import json
import re
import typing
from collections.abc import Callable, Iterator
from dataclasses import replace
from inspect import Parameter
from typing import Annotated, Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json, to_jsonable_python

from iterant import keys
from iterant.errors import IterantError, UsageError
from iterant.models.base import ToolSpec
from iterant.sandbox.process import shorten
from iterant.threads import call_any, in_thread
from iterant.tools.base import Tool, ToolResult

LIMIT = 16_000  # characters of one result
_SECTION = re.compile(
    r"^(?:(?:Args|Arguments|Parameters|Returns|Yields|Raises|Examples?)(?::$|\n-{3,})"
    r"|:(?:param|returns?|raises)\b)",
    re.MULTILINE,
)
_UNSET: Any = object()


def function_tool(function: Callable[..., Any], *, name: str | None = None) -> Tool:
    """A tool that calls a sync or async function. `function.read_only = True` marks it harmless."""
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
    signature = _Signature(function, name)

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
        return replace(result, text=storable)

    spec = ToolSpec(name, signature.description or name.replace("_", " "), signature.schema)
    return Tool(spec, call, read_only=getattr(function, "read_only", False) is True)


def _name(function: Callable[..., Any]) -> str:
    if isinstance(function, functools.partial) and not hasattr(function, "__name__"):
        return _name(function.func)
    return getattr(function, "__name__", type(function).__name__)


def _as_text(value: object) -> str:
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


class _Signature:
    """A function's parameters and docstring, as a schema and a validator for calls."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        inner = function
        while isinstance(inner, functools.partial):
            inner = inner.func
        doc = inspect.getdoc(inner) or ""
        self.description = _SECTION.split(doc)[0].strip()
        # What a partial has bound, a key perhaps, is not the model's to see or change.
        bound = function.keywords if isinstance(function, functools.partial) else {}
        try:
            every = [
                p for p in inspect.signature(function).parameters.values() if p.name not in bound
            ]
            if any(p.kind is Parameter.VAR_POSITIONAL for p in every):
                raise TypeError("it takes *args")
            self._parameters = [p for p in every if p.kind is not Parameter.VAR_KEYWORD]
            config = pydantic.ConfigDict(
                extra="forbid" if len(every) == len(self._parameters) else "allow",
                coerce_numbers_to_str=True,
            )
            # Numbered fields, because a parameter may be called `json`, `copy` or `_id`.
            fields: dict[str, Any] = {
                f"p{i}": _field(parameter, inner, doc)
                for i, parameter in enumerate(self._parameters)
            }
            self._model = pydantic.create_model(name, __config__=config, **fields)
            self.schema = self._model.model_json_schema(schema_generator=_Untitled)
        except Exception as error:
            reason = re.split(r"\. |\n", str(error))[0]
            raise UsageError(
                f"{name} cannot be a tool ({reason}): give it named parameters of JSON-like types."
            ) from error
        self.schema.pop("title", None)

    def bind(self, arguments: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Positional and keyword arguments for the function. Raises UsageError for the model."""
        try:
            values = self._model.model_validate(arguments)
        except pydantic.ValidationError as first:
            try:
                values = self._model.model_validate(self._coerced(arguments, first))
            except pydantic.ValidationError as error:
                raise UsageError(self._explain(error)) from None
        positional, named = [], dict(values.model_extra or {})
        for i, parameter in enumerate(self._parameters):
            value = getattr(values, f"p{i}")
            if parameter.kind is Parameter.POSITIONAL_ONLY:
                positional.append(parameter.default if value is _UNSET else value)
            elif value is not _UNSET:
                named[parameter.name] = value
        return positional, named

    def _coerced(
        self, arguments: dict[str, Any], error: pydantic.ValidationError
    ) -> dict[str, Any]:
        """Models send null for "not given", and lists and objects as strings of JSON."""
        failed = {problem["loc"][0] for problem in error.errors() if problem["loc"]}
        coerced = dict(arguments)
        for name in failed.intersection(self.schema["properties"], arguments):
            value = arguments[str(name)]
            if value is None and name not in self.schema.get("required", ()):
                del coerced[str(name)]
            elif isinstance(value, str) and value.lstrip().startswith(("[", "{")):
                with contextlib.suppress(ValueError):
                    coerced[str(name)] = json.loads(value)
        return coerced

    def _explain(self, error: pydantic.ValidationError) -> str:
        wording = {"missing": "is missing", "extra_forbidden": "is not a parameter"}
        problems = [
            f"`{'.'.join(map(str, problem['loc']))}` "
            + wording.get(problem["type"], f"is wrong ({problem['msg']})")
            for problem in error.errors()[:8]
        ]
        required = self.schema.get("required", ())
        names = [n if n in required else f"{n} (optional)" for n in self.schema["properties"]]
        return f"Bad arguments: {'; '.join(problems)}. Parameters: {', '.join(names) or 'none'}."


class _Untitled(GenerateJsonSchema):
    """Titles only repeat the names, and cost tokens on every call."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _field(parameter: Parameter, function: Callable[..., Any], doc: str) -> tuple[Any, Any]:
    kind: Any = Any if parameter.annotation is Parameter.empty else parameter.annotation
    # One annotation at a time: the return type may be a name that only type checkers import.
    holder = type("Holder", (), {"__annotations__": {"kind": kind}})
    module = inspect.getmodule(function)
    names = getattr(inspect.unwrap(function), "__globals__", vars(module) if module else {})
    kind = typing.get_type_hints(holder, names, {}, include_extras=True)["kind"]
    if described := _parameter_doc(parameter.name, doc):
        kind = Annotated[kind, pydantic.Field(description=described)]
    kind = Annotated[kind, pydantic.Field(alias=parameter.name)]
    default = parameter.default
    if default is Parameter.empty:
        return kind, ...
    if isinstance(default, pydantic.fields.FieldInfo | str | int | float):
        return kind, default
    return kind, pydantic.Field(default_factory=lambda: _UNSET)  # the function's own, uncopied


def _parameter_doc(name: str, doc: str) -> str:
    """What a Google, Sphinx or NumPy docstring says of a parameter."""
    heads = (
        rf"^([ \t]+){name}(?: \(.*?\))?:(.*)",
        rf"^():param (?:[^:\n]+ )?{name}:(.*)",
        rf"^(){name}(?: ?:.*)?()$",
    )
    for head in heads:
        if found := re.search(head + r"((?:\n\1[ \t]+\S.*)*)", doc, re.MULTILINE):
            return " ".join((found[2] + found[3]).split())
    return ""
