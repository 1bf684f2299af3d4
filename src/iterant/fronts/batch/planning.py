"""Before anything is paid for: reading the tasks, and finding which have work left."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from iterant.api import history
from iterant.errors import UsageError
from iterant.fronts.batch.defaults import TaskDefaults, digest
from iterant.fronts.batch.plan import Item, Plan, Result
from iterant.fronts.batch.tasks import Task
from iterant.outcome import Outcome, Usage
from iterant.store.runs import Record

_GO_ON = ("error", "cancelled", "needs_input", *history.UNDER_WAY)
_ENDED_BY = {
    **dict.fromkeys(("max_iterations", "stuck", "gave_up"), ("max_iterations",)),
    "budget": ("token_budget", "max_cost"),
    "timeout": ("timeout",),
}


async def breathe(position: int) -> None:
    """Let Ctrl-C, and whatever else shares the event loop, in on a long sheet."""
    if position % 500 == 0:
        await asyncio.sleep(0)


async def fill(
    plan: Plan, tasks: Iterable[Task], shared: Callable[[str], TaskDefaults], name: str
) -> list[Task]:
    """Returns the first good task of each strategy. `name` is what errors call the sheet."""
    samples: dict[str, Task] = {}
    first_bad: Task | None = None
    unchecked, first_unchecked = 0, ""
    for position, given in enumerate(tasks, 1):
        await breathe(position)
        task = _examined(plan, given, shared)
        if task.problem:
            first_bad = first_bad or task
            plan.add(Item(position, digest("bad row", position), task))
            continue
        common = shared(task.strategy)
        if task.strategy == "iterate" and not task.criteria and not common.has_criteria:
            unchecked, first_unchecked = unchecked + 1, first_unchecked or task.place
        samples.setdefault(task.strategy, task)
        content = digest(common.meaning, task.text, task.criteria)
        # Without an id a row is known by its content, so that rows can be put in above it.
        identity = plan.count_content(content) if task.id is None else str(task.id)
        plan.add(Item(position, digest(content, identity), task))
    if unchecked:
        others = f" (nor have {unchecked - 1:,} more)" * (unchecked > 1)
        raise UsageError(
            f"{name}, {first_unchecked} has no criteria{others}; fill in `criteria`, "
            "give --criterion, --check or --schema for all rows, or use the strategy ask."
        )
    if not samples and first_bad:
        raise UsageError(f"No row can be run. {name}, {first_bad.place}: {first_bad.problem}")
    if not samples:
        raise UsageError(f"{name} holds no tasks; add some.")
    return list(samples.values())


def _examined(plan: Plan, task: Task, shared: Callable[[str], TaskDefaults]) -> Task:
    if task.id is not None and (other := plan.place_of(task.id)):
        problem = f"Its id {task.id!r:.60} is also that of {other}; give each row its own."
        return replace(task, id=None, problem=problem)
    if task.problem:
        return task
    common = shared(task.strategy)
    try:
        common.examine(task)
    except UsageError as error:
        return replace(task, problem=str(error))
    return task


def has_work_left(item: Item, record: Record | None, limits: Mapping[str, float]) -> bool:
    """An ending short of done stands, until the limit that bears on it is raised."""
    if record is None and item.result is None:
        return True
    # A run that was pruned has left only its result, which holds one of its limits.
    old: Mapping[str, Any] = record.settings if record else item.result or {}
    status = record.status if record else old["status"]
    raised = (limits.get(n, 0) > old[n] for n in _ENDED_BY.get(status, ()) if old.get(n))
    return status in _GO_ON or any(raised)


def result_of(item: Item, outcome: Outcome, workspace: object = None) -> Result:
    place = {"workspace": str(workspace)} if workspace else {}
    return {"id": item.id, **outcome.to_dict(), **place, "fingerprint": item.fingerprint}


def refusal(item: Item, problem: str) -> Result:
    """The result of a task that could not be started. It has no run."""
    outcome = Outcome(
        run="",
        strategy=item.task.strategy,
        status="error",
        verified=False,
        result="",
        iterations=0,
        criteria=[],
        usage=Usage(),
        reason=problem,
    )
    return result_of(item, outcome) | {"run": None}
