"""Keeping the head and tail of a stream of any size, with keys masked."""

import codecs
from collections.abc import Callable, Sequence

from iterant.keys import redact


class Capture:
    """Holds at most `limit` characters. Keys are masked before the cut, which could split one."""

    def __init__(
        self,
        limit: int,
        secrets: Sequence[str] = (),
        on_output: Callable[[str], None] | None = None,
    ) -> None:
        self._limit = limit
        self._secrets = secrets
        self._on_output = on_output
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = self._head = self._tail = ""
        self._length = 0

    def feed(self, data: bytes) -> None:
        text = redact(self._held + self._decoder.decode(data), self._secrets)
        safe = min((_start_of_partial(text, key) for key in self._secrets), default=len(text))
        self._held = text[safe:]
        self._keep(text[:safe])

    def close(self) -> None:
        self._keep(self._held + self._decoder.decode(b"", final=True))
        self._held = ""

    def text(self) -> str:
        if self._length <= self._limit:
            return self._head
        return _join(self._head, self._tail, self._length, self._limit)

    def _keep(self, text: str) -> None:
        text = text.replace("\0", "\ufffd")  # PostgreSQL and some providers refuse a NUL
        self._length += len(text)
        self._head += text[: self._limit - len(self._head)]
        self._tail = (self._tail + text)[-self._limit :]
        if text and self._on_output:
            self._on_output(text)


def shorten(text: str, limit: int) -> str:
    """The text, or its head and tail with a note of what was cut, in `limit` characters."""
    return text if len(text) <= limit else _join(text, text, len(text), limit)


def _join(head: str, tail: str, length: int, limit: int) -> str:
    note = "\n[... {:,} characters cut ...]\n"
    room = max(limit - len(note.format(length)), 0)
    first = room // 3  # programs put their verdict at the end
    last = room - first
    return head[:first] + note.format(length - room) + tail[len(tail) - last :]


def _start_of_partial(text: str, secret: str) -> int:
    """Where the text ends in what may be the beginning of the secret, else its length."""
    start = text.find(secret[0], max(len(text) - len(secret) + 1, 0))
    while start >= 0 and not secret.startswith(text[start:]):
        start = text.find(secret[0], start + 1)
    return start if start >= 0 else len(text)
