"""Counting and pricing what an agent reports. A value of the wrong type raises."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from iterant.models.base import Tokens
from iterant.models.capabilities import Listing


def amount(value: Any) -> float:
    if isinstance(value, bool) or not (math.isfinite(value) and 0 <= value < 1e15):
        raise ValueError(value)
    return float(value)


def count(fields: Mapping[str, Any], *names: str) -> int:
    """The sum of those that are there."""
    return sum(int(amount(fields.get(name) or 0)) for name in names)


def total(parts: Iterable[Tokens]) -> Tokens:
    rows = ((part.input, part.output, part.cache_read, part.cache_write) for part in parts)
    prompt, output, read, written = map(sum, zip(*rows, strict=True))
    return Tokens(prompt, output, read, written)


def list_price(provider: str, model: str, tokens: Tokens) -> float | None:
    """Of one request. None if the model is not in the price list."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        return Listing(*get_snapshot().find_provider_model(model, None, provider, None)).price(
            tokens
        )
    except (LookupError, ValueError):
        return None
