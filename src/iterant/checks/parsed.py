"""The reply as an object: for a Pydantic model, and for a check that is annotated with one."""

import inspect
import json
from collections.abc import Iterable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, get_origin, get_type_hints

from iterant.checks.base import Evaluation
from iterant.checks.rules.formats import invalid, parse_json, payload
from iterant.checks.rules.json_schema.fields import misses_the_fields
from iterant.wording import one_line


def fits_model(model: Any, text: str) -> Evaluation:
    found = _instance(model, text)
    if isinstance(found, Evaluation):
        return found
    return Evaluation(True, f"valid as {model.__name__}", 1.0, data=json.loads(text))


def argument(kind: Any, text: str) -> Any:
    """The text as a dict, a list or a model's instance; or the `Evaluation` of one that is none."""
    found = (_container if kind in (dict, list) else _instance)(kind, payload(text))
    if isinstance(found, Evaluation):
        return replace(found, evidence=f"not run: {found.evidence}", closeness=0.0)
    return found


def annotation(check: Any, models: Iterable[type]) -> Any:
    """The class of its first parameter. The others may name what only a type checker imports."""
    try:
        first = next(iter(inspect.signature(check).parameters.values()))
        module = inspect.getmodule(getattr(check, "func", check))
        # A class that was defined inside a function is in no module.
        classes = {each.__name__: each for each in models}
        alone: Any = SimpleNamespace(__annotations__={"first": first.annotation})
        kind = get_type_hints(alone, vars(module) if module else {}, classes)["first"]
    except Exception:  # an annotation in quotes is any code at all
        return None
    return get_origin(kind) or kind


def _instance(model: Any, text: str) -> Any:
    from pydantic import ValidationError

    try:
        instance = model.model_validate_json(text)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, e['loc'])) or '$'}: {e['msg']}" for e in error.errors()]
        is_json = error.errors()[0]["type"] != "json_invalid"
        closeness = 1 / (1 + len(faults)) if is_json else 0.0
        fix = "Reply with only a JSON value that fits the schema."
        return Evaluation(False, one_line("; ".join(faults), 300), closeness, fix)
    read = bool(instance.model_fields_set)
    return misses_the_fields(model.model_json_schema(), json.loads(text), read=read) or instance


def _container(kind: type, text: str) -> Any:
    try:
        value = parse_json(text)
    except ValueError as error:
        return invalid("JSON", str(error))
    name = "object" if kind is dict else "array"
    wrong = Evaluation(False, f"not a JSON {name}", fix=f"Reply with one JSON {name}.")
    return value if isinstance(value, kind) else wrong
