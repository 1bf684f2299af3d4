"""Builds a reply as its stream arrives. Every adapter extends this, so all read a model alike."""

import json
import time
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from iterant.models.base import (
    Listener,
    Message,
    ModelError,
    Reply,
    Request,
    Tokens,
    ToolCall,
    estimate_prompt,
    estimate_tokens,
)
from iterant.models.history import fresh_id
from iterant.models.replies import ReasoningSplitter, read_arguments, without_unopened_reasoning
from iterant.models.text_calls import RawCall, recover
from iterant.wording import one_line

CUT_OFF = (
    "The reply hit the length limit before this call was complete, so it was not run. "
    "Send less in one call: write a long file in smaller pieces."
)
UNREADABLE = "This call was not run, because its arguments could not be read: {}. Send it again."
MALFORMED = (
    "This call was not run, because the provider found it malformed. "
    "Send it again, with arguments that fit the tool's schema."
)
# Unseen reasoning that is never reported is guessed from its time, at the pace of a fast model.
TOKENS_PER_SECOND = 200
USUAL_LATENCY = 5.0  # seconds


class BaseAccumulator(ABC):
    """Takes a response's events with `feed`, then gives the `reply`."""

    def __init__(self, request: Request, listener: Listener, model: str = "") -> None:
        self.request = request
        self.listener = listener
        self.model = model  # provider:name, which also keys the reply's native data
        self.calls: list[RawCall] = []
        self.tokens = Tokens()
        self.cost: float | None = None
        self.cut_off = False
        self.begun = False  # an event has come
        self.ended = False  # the server said that the reply is over
        # These take effect once the stream has ended, since its usage comes last.
        self.filtered = False  # by the provider
        self.refusal = ""  # the model's own words
        self.malformed = False  # the provider says that the calls must not run
        self._splitter = ReasoningSplitter()
        self._text: list[str] = []
        self._characters = 0
        self._sent_at = time.monotonic()
        self._answered_at: float | None = None

    @abstractmethod
    def feed(self, event: dict[str, Any]) -> None:
        """Take one event of a stream, or a whole response that was not streamed."""

    @abstractmethod
    def native(self) -> dict[str, Any]:
        """What the provider wants back with this turn, as JSON; often nothing."""

    def add_text(self, piece: str) -> None:
        self._emit(*self._splitter.feed(piece))

    def add_unseen(self, piece: str) -> None:
        if piece:
            self._characters += len(piece)
            self.listener.unseen(piece)

    def add_arguments(self, call: RawCall, piece: Any) -> None:
        self._answered_at = self._answered_at or time.monotonic()
        if isinstance(piece, str):
            if isinstance(call.arguments, str):
                call.arguments += piece
            self.add_unseen(piece)
        elif piece is not None:
            call.arguments = piece
            self.add_unseen(json.dumps(piece))

    def add_refusal(self, piece: str) -> None:
        self.refusal += piece
        self.add_unseen(piece)

    def used(self, longest: int) -> Tokens:
        """As reported, or else a guess that counts at most `longest` tokens of unseen reasoning."""
        reported = self.tokens
        if self.ended and reported.input:
            return reported
        silence = (self._answered_at or time.monotonic()) - self._sent_at - USUAL_LATENCY
        unseen = min(int(silence * TOKENS_PER_SECOND), longest)
        return replace(
            reported,
            input=reported.input or estimate_prompt(self.request.messages, self.request.tools),
            output=max(reported.output, estimate_tokens(self._characters), unseen),
            estimated=True,
        )

    def reply(self) -> Reply:
        model, remedy = self.model or "the model", "reword the task or use another model."
        if self.filtered:
            raise ModelError(
                "refused", f"The content filter of {model} stopped the reply; {remedy}"
            )
        if said := one_line("".join(c if c.isprintable() else " " for c in self.refusal)):
            raise ModelError("refused", f'{model} gave a refusal ("{said}"); {remedy}')
        self._emit(*self._splitter.flush())
        streamed = "".join(self._text)
        text = without_unopened_reasoning(streamed)
        if text != streamed:  # only the closing tag shows that what came before was reasoning
            self.listener.restart()
            self.add_unseen(streamed[: len(streamed) - len(text)])
            self.listener.text(text)
        text, raw = _whole_characters(text), self.calls
        if self.request.tools and not raw:
            text, raw = recover(text, self.request.tools)
        if self.malformed and not raw and self.request.tools:
            raw = [RawCall()]  # Gemini withholds the call, and this one's result tells the model
        elif self.malformed and not raw and not text.strip():
            raise ModelError("outage", f"{model} sent a malformed reply.")
        native = self.native()
        message = Message(
            "assistant",
            text,
            tool_calls=self._checked(raw),
            native={self.model: native} if native else None,
        )
        return Reply(message, self.tokens, self.cut_off, self.model, self.cost)

    def _emit(self, thought: str, text: str) -> None:
        self.add_unseen(thought)
        if text:
            self._answered_at = self._answered_at or time.monotonic()
            self._characters += len(text)
            self._text.append(text)
            self.listener.text(_whole_characters(text))

    def _checked(self, raw: list[RawCall]) -> tuple[ToolCall, ...]:
        if not raw:
            return ()
        taken = {call.id for message in self.request.messages for call in message.tool_calls}
        offered = {tool.name for tool in self.request.tools}
        calls = []
        for call in raw:
            if not call.id.strip() or call.id in taken:
                call.id = fresh_id(f"{len(taken)} {call.name} {call.arguments}", taken)
            taken.add(call.id)
            # gpt-oss leaks its namespace and its channel marks into names.
            bare = call.name.partition("<|")[0].strip().removeprefix("functions.")
            name = bare if call.name not in offered and bare in offered else call.name
            arguments, problem = self._arguments(call, last=call is raw[-1])
            calls.append(ToolCall(call.id, name or "unnamed", arguments, problem))
        return tuple(calls)

    def _arguments(self, call: RawCall, last: bool) -> tuple[dict[str, Any], str | None]:
        # Some servers close a cut-off call's JSON themselves, so parsing well proves nothing.
        if self.cut_off and last:
            return {}, CUT_OFF
        if self.malformed:
            return {}, MALFORMED
        if call.unfinished:
            return {}, UNREADABLE.format("the call is incomplete or not well formed")
        try:
            return read_arguments(call.arguments), None
        except ValueError as error:
            return {}, UNREADABLE.format(error)


def count(usage: Any, *path: str) -> int:
    """A token count from a usage report, in which any level may be missing or null."""
    for key in path:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return int(usage) if isinstance(usage, int | float) and usage > 0 else 0


def _whole_characters(text: str) -> str:
    """Join surrogate pairs that a stream split; a lone half could be neither stored nor printed."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
