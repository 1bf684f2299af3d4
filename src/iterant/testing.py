"""A scripted model, for testing code that uses iterant without a real one."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from iterant.models.base import (
    Listener,
    Message,
    Model,
    ModelError,
    Reply,
    Request,
    Tokens,
    ToolCall,
    Traits,
    estimate_message,
    estimate_prompt,
)
from iterant.threads import call_any

__all__ = ["ScriptedModel", "tool_call"]


def tool_call(name: str, /, **arguments: Any) -> ToolCall:
    """A reply that calls a tool."""
    return ToolCall("scripted", name, arguments)


class ScriptedModel(Model):
    """Pass one as `model=`. It gives the replies in order, or asks a function for each.

    A reply is text, a dict (sent as JSON), a `tool_call`, a list of text and tool calls, or an
    exception (an outage). The function gets the prompt as one text, and may be async. With
    `small`, strategies treat it as they treat a small model.
    """

    name = "scripted"

    def __init__(
        self, replies: Iterable[Any] | Callable[[str], Any], *, small: bool = False
    ) -> None:
        self.prompts: list[str] = []  # each request's messages, joined by blank lines
        self.traits = Traits(small=small, keyed=callable(replies))
        self._script = (
            replies
            if callable(replies)
            else iter([replies] if isinstance(replies, str) else replies)
        )

    async def complete(self, request: Request, listener: Listener) -> Reply:
        prompt = "\n\n".join(message.text for message in request.messages if message.text)
        self.prompts.append(prompt)
        number = len(self.prompts)
        step = (
            await call_any(self._script, prompt)
            if callable(self._script)
            else next(self._script, None)
        )
        if step is None:
            raise ModelError("refused", f"The scripted model has no reply for call {number}.")
        if isinstance(step, Exception):
            raise ModelError("outage", str(step))
        parts = step if isinstance(step, list) else [step]
        text = "".join(
            part if isinstance(part, str) else json.dumps(part)
            for part in parts
            if not isinstance(part, ToolCall)
        )
        calls = tuple(
            replace(part, id=f"call_{number}_{index}")
            for index, part in enumerate(parts)
            if isinstance(part, ToolCall)
        )
        listener.text(text)
        message = Message("assistant", text, tool_calls=calls)
        tokens = Tokens(estimate_prompt(request.messages, request.tools), estimate_message(message))
        return Reply(message, tokens, model=self.name)
