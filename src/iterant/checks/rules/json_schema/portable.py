"""From a schema as people write it to one that the validator takes, and what is odd in it."""

import difflib
import json
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote as percent_encoded

import jsonschema_rs

from iterant.checks.rules.base import one_line, quote
from iterant.checks.rules.json_schema import draft3
from iterant.checks.rules.json_schema.keywords import (
    ANNOTATIONS,
    Schema,
    assertions,
    draft_of,
    subschemas,
)
from iterant.checks.rules.json_schema.validator import FORMATS, PYTHON_PATTERN

_MOST_SUGGESTIONS = 20


class Portable(NamedTuple):
    text: str  # JSON
    draft: int
    python_patterns: tuple[str, ...]  # those that ECMA-262 does not allow, such as `[\w-.]`


def portable(schema: Schema) -> Portable:
    return _portable(json.dumps(schema))


@lru_cache(maxsize=16)  # a batch asks again for every row
def _portable(text: str) -> Portable:
    root = json.loads(text)
    draft, patterns = draft_of(root), []
    root.pop("$schema", None)
    if draft == 3:
        draft3.upgrade(root)
    for _, part in subschemas(root):
        for key in ("$ref", "$id", "id"):
            # Generators write names such as `#/$defs/Page[Item]`, which no URI may hold.
            if isinstance(part.get(key), str):
                part[key] = percent_encoded(part[key], safe="%/:?#@!$&'()*+,;=")
        if isinstance(part.get("pattern"), str) and not _is_ecma(part["pattern"]):
            part[PYTHON_PATTERN] = part.pop("pattern")
            patterns.append(part[PYTHON_PATTERN])
    return Portable(json.dumps(root), max(draft, 4), tuple(patterns))


def _is_ecma(pattern: str) -> bool:
    try:
        jsonschema_rs.Draft202012Validator({"pattern": pattern})
    except ValueError:
        return False
    return True


def unknown_keywords(schema: Schema) -> Iterator[str]:
    """Each with its place, and the keyword that was probably meant."""
    known = assertions(draft_of(schema)) | ANNOTATIONS
    parts = list(subschemas(schema))
    # A key that references lead into, such as OpenAPI's `components`, is only a place for parts.
    references = (str(part.get("$ref")) for _, part in parts)
    holders = {each.split("/")[1] for each in references if each.startswith("#/")}
    unknown = (
        (key, at)
        for at, part in parts
        for key in part
        if key not in known and not key.startswith("x-") and not (at == "#" and key in holders)
    )
    for count, (key, at) in enumerate(unknown):
        near = difflib.get_close_matches(
            key[:50], known if count < _MOST_SUGGESTIONS else (), 1, 0.8
        )
        place = "" if at == "#" else f" in {one_line(at, 80)}"
        yield quote(key) + place + "".join(f" (did you mean {quote(each)}?)" for each in near)


def unknown_formats(schema: Schema) -> list[str]:
    parts = subschemas(json.loads(portable(schema).text))
    names = (part["format"] for _, part in parts if isinstance(part.get("format"), str))
    return [quote(name) for name in dict.fromkeys(names) if name not in FORMATS]
