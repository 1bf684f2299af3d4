"""Vague and judged criteria, two failed drafts and a pass."""

STRATEGY, STATUS = "iterate", "done"
TASK = "Write a tagline"
FILES = None


def reply(prompt):
    if "too vague" in prompt:
        return {"criteria": ["no commas", "names a product"]}
    if "Criterion:" in prompt:
        return {"quote": "bread", "reason": "it names bread", "passed": "bread" in prompt}
    if "Good bread, baked" in prompt:
        return "Good bread daily"
    return "Good bread, baked daily" if "That fails" in prompt else "We bake, all day, for you all"


def options(effect):
    return {"criteria": ["under 5 words", "looks professional"]}
