"""Plans and reflections: their shapes, reading whatever a model makes of them, and revising."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, Literal

from iterant.events import PlanTask, Reflected
from iterant.models.base import Reply
from iterant.models.replies import list_items, read_json
from iterant.strategies.goal.completion import as_confidence
from iterant.wording import one_line

MOST_TASKS = 20  # still to do
MOST_OVER = 10  # kept in a plan that is made again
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
_VERDICT = {"type": "string", "enum": ["yes", "partly", "no"]}
BRIEF_REFLECTION = shape(progress={"type": "string"}, achieved=_VERDICT, done_tasks=_NUMBERS)


def reflection_shape(*, with_result: bool) -> dict[str, Any]:
    return shape(
        progress={"type": "string"},
        achieved=_VERDICT,
        confidence={"type": "number", "minimum": 0, "maximum": 1},
        insights=_TEXTS,
        challenges=_TEXTS,
        done_tasks=_NUMBERS,
        failed_tasks=_NUMBERS,
        new_tasks=_TEXTS,
        **({"result": {"type": "string"}} if with_result else {}),
    )


def current(plan: Sequence[PlanTask]) -> PlanTask | None:
    return next((task for task in plan if task.state == "active"), None)


def revised(
    plan: Sequence[PlanTask],
    *,
    done: Collection[int] = (),
    failed: Collection[int] = (),
    remaining: Sequence[PlanTask] = (),
) -> list[PlanTask]:
    """Tasks are numbered from 1. Any in `remaining` take the place of those still open."""
    tasks = [
        replace(task, state="done" if number in done else "failed")
        if number in done or number in failed
        else task
        for number, task in enumerate(plan, 1)
    ]
    still_open = [task for task in tasks if task.state in ("pending", "active")]
    if remaining and [task.text for task in remaining] != [task.text for task in still_open]:
        over = [task for task in tasks if task not in still_open]
        tasks = [*over[-MOST_OVER:], *remaining[:MOST_TASKS]]
    first = next((at for at, task in enumerate(tasks) if task.state in ("pending", "active")), None)
    return [replace(task, state="active") if at == first else task for at, task in enumerate(tasks)]


def read_plan(reply: Reply) -> list[PlanTask]:
    """Empty where the reply holds no list of tasks."""
    found = json_of(reply)
    if isinstance(found, dict):
        lists = (value for value in found.values() if isinstance(value, list))
        found = found.get("tasks") or next(lists, None)
    return tasks(found) or tasks(list_items(reply))


def read_fields(reply: Reply) -> dict[str, Any]:
    """A reflection in prose is still worth passing on, but it decides nothing."""
    found = json_of(reply)
    if isinstance(found, dict) and found.keys() & {"progress", "achieved", "insights"}:
        return found
    return {"progress": reply.message.text}


def reflection(number: int, fields: dict[str, Any]) -> Reflected:
    return Reflected(
        iteration=number,
        progress=one_line(" ".join(notes(fields.get("progress"))), 2 * LONGEST_NOTE),
        achieved=_ACHIEVED.get(str(fields.get("achieved")).strip().lower(), "no"),
        confidence=as_confidence(fields.get("confidence")),
        insights=[one_line(n, LONGEST_NOTE) for n in notes(fields.get("insights"))[:MOST_NOTES]],
        challenges=[
            one_line(n, LONGEST_NOTE) for n in notes(fields.get("challenges"))[:MOST_NOTES]
        ],
    )


def tasks(value: object) -> list[PlanTask]:
    if not isinstance(value, list):
        return []
    return [PlanTask(one_line(text, LONGEST_TASK), "pending") for text in notes(value)]


def numbers(value: object) -> list[int]:
    return [item for item in value if type(item) is int] if isinstance(value, list) else []


def notes(value: object) -> list[str]:
    """The texts in a list. An object in it stands for its longest text."""
    texts = []
    for item in value if isinstance(value, list) else [value]:
        parts = item.values() if isinstance(item, dict) else [item]
        texts.append(max((p.strip() for p in parts if isinstance(p, str)), key=len, default=""))
    return list(filter(None, texts))


def json_of(reply: Reply) -> Any:
    try:
        return read_json(reply)
    except ValueError:
        return None
