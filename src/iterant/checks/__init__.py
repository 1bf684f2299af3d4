"""Criteria built in Python, for when plain words would leave room for doubt."""

from iterant.checks.base import Criterion
from iterant.checks.builders import (
    avoids,
    bullets,
    characters,
    command,
    contains,
    ends_with,
    judged,
    lines,
    matches,
    paragraphs,
    schema,
    sentences,
    starts_with,
    valid_json,
    valid_python,
    valid_yaml,
    words,
)

__all__ = [
    "Criterion",
    "avoids",
    "bullets",
    "characters",
    "command",
    "contains",
    "ends_with",
    "judged",
    "lines",
    "matches",
    "paragraphs",
    "schema",
    "sentences",
    "starts_with",
    "valid_json",
    "valid_python",
    "valid_yaml",
    "words",
]
