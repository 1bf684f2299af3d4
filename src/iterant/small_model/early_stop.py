"""What can be told of a reply before it ends, and of what a failed one lacks."""

from collections.abc import Callable, Sequence

from iterant.checks.fixes import fix_text, leaves
from iterant.checks.rules import apply_rule
from iterant.checks.rules.base import Spec
from iterant.checks.rules.units import UNITS

# A link or a bold phrase is known only by what follows, and a fix can join paragraphs.
_UNSTEADY = ("placeholders", "emphases", "paragraphs")
_LOOK_EVERY = 40  # characters; each look reads the whole text
_REPEATS = 5
_SHORTEST_LOOP, _LOOKED_BACK = 160, 1500  # characters


def cannot_pass(specs: Sequence[Spec], start: str, *, fixes: bool) -> bool:
    """Whether there is a rule that no text beginning like this could pass."""
    # The last word may be unfinished: "cat" could yet be "catch".
    settled = start[: max(start.rfind(" "), start.rfind("\n"), 0)]
    ceilings = [ceiling for rule in leaves(specs) if (ceiling := _ceiling(rule))]
    if fixes:
        settled = fix_text(ceilings, settled)[0]
    found = (apply_rule(ceiling, settled) for ceiling in ceilings)
    return not all(each.passed or each.unsure for each in found)


def is_looping(start: str) -> bool:
    """Whether the text ends on one piece, over and over. A small model seldom gets out again."""
    backwards = start[: -_LOOKED_BACK - 1 : -1]
    return any(
        backwards.startswith(backwards[:length] * max(_REPEATS, _SHORTEST_LOOP // length))
        for length in range(1, len(backwards) // _REPEATS + 1)
    )


def now_and_then(test: Callable[[str], bool]) -> Callable[[str], bool]:
    """The test, made only once a growing text has gained some length."""
    looked_at = 0

    def look(text: str) -> bool:
        nonlocal looked_at
        if looked_at <= len(text) < looked_at + _LOOK_EVERY:
            return False
        looked_at = len(text)
        return test(text)

    return look


def only_lacks(spec: Spec, text: str) -> bool:
    """Whether more text at the end is all that the rule needs."""
    for rule in leaves([spec]):
        if apply_rule(rule, text).passed:
            continue
        if rule["rule"] == "nth" and rule["at"] == -1:
            rule = rule["check"]
        ceiling = _ceiling(rule)
        is_short = rule["rule"] == "count" and len(UNITS[rule["unit"]].find(text)) < rule.get(
            "min", 0
        )
        is_missing = rule["rule"] == "contains" and not (
            ceiling and not apply_rule(ceiling, text).passed
        )
        if not is_short and not is_missing:
            return False
    return True


def _ceiling(rule: Spec) -> Spec | None:
    """The part of a rule that more text can only break."""
    if rule["rule"] == "avoids":
        return rule
    if rule["rule"] not in ("count", "contains") or "max" not in rule:
        return None
    return None if rule.get("unit") in _UNSTEADY else rule | {"min": 0}
