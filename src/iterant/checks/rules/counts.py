"""Rules on how many of something the text has: units, or parts between separators."""

import re

from iterant.checks.base import Evaluation
from iterant.checks.rules.base import (
    Spec,
    amount,
    bounds,
    limits,
    margin,
    nearness,
    quote,
    unsure,
    within,
)
from iterant.checks.rules.units import UNITS


def count_spec(unit: str, low: int | None, high: int | None) -> Spec:
    return {"rule": "count", "unit": unit} | limits(low, high)


def check_count(spec: Spec, text: str) -> Evaluation:
    unit, low, high = UNITS[spec["unit"]], spec.get("min", 0), spec.get("max")
    readings = unit.readings(text)
    found, count = readings[0], len(readings[0])
    fewest, most = min(map(len, readings)), max(map(len, readings))
    has = amount(count, unit.one, unit.many)
    if fewest < most:
        has = f"{fewest:,} to {most:,} {unit.many}, as it is read"
        # Some reading between the two may pass where both of them fail.
        can_pass = most >= low and (high is None or fewest <= high)
        if can_pass and not (within(fewest, low, high) and within(most, low, high)):
            fix = f"Write it so that it plainly has {describe_count(spec)}."
            return unsure(has, 0.99 if within(count, low, high) else 0.5, fix)
        count = fewest if high is None or (fewest > high) else most
    if high == 0:
        if not found:
            return Evaluation(True, f"no {unit.many}")
        excerpt = f", the first in {quote(_around(found[0], text))}"
        fix = f"Write it with no {unit.many} at all."
        return Evaluation(
            False, has + excerpt, nearness(count, low, high), fix, excerpts=(excerpt,)
        )
    evidence = f"{has}; {margin(count, low, high)}"
    if within(count, low, high):
        return Evaluation(True, evidence)
    change = "Add more" if count < low else "Cut it down"
    fix = f"{change}: write {describe_count(spec)}."
    return Evaluation(False, evidence, nearness(count, low, high), fix)


def _around(piece: str, text: str) -> str:
    if (at := text.find(piece)) < 0:
        return piece
    before, after = text[max(at - 20, 0) : at].split(), text[at : at + 20].split()
    return " ".join(before[-2:]) + " " * text[at - 1 : at].isspace() + "".join(after[:1])


def describe_count(spec: Spec) -> str:
    unit = UNITS[spec["unit"]]
    return bounds(spec.get("min", 0), spec.get("max"), unit.one, unit.many)


def spare(spec: Spec, text: str) -> int:
    """How far a passing text is from the nearer of its limits."""
    count = len(UNITS[spec["unit"]].find(text))
    return int(min(abs(count - spec[limit]) for limit in ("min", "max") if limit in spec))


def check_divided(spec: Spec, text: str) -> Evaluation:
    found, mark = divided_parts(spec, text), quote(spec["separator"])
    low, high = spec.get("min", 0), spec.get("max")
    has = f"{amount(len(found), 'part', 'parts')} divided by {mark}"
    fix = f"Write {bounds(low, high, 'part', 'parts')}, with a line of just {mark} between them."
    if not within(len(found), low, high):
        evidence = f"{has}; {margin(len(found), low, high)}"
        return Evaluation(False, evidence, nearness(len(found), low, high), fix)
    if not all(any(map(str.isalnum, part)) for part in found):
        return Evaluation(False, f"{has}, but one is empty", 0.5, fix)
    if any(spec["separator"] in part for part in found):  # a program would split there as well
        return Evaluation(False, f"{has}, and one holds a longer run of it", 0.5, fix)
    if spec.get("distinct") and len({part.casefold() for part in found}) < len(found):
        return Evaluation(False, f"{has}, but two are the same", 0.5, "Make each part different.")
    return Evaluation(True, f"{has}; {margin(len(found), low, high)}")


def describe_divided(spec: Spec) -> str:
    kind = "different part" if spec.get("distinct") else "part"
    count = bounds(spec.get("min", 0), spec.get("max"), kind, f"{kind}s")
    return f"{count}, divided by {quote(spec['separator'])}"


def divided_parts(spec: Spec, text: str) -> list[str]:
    """A separator at the very start or end divides nothing, and `***` is not in `******`."""
    mark = spec["separator"]
    pattern = f"(?<!{re.escape(mark[0])}){re.escape(mark)}(?!{re.escape(mark[-1])})"
    found = [part.strip() for part in re.split(pattern, text)]
    return found[not found[0] : len(found) - (not found[-1])]
