"""What passes between the engine and a model, whatever its wire format."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from iterant.errors import IterantError

# Tokens. The highest cap that iterant chooses itself; a model with a lower limit says so.
LONGEST_REPLY = 128_000


@dataclass(frozen=True)
class Image:
    media_type: str
    base64: str


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema for an object


@dataclass(frozen=True)
class ToolCall:
    id: str  # never empty
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    # Why the call must not run (cut off, unreadable), worded for the model.
    problem: str | None = None

    @cached_property
    def arguments_json(self) -> str:
        return json.dumps(self.arguments, ensure_ascii=False)


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    images: tuple[Image, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    call_id: str | None = None  # the call that a tool message answers
    is_error: bool = False
    # JSON that a provider wants back unchanged (thinking, signatures), keyed by who can read it.
    native: dict[str, Any] | None = None

    @cached_property  # a long history is weighed again at every step
    def _estimate(self) -> int:
        calls = sum(len(call.name) + len(str(call.arguments)) for call in self.tool_calls)
        framing, image = 4, 800
        return framing + estimate_tokens(len(self.text) + calls) + image * len(self.images)


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    # The reply must be a tool call. Enforced where the model can be made to, else a wish.
    must_call: bool = False
    schema: dict[str, Any] | None = None  # the reply's text should be JSON of this shape
    temperature: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    reasoning_effort: str | None = None
    deadline: float | None = None  # on `time.monotonic()`; no retry may wait past it
    budgeted: bool = False  # `max_tokens` is the room that the budgets leave, and nobody's wish


@dataclass(frozen=True)
class Tokens:
    input: int = 0  # every prompt token, cached ones included
    output: int = 0  # reasoning included
    cache_read: int = 0
    cache_write: int = 0
    estimated: bool = False  # the server reported no usage


@dataclass(frozen=True)
class Reply:
    message: Message  # reasoning is not part of its text
    tokens: Tokens = Tokens()
    cut_off: bool = False  # a length limit ended it
    model: str = ""  # who answered, as provider:name
    cost: float | None = None  # US dollars; None where the price is unknown


@dataclass(frozen=True)
class Traits:
    """What a strategy may adapt to. Strategies never look at a model's name."""

    small: bool = False  # repairs badly and calls tools unreliably
    images: bool = False
    context: int | None = None  # tokens, where known
    agent: bool = False  # a coding agent, whose calls are recorded and charged as they go
    keyed: bool = False  # a script that picks its reply by what the prompt names


class Listener:
    """Hears what happens during a call. An exception from `text` aborts the call."""

    async def admit(self, model: "Model", request: Request) -> Request:
        """Before each try: the request with the cap that this model's reply can be given now."""
        return request

    def spent(self, tokens: Tokens, cost: float | None) -> None:
        """What a try used that reached the model and gave no reply."""

    def text(self, piece: str) -> None:
        """The next piece of the reply's text."""

    def unseen(self, piece: str) -> None:
        """The next piece of output that is paid for but is not text: reasoning or arguments."""

    def restart(self) -> None:
        """What was streamed so far is void, because the call is being tried again."""

    def notice(self, sentence: str) -> None:
        """Something that the user should be told."""

    def outage(self, sentence: str, *, throttled: bool) -> None:
        """A notice that the service failed, and that the call is retried or falls back."""
        self.notice(sentence)

    def progress(self, label: str, done: int, total: int | None) -> None:
        """How far a download or conversion has come, in bytes."""


ErrorKind = Literal["outage", "key", "unknown_model", "quota", "overflow", "refused"]


class ModelError(IterantError):
    """The model's service failed. This is never the model's failed attempt."""

    def __init__(
        self,
        kind: ErrorKind,
        message: str,
        *,
        retry_after: float | None = None,
        context: int | None = None,
        throttled: bool = False,
        plain: str = "",
    ) -> None:
        super().__init__(message, plain=plain)
        self.kind = kind
        self.retry_after = retry_after
        self.context = context  # the real limit, where an overflow named it
        self.throttled = throttled  # an outage that fewer calls at once may avoid


class Model(ABC):
    """A language model. Making one is cheap: slow work waits for `prepare`."""

    name: str  # provider:name; `prepare` may make it more exact
    traits: Traits = Traits()

    async def prepare(self, listener: Listener) -> None:  # noqa: B027
        """Download, load or probe. `name` and `traits` are final afterwards. Safe to repeat."""

    @abstractmethod
    async def complete(self, request: Request, listener: Listener) -> Reply:
        """Answer, or raise `ModelError`. Cancelling the task stops the generation."""

    def price(self, tokens: Tokens) -> float | None:
        """What these tokens cost in US dollars, or None where that is unknown."""
        return None

    async def close(self) -> None:  # noqa: B027
        """Release connections."""


def estimate_tokens(characters: int) -> int:
    """A tokenizer-free guess, between the rates usual for prose and for code."""
    return -(-characters * 2 // 7)


def estimate_message(message: Message) -> int:
    return message._estimate


def estimate_prompt(messages: Sequence[Message], tools: Sequence[ToolSpec] = ()) -> int:
    offered = sum(len(t.name) + len(t.description) + len(str(t.parameters)) for t in tools)
    return sum([message._estimate for message in messages]) + estimate_tokens(offered)
