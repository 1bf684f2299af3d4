"""What the kinds of rule share: a spec, limits on a count, and the wording of evidence."""

from collections.abc import Sequence
from typing import Any

from iterant.checks.base import Evaluation
from iterant.errors import UsageError

Spec = dict[str, Any]


def unsure(evidence: str, closeness: float, fix: str) -> Evaluation:
    """It fails unless a judge passes it. `fix` would let code decide."""
    return Evaluation(False, evidence, closeness, fix, unsure=True)


def limits(low: int | None, high: int | None) -> Spec:
    if high is not None and high < (low or 0):
        raise UsageError(
            f"No count is at least {low or 0} and at most {high}; correct the criterion's limits."
        )
    return {key: value for key, value in (("min", low), ("max", high)) if value is not None}


def within(count: int, low: int, high: int | None) -> bool:
    return low <= count and (high is None or count <= high)


def nearness(count: int, low: int, high: int | None) -> float:
    if count < low:
        return count / low
    return 1.0 if high is None or count <= high else (high + 1) / (count + 1)


def bounds(low: int, high: int | None, one: str, many: str) -> str:
    if high is None:
        return f"at least {amount(low, one, many)}"
    if high == 0:
        return f"no {many}"
    if low == high:
        return f"exactly {amount(low, one, many)}"
    return f"{low:,} to {high:,} {many}" if low else f"at most {amount(high, one, many)}"


def margin(count: int, low: int, high: int | None) -> str:
    if low == high:
        target = f"the target is exactly {low:,}"
    elif high is None:
        target = f"the minimum is {low:,}"
    else:
        target = f"the range is {low:,} to {high:,}" if low else f"the limit is {high:,}"
    if count < low:
        return f"{target}, so {low - count:,} too few"
    if high is not None and count > high:
        return f"{target}, so {count - high:,} too many"
    if low == high:
        return target
    room = count - low if high is None else min(high - count, count - low if low else high)
    return f"{target}, with {f'{room:,}' if room else 'none'} to spare"


def amount(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def listed(texts: Sequence[str], joiner: str = "and") -> str:
    """Every text in full, since a model may have to copy it."""
    *first, last = (quote(text, len(text)) for text in texts)
    return f"{', '.join(first)} {joiner} {last}" if first else last


def quote(text: str, width: int = 60) -> str:
    return f'"{one_line(text, width)}"'


def one_line(text: str, width: int = 160) -> str:
    """The text cut to a width, with line ends and control characters spelled out."""
    shown = "".join(c if c.isprintable() or c == "\u200d" else repr(c)[1:-1] for c in text[:width])
    return shown + "…" if len(text) > width else shown
