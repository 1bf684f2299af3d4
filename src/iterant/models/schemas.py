"""Copies of JSON Schemas in the forms that providers take. Originals are never changed."""

import json
from collections.abc import Callable
from typing import Any

Schema = dict[str, Any]

_MAPS = ("properties", "$defs", "definitions", "patternProperties")
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SINGLES = ("items", "additionalProperties", "not")
_PLAIN = {"type", "description", "properties", "required", "items", "enum", "anyOf"}
_DEEPEST_REFERENCE = 3
_CLOSED = {*_PLAIN, "title", "const", "allOf", "$ref", "$defs", "additionalProperties"}
_CLOSED_FORMATS = "date-time time date duration email hostname uri ipv4 ipv6 uuid"


def for_tool(schema: Schema, plain: bool) -> Schema:
    """A tool's parameters: one object at the top, `properties` and `items` never left out."""
    top = _one_object(_resolved(schema, schema), schema)
    if plain:
        top = _rewritten(_inlined(top, schema, 0), _plain)
    return _rewritten(top, _completed)


def is_strict(schema: Schema) -> bool:
    """Whether OpenAI can enforce it: every object closed, and every property required."""
    return schema.get("type") == "object" and all(
        node.get("additionalProperties") is False
        and set(node.get("required", ())) == set(node.get("properties", ()))
        for node in _nodes(schema)
        if _is(node, "object")
    )


def closed(schema: Schema) -> Schema | None:
    """A reply's schema in the keywords that Anthropic enforces, with the others as description.

    None where there is no such form. A test holds this to the `anthropic` SDK's.
    """
    try:
        return _closed(schema)
    except (ValueError, TypeError, AttributeError, RecursionError):
        return None


def _closed(node: Schema) -> Schema:
    node = {"anyOf" if key == "oneOf" else key: value for key, value in node.items()}
    kept = {key: value for key, value in node.items() if _is_enforced(key, value)}
    if not kept.keys() & {"type", "enum", "const", "anyOf", "allOf", "$ref"}:
        raise ValueError("a value of any type cannot be enforced")
    if not kept.get("$ref", "#/$defs/").startswith("#/$defs/"):
        raise ValueError("what this refers to is not sent")
    if _is(node, "object"):
        if not node.get("properties") or node.get("additionalProperties"):
            raise ValueError("closed, this object could not hold the keys that it needs")
        kept["additionalProperties"] = False
    if kept.keys() & {"enum", "const", "anyOf", "allOf"}:
        if "properties" in kept:
            raise ValueError("an object is enforced by its properties or by its branches")
        kept.pop("type", None)
    if others := {k: v for k, v in node.items() if k not in kept and k != "type"}:
        kept["description"] = f"{node.get('description', '')} {json.dumps(others)}".strip()
    return _with_children(kept, _closed)


def _is_enforced(key: str, value: Any) -> bool:
    if key in ("enum", "const"):
        values = value if key == "enum" else [value]
        return bool(values) and not any(isinstance(each, dict | list) for each in values)
    if key == "format":
        return value in _CLOSED_FORMATS.split()
    if key == "items":
        return isinstance(value, dict)
    return value in (0, 1) if key == "minItems" else key in _CLOSED


def _is(node: Schema, kind: str) -> bool:
    named = node.get("type")
    return kind in named if isinstance(named, list) else named == kind


def _with_children(node: Schema, change: Callable[[Schema], Schema]) -> Schema:
    def each(child: Any) -> Any:
        return change(child) if isinstance(child, dict) else child

    copy = dict(node)
    for key, value in node.items():
        if key in _MAPS and isinstance(value, dict):
            copy[key] = {name: each({} if sub is True else sub) for name, sub in value.items()}
        elif key in (*_LISTS, "items") and isinstance(value, list):
            copy[key] = [each(child) for child in value]
        elif key in _SINGLES:
            copy[key] = each(value)
    return copy


def _rewritten(node: Schema, change: Callable[[Schema], Schema]) -> Schema:
    return change(_with_children(node, lambda child: _rewritten(child, change)))


def _nodes(schema: Schema) -> list[Schema]:
    found: list[Schema] = []

    def note(node: Schema) -> Schema:
        found.append(node)
        return node

    _rewritten(schema, note)
    return found


def _resolved(node: Schema, root: Schema) -> Schema:
    """A node with its `$ref` replaced by what that points to within the schema."""
    pointer = node.get("$ref")
    if not isinstance(pointer, str):
        return node
    target: Any = root if pointer.startswith("#") else {}
    for step in pointer.split("/")[1:]:
        step = step.replace("~1", "/").replace("~0", "~")
        target = target.get(step) if isinstance(target, dict) else None
    merged = {**(target if isinstance(target, dict) else {}), **node}
    del merged["$ref"]
    return merged


def _inlined(node: Schema, root: Schema, depth: int) -> Schema:
    if "$ref" in node:
        node, depth = _resolved(node, root), depth + 1
        if depth > _DEEPEST_REFERENCE:  # a recursive type has to end somewhere
            return {"type": node.get("type", "object")}
    node = {key: value for key, value in node.items() if key not in ("$defs", "definitions")}
    return _with_children(node, lambda child: _inlined(child, root, depth))


def _one_object(schema: Schema, root: Schema) -> Schema:
    """OpenAI and Anthropic refuse a union at the top, so offer the properties of every branch."""
    refused = ("anyOf", "oneOf", "allOf", "not", "enum", "const", "$schema", "$id")
    top = {key: value for key, value in schema.items() if key not in refused}
    for key in ("anyOf", "oneOf", "allOf"):
        for branch in schema.get(key) or ():
            branch = _resolved(branch, root) if isinstance(branch, dict) else {}
            top["properties"] = {**branch.get("properties", {}), **top.get("properties", {})}
            if key == "allOf":
                top["required"] = [*top.get("required", ()), *branch.get("required", ())]
    return {**top, "type": "object"}


def _completed(node: Schema) -> Schema:
    if _is(node, "object") and not isinstance(node.get("properties"), dict):
        node["properties"] = {}
    if _is(node, "array") and not isinstance(node.get("items"), dict):
        by_position = node.get("items")
        node["items"] = {"anyOf": by_position} if by_position not in (None, [], True, False) else {}
    if isinstance(required := node.pop("required", None), list):
        known = node.get("properties", required)
        node["required"] = [name for name in dict.fromkeys(required) if name in known]
    return node


def _plain(node: Schema) -> Schema:
    for branch in node.get("allOf", ()):
        node = {**branch, **node} if isinstance(branch, dict) else node
    options = [o for o in node.pop("anyOf", node.get("oneOf", ())) if isinstance(o, dict)]
    options = [option for option in options if option.get("type") != "null"]
    if len(options) == 1:
        node = {**options[0], **node}
    elif options:
        node["anyOf"] = options
    if isinstance(node.get("type"), list):
        node["type"] = next((kind for kind in node["type"] if kind != "null"), "string")
    if "const" in node:
        node["enum"] = [node["const"]]
    if not all(isinstance(value, str) for value in node.get("enum", ())):
        node["description"] = f"{node.get('description', '')} One of {node.pop('enum')}.".strip()
    elif "enum" in node:
        node["type"] = "string"
    return {key: value for key, value in node.items() if key in _PLAIN}
