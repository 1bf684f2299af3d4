"""Typed values to and from the JSON that the journal holds."""

import functools
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, TypeAdapter

from iterant.checks.base import Evaluation
from iterant.models.base import Message

T = TypeVar("T")

# Messages in a strategy's state are stored as references, since the journal holds each once.
History = Annotated[
    list[Message],
    PlainSerializer(lambda messages, info: info.context.refer(messages)),
    PlainValidator(lambda spans, info: info.context.resolve(spans)),
]


def _flattened(data: Any) -> Any:
    """0.1.0 stored most of an evaluation's fields one level down."""
    return data | data["finding"] if isinstance(data, dict) and "finding" in data else data


AS_RELEASED = BeforeValidator(_flattened)
StoredEvaluation = Annotated[Evaluation, AS_RELEASED]


def stored_as(name: str) -> Any:
    """For `Annotated`: a field keeps the name that it was first stored under."""
    return Field(validation_alias=name, serialization_alias=name)


adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def dump(value: Any, kind: Any = None, context: object = None, *, brief: bool = False) -> Any:
    """`brief` leaves out the fields that have their defaults, which must then never change."""
    serializer = adapter(kind or type(value)).serializer
    return serializer.to_python(
        value, mode="json", by_alias=True, context=context, exclude_defaults=brief
    )


def load(kind: type[T], data: Any, context: object = None) -> T:
    value: T = adapter(kind).validate_python(data, context=context)
    return value
