"""Exact fixes: changes that a rule can make to a text by itself, with no model.

A fix changes form and never drops or invents content, beyond words that the criterion spells out.
It stands only if its rule then passes and no rule that passed now fails.
"""

from collections.abc import Sequence

from iterant.checks.fixes import prose
from iterant.checks.rules import apply_rule, wants_payload
from iterant.checks.rules.base import Spec

__all__ = ["fix_text", "leaves"]

# Words are added first, so that case and marks are put right in them too. Quotes go round it all.
_ORDER = ("json", "divided", "contains", "starts", "ends", "count", "case", "quoted")


def fix_text(specs: Sequence[Spec], text: str) -> tuple[str, list[str]]:
    """The text with every fix that helps, and a few words on each."""
    rules, done = leaves(specs), []
    is_data = any(map(wants_payload, rules)) or prose.has_code(text)
    kinds = ("json",) if is_data else _ORDER
    fixable = [rule for rule in rules if rule["rule"] in kinds]
    failing = _failing(rules, text) if fixable else set()
    # Twice, as one fix can wait on another: an ending may match only once the case is right.
    for rule in 2 * sorted(fixable, key=lambda rule: _ORDER.index(rule["rule"])):
        if rules.index(rule) in failing and (fix := prose.fix(rule, text)):
            still = _failing(rules, fix.text)
            if still < failing and rules.index(rule) not in still:
                text, failing = fix.text, still
                done.append(fix.note)
    return text, done


def leaves(specs: Sequence[Spec]) -> list[Spec]:
    return [leaf for spec in specs for leaf in spec.get("checks", [spec])]


def _failing(rules: list[Spec], text: str) -> set[int]:
    return {index for index, rule in enumerate(rules) if not apply_rule(rule, text).passed}
