"""JSON as the same tree as YAML, since `json` tells no positions.

Comments, a comma after the last item and a code fence around the whole are read past.
"""

import json
import re
from collections.abc import Iterator

from iterant.yaml_tree import MAX_DEPTH, Entries, Entry, Items, Node, Problem, Scalar

_GAP = re.compile(r"(?:\s|//.*|/\*(?s:.*?)\*/|```\w*)*+")
_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str, parse_constant=str)


def parse(text: str) -> Node:
    parser = _Parser(text)
    node = parser.value(0)
    if parser.peek():
        raise parser.problem("more text after its end")
    return node


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0
        self._line = 1

    def problem(self, fault: str) -> Problem:
        return Problem(self._line, f"this is not valid JSON ({fault}); check commas and quotes.")

    def peek(self) -> str:
        if gap := _GAP.match(self._text, self._at):
            self._move(gap.end())
        return self._text[self._at : self._at + 1]

    def value(self, depth: int) -> Node:
        first = self.peek()
        line, start = self._line, self._at
        if depth > MAX_DEPTH:
            raise Problem(line, f"it is nested over {MAX_DEPTH} levels deep; flatten it.")
        if first == "[":
            return Items(line, [self.value(depth + 1) for _ in self._members("]")])
        if first == "{":
            entries = [self._entry(depth + 1) for _ in self._members("}")]
            return Entries(line, entries, start=start, end=self._at)
        return self._scalar()

    def _scalar(self) -> Scalar:
        line, start = self._line, self._at
        try:
            value, end = _DECODER.raw_decode(self._text, start)
        except json.JSONDecodeError as error:
            raise self.problem(error.msg.lower().removesuffix(" at")) from None
        self._move(end)
        text = json.dumps(value) if isinstance(value, bool) else value
        # Half of a surrogate pair could be neither printed nor stored.
        return Scalar(line, text and text.encode(errors="replace").decode(), start=start, end=end)

    def _entry(self, depth: int) -> Entry:
        if self.peek() != '"':
            raise self.problem("expecting a key in double quotes")
        key = self._scalar()
        self._take(":")
        return Entry(key.line, key.text or "", self.value(depth), start=key.start, end=key.end)

    def _members(self, closer: str) -> Iterator[None]:
        self._move(self._at + 1)
        while self.peek() != closer:
            yield
            if self.peek() != closer:
                self._take(",")
        self._take(closer)

    def _take(self, mark: str) -> None:
        if (found := self.peek()) != mark:
            raise self.problem(f"expecting '{mark}'" if found else "it ends too soon")
        self._move(self._at + 1)

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to
