"""Replies that fit a schema only because it has nothing to say about them."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from iterant.checks.base import Evaluation
from iterant.checks.rules.base import listed
from iterant.checks.rules.json_schema.keywords import Schema, target

_OTHER_FIELDS = ("additionalProperties", "patternProperties", "unevaluatedProperties")
_TOGETHER = ("allOf", "extends", "if", "then", "else")
_ALTERNATIVES = ("anyOf", "oneOf")
_DEPENDENCIES = ("dependencies", "dependentRequired", "dependentSchemas")
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_ITEMS = ("items", "prefixItems", "additionalItems", "contains")
_MOST_NAMED = 20


@dataclass
class _Shape:
    """What a schema says of one value, in all the parts that it is composed of."""

    fields: dict[str, None] = field(default_factory=dict)  # its `properties`, in order
    mentioned: set[str] = field(default_factory=set)  # by `required` and the like
    types: set[str] = field(default_factory=set)
    items: list[Any] = field(default_factory=list)
    is_open: bool = False  # it invites fields that it does not name, or cannot be followed


def misses_the_fields(schema: Schema, value: Any, *, read: bool = False) -> Evaluation | None:
    """The failure of a record, or a list of them, that echoes the schema or has only other fields.

    An empty object is an answer: nothing was found. `read` says that a Pydantic model took a field
    from the value, perhaps under another name.
    """
    shape, is_list = _shape(schema, [schema]), isinstance(value, list)
    if is_list:
        shape = _shape(schema, shape.items)
    records = value if is_list else [value]
    if not (shape.fields and any(records) and all(isinstance(each, dict) for each in records)):
        return None
    known = shape.fields.keys() | shape.mentioned
    shares_one = read or any(name in known for each in records for name in each)
    if not is_list and _is_echo(value, schema, shape):
        evidence = "the reply is the schema, not data that fits it"
    elif shares_one or shape.is_open or "object" not in shape.types:
        return None
    else:
        evidence = "the reply has none of the schema's fields"
    names = listed([*shape.fields][:_MOST_NAMED])
    wanted = (
        f"a JSON array of objects with {names}"
        if is_list
        else f"one JSON object with {names} at its top level"
    )
    return Evaluation(False, evidence, 0.1, f"Reply with the data itself: {wanted}.")


def has_fields_but_no_type(schema: Schema) -> bool:
    """`properties` and `required` demand nothing of a string, so an apology would fit."""
    shape = _shape(schema, [schema])
    return bool(shape.fields and not shape.types)


def _shape(root: Schema, starts: list[Any]) -> _Shape:
    shape, seen = _Shape(), set()
    pending = deque((start, True) for start in starts)
    while pending:
        part, is_alternative = pending.popleft()
        if not isinstance(part, dict):
            shape.is_open |= part is None or (part is True and is_alternative)
            continue
        if (id(part), is_alternative) in seen:
            continue
        seen.add((id(part), is_alternative))
        fields, types = _named(part.get("properties")), _names(part.get("type"))
        needs = {
            name: need for key in _DEPENDENCIES for name, need in _named(part.get(key)).items()
        }
        mentioned = [*needs, *_names(part.get("required"))]
        together = [each for key in _TOGETHER for each in _all(part.get(key, []))]
        together += [need for need in needs.values() if isinstance(need, dict)]
        alternatives = [each for key in _ALTERNATIVES for each in _all(part.get(key, []))]
        referred = [_referred(root, part[key]) for key in part if key in _REFERENCES]
        shape.fields |= dict.fromkeys(fields)
        shape.mentioned.update(mentioned)
        shape.types.update(types)
        shape.items += [each for key in _ITEMS for each in _all(part.get(key, []))]
        if "object" in (types or ["object"]):
            is_silent = not (fields or mentioned or together or alternatives or referred)
            shape.is_open |= is_alternative and is_silent
            shape.is_open |= any(part.get(key, False) is not False for key in _OTHER_FIELDS)
        pending += ((each, is_alternative and not fields) for each in referred)
        pending += ((each, False) for each in together)
        pending += ((each, not fields) for each in alternatives)
    return shape


def _referred(root: Schema, reference: object) -> Any:
    return root if reference == "#" else target(root, reference)


def _all(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _names(value: Any) -> list[str]:
    return [each for each in _all(value) if isinstance(each, str)]


def _named(value: Any) -> Schema:
    return value if isinstance(value, dict) else {}


def _is_echo(value: Schema, schema: Schema, shape: _Shape) -> bool:
    """An echo may share a name with the fields, such as `title`, `type` or `description`."""
    if "properties" in shape.fields:
        return False
    inner = _named(value.get("properties"))
    shared = inner.keys() & shape.fields.keys()
    return value == schema or any(
        value.get("type") == "object" or isinstance(inner[name], dict) for name in shared
    )
