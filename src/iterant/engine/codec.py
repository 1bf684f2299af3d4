"""Typed values to and from the JSON that the journal holds."""

import functools
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from iterant.models.base import Message

T = TypeVar("T")

# Messages in a strategy's state are stored as references, since the journal holds each once.
History = Annotated[
    list[Message],
    PlainSerializer(lambda messages, info: info.context.refer(messages)),
    PlainValidator(lambda spans, info: info.context.resolve(spans)),
]


adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def dump(value: Any, kind: Any = None, context: object = None, *, brief: bool = False) -> Any:
    """`brief` leaves out the fields that have their defaults, which must then never change."""
    serializer = adapter(kind or type(value)).serializer
    return serializer.to_python(value, mode="json", context=context, exclude_defaults=brief)


def load(kind: type[T], data: Any, context: object = None) -> T:
    value: T = adapter(kind).validate_python(data, context=context)
    return value
