"""Whether the text, exactly as given, is JSON, YAML or Python."""

import ast
import warnings
from typing import Any

from iterant.checks.base import Evaluation
from iterant.checks.rules.base import Spec, amount, listed, one_line, quote
from iterant.checks.rules.parsing import parse_json, parse_yaml

_NAMES = {"json": "JSON", "yaml": "YAML", "python": "Python"}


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
        return f"{name} with the top-level {'key' if len(keys) == 1 else 'keys'} {listed(keys)}"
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
