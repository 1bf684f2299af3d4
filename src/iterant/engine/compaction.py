"""Making a history smaller without parting a call from its result. Sizes are estimated tokens."""

import json
from collections.abc import Sequence
from dataclasses import replace

from iterant.models.base import Message, estimate_message, estimate_prompt
from iterant.models.history import without_images

STUB = 30  # enough of an old result to remember what it was
MOST_IMAGES = 8  # in a history; each is sent again at every turn
IMAGE_DROPPED = "[The image is no longer shown. Ask for it again if you need it.]"


def middle_cut(text: str, tokens: int) -> str:
    characters = tokens * 7 // 2
    if len(text) <= characters + 40:
        return text
    head, tail = characters * 2 // 3, characters // 3
    return f"{text[:head]}\n[{len(text) - head - tail} characters cut]\n{text[len(text) - tail :]}"


def with_few_images(messages: Sequence[Message]) -> list[Message]:
    """Past the limit, half go at once, so that the prefix cache hits for several more."""
    if sum(len(message.images) for message in messages if message.images) <= MOST_IMAGES:
        return list(messages)
    kept, count, last_turn = list(messages), 0, _turn_starts(messages)[-1]
    for at in reversed(range(len(kept))):
        count += len(kept[at].images)
        if count > (MOST_IMAGES if at > last_turn else MOST_IMAGES // 2):
            kept[at] = without_images(kept[at], IMAGE_DROPPED)
    return kept


def prune(messages: Sequence[Message], target: int) -> list[Message]:
    """Cut tool output down to stubs, oldest first and never the last turn's, until it fits."""
    pruned = list(messages)
    size = estimate_prompt(pruned)
    for index, message in enumerate(messages[: _turn_starts(messages)[-1]]):
        if size <= target:
            break
        if message.call_id:
            stub = replace(message, text=middle_cut(message.text, STUB))
            pruned[index] = without_images(stub, IMAGE_DROPPED)
            size -= estimate_message(message) - estimate_message(pruned[index])
    return pruned


def split(messages: Sequence[Message], recent: int) -> tuple[list[Message], list[Message]]:
    """The older turns, and the latest ones that fit in `recent` (always at least one)."""
    starts = _turn_starts(messages)
    cut = next((at for at in starts if estimate_prompt(messages[at:]) <= recent), starts[-1])
    return list(messages[:cut]), list(messages[cut:])


def clip(messages: Sequence[Message], target: int) -> list[Message]:
    """The last resort, for when one turn is too large: cut every long text in it."""
    share = max(target // max(len(messages), 1), STUB)
    clipped = (_clipped(message, share) for message in messages)
    return [
        each if estimate_message(each) <= 2 * share else without_images(each, IMAGE_DROPPED)
        for each in clipped
    ]


def transcript(messages: Sequence[Message], tokens: int) -> str:
    """The messages as one text of about this size."""
    lines = []
    # The first may be the notes from last time, which hold all that came before.
    first, *rest = messages
    for message in [_clipped(first, tokens // 3), *clip(rest, tokens * 2 // 3)]:
        if message.text:
            lines.append(f"{'result' if message.role == 'tool' else message.role}: {message.text}")
        lines += [f"call: {c.name} {json.dumps(c.arguments)}" for c in message.tool_calls]
    return middle_cut("\n".join(lines), tokens)


def _clipped(message: Message, tokens: int) -> Message:
    calls = tuple(
        replace(
            call,
            arguments={
                name: middle_cut(value, tokens) if isinstance(value, str) else value
                for name, value in call.arguments.items()
            },
        )
        for call in message.tool_calls
    )
    clipped = replace(message, text=middle_cut(message.text, tokens), tool_calls=calls)
    # A provider's own copy of the turn would bring back what was cut.
    return message if clipped == message else replace(clipped, native=None)


def _turn_starts(messages: Sequence[Message]) -> list[int]:
    return [0, *(at for at, message in enumerate(messages) if message.role == "assistant")]
