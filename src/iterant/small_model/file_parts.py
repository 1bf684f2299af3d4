"""A file's functions, constants and paragraphs, and putting a changed one back.

Parts are told apart by their indentation, which holds for most languages and for prose.
"""

import ast
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from iterant.checks.fixes import parse_python
from iterant.workspace import source

LONGEST_PART = 2000  # characters
_COMMENT, _IN_STRING = "//", " " * 200 + '"'
_CONTINUES = re.compile(r"\s*(?:[)\]}{]|(?:end|fi|done|esac|else|elif|except|finally)\b)")
_PREFACE = re.compile(r"\s*(?://|/?\*|#|@|--)")  # a comment or an attribute goes with what follows
_NAME = re.compile(r"\b[^\W\d]\w*(?=\s*=)|(?<![\w.])[^\W\d]\w*(?=\s*(?:<[^<>]*>\s*)?[({:])")
_KEYWORDS = {"async", "export", "for", "func", "function", "if", "import", "pub", "switch", "while"}
_IMPORT = re.compile(r"(?:import|from|use|using|require|#include)\b")
_COMMENT_MARKS = re.compile(r"(?m)^\s*(?:/\*+|//[/!]?|#+|--|\*(?!/)) ?|\s*\*+/\s*$")


@dataclass(frozen=True)
class Part:
    start: int  # the index of its first line
    lines: Sequence[str]
    outline: Sequence[str]  # the same, but no line within a comment or a string seems to be code

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def end(self) -> int:
        return self.start + len(self.lines)

    @property
    def name(self) -> str:
        """What it defines, or empty."""
        first = next(iter(self.outline[self._head :]), "")
        return next((name for name in _NAME.findall(first) if name not in _KEYWORDS), "")

    @property
    def is_function(self) -> bool:
        head = self.outline[self._head : self._body]
        has_body = any(_depth(line) > _depth(head[0]) for line in self.outline[self._body :])
        return bool(self.name and has_body and re.match(r"(?!\s*class\b)[^\[]*\(", head[0]))

    @property
    def documentation(self) -> str:
        """The comment above it and its docstring, as prose."""
        above = _COMMENT_MARKS.sub("", "\n".join(self.lines[self._comment]))
        lines = f"{above}\n{self._docstring[1]}".splitlines()
        return "\n".join(filter(None, map(str.strip, lines)))

    def undocumented(self) -> list[str]:
        lines = list(self.lines)
        del lines[self._docstring[0]], lines[self._comment]
        return lines

    def documented_like(self, other: "Part") -> list[str]:
        """With the other's comment and docstring, where it has them."""
        lines = list(self.lines)
        if self.is_function and (docstring := other.lines[other._docstring[0]]):
            margin = self._margin(self._body)
            if margin != other._margin(other._body):
                docstring = textwrap.indent(textwrap.dedent("\n".join(docstring)), margin).split(
                    "\n"
                )
            lines[self._docstring[0]] = docstring
        lines[self._comment] = other.lines[other._comment] or lines[self._comment]
        return lines

    def signature(self) -> list[str]:
        """A function's first and last lines, with an ellipsis between."""
        lines = list(self.lines[self._comment.stop : self._body])
        last = self.outline[-1]
        closes = _CONTINUES.match(last) and _depth(last) == _depth(self.outline[self._head])
        return [*lines, f"{self._margin(self._body)}...", *([last] if closes else [])]

    @property
    def _comment(self) -> slice:
        return slice(0, len([*takewhile(lambda line: line.strip() == _COMMENT, self.outline)]))

    @property
    def _head(self) -> int:
        return len([*takewhile(_PREFACE.match, self.outline)])

    @property
    def _body(self) -> int:
        """The first line after the parameters, and after a brace that has a line to itself."""
        at, depth = self._head, 0
        for line in self.outline[self._head :]:
            if at > self._head and depth <= 0 and line.strip() != "{":
                break
            at, depth = at + 1, depth + line.count("(") - line.count(")")
        return at

    @property
    def _docstring(self) -> tuple[slice, str]:
        """Its lines, or else where it would go, and its text."""
        nested = _depth(self.lines[0]) > 0
        tree = parse_python("if 1:\n" * nested + self.text)
        node = tree.body[0] if tree and tree.body else None
        node = node.body[0] if nested and isinstance(node, ast.If) else node
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and len(node.body) > 1:
            first, text = node.body[0], ast.get_docstring(node)
            if text and node.lineno < first.lineno and first.end_lineno != node.body[1].lineno:
                return slice(first.lineno - 1 - nested, (first.end_lineno or 0) - nested), text
        return slice(self._body, self._body), ""

    def _margin(self, at: int) -> str:
        line = next((line for line in self.lines[at:] if line.strip()), "")
        return line[: _depth(line)]

    def _piece(self, start: int, end: int) -> "Part":
        return Part(self.start + start, self.lines[start:end], self.outline[start:end])


def parts(path: str, text: str) -> list[Part]:
    return _short(_split(Part(0, text.split("\n"), _outline(path, text)), 0))


def replaceable(path: str, text: str) -> list[Part]:
    """Without the head of a class that was split: the reply to that would be the whole class."""
    found = parts(path, text)
    depths = [*(_depth(part.outline[0]) for part in found), 0]
    return [part for at, part in enumerate(found) if depths[at + 1] <= depths[at]]


def find(path: str, text: str, name: str) -> Part | None:
    """The part or the method of this name, if there is only one."""
    outer = parts(path, text)
    same = [part for part in outer if part.name == name]
    same = same or [inner for part in outer for inner in _inner(part) if inner.name == name]
    return same[0] if len(same) == 1 else None


def replaced(text: str, part: Part, lines: Sequence[str]) -> str:
    old = text.split("\n")
    return "\n".join([*old[: part.start], *lines, *old[part.end :]])


def covers(path: str, old: str, block: str) -> bool:
    """Whether the block has something in the place of each part, so that it loses none."""

    def labels(text: str) -> set[str]:
        code = (part for part in parts(path, text) if part.name or part.outline[part._head :])
        return {part.name or part.outline[part._head].split()[0] for part in code}

    return labels(old) <= labels(block)


def spliced(
    path: str, old: str, shown: Part, block: str, others: Sequence[Part] = ()
) -> str | None:
    """The file with the reply in the part's place, or after it if it is new. None if neither.

    `others` are the parts that the model saw as well. Any other that it gives, it has made up.
    """
    given, had = parts(path, block), parts(path, old)
    if shown.name not in {part.name for part in given}:  # a method may come inside its class
        given += [inner for part in given for inner in _inner(part) if inner.name == shown.name]
    named = {part.name: part for part in reversed(given) if part.name}
    new = [part for part in given if part.name and part.name not in {each.name for each in had}]
    edits = [
        (part, _in_place_of(part, named[part.name]))
        for part in others
        if part != shown
        and part.name in named
        and named[part.name].undocumented() != part.undocumented()
    ]
    if same := named.get(shown.name):
        # It adds a demonstration, and makes up the neighbours that it was not shown.
        helpers = [
            part for part in new if part is not same and part.name.lower() in words(same.text)
        ]
        after = [line for part in helpers for line in ("", *_indented_like(shown, part.text))]
        edits.append((shown, [*_in_place_of(shown, same), *after]))
    elif shown.name and new and not edits:
        added = [line for part in new for line in ("", *_indented_like(shown, part.text))]
        edits.append((shown, [*shown.lines, *added]))
    elif not edits:
        if 2 * len(words(block) & words(shown.text)) < len(words(shown.text)):
            return None
        return replaced(old, shown, _indented_like(shown, block))
    imports = [
        line
        for part in given
        if _IMPORT.match(part.text)
        for line in (part.lines if all(map(_IMPORT.match, part.lines)) else [part.text])
        if line not in old
    ]
    for part, lines in sorted(edits, key=lambda edit: -edit[0].start):
        old = replaced(old, part, lines)
    first = next((part for part in had if part.name), shown)
    return replaced(old, first._piece(0, 0), [*imports, ""]) if imports else old


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _in_place_of(old: Part, new: Part) -> list[str]:
    """What stood above the old one stays, unless the new one has its own."""
    comment = () if new._comment.stop else old.lines[old._comment]
    attributes = () if new._head > new._comment.stop else old.lines[old._comment.stop : old._head]
    lines = _indented_like(old, new.text)
    return [*comment, *lines[: new._head], *attributes, *lines[new._head :]]


def _indented_like(part: Part, block: str) -> list[str]:
    margin = min((line[: _depth(line)] for line in part.outline if line.strip()), key=len)
    return textwrap.indent(textwrap.dedent(block), margin).rstrip().split("\n")


def _outline(path: str, text: str) -> list[str]:
    parsed, outline, at = source.parse(path, text), list[str](), 0
    continued = {
        start + found.end()
        for start, end in parsed.comments
        for found in re.finditer("\n", text[start : end - 1])
    }
    for line in text.split("\n"):
        is_comment = not parsed.code[at : at + len(line)].strip()
        if at and parsed.bare[at - 1] == '"':
            outline.append(_IN_STRING)
        elif is_comment and at in continued and outline[-1].strip() == _COMMENT:
            outline.append(outline[-1])
        else:
            outline.append(line[: _depth(line)] + _COMMENT if is_comment and line.strip() else line)
        at += len(line) + 1
    return outline


def _short(found: Iterable[Part]) -> list[Part]:
    """What is too long, as a class may be, is split further."""
    result = []
    for part in found:
        is_long = len(part.text) > LONGEST_PART and len("".join(part.undocumented())) > LONGEST_PART
        inner = _inner(part) if is_long else []
        result += _short(inner) if len(inner) > 1 else [part]
    return result


def _inner(part: Part) -> list[Part]:
    body = part.outline[part._head :]
    depths = sorted({_depth(line) for line in body if line.strip() and line != _IN_STRING})
    return _split(part, depths[1]) if depths[1:] else []


def _split(whole: Part, depth: int) -> list[Part]:
    """At each line of this depth that starts something, and at each that is further out."""
    starts = [0]
    for at, (before, line) in enumerate(pairwise(whole.outline), 1):
        begins = _depth(line) == depth and not _CONTINUES.match(line)
        if line.strip() and (begins or _depth(line) < depth) and not _PREFACE.match(before):
            starts.append(at)
    return [whole._piece(a, b) for a, b in _paragraphs(whole, starts)]


def _paragraphs(whole: Part, starts: list[int]) -> list[tuple[int, int]]:
    """The spans without their blank ends. Lone lines that define nothing stay together."""
    spans: list[tuple[int, int]] = []
    lines, joins = whole.lines, False
    for start, following in pairwise([*starts, len(lines)]):
        filled = [at for at in range(start, following) if lines[at].strip()]
        if not filled:
            continue
        start, end = filled[0], filled[-1] + 1
        lone = end - start == 1 and not whole._piece(start, end).name
        follows = joins and lone and spans[-1][1] == start
        if follows and sum(map(len, lines[spans[-1][0] : end])) <= LONGEST_PART:
            start = spans.pop()[0]
        spans.append((start, end))
        joins = lone
    return spans


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
