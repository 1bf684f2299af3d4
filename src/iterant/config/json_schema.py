"""The config's JSON Schema, for editors: `python -m iterant.config.json_schema` prints it."""

import json
from typing import Any

from iterant.config import settings
from iterant.config.settings import Section, Settings

_VARIABLE = {"type": "string", "pattern": r"\$\{"}
_DURATION = {"type": "string", "pattern": r"^(\d+(\.\d+)? ?([hms][a-z]*)? ?)+$"}


def json_schema() -> dict[str, Any]:
    schema = Settings.model_json_schema()
    definitions = schema.pop("$defs")
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **_section(Settings, schema),
        "title": "iterant.yml",
        "$defs": {
            name: _section(getattr(settings, name), definition)
            for name, definition in definitions.items()
        },
    }


def _section(section: type[Section], schema: dict[str, Any]) -> dict[str, Any]:
    """Adds what the reader accepts beyond the settings' own types."""
    keys = {name: _value(value) for name, value in schema["properties"].items()}
    keys |= {other: keys[name] for other, name in section.spellings.items() if "." not in other}
    if section.inlined:
        keys[section.inlined] = {"type": "object", "deprecated": True}
    if "transport" in keys:
        keys["transport"]["anyOf"].append({"enum": ["http", "streamable-http"]})
    result = {**schema, "properties": keys, "additionalProperties": False}
    del result["title"]
    result["type"] = ["object", "string" if section is settings.CallerKey else "null"]
    unused = "|".join([*section.not_acted_on.split(), "x-.*"])
    result["patternProperties"] = {f"^({unused})$": {"description": "Accepted, but not acted on."}}
    return result


def _value(schema: dict[str, Any]) -> dict[str, Any]:
    notes = {key: schema[key] for key in ("description", "default") if schema.get(key) is not None}
    form = schema.get("anyOf", [schema])[0]
    form = {key: value for key, value in form.items() if key not in (*notes, "default", "title")}
    if "$ref" in form:
        return form
    forms = [form]
    if form.pop("format", None) == "seconds":
        forms.append(_DURATION)
    if form == {"type": "string"}:
        form["type"] = ["string", "number"]
    elif form.get("items") == {"type": "string"}:
        # One item needs no list, and `- passes: make test` is an object to YAML.
        form["items"] = {"type": ["string", "number", "object"]}
        forms.append({"type": "string"})
    elif form.get("additionalProperties") == {"type": "string"}:
        form["additionalProperties"] = {"type": ["string", "number", "boolean"]}
    elif form["type"] not in ("array", "object"):
        forms.append(_VARIABLE)
    return {**notes, **form} if len(forms) == 1 else {**notes, "anyOf": forms}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
