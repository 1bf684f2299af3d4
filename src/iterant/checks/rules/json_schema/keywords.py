"""The keywords of each draft, and the subschemas that they hold."""

import re
from collections import deque
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

# Drafts are numbered as jsonschema-rs numbers them.
_DRAFTS = {"-03": 3, "-04": 4, "-06": 6, "-07": 7, "/2019-09": 19}
_NEWEST = 20
_SPANS = {
    (3, 3): "disallow divisibleBy extends",
    (3, 19): "additionalItems",
    (3, 20): "$ref additionalProperties dependencies enum exclusiveMaximum exclusiveMinimum format "
    "items maxItems maxLength maximum minItems minLength minimum pattern patternProperties "
    "properties required type uniqueItems",
    (4, 20): "allOf anyOf maxProperties minProperties multipleOf not oneOf",
    (6, 20): "const contains propertyNames",
    (7, 20): "contentEncoding contentMediaType else if then",
    (19, 19): "$recursiveRef",
    (19, 20): "contentSchema dependentRequired dependentSchemas maxContains minContains "
    "unevaluatedItems unevaluatedProperties",
    (20, 20): "$dynamicRef prefixItems",
}
# These demand nothing, so they do no harm in a draft that lacks them. The last is Pydantic's.
_ANNOTATIONS = (
    "$anchor $comment $defs $dynamicAnchor $id $recursiveAnchor $schema $vocabulary default "
    "definitions deprecated description examples id readOnly title writeOnly discriminator"
)
ANNOTATIONS = frozenset(_ANNOTATIONS.split())
_BY_NAME = "$defs definitions dependencies dependentSchemas patternProperties properties"
_IN_PLACE = (
    "additionalItems additionalProperties allOf anyOf contains contentSchema disallow else extends "
    "if items not oneOf prefixItems propertyNames then type unevaluatedItems unevaluatedProperties"
)


def draft_of(schema: Schema) -> int:
    named = re.search(r"json-schema\.org/draft(-\d\d|/\d{4}-\d\d)/", str(schema.get("$schema")))
    return _DRAFTS.get(named[1], _NEWEST) if named else _NEWEST


def assertions(draft: int) -> set[str]:
    """The keywords with which a schema of this draft can demand something."""
    spans = (words for (first, last), words in _SPANS.items() if first <= draft <= last)
    return set(" ".join(spans).split())


def subschemas(root: Schema) -> Iterator[tuple[str, Schema]]:
    """Each one once, with its JSON pointer. A caller may edit it before its own are looked for."""
    by_name, in_place = _BY_NAME.split(), _IN_PLACE.split()
    pending: deque[tuple[str, Any]] = deque([("#", root)])
    seen = set()
    while pending:
        at, part = pending.popleft()
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        yield at, part
        for key, value in part.items():
            if key in by_name and isinstance(value, dict):
                pending += ((f"{at}/{key}/{name}", sub) for name, sub in value.items())
            elif key in in_place and isinstance(value, list):
                pending += ((f"{at}/{key}/{index}", sub) for index, sub in enumerate(value))
            elif key in in_place:
                pending.append((f"{at}/{key}", value))
            elif key == "$ref":  # it may lead under any key, such as OpenAPI's `components`
                pending.append((value, target(root, value)))


def target(root: Schema, reference: object) -> Any:
    """What a reference such as `#/$defs/name` points to, or None."""
    if not isinstance(reference, str) or not reference.startswith("#/"):
        return None
    found: Any = root
    for step in unquote(reference).split("/")[1:]:
        name = step.replace("~1", "/").replace("~0", "~")
        found = found.get(name) if isinstance(found, dict) else None
    return found
