"""The model as an arm sees it: replies cached by request and seed, and one budget for all calls."""

import asyncio
import hashlib
import json
from dataclasses import asdict, replace
from pathlib import Path

from iterant.engine import codec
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

PIECE = 4  # characters, about a token
# Seconds. A cached reply is paced, or all of it would be sent before a client could hang up.
PACE, PATIENCE = 0.02, 5


class Log:
    """Rows of JSON, appended as they come. A line that a kill cut short is passed over."""

    def __init__(self, path: Path) -> None:
        self._path, self.rows = path, []
        text = path.read_text() if path.exists() else ""
        if text and not text.endswith("\n"):
            text = text[: text.rfind("\n") + 1]
            path.write_text(text)
        self.rows: list[dict] = [json.loads(line) for line in text.splitlines()]

    def add(self, row: dict) -> None:
        self.rows.append(row)
        with self._path.open("a") as file:
            file.write(json.dumps(row) + "\n")


class Cache:
    def __init__(self, model: Model, path: Path) -> None:
        self.model, self._log = model, Log(path)
        self._known = {row["key"]: row for row in self._log.rows}

    async def reply(self, request: Request) -> Reply:
        """It may be longer than `max_tokens`: arms with different room left share one reply."""
        key = self._key(request)
        row = self._known.get(key)
        if row is None or (row["reply"]["cut_off"] and row["cap"] < request.max_tokens):
            reply = await self.model.complete(request, Listener())
            row = {"key": key, "cap": request.max_tokens, "reply": codec.dump(reply)}
            self._keep(row)
        return codec.load(Reply, row["reply"])

    async def prompt_size(self, request: Request) -> int:
        """A server gives no count for a stream that is stopped, so it is asked beforehand."""
        probe = replace(request, max_tokens=1, seed=0, temperature=None)
        return (await self.reply(probe)).tokens.input

    async def stream(self, request: Request, listener: Listener, heard: list[str]) -> Reply:
        """`heard` gets each piece. Cancelling stops the model, and what it had said is kept."""

        class Relay(Listener):
            def text(self, piece: str) -> None:
                heard.append(piece)
                listener.text(piece)

        key, cap = f"stream:{self._key(request)}", request.max_tokens
        row = self._known.get(key, {})
        reply = row.get("reply") and codec.load(Reply, row["reply"])
        if not (reply or row.get("pieces")) or (reply and reply.cut_off and row["cap"] < cap):
            row = {"key": key, "cap": cap, "pieces": heard, "reply": None}
            try:
                reply = await self.model.complete(request, Relay())
            except asyncio.CancelledError:
                self._keep(row)
                raise
            self._keep(row | {"reply": codec.dump(reply)})
            return reply
        for piece in row["pieces"][:cap]:
            Relay().text(piece)
            await asyncio.sleep(PACE)
        if (reply.tokens.output > cap) if reply else (len(heard) == cap):
            return Reply(Message("assistant", "".join(heard)), Tokens(output=cap), cut_off=True)
        if reply:
            return reply
        await asyncio.sleep(PATIENCE)
        self._keep({"key": key})
        raise ReadPastTheEnd

    def _key(self, request: Request) -> str:
        asked = asdict(replace(request, max_tokens=None, deadline=None))
        del asked["budgeted"]
        return hashlib.sha256(json.dumps([self.model.name, asked]).encode()).hexdigest()

    def _keep(self, row: dict) -> None:
        self._known[row["key"]] = row
        self._log.add(row)


class ReadPastTheEnd(Exception):
    """The cached reply is one that another client stopped, and this one wants more of it."""


class OutOfTokens(ModelError):
    def __init__(self) -> None:
        super().__init__("quota", "The task's budget of tokens ran out.")


class Metered(Model):
    """One arm's work on one task. Prompts and replies count in full, cached or not."""

    def __init__(self, cache: Cache, budget: int, longest: int) -> None:
        self.name, self.traits = cache.model.name, cache.model.traits
        self.budget, self.spent, self.calls = budget, 0, []
        self.ran_out = False
        self.failure: ModelError | None = None  # the service's, which is no arm's fault
        self._cache, self._longest = cache, longest

    async def complete(self, request: Request, listener: Listener) -> Reply:
        room = self.budget - self.spent - estimate_prompt(request.messages, request.tools)
        cap = min(request.max_tokens or self._longest, self._longest, room)
        if cap < 1:
            self.ran_out = True
            raise OutOfTokens
        try:
            reply = await self._cache.reply(replace(request, max_tokens=cap, budgeted=False))
        except ModelError as error:
            self.failure = None if error.kind == "overflow" else error
            raise
        reply = _cut(reply, max(min(cap, self.budget - self.spent - reply.tokens.input), 0))
        text, heard = reply.message.text, 0
        try:
            while heard < len(text):
                heard += PIECE
                listener.text(text[heard - PIECE : heard])
        finally:  # an arm that stops a stream pays for what it heard
            share = min(heard / len(text), 1) if text else 1
            tokens = reply.tokens.input + round(reply.tokens.output * share)
            self._charge(tokens, replace(reply.message, text=text[:heard]))
        return reply

    async def stream(self, request: Request, listener: Listener) -> Reply:
        """As the model writes it. A caller that cancels pays a token for each piece so far."""
        heard: list[str] = []
        try:
            left = self.budget - self.spent
            # Reading a prompt that is far too long would only waste the model's time.
            fits = estimate_prompt(request.messages, request.tools) < 1.5 * left
            prompt = await self._cache.prompt_size(request) if fits else left
            cap = min(request.max_tokens or self._longest, self._longest, left - prompt)
            if cap > 0:
                reply = await self._cache.stream(replace(request, max_tokens=cap), listener, heard)
        except ModelError as error:
            self.failure = None if error.kind == "overflow" else error
            raise
        except asyncio.CancelledError:
            if heard:
                self._charge(prompt + len(heard), Message("assistant", "".join(heard)))
            raise
        if cap < 1:
            self.ran_out = True
            raise OutOfTokens
        self._charge(prompt + reply.tokens.output, reply.message)
        return replace(reply, tokens=Tokens(prompt, reply.tokens.output))

    def _charge(self, tokens: int, said: Message) -> None:
        self.spent = min(self.spent + tokens, self.budget)
        calls = "".join(f"{call.name}({call.arguments_json})" for call in said.tool_calls)
        self.calls.append({"tokens": tokens, "reply": said.text + calls})


def _cut(reply: Reply, most: int) -> Reply:
    if reply.tokens.output <= most:
        return reply
    text = reply.message.text[: len(reply.message.text) * most // reply.tokens.output]
    tokens = Tokens(reply.tokens.input, most)
    return replace(reply, message=Message("assistant", text), tokens=tokens, cut_off=True)
