"""Replies of a given shape."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import ValidationError

from iterant.engine import codec
from iterant.engine.run import Role, Run
from iterant.models.base import Message, Reply
from iterant.models.replies import list_items, read_json

T = TypeVar("T")
TRIES = 2


async def ask_for(
    run: Run,
    kind: type[T],
    purpose: str,
    messages: Sequence[Message],
    *,
    role: Role = "model",
    objection: Callable[[T], str | None] = lambda _: None,
    variation: int = 0,
) -> T | None:
    """A reply read as the dataclass `kind`, or None if the model cannot give one.

    A reply that is unreadable, or that `objection` has a reason against, is asked for once more.
    """
    schema = _bare(codec.adapter(kind).json_schema())
    temperature = (await run.profile(role)).structured_temperature
    messages = list(messages)
    for attempt in range(TRIES):
        reply = await run.reply(
            purpose,
            messages,
            role=role,
            schema=schema,
            temperature=temperature,
            variation=variation * TRIES + attempt,
        )
        try:
            value = codec.load(kind, _read(reply, schema))
        except ValueError as error:
            problem: str | None = describe(error)
        else:
            if (problem := objection(value)) is None:
                return value
        said = [Message("assistant", reply.message.text)] if reply.message.text.strip() else []
        messages += [*said, Message("user", f"{problem}\nAnswer again, with the JSON object only.")]
    return None


def _read(reply: Reply, schema: dict[str, Any]) -> Any:
    """Where the shape is one list, a model may give the list alone, in JSON or in Markdown."""
    (name, shape), *others = schema["properties"].items()
    if others or shape.get("type") != "array":
        return read_json(reply)
    try:
        value = read_json(reply)
    except ValueError:
        if not (value := list_items(reply)):
            raise
    return {name: value} if isinstance(value, list) else value


def describe(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    return "; ".join(
        f"{'.'.join(map(str, each['loc'])) or 'the value'}: {each['msg']}"
        for each in error.errors()[:5]
    )


def _bare(schema: dict[str, Any]) -> dict[str, Any]:
    """Closed, and without the name and docstring of our own class."""
    kept = {key: value for key, value in schema.items() if key not in ("title", "description")}
    return kept | {"additionalProperties": False}
