"""JSON Schema: taking one from the user, and validating a result against it."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from iterant.checks.base import Evaluation
from iterant.checks.rules import wording
from iterant.checks.rules.base import Spec, amount, one_line, quote
from iterant.checks.rules.formats import invalid, parse_json, parse_yaml, payload
from iterant.errors import UsageError
from iterant.text_files import read_text_file

MAX_SCHEMA_BYTES = 1_000_000
_MAX_ERRORS = 100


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
    from jsonschema import SchemaError

    if not isinstance(schema, dict):
        raise UsageError(f'{name} is not a JSON Schema; give an object like {{"type": "object"}}.')
    try:
        schema = parse_json(json.dumps(schema))
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"{name} is not plain JSON ({error}); use JSON values only.") from None
    dialect = _dialect(schema)
    try:
        dialect.check_schema(schema, format_checker=None)
    except SchemaError as error:
        reason = one_line(f"{error.json_path}: {error.message}")
        raise UsageError(f"{name} is not a valid JSON Schema ({reason}); correct it.") from None
    # Unknown keywords are ignored, so an example given by mistake would accept anything.
    if schema and not schema.keys() & dialect.VALIDATORS.keys():
        raise UsageError(f'{name} demands nothing; use JSON Schema keywords such as "type".')
    _check_parts(schema, name)
    return {"rule": "schema", "schema": schema}


def _dialect(schema: Spec) -> Any:
    from jsonschema import Draft202012Validator, validators

    if not isinstance(schema.get("$schema"), str):
        return Draft202012Validator
    return validators.validator_for(schema, default=Draft202012Validator)


def _check_parts(schema: Spec, name: str) -> None:
    """Find now, not after a model call, a reference that leads nowhere or a broken pattern."""
    from referencing import Registry, Resource
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import specification_with

    dialect = _dialect(schema)
    root: Resource[Any] = specification_with(dialect.ID_OF(dialect.META_SCHEMA)).create_resource(
        schema
    )
    pending = [(root, Registry().resolver_with_root(root))]
    while pending:
        resource, resolver = pending.pop()
        part = resource.contents
        if not isinstance(part, dict):
            continue
        for pattern in filter(None, [part.get("pattern"), *part.get("patternProperties", ())]):
            wording.pattern_spec(pattern)
        try:
            resolver.lookup(str(part.get("$ref", "#")))
        except (Unresolvable, ValueError):
            raise UsageError(
                f"{name} refers to {quote(str(part['$ref']))}, which is not inside it; "
                'nothing is fetched, so copy that schema under "$defs".'
            ) from None
        pending += [(sub, resolver.in_subresource(sub)) for sub in resource.subresources()]


def check_schema(spec: Spec, text: str) -> Evaluation:
    from referencing.exceptions import Unresolvable

    try:
        value = parse_json(text)
    except ValueError as error:
        return invalid("JSON", str(error))
    try:
        errors = list(islice(_validator(spec["schema"]).iter_errors(value), _MAX_ERRORS))
    except TimeoutError:
        return Evaluation(False, f"a pattern was stopped after {wording.PATTERN_TIMEOUT:g} s")
    except (Unresolvable, RecursionError, OverflowError, re.error) as error:
        return Evaluation(False, one_line(f"the schema could not be applied: {error}"))
    if not errors:
        return Evaluation(True, "valid JSON that fits the schema", data=value)
    faults = [_fault(error) for error in errors]
    return Evaluation(
        False,
        f"{amount(len(faults), 'schema error', 'schema errors')}, first {faults[0]}",
        0.2 + 0.8 / (1 + len(faults)),
        fix=f"Reply with JSON that fits the schema. Correct this: {faults[0]}",
        detail="\n".join(faults[:10]),
    )


def _fault(error: Any) -> str:
    # A message opens with the whole value, which would crowd out the reason.
    shown = repr(error.instance)
    return one_line(f"{error.json_path}: {error.message.replace(shown, one_line(shown, 40))}", 200)


def _validator(schema: Spec) -> Any:
    from jsonschema import validators
    from referencing import Registry

    dialect = _dialect(schema)
    timed = validators.extend(dialect, {"pattern": _timed_pattern})  # type: ignore[no-untyped-call]
    # With `$schema` left in, a reference to the root would go back to the untimed class.
    bare = {key: value for key, value in schema.items() if key != "$schema"}
    # Without a registry of its own, jsonschema downloads remote references.
    return timed(bare, registry=Registry(), format_checker=dialect.FORMAT_CHECKER)


def _timed_pattern(_validator: Any, pattern: str, value: Any, _schema: Any) -> Iterator[Exception]:
    import regex
    from jsonschema import ValidationError

    if isinstance(value, str) and not regex.search(pattern, value, timeout=wording.PATTERN_TIMEOUT):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def describe_schema(spec: Spec) -> str:
    title = spec["schema"].get("title")
    return "valid JSON that fits the schema" + (f" {quote(title)}" if title else "")
