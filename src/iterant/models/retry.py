"""The one layer that retries, falls back, and makes sure that a reply says what it used."""

import random
import time
from asyncio import sleep
from dataclasses import replace

from iterant.models.base import (
    Listener,
    Model,
    ModelError,
    Reply,
    Request,
    Tokens,
    Traits,
    estimate_message,
    estimate_prompt,
    estimate_tokens,
)

FIRST_WAIT = 0.5  # seconds; it doubles with each try
TRIES = 7
TRIES_IF_UNREACHABLE = 3
TRIES_BEFORE_FALLBACK = 2
LONGEST_WAIT = 600.0  # for a request without a deadline
LONGEST_WAIT_BEFORE_FALLBACK = 5.0
COOLDOWN = 60.0  # how long the fallback answers before the first model is tried again


class UnbilledError(ModelError):
    """The request never reached a model."""


class UnreachableError(UnbilledError):
    """Nothing has ever answered at the address, so long waits are unlikely to help."""


class RetryingModel(Model):
    def __init__(self, model: Model, fallback: Model | None = None) -> None:
        self._model = model
        self._fallback = fallback
        self._cooldown_until = 0.0
        self._told_of_estimates = False

    def __repr__(self) -> str:
        return f"<Model {self.name}>"

    # Read through, because the adapter learns as it goes.
    @property
    def name(self) -> str:  # type: ignore[override]
        return self._model.name

    @property
    def traits(self) -> Traits:  # type: ignore[override]
        return self._model.traits

    async def prepare(self, listener: Listener) -> None:
        try:
            await self._model.prepare(listener)
        except ModelError as error:
            if error.kind != "outage" or self._fallback is None:
                raise

    async def complete(self, request: Request, listener: Listener) -> Reply:
        if self._fallback is None:
            return await self._retrying(request, listener)
        if time.monotonic() >= self._cooldown_until:
            try:
                return await self._retrying(request, listener)
            except ModelError as error:
                if error.kind != "outage":
                    raise
                self._cooldown_until = time.monotonic() + max(COOLDOWN, error.retry_after or 0)
                listener.restart()
                listener.outage(
                    f"{error} {self._fallback.name} takes over.", throttled=error.throttled
                )
        try:
            await self._fallback.prepare(listener)
            reply = await self._fallback.complete(request, listener)
        except ModelError:
            self._cooldown_until = 0.0
            raise
        return replace(reply, model=reply.model or self._fallback.name)

    def price(self, tokens: Tokens) -> float | None:
        return self._model.price(tokens)

    async def close(self) -> None:
        try:
            await self._model.close()
        finally:
            if self._fallback:
                await self._fallback.close()

    async def _retrying(self, request: Request, listener: Listener) -> Reply:
        tries = 0
        while True:
            tries += 1
            counter = _OutputCounter(listener)
            try:
                await self._model.prepare(listener)
                admitted = await listener.admit(self._model, request)
                reply = await self._model.complete(admitted, counter)
            except ModelError as error:
                if error.kind != "outage":
                    raise
                wait = self._wait(error, tries, request.deadline)
                listener.restart()
                listener.outage(f"{error} Trying again in {wait:.1f} s.", throttled=error.throttled)
                await sleep(wait)
            else:
                return self._accounted(request, reply, counter)

    def _wait(self, error: ModelError, tries: int, deadline: float | None) -> float:
        """How long to wait before the next try. Raises where there should be none."""
        backoff = FIRST_WAIT * 2.0 ** (tries - 1) * random.uniform(0.5, 1)
        asked = error.retry_after or 0
        wait = max(backoff, asked + random.uniform(0, FIRST_WAIT / 2) if asked else 0)
        left = LONGEST_WAIT if deadline is None else deadline - time.monotonic()
        if self._fallback:
            if tries >= TRIES_BEFORE_FALLBACK or wait > min(left, LONGEST_WAIT_BEFORE_FALLBACK):
                raise error
            return wait
        if wait > left:
            remedy = (
                f"It asks for a wait of {asked:.0f} s, which is more time than is left"
                if asked > left
                else "There is no time left to try again"
            )
        elif isinstance(error, UnreachableError) and tries >= TRIES_IF_UNREACHABLE:
            remedy = "Check the address and that the server is running"
            raise ModelError("outage", f"{error} {remedy}.") from None
        elif tries >= TRIES:
            remedy = f"That was the last of {tries} tries"
        else:
            return wait
        later = f"{error} {remedy}: resume the run later"
        throttled = error.throttled and asked <= left  # fewer calls will not shorten a set wait
        raise ModelError(
            "outage",
            f"{later}, or give --fallback MODEL.",
            retry_after=error.retry_after,
            throttled=throttled,
            plain=f"{later}.",
        ) from None

    def _accounted(self, request: Request, reply: Reply, counter: "_OutputCounter") -> Reply:
        tokens = reply.tokens
        spoke = bool(counter.characters or reply.message.text or reply.message.tool_calls)
        if not tokens.input or (spoke and not tokens.output):
            written = max(estimate_tokens(counter.characters), estimate_message(reply.message))
            tokens = replace(
                tokens,
                input=tokens.input or estimate_prompt(request.messages, request.tools),
                output=tokens.output or written,
                estimated=True,
            )
            if not self._told_of_estimates:
                self._told_of_estimates = True
                counter.notice(f"{self.name} reports no usage, so its token counts are estimates.")
        cost = self.price(tokens) if reply.cost is None else reply.cost
        return replace(reply, tokens=tokens, model=self.name, cost=cost)


class _OutputCounter(Listener):
    """Passes everything on, and counts the output for a server that does not."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.characters = 0

    def text(self, piece: str) -> None:
        self.characters += len(piece)
        self._listener.text(piece)

    def unseen(self, piece: str) -> None:
        self.characters += len(piece)
        self._listener.unseen(piece)

    def spent(self, tokens: Tokens, cost: float | None) -> None:
        self._listener.spent(tokens, cost)

    def restart(self) -> None:
        self.characters = 0
        self._listener.restart()

    def notice(self, sentence: str) -> None:
        self._listener.notice(sentence)

    def outage(self, sentence: str, *, throttled: bool) -> None:
        self._listener.outage(sentence, throttled=throttled)

    def progress(self, label: str, done: int, total: int | None) -> None:
        self._listener.progress(label, done, total)
