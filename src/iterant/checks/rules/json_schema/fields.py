"""Replies that fit a schema only because it has nothing to say about them."""

from typing import Any

from iterant.checks.base import Evaluation
from iterant.checks.rules.base import listed
from iterant.checks.rules.json_schema.keywords import Schema, target

_OTHER_FIELDS = ("additionalProperties", "patternProperties", "unevaluatedProperties")
_BRANCHES = ("allOf", "anyOf", "oneOf", "if", "dependentSchemas", "dependencies", "extends")
_MOST_NAMED = 20


def misses_the_fields(schema: Schema, value: Any, *, read: bool = False) -> Evaluation | None:
    """The failure of an object that echoes the schema, or that has only other fields than its.

    An empty object is an answer: nothing was found. `read` says that a Pydantic model took a field
    from the value, perhaps under another name.
    """
    top = target(schema, schema.get("$ref"))
    top = schema | top if isinstance(top, dict) else schema
    fields = top.get("properties", {})
    if not (fields and value and isinstance(value, dict)):
        return None
    if _is_echo(value, fields):
        evidence = "the reply is the schema, not data that fits it"
    elif read or value.keys() & fields.keys() or not _lists_every_field(top):
        return None
    else:
        evidence = "the reply has none of the schema's fields"
    names = listed([*fields][:_MOST_NAMED])
    fix = f"Reply with the data itself: one JSON object with {names} at its top level."
    return Evaluation(False, evidence, 0.1, fix)


def _is_echo(value: Schema, fields: Schema) -> bool:
    """An echo may share a name with the fields, such as `title`, `type` or `description`."""
    inner = value.get("properties")
    if "properties" in fields or not isinstance(inner, dict):
        return False
    shared = inner.keys() & fields.keys()
    return any(value.get("type") == "object" or isinstance(inner[name], dict) for name in shared)


def _lists_every_field(schema: Schema) -> bool:
    has_others = any(schema.get(key, False) is not False for key in (*_OTHER_FIELDS, *_BRANCHES))
    required = schema.get("required")
    demands_others = isinstance(required, list) and any(
        str(name) not in schema["properties"] for name in required
    )
    return schema.get("type") == "object" and not has_others and not demands_others
