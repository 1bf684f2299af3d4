"""The loop's decisions, as pure functions."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from iterant.events import PlanTask
from iterant.models.base import Message, ToolCall

LOWERED_TO = 0.8  # of the threshold that was set
MOST_TASKS = 20  # still to do
MOST_OVER = 10  # kept in a plan that is made again


def threshold(chosen: float, *, lowered: bool) -> float:
    # Unrounded, 0.8 would become a hair more than 0.64, and refuse a confidence of 0.64.
    return round(chosen * LOWERED_TO, 12) if lowered else chosen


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


def without_echoes(calls: Sequence[ToolCall], results: Sequence[Message]) -> list[Message]:
    """Errors without their own calls' arguments: "no a.txt" and "no b.txt" are one error."""
    plain = []
    for call, result in zip(calls, results, strict=True):
        text = result.text
        values = {str(value) for value in call.arguments.values()} if result.is_error else set()
        for value in sorted(values, key=len, reverse=True):
            if value and value in text:
                text = re.sub(rf"(?<![\w.]){re.escape(value)}(?!\w|\.\w)", "_" * 8, text)
        plain.append(replace(result, text=text))
    return plain


def latest(old: Sequence[str], new: Sequence[str], most: int) -> list[str]:
    return [*(text for text in old if text not in new), *dict.fromkeys(new)][-most:]
