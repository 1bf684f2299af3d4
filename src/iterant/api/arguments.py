"""Checking a caller's values, and putting each in the one form that its option declares."""

import difflib
import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from iterant.durations import parse_duration
from iterant.errors import UsageError
from iterant.models.base import Model
from iterant.options import OPTIONS, Accepts, Option, options_of

LONGEST_TEXT = 2_000_000  # characters


def normalize(strategy: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, without those left as None. Doing it twice changes nothing."""
    return {
        name: _read(_option(strategy, name), value)
        for name, value in given.items()
        if value is not None
    }


def text_of(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise UsageError(f"The {what} must be text, not {type(value).__name__}.")
    if len(value) > LONGEST_TEXT:
        raise UsageError(f"The {what} is over {LONGEST_TEXT:,} characters; put it in a file.")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise UsageError(f"The {what} is not valid UTF-8; save or type it again.") from None
    return value


def _option(strategy: str, name: str) -> Option:
    if name in OPTIONS and OPTIONS[name].is_taken_by(strategy):
        return OPTIONS[name]
    near = difflib.get_close_matches(name, options_of(strategy), 1, 0.7) or [
        other for other in options_of(strategy) if OPTIONS[other].flag == f"--{name}"
    ]
    hint = f"did you mean {near[0]}?" if near else "remove it."
    raise UsageError(f"{strategy} has no option {name}; {hint}")


def _read(option: Option, value: Any) -> Any:
    if isinstance(value, bool) and option.type is not bool:
        raise UsageError(f"{option.name} cannot be {value}; give it a value.")
    read = _READERS[option.accepts] if option.accepts else _plain
    if not option.repeats:
        return read(value, option.name)
    many = isinstance(value, Iterable) and not isinstance(value, str | bytes | type | Mapping)
    return tuple(read(item, option.name) for item in (value if many else [value]))


def _plain(value: object, name: str) -> Any:
    option = OPTIONS[name]
    if option.type is str:
        return text_of(value, name)
    try:
        return _validator(name).validate_python(value)
    except ValidationError as error:
        demand = error.errors()[0]["msg"].replace("Input should", "must")
        flag = f" ({option.flag})" if option.flag else ""
        raise UsageError(f"{name}{flag} {demand}, not {value!r}.") from None


@functools.cache
def _validator(name: str) -> TypeAdapter[Any]:
    option = OPTIONS[name]
    annotation: Any = Annotated[option.type, Field(**option.bounds)]
    return TypeAdapter(annotation, config={"allow_inf_nan": False})


def _seconds(value: object, name: str) -> Any:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    return _plain(parse_duration(value) if isinstance(value, str) else value, name)


def _path(value: object, name: str) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value) or "\0" in str(value):
        raise UsageError(f"{name} must be a path, not {value!r}.")
    return os.path.abspath(os.path.expanduser(value))


def _store(value: object, name: str) -> object:
    _path(value, name)
    return value  # it may be a URL


def _model(value: object, name: str) -> str | Model:
    if not isinstance(value, str | Model):
        raise UsageError(f"{name} must be a name such as 'openai:NAME', not {value!r}.")
    return text_of(value, name) if isinstance(value, str) else value


def _agent(value: object, _name: str) -> str:
    if not (command := text_of(value, "agent command")).strip():
        raise UsageError("The agent command is empty; give one, as in --agent claude.")
    return command


def _listener(value: object, name: str) -> object:
    if not callable(value) or inspect.iscoroutinefunction(value):
        raise UsageError(f"{name} must be a plain function that takes one event.")
    return value


def _measure(value: object, name: str) -> object:
    if not (callable(value) or text_of(value, f"command to {name}").strip()):
        raise UsageError(f"The command to {name} is empty; give one that prints a number.")
    return value


def _text_or_object(value: object, name: str) -> object:
    """An object is checked where it is turned into a criterion or a tool."""
    return text_of(value, name) if isinstance(value, str) else value


_READERS: dict[Accepts, Callable[[Any, str], Any]] = {
    "Agent": _agent,
    "AnyCriterion": _text_or_object,
    "AnyModel": _model,
    "AnyPath": _path,
    "Duration": _seconds,
    "Listener": _listener,
    "Measure": _measure,
    "RealPath": lambda value, name: os.path.realpath(_path(value, name)),
    "Schema": _text_or_object,
    "Store": _store,
    "Tool": _text_or_object,
}
