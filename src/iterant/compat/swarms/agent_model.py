"""A caller's own agent, in the place of a model."""

import asyncio
import json
from typing import Any

from iterant.models.base import (
    Listener,
    Message,
    Model,
    Reply,
    Request,
    Tokens,
    estimate_message,
    estimate_prompt,
)
from iterant.threads import call_any


class AgentModel(Model):
    name = "agent"

    def __init__(self, agent: Any) -> None:
        self._agent = agent
        self._turn = asyncio.Lock()  # an agent has a memory, so it may not be safe to share

    async def complete(self, request: Request, listener: Listener) -> Reply:
        prompt = "\n\n".join(message.text for message in request.messages)
        async with self._turn:
            message = Message("assistant", _text(await call_any(self._agent.run, prompt)))
        listener.text(message.text)
        sent, received = estimate_prompt(request.messages), estimate_message(message)
        return Reply(message, Tokens(sent, received, estimated=True), model=self.name)


def _text(reply: object) -> str:
    """An agent may return its messages, or one of them, or data."""
    match reply:
        case None:
            return ""
        case [*_, {"content": content}] | {"content": content}:
            return _text(content)
        case dict() | list():
            return json.dumps(reply, ensure_ascii=False, default=str)
    return str(reply)
