"""Small jobs that mend one failing rule: the model supplies a few words, and code places them.

A small model that redrafts a whole text to mend one fault pays for all of it again, and mostly
breaks something else. It can be trusted with a title, a synonym or one more sentence.
"""

from iterant.checks.fixes.prose import has_code
from iterant.checks.patches import counts, wording
from iterant.checks.patches.job import Patch
from iterant.checks.rules.base import Spec
from iterant.checks.rules.units import words

__all__ = ["Patch", "patch_for"]


def patch_for(rule: Spec, text: str, task: str) -> Patch | None:
    """The job that could make `text` pass a rule that it fails, if there is one."""
    if has_code(text) or not words(text):
        return None
    if rule["rule"] == "nth" and rule["at"] == -1 and rule["check"]["rule"] == "contains":
        rule = rule["check"]
    if rule["rule"] in ("avoids", "contains"):
        return wording.for_words(rule, text)
    if rule["rule"] == "nth" and rule["unit"] == "paragraphs" and rule["check"]["rule"] == "starts":
        return wording.for_opening(rule, text)
    if rule["rule"] == "divided":
        return counts.for_answers(rule, text, task)
    return counts.for_count(rule, text) if rule["rule"] == "count" else None
