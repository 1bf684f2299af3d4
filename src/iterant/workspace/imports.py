"""A file's import statements, as the names that they bind, however they are laid out."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from iterant.workspace.source import Source, blank, language

_SCRIPT = (
    r"""import\b(?![.(])[^;"]*"+"""
    r"""|(?:const|let|var)\s+(?:\{[^{}]*\}|\w+)\s*=\s*require\("+\)[.\w]*(?=;|[ \t\r]*$)"""
)
_STATEMENTS = {
    "python": r"(?:from +[\w.]+ +)?import\b *(?:\([^()]*\)|(?:\\\r?\n|[^\n;])*)",
    "go": r"import\b *(?:\([^()]*\)|[^\n;]*)",
    "rust": r"use\s[^;]*",
    **dict.fromkeys(["javascript", "typescript", "tsx"], _SCRIPT),
}


class Binding(NamedTuple):
    origin: str
    name: str


def split_imports(path: str, source: Source) -> tuple[set[Binding], Source]:
    """What the file imports, and the file with spaces for those statements."""
    kind = language(path)
    if kind not in _STATEMENTS:
        return set(), source
    bindings: set[Binding] = set()
    text, code, bare = source.text, source.code, source.bare
    for match in re.finditer(rf"(?m)^[ \t]*({_STATEMENTS[kind]});?", source.bare):
        start, end = match.span()
        statement = source.code[slice(*match.span(1))]
        bindings.update(_paths(statement) if kind == "rust" else _names(kind, statement))
        text, code, bare = (
            view[:start] + blank(source.text[start:end]) + view[end:] for view in (text, code, bare)
        )
    return bindings, Source(text, code, bare)


def _names(kind: str, statement: str) -> Iterator[Binding]:
    if kind == "go":
        for alias, package in re.findall(r'([\w.]*) *"(.*?)"', statement.removeprefix("import")):
            yield Binding(package, alias)
        return
    found = re.search(r"^from +(\S+)" if kind == "python" else r"""["'](.*)["'].*""", statement)
    module = found[1] if found else ""
    names = statement.replace(found[0], "") if found else statement
    names = re.sub(r"\b(?:import|from|const|let|var|require|type(?= +[\w{]))\b|[=\\]", " ", names)
    items = [words for item in re.split(r"[,(){}]", names) if (words := item.split())]
    for words in items or [[""]]:
        yield Binding(f"{module} {words[0]}", words[-1])


def _paths(statement: str) -> Iterator[Binding]:
    """Rust's `use a::{b, c::{self, d as e}}`."""
    prefixes = [""]
    for item, mark in re.findall(r"([^{},]*)([{},]|$)", statement.removeprefix("use")):
        words = item.split()
        if mark == "{":
            prefixes.append(prefixes[-1] + "".join(words))
        elif words:
            origin = (prefixes[-1] + words[0]).removesuffix("::self")
            yield Binding(origin, words[-1] if words[1:] else origin.rpartition("::")[2])
        if mark == "}" and prefixes[1:]:
            prefixes.pop()
