"""Fixes to Python for a name that a check found missing: an import, or a function's name."""

import ast
import re
import sys
import warnings

from iterant.checks.fixes.prose import Fix

_MISSING = re.compile(r"name '(\w+)' is not defined|(?:import name|has no attribute) '(\w+)'")
_HOMES = {
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "functools": "lru_cache reduce",
    "itertools": "combinations groupby permutations",
    "typing": "Any Callable Dict Iterable List Optional Set Tuple Union",
}


def fix_name(source: str, failure: str) -> Fix | None:
    missing = _MISSING.search(failure)
    if not missing:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    name = missing[1] or missing[2]
    if name in _names(tree):
        return _import(source, tree, name) if missing[1] else None
    # "'list' object has no attribute" is about the code's own logic, not about what it defines.
    return None if "object has no attribute" in failure else _rename(source, tree, name)


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _import(source: str, tree: ast.Module, name: str) -> Fix | None:
    owners = (node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    is_module = any(isinstance(owner, ast.Name) and owner.id == name for owner in owners)
    home = next((module for module, names in _HOMES.items() if name in names.split()), None)
    if not home and not (is_module and name in sys.stdlib_module_names):
        return None
    statement = f"from {home} import {name}" if home else f"import {name}"
    body = tree.body[ast.get_docstring(tree) is not None :]
    first = next(node for node in body if getattr(node, "module", "") != "__future__")
    at = min(node.lineno for node in (first, *getattr(first, "decorator_list", []))) - 1
    lines = source.split("\n")
    lines.insert(
        at, statement if isinstance(first, ast.Import | ast.ImportFrom) else statement + "\n"
    )
    return Fix("\n".join(lines), f"added `{statement}`")


def _rename(source: str, tree: ast.Module, name: str) -> Fix | None:
    """The one function that no other calls must be the one that the check looks for."""
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    called = {used for node in functions for used in _names(node) - {node.name}}
    entries = [node for node in functions if node.name not in called]
    if len(entries) != 1 or name in {node.name for node in functions}:
        return None
    old = entries[0].name
    # Where the old name is also a variable, only a full analysis could tell the uses apart.
    calls = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    uses = [n for n in ast.walk(tree) if isinstance(n, ast.Name) and n.id == old]
    if any(id(use) not in calls for use in uses):
        return None
    lines = [line.encode() for line in source.split("\n")]  # offsets count bytes
    for use in sorted(uses, key=lambda use: -use.col_offset):
        line = lines[use.lineno - 1]
        lines[use.lineno - 1] = line[: use.col_offset] + name.encode() + line[use.end_col_offset :]
    at = entries[0].lineno - 1
    lines[at] = lines[at].replace(f"def {old}".encode(), f"def {name}".encode(), 1)
    return Fix(b"\n".join(lines).decode(), f"renamed {old} to {name}")
