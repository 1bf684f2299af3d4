"""Which side of a Python assertion holds the expected value. Projects write it either way round."""

import ast
import re
import warnings
from contextlib import suppress
from typing import Literal

Side = Literal["left", "right"]

_EXPECTED = re.compile(r"(?i)(?:^|[_.])(?:expect(?:ed)?|want(?:ed)?)(?:$|[_.\[])")
_ACTUAL = re.compile(r"(?i)(?:^|[_.])(?:actual|got|result|output|response)(?:$|[_.\[])")
_ARGUMENT = re.compile(r"(?:^|, )(\w+) = ")


def expected_side(line: str, arguments: str = "") -> Side | None:
    """None if the line could mean either. `arguments` are the test's, as pytest prints them."""
    sides = _sides(line)
    if sides is None:
        return "right"
    left, right = sides
    if _likeness(left) != _likeness(right):
        return "left" if _likeness(left) > _likeness(right) else "right"
    if _calls(left) or not _calls(right):
        return "right"  # by custom
    # `total == add(a, b)` and `total == approx(5)` differ only in where `total` comes from.
    given = set(_ARGUMENT.findall(arguments))
    is_case = isinstance(left, ast.Name) and left.id in given
    return "left" if is_case and (_names(right) - _names(left)) & given else None


def _sides(line: str) -> tuple[ast.expr, ast.expr] | None:
    # A traceback may quote only the first line of a statement.
    for ending in ("", ")", "]", "}", "))", "])", "})"):
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore"):
                body = ast.parse(line + ending).body
            match body:
                case [ast.Assert(test=ast.Compare(left=left, comparators=[right]))]:
                    return left, right
                case [ast.Expr(ast.Call(ast.Attribute(attr=method), [left, right, *_]))]:
                    return (left, right) if method.startswith("assert") else None
            return None
    return None


def _likeness(side: ast.expr) -> int:
    """How much it looks like an expected value."""
    if not _names(side):
        return 2
    if isinstance(side, ast.Name | ast.Attribute | ast.Subscript) and not _calls(side):
        name = ast.unparse(side)
        return 1 if _EXPECTED.search(name) else -1 if _ACTUAL.search(name) else 0
    return 0


def _calls(side: ast.expr) -> bool:
    return any(isinstance(node, ast.Call) for node in ast.walk(side))


def _names(side: ast.expr) -> set[str]:
    return {node.id for node in ast.walk(side) if isinstance(node, ast.Name)}
