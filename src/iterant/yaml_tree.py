"""YAML as a tree of text with line numbers.

Scalars stay text, because the key decides their type: `version: 1.10` is not 1.1, and
`name: no` is not false.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

MAX_VALUES = 10_000  # with aliases expanded
MAX_CHARACTERS = 2_000_000  # likewise
MAX_DEPTH = 40

_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {"str", "int", "float", "bool", "null", "timestamp", "value", "merge", "seq", "map"}
_LINE_START = re.compile(r"(?m)^[ \xa0\t]*(?:-[ \xa0]+)?(?:[\w-]+:[ \xa0]+)?")
_TAG_ADVICE = "YAML reads a leading '!' as a tag; put the value in quotes."


class Problem(Exception):
    """Something wrong at a line of the file."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True, kw_only=True)
class _Placed:
    """Offsets in the text. Those of an alias are its anchor's, and those of an entry its key's."""

    start: int = field(default=0, compare=False)
    end: int = field(default=0, compare=False)


@dataclass(frozen=True)
class Scalar(_Placed):
    line: int
    text: str | None  # None for null


@dataclass(frozen=True)
class Items:
    line: int
    items: list[Node]


@dataclass(frozen=True)
class Entry(_Placed):
    line: int
    key: str
    value: Node


@dataclass(frozen=True)
class Entries(_Placed):
    line: int
    entries: list[Entry]  # a key may repeat


Node = Scalar | Items | Entries


def parse(text: str) -> Node:
    text = _unpasted(text)
    try:
        documents = [node for node in yaml.compose_all(text, _Loader) if node.tag != _TAG + "null"]
    except yaml.MarkedYAMLError as error:
        raise _syntax_problem(error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise Problem(line, "it holds a control character; remove it.") from None
    if len(documents) > 1:
        raise Problem(_line(documents[1]), "a second YAML document starts here; keep only one.")
    return _Expander().expand(documents[0], 0) if documents else Scalar(1, None)


def _unpasted(text: str) -> str:
    """Undo what copying from a web page or a chat adds, keeping lines and offsets."""
    if fenced := re.fullmatch(r"(\s*)(```\w*)(\n.*)\n```\s*", text, re.DOTALL):
        text = fenced[1] + " " * len(fenced[2]) + fenced[3] + "\n"
    return _LINE_START.sub(lambda match: match[0].replace("\xa0", " "), text)


def _syntax_problem(error: yaml.MarkedYAMLError) -> Problem:
    # PyYAML's own message quotes the line, which may hold a key.
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if "'\\t'" in (error.problem or ""):
        return Problem(line, "YAML does not allow a tab here; use spaces.")
    problem = re.sub(r"'[^']{14,}'|(?<=alias )'.*'", "'...'", error.problem or "")
    start = error.context_mark.line + 1 if error.context_mark else line
    context = f", {error.context} from line {start}" if start != line else ""
    return Problem(
        line, f"this is not valid YAML ({problem}{context}); check indentation and quotes."
    )


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _too_big(line: int) -> Problem:
    return Problem(
        line,
        f"with its aliases expanded the file passes {MAX_VALUES:,} values, "
        f"{MAX_CHARACTERS:,} characters or {MAX_DEPTH} levels; make it smaller.",
    )


class _Loader(yaml.SafeLoader):
    """Stops at the limits while it reads, so that a refusal is quick."""

    values = 0
    depth = 0

    def scan_to_next_token(self) -> None:
        # YAML allows a tab between tokens, though not as indentation. PyYAML allows neither.
        super().scan_to_next_token()
        while self.peek() == "\t" and not self._is_indentation():
            self.forward()
            super().scan_to_next_token()

    def _is_indentation(self) -> bool:
        before = self.buffer[self.pointer - min(self.column, 200) : self.pointer]
        return not before.strip() and self.prefix(200).lstrip(" \t")[:1] not in "\n#\0"

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        self.values += 1
        self.depth += 1
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if getattr(event, "tag", None) == "!":  # YAML would drop it from `! grep ...`
            raise Problem(event.start_mark.line + 1, _TAG_ADVICE)
        if self.values > MAX_VALUES or self.depth > MAX_DEPTH:
            raise _too_big(self.line + 1)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class _Expander:
    """Copies out aliases and merge keys, within the limits."""

    def __init__(self) -> None:
        self.values = 0
        self.characters = 0

    def expand(self, node: yaml.Node, depth: int) -> Node:
        line = _line(node)
        self.values += 1
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS or depth > MAX_DEPTH:
            raise _too_big(line)
        if node.tag.removeprefix(_TAG) not in _PLAIN_TAGS:
            raise Problem(line, _TAG_ADVICE)
        if isinstance(node, yaml.SequenceNode):
            return Items(line, [self.expand(item, depth + 1) for item in node.value])
        start, end = node.start_mark.index, node.end_mark.index
        if isinstance(node, yaml.MappingNode):
            return Entries(line, self._entries(node, depth + 1), start=start, end=end)
        self.characters += len(node.value)
        return Scalar(line, None if node.tag == _TAG + "null" else node.value, start=start, end=end)

    def _entries(self, node: yaml.MappingNode, depth: int) -> list[Entry]:
        own: list[Entry] = []
        merged: list[Node] = []
        for key_node, value_node in node.value:
            key, value = self.expand(key_node, depth), self.expand(value_node, depth)
            if key_node.tag == _TAG + "merge":
                merged += value.items if isinstance(value, Items) else [value]
            elif isinstance(key, Scalar):
                own.append(Entry(key.line, key_node.value, value, start=key.start, end=key.end))
            else:
                raise Problem(key.line, "a key must be plain text; put it in quotes.")
        taken = {entry.key for entry in own}
        for source in merged:
            if not isinstance(source, Entries):
                raise Problem(source.line, "'<<' merges only sections of keys; point it at one.")
            own += [entry for entry in source.entries if entry.key not in taken]
            taken.update(entry.key for entry in source.entries)
        return own
