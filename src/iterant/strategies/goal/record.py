"""The record of the turns that a reflection reads, and whether it holds anything new."""

import json
from collections.abc import Collection, Sequence

from iterant.engine.compaction import middle_cut
from iterant.models.base import Message

RESULT_TOKENS = 400  # of one tool result
GLIMPSE_TOKENS = 25  # the same, where nothing is new


def latest_turns(messages: Sequence[Message], count: int) -> int:
    """Where they start."""
    starts = [at for at, message in enumerate(messages) if message.role == "assistant"]
    return starts[-count:][0] if starts else len(messages)


def has_news(messages: Sequence[Message], since: int, sources: Collection[str]) -> bool:
    """Whether a call has failed, or one of these tools has answered, in a way not seen before."""
    names: dict[str | None, str] = {}
    seen: set[tuple[str, str]] = set()
    for at, message in enumerate(messages):
        names |= {call.id: call.name for call in message.tool_calls}
        if message.role == "tool":
            result = names.get(message.call_id, ""), message.text
            if at >= since and result not in seen and (message.is_error or result[0] in sources):
                return True
            seen.add(result)
    return False


def written(messages: Sequence[Message], tokens: int, each: int = RESULT_TOKENS) -> str:
    """The latest turns that fit. What the loop itself said in them is left out."""
    lines: list[str] = []
    each = min(each, tokens // 3)
    for message in messages:
        if message.role != "user" and message.text.strip():
            label = "Agent" if message.role == "assistant" else "Result"
            failed = " (an error)" * message.is_error
            lines.append(f"{label}{failed}: {middle_cut(message.text.strip(), each)}")
        for call in message.tool_calls:
            arguments = json.dumps(call.arguments, ensure_ascii=False)
            lines.append(f"Call: {call.name} {middle_cut(arguments, each)}")
    room, start = max(tokens * 7 // 2, 2), 0
    # The start moves in strides, so that between them the prompt grows only at its end.
    over = sum(map(len, lines)) - room
    dropping = -(-over // (room // 2)) * (room // 2)
    while dropping > 0 and start < len(lines) - 1:
        dropping, start = dropping - len(lines[start]), start + 1
    title = "The latest of the record:" if start else "The record:"
    return "\n".join([title, *lines[start:]]) if lines else ""
