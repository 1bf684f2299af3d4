"""The shapes of a plan and a reflection, and reading whatever a model makes of them."""

from collections.abc import Sequence
from typing import Any, Literal

from iterant.events import PlanTask, Reflected
from iterant.models.base import Reply
from iterant.models.replies import list_items, read_json
from iterant.strategies.goal.claims import as_confidence
from iterant.strategies.goal.prompts import gist

LONGEST_NOTE = 400  # characters; notes come back in every later prompt
LONGEST_TASK = 240
MOST_NOTES = 5
_TEXTS = {"type": "array", "items": {"type": "string"}}
_NUMBERS = {"type": "array", "items": {"type": "integer"}}
_ACHIEVED: dict[str, Literal["yes", "partly"]] = {
    **dict.fromkeys(("yes", "true", "achieved"), "yes"),
    **dict.fromkeys(("partly", "partial", "partially"), "partly"),
}


def shape(**properties: dict[str, Any]) -> dict[str, Any]:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


PLAN = shape(tasks=_TEXTS)


def reflection_shape(*, with_result: bool) -> dict[str, Any]:
    return shape(
        progress={"type": "string"},
        achieved={"type": "string", "enum": ["yes", "partly", "no"]},
        confidence={"type": "number", "minimum": 0, "maximum": 1},
        insights=_TEXTS,
        challenges=_TEXTS,
        done_tasks=_NUMBERS,
        failed_tasks=_NUMBERS,
        new_tasks=_TEXTS,
        **({"result": {"type": "string"}} if with_result else {}),
    )


def read_plan(reply: Reply) -> list[PlanTask]:
    """Empty where the reply holds no list of tasks."""
    found = _json(reply)
    if isinstance(found, dict):
        lists = (value for value in found.values() if isinstance(value, list))
        found = found.get("tasks") or next(lists, None)
    return tasks(found) or tasks(list_items(reply))


def read_steps(reply: Reply, tools: Sequence[str]) -> tuple[list[tuple[str, str]], object]:
    """Tasks, each with a known tool, and the tool that is said to reach the goal."""
    found = _json(reply)
    given = found if isinstance(found, dict) else {"steps": found}
    steps = [
        (gist(str(step.get("task") or ""), LONGEST_TASK) or f"Call {step['tool']}", step["tool"])
        for step in (given["steps"] if isinstance(given.get("steps"), list) else ())
        if isinstance(step, dict) and step.get("tool") in tools
    ]
    return steps, given.get("final_tool")


def read_fields(reply: Reply) -> dict[str, Any]:
    """A reflection in prose is still worth passing on, but it decides nothing."""
    found = _json(reply)
    if isinstance(found, dict) and found.keys() & {"progress", "achieved", "insights"}:
        return found
    return {"progress": reply.message.text}


def reflection(number: int, fields: dict[str, Any]) -> Reflected:
    return Reflected(
        iteration=number,
        progress=gist(" ".join(notes(fields.get("progress"))), 2 * LONGEST_NOTE),
        achieved=_ACHIEVED.get(str(fields.get("achieved")).strip().lower(), "no"),
        confidence=as_confidence(fields.get("confidence")),
        insights=[gist(n, LONGEST_NOTE) for n in notes(fields.get("insights"))[:MOST_NOTES]],
        challenges=[gist(n, LONGEST_NOTE) for n in notes(fields.get("challenges"))[:MOST_NOTES]],
    )


def tasks(value: object) -> list[PlanTask]:
    if not isinstance(value, list):
        return []
    return [PlanTask(gist(text, LONGEST_TASK), "pending") for text in notes(value)]


def numbers(value: object) -> list[int]:
    return [item for item in value if type(item) is int] if isinstance(value, list) else []


def notes(value: object) -> list[str]:
    """The texts in a list. An object in it stands for its longest text."""
    texts = []
    for item in value if isinstance(value, list) else [value]:
        parts = item.values() if isinstance(item, dict) else [item]
        texts.append(max((p.strip() for p in parts if isinstance(p, str)), key=len, default=""))
    return list(filter(None, texts))


def _json(reply: Reply) -> Any:
    try:
        return read_json(reply)
    except ValueError:
        return None
