"""What the reader of the page may do with a run, as it stands."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from iterant.api.request import limits_to_pass
from iterant.options import LIMITS, STRATEGIES
from iterant.outcome import StopDetail
from iterant.registry import worker_kind
from iterant.store.runs import Record

CANCELLABLE = ("queued", "running", "interrupted", "needs_input", "waiting")


@dataclass(frozen=True)
class Limit:
    name: str
    now: float | None
    offered: float | None  # where the run cannot go on unless this is raised
    most: float | None


@dataclass(frozen=True)
class Resume:
    asks: bool  # what is typed answers a question; otherwise it is guidance
    answers: Sequence[str] = ()
    limits: Sequence[Limit] = ()  # those that can be raised


@dataclass(frozen=True)
class NextSteps:
    cancel: bool = False
    steer: bool = False
    resume: Resume | None = None
    why_not: str = ""  # why a run that ended short has no `resume`


def next_steps(record: Record, status: str, ceilings: Mapping[str, float]) -> NextSteps:
    """`status` is the record's, or `queued`. `ceilings` are the server's, for this reader."""
    cancel = status in CANCELLABLE
    if status in ("done", "queued", "running", "waiting"):
        return NextSteps(cancel, steer=status in ("running", "waiting"))
    if record.plan:  # it goes on from a terminal, with the commands in its report
        return NextSteps(cancel)
    if elsewhere := _only_elsewhere(record):
        return NextSteps(cancel, why_not=elsewhere)
    reached, limits = _reached(record), []
    for name in LIMITS:
        now, most = record.settings.get(name), ceilings.get(name, math.inf)
        if name == "max_iterations":
            most = min(most, STRATEGIES[record.strategy].most_iterations or math.inf)
        if most > reached.get(name, now or 0):
            offered = min(_doubled(name, reached[name]), most) if name in reached else None
            limits.append(Limit(name, now, offered, None if most == math.inf else most))
    if reached and not any(limit.offered for limit in limits):
        why = "The run cannot go further here, as that is the most that this server allows."
        return NextSteps(cancel, why_not=why)
    asks = status == "needs_input"
    answers = StopDetail.of(record.outcome).answers if asks else ()
    return NextSteps(cancel, resume=Resume(asks, answers, limits))


def _doubled(name: str, reached: float) -> float:
    """What was spent is no round number, so twice that is given to two figures."""
    return float(f"{2 * reached:.2g}") if name in ("token_budget", "max_cost") else 2 * reached


def _reached(record: Record) -> dict[str, float]:
    """The limits of which one must be raised, each with the value to pass."""
    limit = record.settings["max_iterations"]
    if record.status == "stuck" and (record.outcome or {}).get("iterations", 0) >= limit:
        return {"max_iterations": limit}
    return limits_to_pass(record)


def _only_elsewhere(record: Record) -> str:
    settings = record.settings
    if worker_kind(settings.get("agent")).attended:
        return "It can be resumed only by the agent that was doing the work."
    functions = any(criterion["kind"] == "function" for criterion in settings["criteria"])
    if functions or settings.get("model_objects") or settings.get("tools"):
        return "It was given Python objects, so it can be resumed only from Python."
    return ""
