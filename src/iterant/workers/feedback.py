"""Criteria and failures, in the words that the work is given."""

import json
from collections.abc import Sequence

from iterant.checks.base import Criterion, Evaluation
from iterant.checks.criteria import is_holdout, reply_schema
from iterant.engine.objective import Attempt


def requirements(criteria: Sequence[Criterion]) -> str:
    """Empty where there is nothing that the work could act on."""
    lines = [f"- {_worded(c)}" for c in criteria if not is_holdout(c) and c.meaning != "a lambda"]
    if (schema := reply_schema(criteria)) and schema.keys() - {"type"}:
        lines.append(f"- fits this JSON Schema: {json.dumps(schema, ensure_ascii=False)}")
    return "\n".join(["Requirements:", *lines]) if lines else ""


def what_failed(attempt: Attempt, failures: Sequence[tuple[Criterion, Evaluation]]) -> str:
    objections = filter(None, [attempt.flaw, attempt.lacks])
    lines = [f"- It could not be accepted: {objection}." for objection in objections]
    for criterion, found in failures:
        subject = "" if is_holdout(criterion) else f"{_worded(criterion)}: "
        cause = found.cause and f"The cause: {found.cause.rstrip('.')}. "
        risk = f" Take care not to break: {'; '.join(found.at_risk)}." if found.at_risk else ""
        lines.append(f"- {subject}{found.evidence.rstrip('.')}. {cause}{found.fix}".rstrip() + risk)
        lines += [f"  {line}" for line in found.detail.splitlines()]
    if attempt.blocked:
        lines.append(f"- Changes to protected files were undone: {', '.join(attempt.blocked)}.")
    return "\n".join(lines)


def listed(title: str, items: Sequence[str]) -> str:
    return "\n".join([title, *(f"- {item}" for item in items)]) if items else ""


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def guidance(answers: Sequence[str]) -> str:
    return "\n".join(f"Guidance from the user: {answer}" for answer in answers)


def _worded(criterion: Criterion) -> str:
    if criterion.kind == "command":
        return f"passes the check `{criterion.spec['command']}`"
    if criterion.kind == "sources":
        return f"{criterion.text} ({criterion.meaning})"
    return criterion.text
