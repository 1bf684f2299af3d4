"""One module for each API format: a request to its JSON body, and its events to a reply."""

from collections.abc import Callable
from typing import Any, Protocol

from iterant.models.accumulator import BaseAccumulator
from iterant.models.adapters import anthropic, ollama, openai_chat, openai_responses
from iterant.models.base import Listener, Request
from iterant.models.providers import Quirks


class Adapter(Protocol):
    @property
    def PATH(self) -> str: ...
    @property
    def Accumulator(self) -> Callable[[Request, Listener, str], BaseAccumulator]: ...
    def encode(self, request: Request, model: str, quirks: Quirks) -> dict[str, Any]: ...


ADAPTERS: dict[str, Adapter] = {
    "chat": openai_chat,
    "responses": openai_responses,
    "anthropic": anthropic,
    "ollama": ollama,
}
