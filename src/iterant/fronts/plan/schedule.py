"""Where each task stands, which are tried again, and how a pass ends. All of it is pure."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from iterant import plans
from iterant.engine.commands import YES
from iterant.engine.state import Stop
from iterant.fronts.plan import assignment, preview
from iterant.fronts.plan.state import PlanState
from iterant.outcome import StopDetail, TaskOutcome
from iterant.wording import one_line, some


def standing(plan: plans.Plan, state: PlanState, unticked: Collection[str]) -> list[TaskOutcome]:
    """The file says what is done, though those in `unticked` may be done with no tick."""
    found: dict[str, TaskOutcome] = {}
    titles = {task.id: task.title for task in plan.tasks}
    for task in plan.tasks:
        each = state.tasks.get(task.id) or preview.listed(task)
        if task.done != (each.status == "done") and (task.done or task.id not in unticked):
            each = preview.listed(task)
        unmet = [
            titles[name]
            for name in task.depends_on
            if name not in found or found[name].status in ("failed", "blocked", "skipped")
        ]
        if unmet and each.status == "pending":
            reason = f"It depends on what is not done: {one_line(some(unmet), 300)}."
            each = replace(each, status="skipped", reason=reason)
        if not task.skip:
            found[task.id] = each
    return list(found.values())


def reopen(
    state: PlanState, answer: str | None, addressee: str | None, *, anew: bool
) -> str | None:
    """Have the answered tasks tried again, and `anew` all that were set aside.

    `addressee` is the run of the one task that the answer is for. Returns it if nothing took it.
    """
    if answer and state.asked and YES.fullmatch(answer):
        state.confirmed += state.asked
        answer = None
    left, state.asked = answer, []
    for name, task in list(state.tasks.items()):
        answered = task.run == addressee if addressee else task.status == "blocked" and answer
        if task.status in ("failed", "blocked") and (answered or (anew and not addressee)):
            state.retries[name] = assignment.retry_note(task, answer if answered else None)
            state.tasks[name] = replace(task, status="pending")
            left = None if answered else left
    return left


def ending(tasks: Sequence[TaskOutcome]) -> Stop | None:
    """For a pass that has come to its end."""
    if not (left := [task for task in tasks if task.status != "done"]):
        return None
    count = f"{len(left)} of {len(tasks)} tasks {'is' if len(left) == 1 else 'are'} not done"
    if blocked := [task for task in left if task.status == "blocked"]:
        asks = " ".join(f'"{one_line(t.title, 80)}" asks: {t.reason}' for t in blocked[:3])
        reason = f"{count}. {asks}"
        return Stop("needs_input", reason, detail=StopDetail(reason, from_worker=True))
    first = left[0]
    return Stop("stuck", f'{count}. "{one_line(first.title, 80)}" {first.status}: {first.reason}')
