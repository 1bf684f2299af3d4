"""Config keys, held by values that a release took: each choice, and the edges of each range."""

import functools
import json
import os
from pathlib import Path
from unittest import mock

import jsonschema
from support.releases import run_here

import iterant

CHECKOUT = Path(iterant.__file__).parents[2]
OF_A_TYPE = {
    "string": ["text"],
    "boolean": [True, False],
    "integer": [-(10**9), 10**9],
    "number": [-(10**9), 0.001, 1.5, 10**9],
    "array": [[], ["text"], [7], [{"passes": "true"}]],
    "object": [{}, {"name": "text"}, {"name": 7}, {"name": True}, {"name": ["text"]}],
    "null": [None],
}
# Keys that take only some texts, by the last part of their paths.
OF_A_KEY = {
    **dict.fromkeys(["model", "judge", "fallback", "escalate"], ("openai:scripted", "local")),
    **dict.fromkeys(["url", "base_url"], ("http://model.invalid/v1",)),
    "provider": ("openai", "anthropic", "ollama"),
}
# What an item of a list must hold besides the key that is tried.
ITEMS = {"servers[]": {"name": "tool", "command": "true"}, "keys[]": {"key": "k" * 32}}


@functools.cache
def _validator():
    schema = json.loads((CHECKOUT / "docs" / "iterant.schema.json").read_text())
    return jsonschema.Draft202012Validator(schema)


def _config(path, value):
    for key in reversed(path.split(".")):
        value = {key.removesuffix("[]"): [ITEMS[key] | value] if key in ITEMS else value}
    return value


def fits_the_schema(path, value, folder):
    return _validator().is_valid(_config(path, value))


def is_read(path, value, folder):
    (folder / "iterant.yml").write_text(json.dumps(_config(path, value)))
    with mock.patch.dict(os.environ, SETTING="1"):
        return run_here("validate", "--config", folder / "iterant.yml", "--json")[0] == 0


JUDGES = {"schema": fits_the_schema, "validate": is_read}


def accepted(folder):
    """For each judge, the values that it takes at each path."""
    found = {name: {} for name in JUDGES}
    for path, values in _paths(_validator().schema, ""):
        fitting = [value for value in values if fits_the_schema(path, value, folder)]
        assert fitting, path
        found["schema"][path] = fitting
        found["validate"][path] = [value for value in fitting if is_read(path, value, folder)]
    return found


def _resolved(schema):
    name = schema.get("$ref", "").rpartition("/")[2]
    return _validator().schema["$defs"][name] if name else schema


def _paths(section, prefix):
    for pattern in section.get("patternProperties", ()):
        for name in pattern.strip("^()$").split("|"):
            yield prefix + name.replace(".*", "note"), ["text", {}]
    for name, schema in section.get("properties", {}).items():
        schema = _resolved(schema)
        yield prefix + name, [*_values(schema), *OF_A_KEY.get(name, ())]
        yield from _paths(schema, f"{prefix}{name}.")
        yield from _paths(_resolved(schema.get("items", {})), f"{prefix}{name}[].")


def _values(schema):
    values = []
    for form in schema.get("anyOf", [schema]):
        kinds = [form["type"]] if isinstance(form.get("type"), str) else form.get("type", ())
        values += [value for kind in kinds for value in OF_A_TYPE[kind]]
        values += [form[edge] for edge in ("minimum", "maximum") if edge in form]
        values += [*form.get("enum", ()), *([v] for v in form.get("items", {}).get("enum", ()))]
        values += ["${SETTING}", "90s", "1h 30m"] if "pattern" in form else []
    return list({json.dumps(value): value for value in values}.values())
