"""Path patterns, in the language of .gitignore files."""

import functools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from iterant.errors import UsageError

_TOKEN = re.compile(r"\\.|\*+|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]])*\]|.", re.DOTALL)
_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:space:]": r"\s",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9a-fA-F",
}


def escape(path: str) -> str:
    """The pattern that matches this path, from the root, and no other."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)


def typed_patterns(globs: Sequence[str], root: Path, option: str) -> list[str]:
    """Patterns as people type them: `./src`, or the absolute path that a shell completed."""
    patterns = []
    for glob in globs:
        pattern = re.sub(r"^\./+", "/", glob)
        if glob in (".", "./") or Path(os.path.realpath(root / glob)) == root:
            pattern = "*"
        elif os.path.isabs(glob) and Path(glob).resolve().is_relative_to(root):
            pattern = "/" + Path(glob).resolve().relative_to(root).as_posix()
        if not glob.strip() or ".." in pattern.split("/"):
            raise UsageError(f"{option} {glob!r} names nothing in {root}: give a path inside it.")
        if "[" in pattern and os.path.lexists(root / pattern.lstrip("/")):
            pattern = escape(pattern.lstrip("/"))  # a real name, such as pages/[id].js
        patterns.append(pattern)
    return patterns


def _bracket(token: str) -> str:
    negated = token[1] in "!^"
    members = ""
    for member in re.findall(r"\[:\w+:\]|\\.|[^\\]-[^\\]|.", token[1 + negated : -1], re.DOTALL):
        if member in _CLASSES:
            members += _CLASSES[member]
        elif len(member) == 3 and member[0] <= member[2]:
            members += f"{re.escape(member[0])}-{re.escape(member[2])}"
        else:
            members += re.escape(member.removeprefix("\\")[0])
    return f"(?!/)[{'^' * negated}{members}]"


def _segment(segment: str) -> str:
    def translate(token: str) -> str:
        if token[0] == "*":
            return "[^/]*"
        if token[0] == "[":
            return _bracket(token) if len(token) > 1 else "(?!)"
        return "[^/]" if token == "?" else re.escape(token[-1])

    return "".join(map(translate, _TOKEN.findall(segment)))


def _expression(pattern: str) -> str:
    """A regular expression for paths, in which a folder ends with a slash."""
    body = pattern.removesuffix("/")
    *folders, name = body.removeprefix("/").split("/")
    expression = "" if "/" in body else "(?:.*/)?"
    for folder in folders:
        expression += (
            "(?:.*/)?" if set(folder) == {"*"} and folder != "*" else _segment(folder) + "/"
        )
    expression += "(?=[^/])" + (".+" if set(name) == {"*"} and name != "*" else _segment(name))
    return expression + ("(?<!/)/" if pattern.endswith("/") else "(?<!/)/?")


class Patterns:
    """Patterns of which the last to match decides; one that starts with `!` decides against."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = list(patterns)[::-1]
        choices = (f"({_expression(pattern.removeprefix('!'))})" for pattern in self._patterns)
        self._expression = re.compile("|".join(choices) or "(?!)", re.DOTALL)

    @classmethod
    def from_file(cls, text: str) -> "Patterns":
        lines = (line.removesuffix("\r") for line in text.removeprefix("\ufeff").split("\n"))
        trimmed = (re.sub(r"(?<!\\) +$", "", line) for line in lines)
        return cls(line for line in trimmed if line and not line.startswith("#"))

    def decide(self, path: str) -> bool | None:
        """None if no pattern matches the path itself. A folder's path ends with a slash."""
        match = self._expression.fullmatch(path)
        if not match or not match.lastindex:
            return None
        return not self._patterns[match.lastindex - 1].startswith("!")


def folders_of(path: str) -> list[str]:
    """`a/b/c` lies in `a/` and `a/b/`."""
    return [path[: slash.end()] for slash in re.finditer("/(?=.)", path, re.DOTALL)]


_compiled = functools.lru_cache(maxsize=64)(Patterns)


def matches(patterns: Iterable[str], path: str) -> bool:
    """Whether the patterns take in this path, or a folder that it lies in."""
    compiled = _compiled(tuple(patterns))
    for part in reversed([*folders_of(path), path]):
        if (verdict := compiled.decide(part)) is not None:
            return verdict
    return False
