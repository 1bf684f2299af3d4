"""Tools for a model whose chat template knows none: calls and results travel as plain text."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import replace

from iterant.models.base import Listener, Message, Request, ToolCall, ToolSpec
from iterant.models.local.grammar import CLOSE, OPEN


def as_plain_chat(request: Request) -> list[Message]:
    """System, user and assistant turns only, and never two running from one side."""
    system = [Message("system", _describe(request.tools))] if request.tools else []
    given = [_as_text(message) for message in request.messages]
    leading = int(bool(given) and given[0].role == "system")
    turns: list[Message] = []
    for message in [*given[:leading], *system, *given[leading:]]:
        if turns and turns[-1].role == message.role:
            turns[-1] = replace(message, text=f"{turns[-1].text}\n\n{message.text}")
        else:
            turns.append(message)
    return turns


def _describe(tools: Sequence[ToolSpec]) -> str:
    listed = [
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in tools
    ]
    return (
        f"You have access to the following tools:\n<tools>{_dump(listed)}</tools>\n\n"
        f'To use a tool, reply in this format:\n{OPEN}[{{"name": "tool_name", "arguments": '
        f'{{"argument": "value"}}}}]{CLOSE}\n'
        "When you have what you need, answer in plain text."
    )


def _as_text(message: Message) -> Message:
    if message.role == "tool":
        error = "Error: " if message.is_error else ""
        return Message("user", f"<tool_response>\n{error}{message.text}\n</tool_response>")
    calls = [{"name": call.name, "arguments": call.arguments} for call in message.tool_calls]
    return Message(message.role, message.text + (f"{OPEN}{_dump(calls)}{CLOSE}" if calls else ""))


def _dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


class CallHider(Listener):
    """Passes on a reply's text up to its calls, and the calls as unseen output."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._held = ""
        self._in_calls = False

    def text(self, piece: str) -> None:
        if self._in_calls:
            self._listener.unseen(piece)
            return
        shown, tag, calls = (self._held + piece).partition(OPEN)
        self._in_calls, self._held = bool(tag), ""
        if not tag and (start := shown.rfind("<")) >= 0 and OPEN.startswith(shown[start:]):
            shown, self._held = shown[:start], shown[start:]
        if shown:
            self._listener.text(shown)
        if tag:
            self._listener.unseen(tag + calls)

    def unseen(self, piece: str) -> None:
        self._listener.unseen(piece)

    def finish(self) -> None:
        if self._held:
            self._listener.text(self._held)


def read_calls(reply: str) -> Message:
    """Read a reply that the grammar shaped, so that only a length limit can have damaged it."""
    text, tag, rest = reply.partition(OPEN)
    if not tag:
        return Message("assistant", text)
    try:
        listed = json.JSONDecoder().raw_decode(rest.lstrip())[0]
        calls = [ToolCall(_new_id(), call["name"], call["arguments"]) for call in listed]
    except (ValueError, KeyError, TypeError):
        name = rest.partition('"name": "')[2].partition('"')[0] or "unknown"
        problem = "The call hit the length limit and was not run. Send a shorter one."
        calls = [ToolCall(_new_id(), name, problem=problem)]
    return Message("assistant", text, tool_calls=tuple(calls))


def _new_id() -> str:
    return f"call_{uuid.uuid4().hex[:12]}"
