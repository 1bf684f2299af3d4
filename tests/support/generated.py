"""The files that are written from the declarations in `iterant.options`, by `make generate`."""

import json
from pathlib import Path
from typing import Any, get_args

from iterant.config import settings
from iterant.config.settings import Section, Settings
from iterant.options import OPTIONS, STRATEGIES

ROOT = Path(__file__).parents[2]
KEYWORDS = ROOT / "src/iterant/api/keywords.py"
SCHEMA = ROOT / "docs/iterant.schema.json"

_HEADER = '''\
"""The keywords of the Python API. `make generate` writes this file from `iterant.options`."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import Any, Literal, TypedDict

from iterant.checks.base import Criterion
from iterant.events import Event
from iterant.models.base import Model

AnyPath = str | PathLike[str]
Duration = float | str | timedelta  # seconds, or such as "90s" and "30m"
AnyCriterion = str | Criterion | Callable[[str], Any] | type
Criteria = Sequence[AnyCriterion] | AnyCriterion
'''
_ACCEPTED = {
    "Agent": "str",
    "AnyModel": "str | Model",
    "Listener": "Callable[[Event], object]",
    "Measure": "str | Callable[[Any], Any]",
    "RealPath": "AnyPath",
    "Schema": "Mapping[str, Any] | AnyPath | type",
    "Store": "AnyPath",
    "Tool": "Callable[..., Any]",
}
_VARIABLE = {"type": "string", "pattern": r"\$\{"}
_DURATION = {"type": "string", "pattern": r"^(\d+(\.\d+)? ?([hms][a-z]*)? ?)+$"}


def write():
    KEYWORDS.write_text(keywords())
    SCHEMA.write_text(json.dumps(json_schema(), indent=2) + "\n")


def keywords():
    def typed_dict(name, bases, options):
        lines = [f"    {o.name}: {_keyword_type(o)} | None\n" for o in options]
        return f"\n\nclass {name}({bases}, total=False):\n{''.join(lines)}"

    # `criteria` is a parameter of each function.
    common = [o for o in OPTIONS.values() if not o.strategies and o.name != "criteria"]
    classes = {"Options": typed_dict("Options", "TypedDict", common)}
    for strategy in STRATEGIES:
        if own := [o for o in OPTIONS.values() if strategy in o.strategies]:
            name = f"{strategy.title()}Options"
            classes[name] = typed_dict(name, "Options", own)
    bases = ", ".join(list(classes)[1:])
    resume = f"\n\nclass ResumeOptions(\n    {bases}, total=False\n):\n    pass\n"
    return "".join([_HEADER, *classes.values(), resume])


def _keyword_type(option):
    if option.accepts:
        one = _ACCEPTED.get(option.accepts, option.accepts)
    elif choices := get_args(option.type):
        one = f"Literal{json.dumps(choices)}"
    else:
        one = option.type.__name__
    return f"Sequence[{one}] | {one}" if option.repeats else one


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
