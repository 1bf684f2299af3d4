"""How many of something the text has."""

from iterant.checks.base import Evaluation
from iterant.checks.rules.report import Spec, amount, quote
from iterant.checks.rules.units import UNITS


def check_count(spec: Spec, text: str) -> Evaluation:
    unit = UNITS[spec["unit"]]
    found = unit.find(text)
    count, low, high = len(found), spec.get("min", 0), spec.get("max")
    has = amount(count, unit.one, unit.many)
    if high == 0:
        if not found:
            return Evaluation(True, f"no {unit.many}")
        at = max(text.find(found[0]), 0)
        before, after = text[max(at - 20, 0) : at].split(), text[at : at + 20].split()
        near = quote(" ".join(before[-2:]) + " " * text[at - 1 : at].isspace() + after[0])
        fix = f"Write it with no {unit.many} at all."
        excerpt = f", the first in {near}"
        return Evaluation(
            False, has + excerpt, nearness(count, low, high), fix, excerpts=(excerpt,)
        )
    evidence = f"{has}; {margin(count, low, high)}"
    if within(count, low, high):
        return Evaluation(True, evidence)
    change = "Add more" if count < low else "Cut it down"
    fix = f"{change}: write {describe_count(spec)}."
    return Evaluation(False, evidence, nearness(count, low, high), fix)


def describe_count(spec: Spec) -> str:
    unit = UNITS[spec["unit"]]
    return bounds(spec.get("min", 0), spec.get("max"), unit.one, unit.many)


def spare(spec: Spec, text: str) -> int:
    """How far a passing text is from the nearer of its limits."""
    count = len(UNITS[spec["unit"]].find(text))
    return int(min(abs(count - spec[limit]) for limit in ("min", "max") if limit in spec))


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
