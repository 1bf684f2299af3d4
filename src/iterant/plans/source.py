"""A file's text with plain line ends, and edits to it that change no other byte."""

import re
from collections.abc import Iterable

from iterant.errors import UsageError
from iterant.plans.base import Edit
from iterant.text_files import decode, normalized

MAX_BYTES = 1_000_000


class Source:
    def __init__(self, content: bytes, name: str) -> None:
        if len(content) > MAX_BYTES:
            raise UsageError(f"{name} is over the limit of {MAX_BYTES:,} bytes; split the plan.")
        decoded = decode(content)
        if decoded is None:
            raise UsageError(f"{name} is not text in a known encoding; save it as UTF-8.")
        self._decoded = decoded
        self._parts = re.split(r"((?<!\r)\r*\n|\r)", decoded.raw)  # each line, and then its end
        # Every character keeps its column. DOS tools end a file with Ctrl-Z.
        self.text = normalized("\n".join(self._parts[::2]), "\n").removesuffix("\x1a")

    def edited(self, edits: Iterable[Edit]) -> bytes:
        raw = self._decoded.raw
        for start, end, text in sorted(edits, reverse=True):
            text = text.replace("\n", self._decoded.line_end)
            raw = raw[: self._offset(start)] + text + raw[self._offset(end) :]
        return (self._decoded.bom + raw).encode(self._decoded.encoding, "surrogateescape")

    def _offset(self, position: int) -> int:
        line = self.text.count("\n", 0, position)
        return position - line + sum(map(len, self._parts[1 : 2 * line : 2]))
