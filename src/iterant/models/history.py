"""Making a conversation fit to send: no empty turn, and each call beside its result."""

import hashlib
import json
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from typing import Any

from iterant.models.base import Image, Message, Request, ToolCall
from iterant.models.providers import Quirks

NO_RESULT = "No result was recorded for this call, so its outcome is unknown."
NO_OUTPUT = "(no output)"
CANNOT_SEE = "[You cannot be shown images, so check this one in another way, as with a command.]"

as_json = json.JSONEncoder(ensure_ascii=False).encode


def sendable(request: Request, quirks: Quirks) -> list[Message]:
    """The request's messages, with whatever the server cannot take natively put into words."""
    messages = list(_paired(request.messages, re.compile(quirks.call_ids, re.DOTALL)))
    if not quirks.tool_images:
        messages = [without_images(m, CANNOT_SEE) if m.role == "tool" else m for m in messages]
    if not (quirks.native_tools and quirks.native_calls):
        messages = _calls_as_text(messages, on_lines=quirks.native_tools)
    elif quirks.adapter in ("chat", "ollama"):
        messages = list(_images_after_results(messages))
    if instructions := _instructions(request, quirks):
        if messages and messages[0].role == "system":
            instructions = f"{messages.pop(0).text}\n\n{instructions}"
        messages.insert(0, Message("system", instructions))
    return _alternating(messages, quirks)


def without_images(message: Message, note: str) -> Message:
    if not message.images:
        return message
    return replace(message, text=f"{message.text}\n{note}", images=())


def native_of(message: Message, model: str, quirks: Quirks) -> dict[str, Any]:
    """The part of a message's native data that this model wrote. No other model may see it."""
    return message.native.get(model, {}) if message.native and quirks.takes_reasoning else {}


def laid_out(
    message: Message, layout: Sequence[dict[str, Any]]
) -> Iterator[tuple[dict[str, Any], str | ToolCall | None]]:
    """An assistant's turn in the order in which it was written.

    A layout holds the provider's own blocks, which come out with None, and a slot wherever text
    or a call stood. So the order survives, and the text is stored only once.
    """
    text, calls = message.text, list(message.tool_calls)
    texts = [slot for slot in layout if slot.get("slot") == "text"]
    for slot in layout:
        if "slot" not in slot:
            yield slot, None
        elif slot["slot"] == "text":
            end = len(text) if slot is texts[-1] else slot["length"]
            if text[:end].strip():
                yield slot, text[:end]
                text = text[end:]
        elif calls:
            yield slot, calls.pop(0)
    if text.strip():
        yield {}, text
    for call in calls:
        yield {}, call


def fresh_id(seed: str, taken: Container[str]) -> str:
    """Nine letters and digits, the one form that every provider takes. A seed gives one id."""
    while True:
        seed = hashlib.sha256(seed.encode(errors="replace")).hexdigest()[:9]
        if seed not in taken:
            return seed


def _paired(messages: Sequence[Message], allowed: re.Pattern[str]) -> Iterator[Message]:
    taken: set[str] = set()
    for position, message in enumerate(messages):
        if len(message.tool_calls) == 1 and position + 1 < len(messages):
            # The usual exchange, which needs no mending, is most of a long history.
            name, result = message.tool_calls[0].id, messages[position + 1]
            answered = result.role == "tool" and result.call_id == name and result.text.strip()
            if answered and name not in taken and allowed.fullmatch(name):
                taken.add(name)
                yield message
                yield result
                continue
        if message.tool_calls:
            yield from _exchange(message, _results_after(messages, position), allowed, taken)
        elif message.role != "tool" and (message.images or message.text.strip()):
            yield message


def _results_after(messages: Sequence[Message], position: int) -> list[Message]:
    results = []
    for later in range(position + 1, len(messages)):
        if messages[later].tool_calls:
            break
        if messages[later].role == "tool":
            results.append(messages[later])
    return results


def _exchange(
    turn: Message, results: list[Message], allowed: re.Pattern[str], taken: set[str]
) -> list[Message]:
    """An assistant's turn, then exactly one result for each of its calls."""
    calls, answers = [], []
    for call in turn.tool_calls:
        answer = next((result for result in results if result.call_id == call.id), None)
        if answer is None:
            answer = Message("tool", NO_RESULT, call_id=call.id, is_error=True)
        else:
            results.remove(answer)
        if not answer.text.strip():
            answer = replace(answer, text=NO_OUTPUT)
        if call.id in taken or not allowed.fullmatch(call.id):
            call = replace(call, id=fresh_id(call.id, taken))
            answer = replace(answer, call_id=call.id)
        taken.add(call.id)
        calls.append(call)
        answers.append(answer)
    if tuple(calls) != turn.tool_calls:
        turn = replace(turn, tool_calls=tuple(calls))
    return [turn, *answers]


def _images_after_results(messages: list[Message]) -> Iterator[Message]:
    """Where a result is text alone, its images follow the turn's last result, as the user's."""
    images: tuple[Image, ...] = ()
    for message, following in zip(messages, [*messages[1:], None], strict=False):
        if message.role == "tool" and message.images:
            images += message.images
            message = replace(message, images=())
        yield message
        if images and not (following and following.role == "tool"):
            yield Message("user", "These are the images of the results above, in order.", images)
            images = ()


def _calls_as_text(messages: list[Message], *, on_lines: bool) -> list[Message]:
    """In the form that the model is shown: by its own template, or by `_instructions`."""

    def written(call: ToolCall) -> str:
        body = as_json({"name": call.name, "arguments": call.arguments})
        return (
            f"<tool_call>\n{body}\n</tool_call>" if on_lines else f"<tool_call>{body}</tool_call>"
        )

    def as_text(message: Message) -> Message:
        if message.role == "tool":
            text = f"<tool_response>\n{message.text}\n</tool_response>"
            return Message("user", text, message.images)
        if message.tool_calls:
            lines = [message.text, *map(written, message.tool_calls)]
            return Message("assistant", "\n".join(lines).strip())
        return message

    return [as_text(message) for message in messages]


def _instructions(request: Request, quirks: Quirks) -> str:
    parts = []
    if request.tools and not quirks.native_tools:
        tools = "\n".join(
            as_json({"name": t.name, "description": t.description, "parameters": t.parameters})
            for t in request.tools
        )
        parts.append(
            f"You have access to the following tools:\n<tools>\n{tools}\n</tools>\n\n"
            "To use a tool, reply in this format, then wait for the result:\n"
            '<tool_call>{"name": "tool_name", "arguments": {"argument": "value"}}</tool_call>\n'
            "When you have what you need, answer without a call."
        )
    if request.schema is not None and quirks.structure(request.schema) != "schema":
        parts.append(f"Answer with JSON alone, fitting this schema:\n{as_json(request.schema)}")
    return "\n\n".join(parts)


def _alternating(messages: list[Message], quirks: Quirks) -> list[Message]:
    """Many chat templates raise on two turns of one role, or on a system turn that is not first."""
    turns: list[Message] = []
    for message in messages:
        last = turns[-1] if turns else None
        leads = last is None or last.role == "system"
        if message.role == "system" and not (quirks.system_role and leads):
            message = replace(message, role="user")
        if last and (last.role, message.role) == ("tool", "user") and not quirks.user_after_tool:
            turns.append(Message("assistant", "I have the results."))
        if last and last.role == message.role != "tool":
            text = "\n\n".join(filter(None, (last.text, message.text)))
            turns[-1] = replace(message, text=text, images=last.images + message.images)
        else:
            turns.append(message)
    return turns
