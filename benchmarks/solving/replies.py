"""The model as an arm sees it: replies cached by request and seed, and one budget for all calls."""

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
        asked = asdict(replace(request, max_tokens=None, deadline=None))
        del asked["budgeted"]
        key = hashlib.sha256(json.dumps([self.model.name, asked]).encode()).hexdigest()
        row = self._known.get(key)
        if row is None or (row["reply"]["cut_off"] and row["cap"] < request.max_tokens):
            reply = await self.model.complete(request, Listener())
            row = {"key": key, "cap": request.max_tokens, "reply": codec.dump(reply)}
            self._known[key] = row
            self._log.add(row)
        return codec.load(Reply, row["reply"])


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
            self.spent = min(self.spent + tokens, self.budget)
            said = text[:heard] + "".join(
                f"{call.name}({call.arguments_json})" for call in reply.message.tool_calls
            )
            self.calls.append({"tokens": tokens, "reply": said})
        return reply


def _cut(reply: Reply, most: int) -> Reply:
    if reply.tokens.output <= most:
        return reply
    text = reply.message.text[: len(reply.message.text) * most // reply.tokens.output]
    tokens = Tokens(reply.tokens.input, most)
    return replace(reply, message=Message("assistant", text), tokens=tokens, cut_off=True)
