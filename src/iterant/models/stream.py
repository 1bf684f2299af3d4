"""From a response's bytes to events, and from events to a finished draft."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any

from iterant.models.base import Listener, ModelError
from iterant.models.draft import Draft
from iterant.models.failures import ServerError

Event = dict[str, Any]

DONE: Event = {}  # stands for the line that ends a Chat Completions stream
# Seconds to wait, once the reply is whole, for its usage and then for the response to close.
LINGER_FOR_USAGE, LINGER_FOR_CLOSE = 10.0, 1.0
# Pings show that a server is up, not that it is working, so they excuse only so much silence.
STALLS_OF_PINGS = 3


class UnreadableError(Exception):
    """Part of a response is not JSON. The argument is the start of that part."""


async def receive(events: AsyncGenerator[Event], draft: Draft, stall: float) -> None:
    """Feed the draft until its reply is whole, or raise an outage."""
    listener, relay = draft.listener, _Relay()
    draft.listener = relay
    now = asyncio.get_running_loop().time
    patience = asyncio.timeout(stall * STALLS_OF_PINGS)
    try:
        async with patience, aclosing(events):
            while (event := await _next(events, draft)) is not None:
                relay.pass_on(listener)
                if draft.ended:
                    wait = LINGER_FOR_CLOSE if event is DONE else LINGER_FOR_USAGE
                    patience.reschedule(now() + wait)
                elif event.get("type") != "ping":
                    patience.reschedule(now() + stall * STALLS_OF_PINGS)
    except TimeoutError:
        if not patience.expired():
            raise
    draft.listener = listener
    if not draft.ended:
        how = "stalled" if patience.expired() else "broke off"
        raise ModelError("outage", f"The reply from {draft.model} {how} before its end.")


async def _next(events: AsyncIterator[Event], draft: Draft) -> Event | None:
    try:
        event = await anext(events, None)
    except ModelError:
        if not draft.ended:
            raise
        return None  # the connection broke too late to matter
    if event is not None:
        draft.ended |= event is DONE
        try:
            draft.feed(event)
        except (KeyError, TypeError, AttributeError):
            message = f"{draft.model} sent a reply that is not in its provider's format."
            raise ModelError("outage", message) from None
    return event


class _Relay(Listener):
    """Holds an event's output, so that a listener's own error is never blamed on the server."""

    def __init__(self) -> None:
        self._held: list[tuple[bool, str]] = []

    def text(self, piece: str) -> None:
        self._held.append((True, piece))

    def unseen(self, piece: str) -> None:
        self._held.append((False, piece))

    def pass_on(self, listener: Listener) -> None:
        held, self._held = self._held, []
        for visible, piece in held:
            (listener.text if visible else listener.unseen)(piece)


async def decoded(chunks: AsyncIterator[bytes]) -> AsyncGenerator[Event]:
    """Read server-sent events, JSON lines or one JSON document, whatever the header says."""
    pending: list[str] = []  # lines that are not a whole value yet
    async for line in _lines(chunks):
        data = line.removeprefix("data:").strip()
        if not data or line.startswith((":", "event:", "id:", "retry:")):
            continue
        if line.startswith("error:"):  # older llama.cpp
            raise ServerError(200, _parsed(line.removeprefix("error:")) or line)
        if pending or (data[0] in "{[" and data != "[DONE]") or not line.startswith("data:"):
            pending.append(data)
            # Only a line at the margin can be the last of its value.
            if not line[0].isspace() and (event := _parsed("\n".join(pending))) is not None:
                pending.clear()
                yield _unless_error(event)
        elif data == "[DONE]":
            yield DONE
    if pending:
        text = "\n".join(pending)
        if (event := _parsed(text)) is None:
            raise UnreadableError(text[:2000])
        yield _unless_error(event)


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[str]:
    """Split as bytes: `str.splitlines` would also split at U+2028 inside a JSON string."""
    held: list[bytes] = []
    async for chunk in chunks:
        *ended, rest = chunk.split(b"\n")
        for line in ended:
            yield b"".join((*held, line)).decode(errors="replace").lstrip("\ufeff")
            held.clear()
        held.append(rest)
    yield b"".join(held).decode(errors="replace").lstrip("\ufeff")


def _parsed(text: str) -> Event | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    value = value[0] if isinstance(value, list) and value else value  # Gemini's errors
    return value if isinstance(value, dict) else None


def _unless_error(event: Event) -> Event:
    """A response that began as a 200 can still carry an error."""
    if event.get("error") or "error" in (event.get("type"), event.get("object")):
        raise ServerError(200, event)
    return event
