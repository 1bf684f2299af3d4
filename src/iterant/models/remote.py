"""A model behind an HTTP API, which learns from each refusal what its server takes."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from functools import cached_property
from typing import Any

from iterant.models import server_errors
from iterant.models.accumulator import BaseAccumulator
from iterant.models.adapters import ADAPTERS, Adapter
from iterant.models.base import (
    LONGEST_REPLY,
    Listener,
    Message,
    Model,
    ModelError,
    Reply,
    Request,
    Tokens,
    estimate_prompt,
)
from iterant.models.capabilities import (
    Capabilities,
    Listing,
    find_listing,
    probe_server,
    traits_from_name,
)
from iterant.models.providers import Endpoint, Quirks
from iterant.models.retry import UnbilledError
from iterant.models.server_errors import ServerError
from iterant.models.tool_names import ToolNames, call_schema
from iterant.models.transport import DONE, Event, Transport, stall_seconds
from iterant.threads import in_thread

MOST_CORRECTIONS = 12
# Seconds to wait, once the reply is whole, for its usage and then for the response to close.
LINGER_FOR_USAGE, LINGER_FOR_CLOSE = 10.0, 1.0
# Pings show that a server is up, not that it is working, so they excuse only so much silence.
STALLS_OF_PINGS = 3


class RemoteModel(Model):
    def __init__(self, endpoint: Endpoint) -> None:
        self.name = endpoint.name
        self.traits = traits_from_name(endpoint)
        self._endpoint = endpoint
        self._quirks = endpoint.first_quirks()
        self._stall = stall_seconds()
        self._transport: Transport | None = None
        self._preparing = asyncio.Lock()
        self._probed = False
        self._names = ToolNames((), plain=False)
        self._stale: set[str] = set()  # native data that the server no longer takes
        self._shared_context: int | None = None  # where prompt plus output limit must fit
        self._told: set[str] = set()

    async def prepare(self, listener: Listener) -> None:
        await self._ready(listener)

    async def complete(self, request: Request, listener: Listener) -> Reply:
        transport = await self._ready(listener)
        request, quirks = self._fitted(request), self._quirks
        if request.budgeted and not quirks.limit_covers_reasoning:
            self._tell(
                listener, f"{self.name} cannot cap its reasoning, so a call may exceed the budget."
            )
        tried: list[dict[str, Any]] = []
        while True:
            tool_names = self._tools(request, quirks)
            sent, body = self._encoded(request, quirks)
            self._require_few_enough_tools(body, quirks)
            tried.append(body)
            adapter = ADAPTERS[quirks.adapter]
            accumulator = adapter.Accumulator(sent, listener, self.name)
            try:
                reply = await self._try(transport.events(self._path(adapter), body), accumulator)
            except ServerError as error:
                refused = server_errors.Refused(error, sent, body, quirks)
                request, quirks = self._corrected(request, refused, tried)
                listener.restart()
                continue
            # A guess is kept only once it has worked.
            effort = request.reasoning_effort
            for sentence in server_errors.correction_notices(
                self._quirks, quirks, self.name, effort
            ):
                self._tell(listener, sentence)
            for name in tool_names.unusable:
                self._tell(listener, f"The tool {name} has no valid schema, so it is left out.")
            if len(tried) > 1:
                self._quirks = quirks
            if reply.cut_off and not request.max_tokens:  # nobody chose that limit
                self._quirks = replace(self._quirks, usual_output=LONGEST_REPLY)
            return tool_names.from_provider(reply)

    def price(self, tokens: Tokens) -> float | None:
        if self._endpoint.free:
            return 0.0
        return self._listing.price(tokens) if self._listing else None

    async def close(self) -> None:
        transport, self._transport = self._transport, None
        self._preparing = asyncio.Lock()  # the next use may be on another event loop
        if transport:
            await transport.close()

    @cached_property
    def _listing(self) -> Listing | None:
        return find_listing(self._endpoint)

    async def _ready(self, listener: Listener) -> Transport:
        async with self._preparing:
            transport = self._transport = self._transport or await in_thread(self._load)
            if not self._probed:
                known = Capabilities(self.traits, self._quirks)
                if found := await probe_server(self._endpoint, transport, known):
                    self.traits, self._quirks, self._probed = found.traits, found.quirks, True
                    if found.warning:
                        listener.notice(found.warning)
            return transport

    async def _try(self, events: AsyncGenerator[Event], accumulator: BaseAccumulator) -> Reply:
        """One request. However it ends, a model that worked on it is paid."""
        listener, cap = accumulator.listener, accumulator.request.max_tokens or LONGEST_REPLY
        unseen = min(cap, self._quirks.max_output or cap) if self._endpoint.may_reason_unseen else 0
        try:
            await _receive(events, accumulator, self._stall)
            reply = accumulator.reply()
        except BaseException as error:
            turned_away = isinstance(error, UnbilledError) or (
                isinstance(error, ServerError) and not error.timed_out_upstream
            )
            if accumulator.begun or not turned_away:
                tokens = accumulator.used(unseen)
                listener.spent(tokens, accumulator.cost or self.price(tokens))
            raise
        if (
            unseen and not reply.tokens.input
        ):  # the retry layer, which sees only text, does the rest
            reply = replace(reply, tokens=Tokens(output=accumulator.used(unseen).output))
        return reply

    def _load(self) -> Transport:
        """The slow imports, off the event loop."""
        if self._listing and not self.traits.context:
            self.traits = replace(self.traits, context=self._listing.model.context_window)
        return Transport(self._endpoint, self._stall)

    def _tell(self, listener: Listener, sentence: str) -> None:
        if sentence not in self._told:
            self._told.add(sentence)
            listener.notice(sentence)

    def _tools(self, request: Request, quirks: Quirks) -> ToolNames:
        if (self._names.tools, self._names.plain) != (
            tuple(request.tools),
            quirks.plain_tools,
        ):
            self._names = ToolNames(request.tools, quirks.plain_tools)
        return self._names

    def _require_few_enough_tools(self, body: dict[str, Any], quirks: Quirks) -> None:
        offered, most = len(body.get("tools", ())), quirks.most_tools
        if quirks.adapter == "chat" and most and offered > most:
            fault = f"{self.name} takes at most {most} tools, and {offered} are offered"
            raise ModelError("refused", f"{fault}; {server_errors.FEWER_TOOLS}")

    def _fitted(self, request: Request) -> Request:
        """The request without what earlier refusals have ruled out."""
        if self._stale:
            messages = [
                replace(m, native=None) if _fingerprint(m) in self._stale else m
                for m in request.messages
            ]
            request = replace(request, messages=messages)
        context = self._shared_context or (self.traits.context if request.budgeted else None)
        if context and request.max_tokens:
            room = context - estimate_prompt(request.messages, request.tools) * 5 // 4
            # That margin must not starve the reply to a long prompt; a refusal gives the real room.
            least = min(context // 4, self._quirks.usual_output)
            request = replace(request, max_tokens=min(request.max_tokens, max(room, least)))
        return request

    def _encoded(self, request: Request, quirks: Quirks) -> tuple[Request, dict[str, Any]]:
        sent = self._tools(request, quirks).to_provider(request, quirks.refused_tools)
        if (effort := quirks.nearest_effort(sent.reasoning_effort)) != sent.reasoning_effort:
            sent = replace(sent, reasoning_effort=effort)
        if sent.must_call and sent.tools and not quirks.native_tools:
            sent = replace(sent, schema=call_schema(sent.tools))  # the one way left to enforce it
        return sent, ADAPTERS[quirks.adapter].encode(sent, self.name, quirks)

    def _corrected(
        self, request: Request, refused: server_errors.Refused, tried: list[dict[str, Any]]
    ) -> tuple[Request, Quirks]:
        """Something that has not been tried yet, or the error for the user."""
        error = refused.error
        options = [(request, quirks) for quirks in server_errors.corrections(refused)]
        if room := server_errors.modest_reply(refused):  # first, since this guess is not kept
            options.insert(0, (replace(request, max_tokens=room), refused.quirks))
        if error.context:
            self.traits = replace(self.traits, context=error.context)
        if room := server_errors.room_for_reply(refused):
            self._shared_context = error.context
            options = [(replace(request, max_tokens=room), refused.quirks)]
        if room := server_errors.affordable_reply(refused):  # not kept: credit comes and goes
            options = [(replace(request, max_tokens=room), refused.quirks)]
        if server_errors.is_stale_reasoning(error):
            self._stale |= {_fingerprint(m) for m in request.messages if m.native}
            options = [(self._fitted(request), refused.quirks)]
        for option in options if len(tried) <= MOST_CORRECTIONS else ():
            if self._encoded(*option)[1] not in tried:
                return option
        failure = error.explained(self._endpoint)
        if failure.kind == "overflow" and (window := refused.quirks.window):
            # Ollama does not name the limit that it was given.
            sentence = (
                f"{failure} Its context is {window:,} tokens here; "
                "OLLAMA_CONTEXT_LENGTH raises that, up to the model's own limit."
            )
            failure = ModelError("overflow", sentence, context=failure.context or window)
        raise failure from None

    def _path(self, adapter: Adapter) -> str:
        # Ollama's address is kept without the /v1 under which it speaks Chat Completions.
        under_v1 = self._endpoint.provider == "ollama" and adapter is not ADAPTERS["ollama"]
        return f"/v1{adapter.PATH}" if under_v1 else adapter.PATH


def _fingerprint(message: Message) -> str:
    return json.dumps(message.native, sort_keys=True) if message.native else ""


async def _receive(
    events: AsyncGenerator[Event], accumulator: BaseAccumulator, stall: float
) -> None:
    """Feed the accumulator until its reply is whole, or raise an outage."""
    listener, relay = accumulator.listener, _Relay()
    accumulator.listener = relay
    now = asyncio.get_running_loop().time
    timeout = asyncio.timeout(stall * STALLS_OF_PINGS)
    try:
        async with timeout, aclosing(events):
            while (event := await _next(events, accumulator)) is not None:
                relay.pass_on(listener)
                if accumulator.ended:
                    wait = LINGER_FOR_CLOSE if event is DONE else LINGER_FOR_USAGE
                    timeout.reschedule(now() + wait)
                elif event.get("type") != "ping":
                    timeout.reschedule(now() + stall * STALLS_OF_PINGS)
    except TimeoutError:
        if not timeout.expired():
            raise
    accumulator.listener = listener
    if not accumulator.ended:
        how = "stalled" if timeout.expired() else "broke off"
        raise ModelError("outage", f"The reply from {accumulator.model} {how} before its end.")


async def _next(events: AsyncIterator[Event], accumulator: BaseAccumulator) -> Event | None:
    try:
        event = await anext(events, None)
    except ModelError:
        if not accumulator.ended:
            raise
        return None  # the connection broke too late to matter
    if event is not None:
        accumulator.begun = True
        accumulator.ended |= event is DONE
        try:
            accumulator.feed(event)
        except (KeyError, TypeError, AttributeError):
            message = f"{accumulator.model} sent a reply that is not in its provider's format."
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
