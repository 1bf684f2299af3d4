"""Rules on format: strict, bounded readers of JSON, YAML and Python, and the checks on them."""

import ast
import functools
import json
import math
import re
import textwrap
import warnings
from typing import Any, NoReturn

from iterant.checks.base import Evaluation
from iterant.checks.rules.base import Spec, amount, listed, one_line, quote

_NAMES = {
    "json": "JSON",
    "yaml": "YAML",
    "python": "Python",
    "html": "HTML",
    "xml": "XML",
    "csv": "CSV",
}
_MAX_DEPTH = 100
_MAX_YAML_CHARACTERS = 1_000_000
_MAX_YAML_VALUES = 200_000  # with every alias expanded
_TOO_DEEP = f"nested more than {_MAX_DEPTH} levels deep"

_FENCE = re.compile(r"^ {0,3}(`{3,}+|~{3,}+)[^`\n]*\n", re.MULTILINE)
_INLINE_FENCE = re.compile(r"```(?:(?:json|yaml|python|html|xml|csv)\s)?([^\n]+)```")
_MAX_AROUND_FENCE = 400  # characters before the block, and again after it


def check_json(spec: Spec, text: str) -> Evaluation:
    try:
        value = parse_json(text)
    except ValueError as error:
        return invalid("JSON", str(error))
    wanted = "object" if spec.get("keys") else spec.get("type")
    if wanted and not isinstance(value, dict if wanted == "object" else list):
        fix = f"Reply with one JSON {wanted}, starting with {'{' if wanted == 'object' else '['}"
        return Evaluation(False, f"valid JSON, but {_shape(value)}, not an {wanted}", 0.3, fix)
    return _check_keys("JSON", value, spec.get("keys", []))


def check_yaml(spec: Spec, text: str) -> Evaluation:
    try:
        documents = [document for document in parse_yaml(text) if document is not None]
    except ValueError as error:
        return invalid("YAML", str(error))
    # To the letter of YAML, any prose is one long string.
    if not documents or not all(isinstance(document, dict | list) for document in documents):
        return invalid("YAML", "it is plain text, with no keys or list")
    if isinstance(documents[0], dict) and _is_lead_in(key := next(iter(documents[0]), None)):
        return invalid("YAML", f"{quote(str(key))} is a sentence, not a key")
    return _check_keys("YAML", documents[0], spec.get("keys", []))


def _is_lead_in(key: Any) -> bool:
    """`Here is the YAML:` parses as a key."""
    words = str(key).lower().replace("’", "'").split()
    opening = ("here", "here's", "sure", "certainly", "below", "sorry", "i", "i'm", "this")
    return len(words) > 5 or (len(words) > 1 and words[0].strip(",.!") in opening)


def check_python(_spec: Spec, text: str) -> Evaluation:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
            # Only the compiler refuses `return` outside a function. Nothing is run.
            compile(text, "<result>", "exec", dont_inherit=True)
    except SyntaxError as error:
        line = f": {quote(error.text.strip())}" if error.text else ""
        return invalid("Python", f"{error.msg} at line {error.lineno or 1}{line}")
    except (RecursionError, MemoryError):
        return invalid("Python", "it is nested too deeply")
    except ValueError as error:
        return invalid("Python", str(error))
    if all(map(_is_prose, tree.body)):
        return invalid("Python", "it holds no code")
    return Evaluation(
        True, f"valid Python, with {amount(len(tree.body), 'statement', 'statements')}"
    )


def _is_prose(statement: ast.stmt) -> bool:
    """`Sorry`, `"No"`, `Hello, world` and `Answer: unknown` all parse."""
    if isinstance(statement, ast.AnnAssign):
        return statement.value is None
    code = (ast.Call, ast.Lambda, ast.List, ast.Dict, ast.comprehension, ast.NamedExpr)
    return isinstance(statement, ast.Expr) and not any(
        isinstance(node, code) for node in ast.walk(statement)
    )


def describe_format(spec: Spec) -> str:
    name = f"valid {_NAMES[spec['rule']]}"
    if keys := spec.get("keys"):
        noun = "column" if spec["rule"] == "csv" else "top-level key"
        return f"{name} with the {noun}{'s' * (len(keys) > 1)} {listed(keys)}"
    return f"a {name} {spec['type']}" if "type" in spec else name


def invalid(name: str, reason: str) -> Evaluation:
    fix = f"Reply with valid {name} only, with no words before or after it."
    return Evaluation(False, f"not valid {name}: {one_line(reason)}", fix=fix)


def _check_keys(name: str, value: Any, keys: list[str]) -> Evaluation:
    present = set(map(str, value)) if isinstance(value, dict) else set()
    if missing := [key for key in keys if key not in present]:
        closeness = 1 - len(missing) / len(keys) / 2
        fix = f"Give the top level of the {name} these keys: {listed(keys)}."
        return Evaluation(False, f"valid {name}, but without {listed(missing)}", closeness, fix)
    return Evaluation(True, f"valid {name}: {_shape(value)}")


def _shape(value: Any) -> str:
    if isinstance(value, dict):
        return f"an object with {amount(len(value), 'key', 'keys')}"
    if isinstance(value, list):
        return f"an array of {amount(len(value), 'item', 'items')}"
    return "a single value"


def payload(text: str) -> str:
    """The body of a reply's one fenced block, if little else is there; otherwise the text."""
    if inline := _INLINE_FENCE.fullmatch(text.strip()):
        return inline[1].strip()
    opening = _FENCE.search(text)
    if not opening:
        return text
    fence, lead_in, rest = opening[1], text[: opening.start()], text[opening.end() :]
    closing = re.search(rf"^ {{0,3}}{fence}{fence[0]}*+[ \t\r]*$", rest, re.MULTILINE)
    if not closing:
        return text
    sign_off = rest[closing.end() :]
    if fence in sign_off or max(len(lead_in.strip()), len(sign_off.strip())) > _MAX_AROUND_FENCE:
        return text
    # A fence in a docstring or in a YAML block scalar is part of the answer, not its wrapping.
    in_docstring = lead_in.count('"""') % 2 or lead_in.count("'''") % 2
    if in_docstring or re.search(r": [|>][-+]?\s*$", lead_in, re.MULTILINE):
        return text
    return textwrap.dedent(rest[: closing.start()].replace("\r\n", "\n")).strip("\n")


def parse_json(text: str) -> Any:
    """Raises ValueError with a one-line reason."""
    try:
        value = json.loads(text, parse_constant=_refuse_constant, parse_float=_finite)
    except json.JSONDecodeError as error:
        reason = error.msg.removesuffix(" at")
        raise ValueError(f"{reason} at line {error.lineno}, column {error.colno}") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    level = [value]
    for _ in range(_MAX_DEPTH + 1):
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
    """Every document in the text, with plain values read as YAML 1.2 reads them.

    Raises ValueError with a one-line reason.
    """
    import yaml

    if len(text) > _MAX_YAML_CHARACTERS:
        raise ValueError(f"longer than {_MAX_YAML_CHARACTERS:,} characters")
    try:
        _measure_yaml(text)
        return list(yaml.load_all(text, _yaml_loader()))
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
        if len(inside) > _MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        if total > _MAX_YAML_VALUES:
            raise ValueError(f"it expands to more than {_MAX_YAML_VALUES:,} values")


@functools.cache
def _yaml_loader() -> Any:
    """PyYAML's safe loader, brought into line with YAML 1.2. PyYAML is slow to import."""
    import yaml

    class Loader(yaml.SafeLoader):
        """`no`, `on`, `12:30` and dates stay text, and a key may not repeat."""

        yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

        def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
            node = super().compose_mapping_node(anchor)
            seen = set()
            for key, _ in node.value:
                if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                    if (key.tag, key.value) in seen:
                        problem = f"the key {key.value!r} repeats"
                        raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                    seen.add((key.tag, key.value))
            return node

        def construct_tagged(self, _tag: str, node: yaml.Node) -> Any:
            """An application's own tag, such as `!Ref`, is valid YAML: read the value under it."""
            if isinstance(node, yaml.MappingNode):
                return self.construct_mapping(node)
            return (
                self.construct_sequence(node) if isinstance(node, yaml.SequenceNode) else node.value
            )

    Loader.add_multi_constructor("!", Loader.construct_tagged)
    for name, pattern in {
        "null": r"~|null|Null|NULL|",
        "bool": r"true|True|TRUE|false|False|FALSE",
        "int": r"[-+]?(?:0|[1-9][0-9]*)",
        "float": r"[-+]?(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?",
        "merge": "<<",
    }.items():
        Loader.add_implicit_resolver(
            f"tag:yaml.org,2002:{name}", re.compile(f"(?:{pattern})$"), None
        )
    return Loader
