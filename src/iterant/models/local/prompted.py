"""Tools for a model whose chat template knows none: calls and results travel as plain text."""

import json
from collections.abc import Sequence
from dataclasses import replace

from iterant.models.base import Listener, Message, Request, ToolSpec
from iterant.models.history import sendable
from iterant.models.local.grammar import CLOSE, OPEN
from iterant.models.quirks import Quirks


def as_plain_chat(request: Request, quirks: Quirks) -> Request:
    """The same conversation with its tools, calls and results written into the text."""
    messages = [_as_text(message) for message in sendable(request, quirks)]
    if request.tools:
        after_system = int(bool(messages) and messages[0].role == "system")
        messages.insert(after_system, Message("system", _describe(request.tools)))
    return replace(request, messages=messages, tools=())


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
        return Message("user", f"<tool_response>\n{message.text}\n</tool_response>")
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

    def restart(self) -> None:
        self._held, self._in_calls = "", False
        self._listener.restart()

    def finish(self) -> None:
        if self._held:
            self._listener.text(self._held)
