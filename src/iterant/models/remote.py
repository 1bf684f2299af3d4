"""A model behind an HTTP API, which learns from each refusal what its server takes."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

from iterant.models import anthropic_wire, chat_wire, ollama_wire, refusals, responses_wire
from iterant.models.base import (
    Listener,
    Message,
    Model,
    ModelError,
    Reply,
    Request,
    Tokens,
    estimate_prompt,
)
from iterant.models.draft import Draft
from iterant.models.failures import ServerError
from iterant.models.prices import Listing, find_listing
from iterant.models.providers import Endpoint
from iterant.models.quirks import Quirks
from iterant.models.stream import receive
from iterant.models.survey import Survey, ask_server, traits_from_name
from iterant.models.toolbox import Toolbox, call_schema
from iterant.models.transport import Transport, stall_seconds
from iterant.threads import in_thread

MOST_CORRECTIONS = 12


class Wire(Protocol):
    @property
    def PATH(self) -> str: ...
    @property
    def Assembler(self) -> Callable[[Request, Listener, str], Draft]: ...
    def encode(self, request: Request, model: str, quirks: Quirks) -> dict[str, Any]: ...


WIRES: dict[str, Wire] = {
    "chat": chat_wire,
    "responses": responses_wire,
    "anthropic": anthropic_wire,
    "ollama": ollama_wire,
}


class RemoteModel(Model):
    def __init__(self, endpoint: Endpoint) -> None:
        self.name = endpoint.name
        self.traits = traits_from_name(endpoint)
        self._endpoint = endpoint
        self._quirks = endpoint.first_quirks()
        self._stall = stall_seconds()
        self._transport: Transport | None = None
        self._preparing = asyncio.Lock()
        self._surveyed = False
        self._toolbox = Toolbox((), plain=False)
        self._stale: set[str] = set()  # native data that the server no longer takes
        self._shared_context: int | None = None  # where prompt plus output limit must fit
        self._told: set[str] = set()

    async def prepare(self, listener: Listener) -> None:
        await self._ready(listener)

    async def complete(self, request: Request, listener: Listener) -> Reply:
        transport = await self._ready(listener)
        request, quirks = self._fitted(request), self._quirks
        tried: list[dict[str, Any]] = []
        while True:
            toolbox = self._tools(request, quirks)
            sent, body = self._encoded(request, quirks)
            tried.append(body)
            wire = WIRES[quirks.wire]
            draft = wire.Assembler(sent, listener, self.name)
            try:
                await receive(transport.events(self._path(wire), body), draft, self._stall)
            except ServerError as error:
                refused = refusals.Refused(error, sent, body, quirks)
                request, quirks = self._corrected(request, refused, tried)
                listener.restart()
                continue
            # A guess is kept only once it has worked.
            for sentence in refusals.losses(self._quirks, quirks, self.name):
                self._tell(listener, sentence)
            for name in toolbox.unusable:
                self._tell(listener, f"The tool {name} has no valid schema, so it is left out.")
            if len(tried) > 1:
                self._quirks = quirks
            return toolbox.inward(draft.reply())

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
            if not self._surveyed:
                known = Survey(self.traits, self._quirks)
                if found := await ask_server(self._endpoint, transport, known):
                    self.traits, self._quirks, self._surveyed = found.traits, found.quirks, True
                    if found.warning:
                        listener.notice(found.warning)
            return transport

    def _load(self) -> Transport:
        """The slow imports, off the event loop."""
        if self._listing and not self.traits.context:
            self.traits = replace(self.traits, context=self._listing.model.context_window)
        return Transport(self._endpoint, self._stall)

    def _tell(self, listener: Listener, sentence: str) -> None:
        if sentence not in self._told:
            self._told.add(sentence)
            listener.notice(sentence)

    def _tools(self, request: Request, quirks: Quirks) -> Toolbox:
        if (self._toolbox.tools, self._toolbox.plain) != (tuple(request.tools), quirks.plain_tools):
            self._toolbox = Toolbox(request.tools, quirks.plain_tools)
        return self._toolbox

    def _fitted(self, request: Request) -> Request:
        """The request without what earlier refusals have ruled out."""
        if self._stale:
            messages = [
                replace(m, native=None) if _fingerprint(m) in self._stale else m
                for m in request.messages
            ]
            request = replace(request, messages=messages)
        if self._shared_context and request.max_tokens:
            room = self._shared_context - estimate_prompt(request.messages, request.tools) * 5 // 4
            limit = min(request.max_tokens, max(room, refusals.LEAST_REPLY))
            request = replace(request, max_tokens=limit)
        return request

    def _encoded(self, request: Request, quirks: Quirks) -> tuple[Request, dict[str, Any]]:
        sent = self._tools(request, quirks).outward(request, quirks.refused_tools)
        if sent.must_call and sent.tools and not quirks.native_tools:
            sent = replace(sent, schema=call_schema(sent.tools))  # the one way left to enforce it
        return sent, WIRES[quirks.wire].encode(sent, self.name, quirks)

    def _corrected(
        self, request: Request, refused: refusals.Refused, tried: list[dict[str, Any]]
    ) -> tuple[Request, Quirks]:
        """Something that has not been tried yet, or the error for the user."""
        error = refused.error
        options = [(request, quirks) for quirks in refusals.remedies(refused)]
        if error.context:
            self.traits = replace(self.traits, context=error.context)
        if room := refusals.room_for_reply(refused):
            self._shared_context = error.context
            options = [(replace(request, max_tokens=room), refused.quirks)]
        if refusals.is_stale_reasoning(error):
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

    def _path(self, wire: Wire) -> str:
        # Ollama's address is kept without the /v1 under which it speaks Chat Completions.
        under_v1 = self._endpoint.provider == "ollama" and wire is not ollama_wire
        return f"/v1{wire.PATH}" if under_v1 else wire.PATH


def _fingerprint(message: Message) -> str:
    return json.dumps(message.native, sort_keys=True) if message.native else ""
