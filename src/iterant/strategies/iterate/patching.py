"""The move that asks only for the words that the best text lacks."""

import json
import re
from collections.abc import Sequence
from typing import Any

from iterant.checks.base import Criterion
from iterant.checks.fixes import fix_text, leaves
from iterant.checks.patches import Patch, patch_for
from iterant.checks.rules import apply_rule
from iterant.checks.rules.base import Spec
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.models.base import Message
from iterant.strategies.feedback import guidance, paragraphs
from iterant.strategies.iterate.state import State

SYSTEM = "Reply with what is asked for and nothing else."
MOST_PATCHES = 6  # in one iteration
MOST_MISSES = 2
WARMTH = 0.7


def failing_rules(run: Run, criteria: Sequence[Criterion], text: str) -> list[Spec]:
    """Those that no exact fix will mend."""
    rules, fixed = _fixed(run, criteria, text)
    return [rule for rule in rules if not apply_rule(rule, fixed).passed]


async def patch(run: Run, state: State) -> str:
    criteria, text, misses = state.ratchet.criteria, state.unfixed, 0
    for number in range(MOST_PATCHES):
        jobs = (patch_for(r, text, run.settings.task) for r in failing_rules(run, criteria, text))
        job = max(filter(None, jobs), key=lambda job: job.rewrites, default=None)
        if job is None or misses == MOST_MISSES:
            break
        try:
            reply = await _ask(run, job, MOST_PATCHES * run.state.iterations + number)
        except Stop as stop:  # what has been mended so far is paid for
            if stop.status != "budget" or text == state.unfixed:
                raise
            break
        choices = [text, *(job.place(reply) if reply else [])]
        best = max(choices, key=lambda choice: _merit(run, criteria, choice))
        text, misses = best, misses + (best == text)
    return text


async def _ask(run: Run, job: Patch, variation: int) -> str:
    """Empty if the reply is of no use."""
    form = 'Reply in JSON, as a list under "answers".' if job.items else ""
    request = paragraphs(job.request, guidance(run.guidance), form)
    reply = await run.reply(
        "patch",
        [Message("system", run.settings.system or SYSTEM), Message("user", request)],
        schema=_schema(job) if job.items else None,
        temperature=WARMTH if run.settings.temperature is None else None,
        max_tokens=job.longest,
        variation=variation,
    )
    text = "" if reply.cut_off else reply.message.text.strip()
    if not job.items:
        return text
    try:
        answers = json.loads(text)["answers"]
    except (ValueError, LookupError, TypeError):
        return ""
    listed = answers if isinstance(answers, list) else []
    whole = (each for each in listed if isinstance(each, str) and len(each) < job.item_length)
    return "\n".join(" ".join(each.split()) for each in whole if re.match(job.item_form, each))


def _schema(job: Patch) -> dict[str, Any]:
    """Left free, a small model fills the list with empty strings."""
    limits: dict[str, Any] = {"minLength": 2, "maxLength": job.item_length}
    limits |= {"pattern": job.item_form} if job.item_form else {}
    item = {"type": "string"} | ({"enum": list(job.choices)} if job.choices else limits)
    answers = {"type": "array", "items": item, "minItems": job.items, "maxItems": job.items}
    shape = {"type": "object", "properties": {"answers": answers}, "required": ["answers"]}
    return shape | {"additionalProperties": False}


def _fixed(run: Run, criteria: Sequence[Criterion], text: str) -> tuple[list[Spec], str]:
    rules = leaves([criterion.spec for criterion in criteria if criterion.kind == "rule"])
    return rules, fix_text(rules, text)[0] if run.settings.exact_fixes else text


def _merit(run: Run, criteria: Sequence[Criterion], text: str) -> float:
    rules, fixed = _fixed(run, criteria, text)
    findings = [apply_rule(rule, fixed) for rule in rules]
    return sum(2 if finding.passed else finding.closeness for finding in findings)
