"""A plan before any work: its tasks, and what would show each to be done."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from iterant import plans
from iterant.checks.base import Criterion
from iterant.checks.criteria import basis, is_holdout
from iterant.fronts.plan import assignment
from iterant.outcome import CriterionResult, Outcome, RunWarning, TaskOutcome, Usage
from iterant.wording import one_line


def listed(task: plans.Task) -> TaskOutcome:
    """A task that has had no run."""
    return TaskOutcome(id=task.id, title=task.title, status="done" if task.done else "pending")


def warnings(plan: plans.Plan, shared: Sequence[Criterion], root: Path) -> list[RunWarning]:
    found = [RunWarning("plan_file", text) for text in plan.warnings]
    if any(basis(each) == "executed" for each in shared):
        return found
    waiting = [task for task in plan.tasks if not (task.done or task.skip)]
    unchecked = sum(
        not assignment.commands_in(assignment.own_criteria(task, shared, root)) for task in waiting
    )
    if unchecked:
        which = "This plan" if unchecked == len(waiting) else f"{unchecked} of its tasks"
        text = (
            f"{which} cannot be verified, for want of a check: only a judge's reading of the "
            "files can tick a box. Add --check, or validation commands to the file."
        )
        found.append(RunWarning("unverifiable", text))
    return found


def dry_run(plan: plans.Plan, given: Sequence[Criterion], root: Path) -> Outcome:
    """Its `result` is the listing, and each criterion's `evidence` says what it becomes."""
    shared, tasks = assignment.shared_criteria(given, plan), []
    numbers = {task.id: task.number for task in plan.tasks}
    lines = [f"{one_line(plan.title)}: {len(plan.tasks)} task{'s' * (len(plan.tasks) != 1)}"]
    for task in plan.tasks:
        criteria = [] if task.done or task.skip else _criteria(task, shared, root)
        after = ", ".join(str(numbers[each]) for each in task.depends_on)
        note = f" (left out: {task.skip})" if task.skip else after and f" (after {after})"
        lines.append(f"{task.number:>3}. [{'x' if task.done else ' '}] {_flat(task.title)}{note}")
        lines += [f"         {_flat(each.text)} → {_flat(each.evidence)}" for each in criteria]
        if not task.skip:
            tasks.append(replace(listed(task), criteria=criteria))
    every = [CriterionResult(each.text, False, basis(each), "not run") for each in shared]
    if shown := [f"  {_flat(each.text)}{' (hidden)' * is_holdout(each)}" for each in shared]:
        lines += ["", "Every task must meet:", *shown]
    if commands := plans.named_commands(plan):
        lines += ["", "The file names these commands, which run once you confirm them:"]
        lines += [f"  $ {command}" for command in commands]
    return Outcome(
        run="",
        strategy="plan",
        status="cancelled",
        verified=False,
        result="\n".join(lines),
        iterations=0,
        criteria=every,
        usage=Usage(),
        reason="This was a dry run, so nothing was started.",
        warnings=warnings(plan, shared, root),
        tasks=tasks,
    )


def _criteria(task: plans.Task, shared: Sequence[Criterion], root: Path) -> list[CriterionResult]:
    found = []
    for reading in assignment.readings(task, shared, root):
        commands = " and ".join(f"`{command}`" for command in reading.commands)
        if reading.kind == "judged":
            lacks = f", as no check covers {' or '.join(reading.lacks)}" if reading.lacks else ""
            found.append(CriterionResult(reading.text, False, "judged", f"judged{lacks}"))
        else:
            how = "runs" if reading.kind == "command" else "covered by"
            found.append(CriterionResult(reading.text, False, "executed", f"{how} {commands}"))
    return found or ([] if shared else [CriterionResult("its words", False, "judged", "judged")])


def _flat(text: str) -> str:
    return " ".join(text.split())
