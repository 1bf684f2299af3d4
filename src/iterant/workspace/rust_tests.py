"""The tests that Rust keeps inside its source files."""

import posixpath
import re

from iterant.workspace.diff import Diff
from iterant.workspace.source import Source, encode

_ATTRIBUTES = re.compile(r"(?:#\[(?:[^][]|\[[^][]*\])*\]\s*)+")
_FOR_TESTS = re.compile(r"#\[(?:cfg\((?:all\()?test\b|(?:\w+::)*(?:rs)?test\b)")
_MODULE = re.compile(r"\bmod +(\w+) *;")


def test_spans(source: Source) -> list[tuple[int, int]]:
    """Each outermost item that is compiled only for tests, with its attributes."""
    spans: list[tuple[int, int]] = []
    for found in _ATTRIBUTES.finditer(source.bare):
        if _FOR_TESTS.search(found[0]) and not (spans and found.start() < spans[-1][1]):
            body = re.compile(r"[{;]").search(source.bare, found.end())
            if body:
                end = source.closing(body.start()) if body[0] == "{" else body.end()
                spans.append((source.line_span(found.start())[0], end))
    return spans


def inline_tests(source: Source) -> str:
    return "".join(source.text[start:end] + "\n" for start, end in test_spans(source))


def _top_level(source: Source) -> list[tuple[int, int]]:
    return [span for span in test_spans(source) if not source.text[span[0]].isspace()]


def _grafted(old: Source, new: Source) -> str:
    text = old.text
    for start, end in reversed(_top_level(old)):
        text = text[:start] + text[end:]
    return "\n".join([text, *(new.text[start:end] for start, end in _top_level(new)), ""])


def new_tests_on_old_code(diff: Diff, paths: list[str]) -> dict[str, bytes]:
    """The starting version of each of these source files, with the tests that it has now."""
    texts = {}
    for path in paths:
        if b"test" in (diff.new(path) or b""):
            old, new = diff.sources(path)
            if inline_tests(new).split() not in ([], inline_tests(old).split()):
                texts[path] = new.text if path.endswith("/tests.rs") else _grafted(old, new)
    # A new file is compiled only once its parent declares it.
    new_modules = {_module_name(path) for path in texts if diff.kinds[path] == "added"}
    for path in paths if new_modules else ():
        old, new = diff.sources(path)
        declared = set(_MODULE.findall(texts.get(path, old.bare)))
        for name in sorted(new_modules & set(_MODULE.findall(new.bare)) - declared):
            texts[path] = f"{texts.get(path, old.text)}\nmod {name};\n"
    return {path: encode(text) for path, text in texts.items()}


def _module_name(path: str) -> str:
    return posixpath.basename(path.removesuffix(".rs").removesuffix("/mod"))
