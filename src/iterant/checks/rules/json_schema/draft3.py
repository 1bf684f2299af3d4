"""Draft 3, which jsonschema-rs lacks, rewritten as draft 4."""

from typing import Any

from iterant.checks.rules.json_schema.keywords import Schema, subschemas

_FORMATS = {"ip-address": "ipv4", "host-name": "hostname", "time": "time without a zone"}


def upgrade(root: Schema) -> None:
    parts = [part for _, part in subschemas(root)]
    marked = [part for part in parts if isinstance(part.get("required"), bool)]
    required = {id(part) for part in marked if part.pop("required")}
    for part in parts:
        if names := [name for name, sub in _section(part, "properties") if id(sub) in required]:
            part["required"] = names
        for name, needed in _section(part, "dependencies"):
            part["dependencies"][name] = [needed] if isinstance(needed, str) else needed
        if part.get("items") == []:
            rest = part.pop("additionalItems", True)
            part["items"] = {} if rest is True else {"not": {}} if rest is False else rest
        if "divisibleBy" in part:
            part["multipleOf"] = part.pop("divisibleBy")
        if "format" in part:
            part["format"] = _FORMATS.get(str(part["format"]), part["format"])
        if bases := _listed(part.pop("extends", [])):
            part["allOf"] = bases
        if kinds := _union(part.pop("type", [])):
            part |= kinds[0] if kinds[0].keys() == {"type"} and not kinds[1:] else {"anyOf": kinds}
        if kinds := _union(part.pop("disallow", [])):
            part["not"] = {"anyOf": kinds}


def _section(part: Schema, key: str) -> list[tuple[str, Any]]:
    return list(part[key].items()) if isinstance(part.get(key), dict) else []


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _union(kinds: Any) -> list[Schema]:
    """A type is a name, `any` or a whole schema."""
    return [
        kind if isinstance(kind, dict) else {} if kind == "any" else {"type": kind}
        for kind in _listed(kinds)
    ]
