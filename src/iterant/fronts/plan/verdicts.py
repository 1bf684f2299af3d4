"""What the end of a task's run means for the task."""

from iterant import events, plans
from iterant.engine import codec
from iterant.fronts.verdict import has_warning
from iterant.outcome import Outcome, StopDetail, TaskOutcome, TaskStatus
from iterant.store.runs import Record, Store
from iterant.wording import one_line

FAILED = ("max_iterations", "stuck", "gave_up", "timeout", "budget")
NOTHING_SHOWN = (
    "No file changed, and no check of its own shows that it was done already. "
    "If it was, tick it yourself, or name a judge with --judge."
)


def verdict(
    task: plans.Task, outcome: Outcome, status: TaskStatus, reason: str = ""
) -> TaskOutcome:
    return TaskOutcome(
        id=task.id,
        title=task.title,
        status=status,
        run=outcome.run,
        reason=reason,
        verified=outcome.verified,
        proof=outcome.proof,
        iterations=outcome.iterations,
        criteria=outcome.criteria,
        # Guidance that one task did not take goes to the next.
        warnings=[each for each in outcome.warnings if each.kind != "unused_guidance"],
        usage=outcome.usage,
    )


def is_blocked(record: Record) -> bool:
    detail = StopDetail.of(record.outcome)
    return record.status == "needs_input" and (detail.from_worker or detail.from_judge)


def stands(record: Record) -> bool:
    """Whether the run is not to be resumed. One that is out of budget may have been given more."""
    return is_blocked(record) or (record.status in ("done", *FAILED) and record.status != "budget")


def why_it_failed(store: Store, outcome: Outcome, detail: StopDetail) -> str:
    """With what its last attempt failed, which may since have been rolled back."""
    entries = store.entries(outcome.run, kind="event")
    tried = [e.data for e in entries if e.data["event"] == "Evaluated" and e.data["iteration"]]
    results = codec.load(events.Evaluated, tried[-1]).criteria if tried else []
    if all(each.passed for each in results):  # a judge was asked afterwards
        results = outcome.criteria if outcome.iterations else []
    failing = "; ".join(f"{each.text} ({each.evidence})" for each in results if not each.passed)
    why = detail.cause or outcome.reason
    if outcome.status == "max_iterations":
        why = f"It was not done within the limit of {outcome.max_iterations} (--max)."
    if not failing and has_warning(outcome, "cut_short"):
        why += " Its checks pass, but its work was cut short."
    return why + (failing and f" The last attempt failed: {one_line(failing, 500)}.")
