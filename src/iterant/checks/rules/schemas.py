"""The rule of a JSON Schema: taking one from the user, and holding a result to it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from iterant.checks.base import Criterion, Evaluation
from iterant.checks.rules import wording
from iterant.checks.rules.base import Spec, amount, one_line, quote
from iterant.checks.rules.formats import invalid, parse_json, parse_yaml, payload
from iterant.errors import UsageError
from iterant.text_files import read_text_file
from iterant.wording import some

MAX_SCHEMA_BYTES = 1_000_000
_HOLD_A_SCHEMA = ("json_schema", "schema")
_HOLD_A_WRAPPER = ("response_format", "text", "format")
_BESIDE_A_WRAPPER = ("name", "description", "strict", "type", "verbosity")


def read_schema(path: Path) -> Any:
    text = payload(read_text_file(path, limit=MAX_SCHEMA_BYTES))
    suffix = path.suffix.lower()
    is_json = suffix not in (".yml", ".yaml") and text.lstrip().startswith(("{", "[", "/"))
    try:
        documents = [parse_json(text.strip())] if is_json else parse_yaml(text)
    except ValueError as error:
        name = "JSON" if is_json else "YAML"
        raise UsageError(f"{path} is not valid {name} ({error}); correct it.") from None
    documents = [document for document in documents if document is not None]
    if len(documents) != 1:
        fault = "holds several documents" if documents else "is empty"
        raise UsageError(f"{path} {fault}; put one JSON Schema in it.")
    return documents[0]


def schema_spec(schema: Any, name: str) -> Spec:
    """The spec for a sound schema. `name` is what an error calls it."""
    from iterant.checks.rules.json_schema.keywords import assertions, draft_of
    from iterant.checks.rules.json_schema.portable import unknown_keywords

    try:
        schema = _unwrapped(parse_json(json.dumps(schema)))
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"{name} is not plain JSON ({error}); use JSON values only.") from None
    if isinstance(schema, bool):
        schema = {} if schema else {"not": {}}
    if not isinstance(schema, dict):
        raise UsageError(f'{name} is not a JSON Schema; give an object like {{"type": "object"}}.')
    _require_usable(schema, name)
    # Unknown keywords are ignored, so an example given by mistake would accept anything.
    if schema.keys() - {"$schema"} and not schema.keys() & assertions(draft_of(schema)):
        unknown = some([*unknown_keywords(schema)], 3)
        raise UsageError(
            f'{name} demands nothing; use JSON Schema keywords such as "type"'
            + (f", not {unknown}." if unknown else ".")
        )
    return {"rule": "schema", "schema": schema}


def _unwrapped(given: Any) -> Any:
    """The schema inside OpenAI's `response_format` or `text`, from any level of either."""
    if given == {"type": "json_object"}:
        return {"type": "object"}
    if not isinstance(given, dict) or given.get("type", "json_schema") != "json_schema":
        return given
    held = [
        k for k, value in given.items() if k not in _BESIDE_A_WRAPPER or isinstance(value, dict)
    ]
    if len(held) != 1 or not isinstance(given[key := held[0]], dict):
        return given
    inner = _unwrapped(given[key])
    if key not in _HOLD_A_SCHEMA and (key not in _HOLD_A_WRAPPER or inner is given[key]):
        return given
    # The model is shown it, as it would be by OpenAI.
    return {"description": given["description"]} | inner if given.get("description") else inner


def _require_usable(schema: Spec, name: str) -> None:
    """Find now, not after a model call, a reference that leads nowhere or a broken pattern."""
    from jsonschema_rs import ValidationError, ValidationErrorKind

    from iterant.checks.rules.json_schema import validator
    from iterant.checks.rules.json_schema.portable import portable

    try:
        usable = portable(schema)
        for pattern in usable.python_patterns:
            wording.pattern_spec(pattern)
        validator.compiled(usable.text, usable.draft)
    except ValidationError as error:
        if isinstance(error.kind, ValidationErrorKind.Referencing):
            cause = one_line(error.kind.error.message.partition(" is not present")[0])
            raise UsageError(
                f"{name} refers to something that is not inside it ({cause}); "
                'nothing is fetched, so copy that schema under "$defs".'
            ) from None
        reason = one_line(validator.describe(error))
        raise UsageError(f"{name} is not a valid JSON Schema ({reason}); correct it.") from None
    except UnicodeError:
        raise UsageError(f"{name} holds a broken \\u escape; correct it.") from None


def schema_warnings(criteria: Iterable[Criterion]) -> list[str]:
    """What their schemas seem to demand, and do not."""
    schemas = (each.spec["schema"] for each in criteria if each.spec.get("rule") == "schema")
    return [text for schema in schemas for text in _warnings(schema)]


def _warnings(schema: Spec) -> list[str]:
    from iterant.checks.rules.json_schema.fields import has_fields_but_no_type
    from iterant.checks.rules.json_schema.portable import (
        portable,
        unknown_formats,
        unknown_keywords,
    )

    found = {
        "The schema has unknown keywords, which demand nothing": [*unknown_keywords(schema)],
        "The schema has unknown formats, which are not checked": unknown_formats(schema),
        "The schema has patterns that ECMA-262 does not allow, which are read as Python's": [
            quote(pattern) for pattern in portable(schema).python_patterns
        ],
    }
    warnings = [f"{sentence}: {some(names)}." for sentence, names in found.items() if names]
    if has_fields_but_no_type(schema):
        warnings.append(
            'The schema has no "type", so any string, number or array fits it; '
            'add "type": "object".'
        )
    return warnings


def check_schema(spec: Spec, text: str) -> Evaluation:
    from iterant.checks.rules.json_schema.fields import misses_the_fields
    from iterant.checks.rules.json_schema.portable import portable
    from iterant.checks.rules.json_schema.process import Undecided, errors_in

    try:
        value = parse_json(text)
    except ValueError as error:
        return invalid("JSON", str(error))
    try:
        errors = errors_in(value, portable(spec["schema"]))
    except Undecided as error:
        return Evaluation(False, one_line(f"the schema could not be applied: {error}"))
    if errors is None:
        fits = Evaluation(True, "valid JSON that fits the schema", data=value)
        return misses_the_fields(spec["schema"], value) or fits
    fix = "Reply with JSON that fits the schema."
    if not errors:
        return Evaluation(False, "it does not fit the schema, in too many ways to list", 0.2, fix)
    faults = [one_line(error, 300) for error in errors]
    return Evaluation(
        False,
        f"{amount(len(faults), 'schema error', 'schema errors')}, first {faults[0]}",
        0.2 + 0.8 / (1 + len(faults)),
        fix=f"{fix} Correct this: {faults[0]}",
        detail="\n".join(faults[:10]),
    )


def describe_schema(spec: Spec) -> str:
    title = spec["schema"].get("title")
    return "valid JSON that fits the schema" + (f" {quote(title)}" if title else "")
