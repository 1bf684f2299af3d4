"""Criteria built in Python, for when plain words would leave room for doubt."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from iterant.checks.base import Criterion
from iterant.checks.rules import rule_criterion
from iterant.checks.rules.counts import count_spec
from iterant.checks.rules.schemas import read_schema, schema_spec
from iterant.checks.rules.wording import pattern_spec, wording_spec
from iterant.errors import UsageError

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
    "valid_csv",
    "valid_html",
    "valid_json",
    "valid_python",
    "valid_xml",
    "valid_yaml",
    "words",
]

_FLAGS = {re.ASCII: "a", re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}


def contains(*texts: str, match_case: bool | None = None, whole_words: bool = False) -> Criterion:
    """Every one of the texts appears. By default, case counts only if a text has a capital."""
    return _wording("contains", texts, match_case, whole_words)


def avoids(*texts: str, match_case: bool = False, whole_words: bool = True) -> Criterion:
    """None of the texts appears."""
    return _wording("avoids", texts, match_case, whole_words)


def starts_with(*texts: str, match_case: bool | None = None, whole_words: bool = True) -> Criterion:
    """The result starts with one of the texts, white space aside."""
    return _wording("starts", texts, match_case, whole_words)


def ends_with(*texts: str, match_case: bool | None = None, whole_words: bool = True) -> Criterion:
    """The result ends with one of the texts, white space aside."""
    return _wording("ends", texts, match_case, whole_words)


def matches(pattern: str | re.Pattern[str]) -> Criterion:
    """The regular expression is found in the result. Anchor it with ^ and $ to cover it all."""
    if isinstance(pattern, re.Pattern) and isinstance(pattern.pattern, str):
        flags = "".join(letter for flag, letter in _FLAGS.items() if pattern.flags & flag)
        pattern = f"(?{flags}){pattern.pattern}" if flags else pattern.pattern
    return rule_criterion(pattern_spec(_text(pattern, "A pattern")))


def words(
    *, at_least: int | None = None, at_most: int | None = None, exactly: int | None = None
) -> Criterion:
    """Count words. A hyphenated word is one, and a list marker is none."""
    return _count("words", at_least, at_most, exactly)


def lines(
    *, at_least: int | None = None, at_most: int | None = None, exactly: int | None = None
) -> Criterion:
    """Count the lines that are not blank."""
    return _count("lines", at_least, at_most, exactly)


def sentences(
    *, at_least: int | None = None, at_most: int | None = None, exactly: int | None = None
) -> Criterion:
    """Count sentences. A bullet starts a new one, and a heading is none."""
    return _count("sentences", at_least, at_most, exactly)


def paragraphs(
    *, at_least: int | None = None, at_most: int | None = None, exactly: int | None = None
) -> Criterion:
    """Count the blocks of text between blank lines, headings and dividers."""
    return _count("paragraphs", at_least, at_most, exactly)


def bullets(
    *, at_least: int | None = None, at_most: int | None = None, exactly: int | None = None
) -> Criterion:
    """Count the items of bulleted lists. A numbered item is no bullet."""
    return _count("bullets", at_least, at_most, exactly)


def characters(
    *, at_least: int | None = None, at_most: int | None = None, exactly: int | None = None
) -> Criterion:
    """Count characters, with spaces, but not the white space at the end."""
    return _count("characters", at_least, at_most, exactly)


def valid_json() -> Criterion:
    """The result is one JSON value. Use `schema` to demand a shape."""
    return rule_criterion({"rule": "json"})


def valid_yaml() -> Criterion:
    """The result is a YAML mapping or list."""
    return rule_criterion({"rule": "yaml"})


def valid_python() -> Criterion:
    """The result compiles as Python. It is not run."""
    return rule_criterion({"rule": "python"})


def valid_html() -> Criterion:
    """The result is an HTML document or fragment whose tags are whole and pair up."""
    return rule_criterion({"rule": "html"})


def valid_xml() -> Criterion:
    """The result is one well-formed XML document."""
    return rule_criterion({"rule": "xml"})


def valid_csv() -> Criterion:
    """The result is comma-separated rows, each with as many fields as the first."""
    return rule_criterion({"rule": "csv"})


def schema(source: Mapping[str, Any] | bool | str | os.PathLike[str]) -> Criterion:
    """The result is JSON that fits a JSON Schema, given as a dict or as a JSON or YAML file."""
    if isinstance(source, str) and source.lstrip().startswith("{"):
        raise UsageError("A schema given as text is taken for a path; pass a dict or a file.")
    if isinstance(source, str | os.PathLike):
        path = Path(os.path.expanduser(source))
        return rule_criterion(schema_spec(read_schema(path), str(path)))
    given = dict(source) if isinstance(source, Mapping) else source
    return rule_criterion(schema_spec(given, "The schema"))


def command(cmd: str, *, holdout: bool = False) -> Criterion:
    """The shell command exits 0. The model is not shown a `holdout` command or its output."""
    if "\0" in _text(cmd, "A command"):
        raise UsageError("A command cannot hold a NUL character; remove it.")
    spec = {"command": cmd, "holdout": bool(holdout)}
    return Criterion(text=f"passes: {cmd}", kind="command", spec=spec)


def judged(words: str) -> Criterion:
    """A model judges whether the words are true of the result, even if a rule could."""
    return Criterion(text=_text(words, "A judged criterion").strip(), kind="judged")


def _text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise UsageError(f"{what} must be text, not {type(value).__name__}; pass a string.")
    if not value.strip():
        raise UsageError(f"{what} is blank; give it some text.")
    return value


def _wording(
    rule: str, texts: tuple[str, ...], match_case: bool | None, whole_words: bool
) -> Criterion:
    if not texts or not all(isinstance(text, str) and text for text in texts):
        raise UsageError("Give each text to look for as its own argument, a non-empty string.")
    if rule in ("starts", "ends") and not all(text.strip() for text in texts):
        raise UsageError("White space around a result is ignored; give visible text to look for.")
    spec = wording_spec(rule, texts, match_case=match_case, inside_words=not whole_words)
    return rule_criterion(spec)


def _count(unit: str, at_least: int | None, at_most: int | None, exactly: int | None) -> Criterion:
    given = [limit for limit in (at_least, at_most, exactly) if limit is not None]
    if any(type(limit) is not int or limit < 0 for limit in given):
        raise UsageError(f"A limit on {unit} must be a whole number; give 0 or more.")
    if exactly is not None:
        if len(given) > 1:
            raise UsageError(f"{unit}() got exactly= and another limit; give one or the other.")
        at_least = at_most = exactly
    if not at_least and at_most is None:
        raise UsageError(f"{unit}() would pass any text; give at_least=, at_most= or exactly=.")
    return rule_criterion(count_spec(unit, at_least, at_most))
