"""Text that a separator divides into parts."""

import re

from iterant.checks.base import Evaluation
from iterant.checks.rules.counts import bounds, margin, nearness, within
from iterant.checks.rules.report import Spec, amount, quote


def parts(spec: Spec, text: str) -> list[str]:
    """A separator at the very start or end divides nothing, and `***` is not in `******`."""
    mark = spec["separator"]
    pattern = f"(?<!{re.escape(mark[0])}){re.escape(mark)}(?!{re.escape(mark[-1])})"
    found = [part.strip() for part in re.split(pattern, text)]
    return found[not found[0] : len(found) - (not found[-1])]


def check_divided(spec: Spec, text: str) -> Evaluation:
    found, mark = parts(spec, text), quote(spec["separator"])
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
