"""Strict, bounded readers of JSON and YAML. Each raises ValueError with a one-line reason."""

import json
import math
from typing import Any, NoReturn

from iterant.checks.rules.base import one_line

MAX_DEPTH = 100
MAX_YAML_CHARACTERS = 1_000_000
MAX_YAML_VALUES = 200_000  # with every alias expanded
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


def parse_json(text: str) -> Any:
    try:
        value = json.loads(text, parse_constant=_refuse_constant, parse_float=_finite)
    except json.JSONDecodeError as error:
        reason = error.msg.removesuffix(" at")
        raise ValueError(f"{reason} at line {error.lineno}, column {error.colno}") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [child for parent in level for child in _children(parent)]
    if level:
        raise ValueError(_TOO_DEEP)
    return value


def _children(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _finite(digits: str) -> float:
    if math.isinf(number := float(digits)):
        raise ValueError(f"the number {one_line(digits, 20)} is too large")
    return number


def parse_yaml(text: str) -> list[Any]:
    """Every document in the text, with plain values read as YAML 1.2 reads them."""
    import yaml

    from iterant.checks.rules.yaml_loader import Loader

    if len(text) > MAX_YAML_CHARACTERS:
        raise ValueError(f"longer than {MAX_YAML_CHARACTERS:,} characters")
    try:
        _measure_yaml(text)
        return list(yaml.load_all(text, Loader))
    except yaml.MarkedYAMLError as error:
        place = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(one_line(f"{error.problem}{place}")) from None
    # PyYAML lets a value that does not fit its tag, as in `!!bool x`, fail in any way.
    except (yaml.YAMLError, LookupError, AttributeError, TypeError, RecursionError) as error:
        raise ValueError(one_line(" ".join(str(error).split()))) from None


def _measure_yaml(text: str) -> None:
    """Refuse deep nesting and alias bombs from the events alone, before anything is built."""
    import yaml

    total = 0
    sizes: dict[str | None, int] = {}
    inside: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            inside.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = inside.pop()
            sizes[anchor] = total - start
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in inside):
                raise ValueError("an alias refers to itself")
            total += sizes.get(event.anchor, 0)
        total += 1
        if len(inside) > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        if total > MAX_YAML_VALUES:
            raise ValueError(f"it expands to more than {MAX_YAML_VALUES:,} values")
