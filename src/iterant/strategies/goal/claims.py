"""The two tools that end a goal, and the reading of their arguments."""

import json
from typing import Any

from iterant.models.base import ToolCall, ToolSpec
from iterant.outcome import Completion

_TEXTS = {"type": "array", "items": {"type": "string"}}

COMPLETE = ToolSpec(
    "mark_goal_complete",
    "Say that the goal is reached, and hand over the result.",
    {
        "type": "object",
        "properties": {
            "summary": {"type": "string", "description": "What was done."},
            "result_content": {
                "type": "string",
                "description": "The whole answer or result itself. The user gets only this.",
            },
            "confidence": {
                "type": "number",
                "minimum": 0,
                "maximum": 1,
                "description": "How likely it is that the goal is fully reached, from 0 to 1.",
            },
            "tasks_completed": _TEXTS,
            "remaining_issues": _TEXTS,
        },
        "required": ["summary", "result_content", "confidence"],
    },
)
GIVE_UP = ToolSpec(
    "give_up",
    "End the work because the goal cannot be reached, and say why.",
    {"type": "object", "properties": {"reason": {"type": "string"}}, "required": ["reason"]},
)
ENDINGS = (COMPLETE.name, GIVE_UP.name)


def read_completion(call: ToolCall) -> Completion:
    """Raises ValueError, worded for the model. Nothing is defaulted, clamped or cut."""
    if call.problem:
        raise ValueError(call.problem)
    given = {name: value for name, value in call.arguments.items() if value is not None}
    if isinstance(given.get("result_content"), dict | list | int | float):  # a result that is data
        given["result_content"] = json.dumps(given["result_content"], ensure_ascii=False)
    if problems := _problems(given):
        raise ValueError("; ".join(problems) + ".")
    return Completion(
        summary=given["summary"],
        result_content=given.get("result_content", ""),
        confidence=float(given["confidence"]),
        tasks_completed=given.get("tasks_completed", []),
        remaining_issues=given.get("remaining_issues", []),
    )


def as_confidence(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if 0 <= value <= 1 else None


def _problems(given: dict[str, Any]) -> list[str]:
    fields, problems = COMPLETE.parameters["properties"], []
    if "confidence" not in given:
        problems.append("confidence is missing: give a number from 0 to 1")
    elif as_confidence(given["confidence"]) is None:
        shown = json.dumps(given["confidence"])[:40]
        problems.append(f"confidence must be a number from 0 to 1, not {shown}")
    if not isinstance(given.get("summary"), str) or not given["summary"].strip():
        problems.append("summary must be text that says what was done")
    for name in ("tasks_completed", "remaining_issues"):
        items = given.get(name, [])
        if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
            problems.append(f"{name} must be a list of strings")
    if unknown := sorted(given.keys() - fields.keys()):
        problems.append(f"there is no field {unknown[0]!r}: use {', '.join(fields)}")
    return problems
