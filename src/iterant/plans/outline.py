"""Markdown as a tree of headings, list items and blocks, each with its lines and its box."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.token import Token

from iterant.yaml_tree import Problem

MAX_LINES = 20_000
# Not a link such as [x](url), nor a label such as [P] or [1]. Kiro stars an optional task.
BOX = re.compile(
    r"\[(?P<mark>\s?[xX✓✔✅]\ufe0f?\s?|[-~/>!?*.]|\s{0,2})\](?![(\[:])(?:\\?\*(?=\s))?\s*"
)
_LOOSE_BOX = re.compile(rf"\s*(?:[-*+]\s*|\d+[.)]\s+)?(?=(?!\[\]){BOX.pattern}\S)")
_COMMENT = re.compile(r"(?<!`)(`++)[^`\n]+\1|(?P<comment><!--(?:(?!<!--|\n {0,3}```).)*?-->)", re.S)


@dataclass(frozen=True)
class Box:
    start: int  # of its mark, as an offset in the text
    mark: str

    @property
    def done(self) -> bool:
        return self.mark.strip()[:1] in ("x", "X", "✓", "✔", "✅")

    @property
    def skipped(self) -> bool:
        return self.mark == "-"


@dataclass(eq=False)
class Block:
    kind: Literal["heading", "item", "text", "code"]
    start: int  # lines, from 0. A heading's reach to the end of its section.
    end: int
    text: str = ""  # of a heading or an item: its own words, after the box
    offset: int = 0  # of those words, or of the box before them
    box: Box | None = None
    level: int = 0  # of a heading
    info: str = ""  # a code block's language, or the number of an item in an ordered list
    children: list["Block"] = field(default_factory=list)

    def walk(self) -> Iterator["Block"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def boxes(self) -> list[Box]:
        return [block.box for block in self.walk() if block.box]


class Outline:
    def __init__(self, text: str) -> None:
        if text.count("\n") > MAX_LINES:
            raise Problem(MAX_LINES + 1, f"it has over {MAX_LINES:,} lines; split the plan.")
        front = re.match(
            r"\s*---[ \t]*\n\s*(\w[\w -]*:(?s:.*?)\n)(?:---|\.\.\.)[ \t]*(?:\n|$)", text
        )
        self.front_matter = front[1] if front else ""
        hidden = front.end() if front else 0
        text = _blank(text[:hidden]) + _unpasted(text[hidden:])
        self.lines = text.split("\n")
        self._offsets = [0, *accumulate(len(line) + 1 for line in self.lines)]
        self.root = Block("heading", 0, len(self.lines))
        # With HTML on, a list right under <details> would be hidden, and with indented code a
        # list that is indented too far.
        parser = MarkdownIt("commonmark", {"html": False}).disable(["inline", "code", "reference"])
        tokens = parser.parse(text)
        fenced = {n for t in tokens if t.type == "fence" and t.map for n in range(*t.map)}
        if (visible := self._without_comments(text, fenced)) != text:
            self.lines, tokens = visible.split("\n"), parser.parse(visible)
        self._build(tokens)

    def _without_comments(self, text: str, fenced: set[int]) -> str:
        prose = "\n".join(_blank(s) if n in fenced else s for n, s in enumerate(self.lines))
        parts, at = [], 0
        for found in _COMMENT.finditer(prose):
            if found["comment"]:
                parts += [text[at : found.start()], _blank(found[0])]
                at = found.end()
        return "".join(parts) + text[at:]

    def _build(self, tokens: list[Token]) -> None:
        sections, items = [self.root], list[Block]()
        for before, token in zip([None, *tokens], tokens, strict=False):
            start, end = token.map or (0, 0)
            parent = (items or sections)[-1]
            if token.type == "list_item_open":
                items.append(Block("item", start, end, info=token.info))
                parent.children.append(items[-1])
            elif token.type == "list_item_close":
                items.pop()
            elif token.type == "fence":
                parent.children.append(Block("code", start, end, token.content, info=token.info))
            elif token.type != "inline" or before is None:
                continue
            elif before.type == "heading_open" and not items:
                level = int(before.tag[1])
                while sections[-1].level >= level:
                    sections.pop().end = start
                heading = Block("heading", start, len(self.lines), level=level)
                sections[-1].children.append(self._worded(heading, token.content, start))
                sections.append(heading)
            elif items and not (parent.text or parent.box or parent.children):
                self._item(parent, token.content, start, [*sections, *items][-2])
            else:
                parent.children += self._paragraph(token.content.split("\n"), start)

    def _item(self, item: Block, text: str, start: int, container: Block) -> None:
        """Markdown takes a box that is indented too far, or has no bullet, for more of the text."""
        first, *lines = text.split("\n")
        own = [first, *takewhile(lambda line: not _LOOSE_BOX.match(line), lines)]
        self._worded(item, "\n".join(own), start)
        for block in self._paragraph(lines[len(own) - 1 :], start + len(own)):
            if item.end > block.start and self._indent(block) > self._indent(item):
                item.children.append(block)
            else:
                item.end = min(item.end, block.start)
                container.children.append(block)

    def _indent(self, block: Block) -> int:
        line = self.lines[block.start].expandtabs(4)
        return len(line) - len(line.lstrip())

    def _paragraph(self, lines: list[str], start: int) -> Iterator[Block]:
        """Line by line, as a label or a box may start any of them."""
        for number, line in enumerate(lines, start):
            if found := _LOOSE_BOX.match(line):
                yield self._worded(Block("item", number, number + 1), line[found.end() :], number)
            else:
                yield Block("text", number, number + 1, line.strip())

    def _worded(self, block: Block, text: str, line: int) -> Block:
        block.text = text
        block.offset = self._offsets[line] + self.lines[line].find(text.split("\n")[0].strip())
        if found := BOX.match(block.text):
            block.box = Box(block.offset + 1, found["mark"])
            block.text = block.text[found.end() :]
        return block


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def _unpasted(text: str) -> str:
    """Undo what copying from a web page or a chat adds, keeping lines and offsets."""
    fenced = re.fullmatch(r"(\s*`{3,}(?:markdown|md)?)(\n.*\n)(`{3,}\s*)", text, re.S)
    if fenced and ("m" in fenced[1] or "```" not in fenced[2]):
        text = _blank(fenced[1]) + fenced[2] + _blank(fenced[3])
    return re.sub(r"(?m)^([ \t]*)[•◦](?= \[)", r"\1-", re.sub("[\xa0\u202f\ufeff]", " ", text))
