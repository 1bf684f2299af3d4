"""What a run's report says. The terminal, the JSON, the page and the Markdown only lay it out."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from iterant.fronts import verdict
from iterant.outcome import CriterionResult, Outcome, StopDetail, TaskOutcome, Usage
from iterant.store.runs import Record

_PROOFS = {"checks": "a failing check now passes", "new_tests": "a new test failed before"}
_UNDER_WAY = {"running": "still running", "waiting": "waiting for the open agent"}


@dataclass(frozen=True)
class Need:
    """Something that needs the user."""

    kind: Literal["stopped", "blocked", "failed", "skipped", "warning", "proposed"]
    text: str
    task: str = ""  # the title of the task that it is about
    run: str | None = None  # of that task
    commands: dict[str, str] = field(default_factory=dict)  # by what each is for


@dataclass(frozen=True)
class Row:
    """A task, in words."""

    title: str
    status: str
    proof: str
    warnings: int
    cost: str
    commit: str
    run: str | None


@dataclass(frozen=True)
class Report:
    run: str
    summary: str
    needs: list[Need]
    tasks: list[Row]
    criteria: list[CriterionResult]
    totals: dict[str, str]


def describe(outcome: Outcome, record: Record) -> Report:
    """`record` is the stored run, which may not have ended."""
    status = record.status
    return Report(
        outcome.run,
        _summary(outcome, status),
        list(_needs(outcome, status, StopDetail.of(record.outcome))),
        [_row(task) for task in outcome.tasks],
        outcome.criteria,
        {name: value for name, value in _totals(outcome).items() if value},
    )


def as_json(outcome: Outcome, record: Record) -> dict[str, Any]:
    """What a plan's report adds to its outcome's document."""
    if outcome.strategy != "plan":
        return {}
    return {"needs": [asdict(need) for need in describe(outcome, record).needs]}


def _summary(outcome: Outcome, status: str) -> str:
    tasks = outcome.tasks
    done = f"{sum(task.status == 'done' for task in tasks)} of {len(tasks)} tasks done. "
    if status != "done":
        ending = f"Not done: {_UNDER_WAY.get(status, status.replace('_', ' '))}."
    elif outcome.verified:
        ending = "Verified by executed checks."
    elif tasks and not outcome.criteria:
        worked = [task for task in tasks if task.run]
        ending = f"Not verified: {_doubts(worked) if worked else 'all were ticked before'}."
    else:
        ending = f"Done, but not verified: {verdict.why_unverified(outcome)}."
    return done * bool(tasks) + ending


def _doubts(tasks: Sequence[TaskOutcome]) -> str:
    unverified = [task for task in tasks if not task.verified]
    differ = sum(any(w.kind == "commit_differs" for w in task.warnings) for task in unverified)
    counts = {
        "lacked the evidence of a check": len(unverified) - differ,
        "had a commit that is not what was checked": differ,
    }
    return ", and ".join(f"{count} {why}" for why, count in counts.items() if count)


def _needs(outcome: Outcome, status: str, stop: StopDetail) -> Iterator[Need]:
    tasks, go_on = outcome.tasks, {"To go on": f"iterant resume {outcome.run}"}
    if status == "interrupted":
        yield Need("stopped", "Its process died.", commands=go_on)
    elif status not in ("done", *_UNDER_WAY) and not _tasks_explain(outcome):
        command = f"iterant resume {outcome.run} {stop.flags}".strip()
        yield Need("stopped", outcome.reason, commands={"To go on": command})
    yield from (_set_aside(task, "blocked") for task in tasks if task.status == "blocked")
    yield from (_set_aside(task, "failed") for task in tasks if task.status == "failed")
    yield from (Need("skipped", t.reason, t.title) for t in tasks if t.status == "skipped")
    yield from (Need("warning", each.text) for each in outcome.warnings)
    for task in tasks:
        yield from (Need("warning", each.text, task.title, task.run) for each in task.warnings)
    yield from (Need("proposed", title) for title in outcome.proposed)


def _tasks_explain(outcome: Outcome) -> bool:
    """Whether a plan came to its end, and is short of done only for the tasks set aside."""
    statuses = {task.status for task in outcome.tasks}
    ended = outcome.status in ("stuck", "needs_input") and not statuses & {"pending", "started"}
    return ended and bool(statuses - {"done"})


def _set_aside(task: TaskOutcome, kind: Literal["blocked", "failed"]) -> Need:
    again = "To answer" if kind == "blocked" else "To try again"
    commands = {"To restore its work": task.restore} if task.restore else {}
    commands = {again: f'iterant resume {task.run} --answer "…"'} | commands
    return Need(kind, task.reason, task.title, task.run, commands)


def _row(task: TaskOutcome) -> Row:
    cost = _cost(task.usage) or _tokens(task.usage, " tokens")
    commit = (task.commit or "")[:8]
    return Row(task.title, task.status, _proof(task), len(task.warnings), cost, commit, task.run)


def _proof(task: TaskOutcome) -> str:
    if task.status != "done":
        return ""
    if not task.run:
        return "ticked before"
    if task.verified:
        return f"verified: {_PROOFS[task.proof] if task.proof else 'only that nothing broke'}"
    return "judged" if _any_judged(task.criteria) else "not verified"


def _any_judged(criteria: Sequence[CriterionResult]) -> bool:
    return any(each.basis == "judged" for each in criteria)


def _totals(outcome: Outcome) -> dict[str, str]:
    commits, files = sum(bool(task.commit) for task in outcome.tasks), len(outcome.changed_files)
    return {
        "Metric": f"{outcome.metric.name}, {outcome.metric.describe()}" if outcome.metric else "",
        "Iterations": str(outcome.iterations),
        "Tokens": _tokens(outcome.usage),
        "Cost": _cost(outcome.usage),
        "Files changed": f"{files:,}" if files else "",
        "Commits": str(commits or ""),
        "Branch": f"{outcome.branch} at {outcome.commit[:8]}"
        if outcome.branch and outcome.commit
        else "",
    }


def _cost(usage: Usage) -> str:
    return f"${usage.cost:.{4 if usage.cost < 1 else 2}f}" if usage.cost else ""


def _tokens(usage: Usage, unit: str = "") -> str:
    count = usage.input_tokens + usage.output_tokens
    return f"{'about ' * usage.estimated}{count:,}{unit}" if count else ""
