"""Checking a caller's values, and putting each in the one form that settings hold."""

import difflib
import inspect
import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from datetime import timedelta
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from iterant.api.strategies import STRATEGIES
from iterant.durations import parse_duration
from iterant.engine import codec
from iterant.errors import UsageError
from iterant.spec import RunSpec

LONGEST_TEXT = 2_000_000  # characters
SETTINGS = frozenset(field.name for field in fields(RunSpec))
_LISTS = (
    "criteria",
    "checks",
    "holdout",
    "tools",
    "protect",
    "allow_edit",
    "allow_write",
    "env",
    "fix",
)
_FLAGS = {"max_iterations": "--max", "completion_confidence_threshold": "--threshold"}
_SWITCHES = frozenset(field.name for field in fields(RunSpec) if field.type is bool)


def normalize(strategy: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, without those left as None."""
    given = {name: value for name, value in options.items() if value is not None}
    known = STRATEGIES[strategy].keywords | {"criteria"}
    for name, value in given.items():
        if name not in known:
            near = difflib.get_close_matches(name, known, 1, 0.7) or [
                keyword for keyword, flag in _FLAGS.items() if flag == f"--{name}"
            ]
            hint = f"did you mean {near[0]}?" if near else "remove it."
            raise UsageError(f"{strategy} has no option {name}; {hint}")
        if isinstance(value, bool) and name not in _SWITCHES:
            raise UsageError(f"{name} cannot be {value}; give it a value.")
        given[name] = _tidy(name, value)
    return given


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


def settings_from(values: Mapping[str, Any]) -> RunSpec:
    try:
        return codec.load(RunSpec, {name: values[name] for name in SETTINGS & values.keys()})
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
        demand = fault["msg"].replace("Input should", "must")
        raise UsageError(f"{name} ({flag}) {demand}, not {fault['input']!r}.") from None


def _tidy(name: str, value: Any) -> Any:
    if name in _LISTS:
        many = isinstance(value, Iterable) and not isinstance(value, str | bytes | type | Mapping)
        items = list(value) if many else [value]
        if name == "allow_write":
            return [str(_path(name, item)) for item in items]
        return [text_of(item, name) if isinstance(item, str) else item for item in items]
    if name in ("timeout", "check_timeout"):
        if isinstance(value, timedelta):
            return value.total_seconds()
        return parse_duration(value) if isinstance(value, str) else value
    if name in ("dir", "config"):
        return str(_path(name, value).resolve())
    if name == "store":
        _path(name, value)
    if name == "on_event" and (not callable(value) or inspect.iscoroutinefunction(value)):
        raise UsageError("on_event must be a plain function that takes one event.")
    if name == "agent" and not text_of(value, "agent command").strip():
        raise UsageError('The agent command is empty; give one, as in --agent "claude -p".')
    return text_of(value, name) if name in ("system", "api_key", "base_url") else value


def _path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value) or "\0" in str(value):
        raise UsageError(f"{name} must be a path, not {value!r}.")
    return Path(os.path.abspath(os.path.expanduser(value)))
