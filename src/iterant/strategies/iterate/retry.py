"""How to try again: which move comes next, which worker makes it, and when to give up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import pairwise
from typing import ClassVar

from iterant.checks.base import Criterion
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.strategies.iterate.diagnosis import Cause
from iterant.workers.base import Brief, Worker
from iterant.workers.text import TextWorker
from iterant.workers.tool_worker import ToolWorker

STREAK = 3
MUCH_THE_SAME = 0.8
SAME_IN_OTHER_WORDS = 0.5  # a judge never words one complaint the same way twice
COMPARED_WORDS = 2000  # the comparison is quadratic


@dataclass(frozen=True)
class Trace:
    """What is remembered of an attempt to tell whether the loop is going anywhere."""

    move: str
    substance: str  # its changes to files where it made any, or else its text
    evidence: list[str | None]  # for each criterion; None where it passed
    gained: bool  # it scored above every attempt before it
    moved: bool = False  # no count could rank it, and it changed the files in a new way
    causes: list[Cause | None] = field(default_factory=list)  # for each criterion


@dataclass(frozen=True)
class RetryPolicy:
    run: Run
    workspace: Workspace

    moves: ClassVar[Mapping[str, str]] = {
        "first": "Full task execution",
        "repair": "Targeted repair",
        "fresh": "Fresh draft",
        "resample": "Warmer sample",
    }
    # Each retry that gains nothing advances one place.
    order: ClassVar[Sequence[str]] = ("repair", "fresh", "repair", "resample")
    hands_over: ClassVar[bool] = True  # see `Brief`
    retries_before_fixes: ClassVar[bool] = True  # those that can change meaning or layout

    def next_move(self, brief: Brief, traces: Sequence[Trace]) -> str:
        if brief.last is None:
            return "first"
        chosen = self.run.settings.retry
        return self.best_retry(brief, traces) if chosen == "auto" else chosen

    def best_retry(self, brief: Brief, traces: Sequence[Trace]) -> str:
        return self.order[brief.setbacks % len(self.order)]

    def temperature(self, move: str) -> float | None:
        """None leaves it to the model."""
        chosen = self.run.settings.temperature
        # A resample is the first prompt again, so only warmth can make it differ.
        return max(1.0, chosen or 0.0) if move == "resample" else chosen

    async def worker(self, brief: Brief) -> Worker:
        return (ToolWorker if self.workspace.tools.specs else TextWorker)(self.run, self.workspace)

    def stuck_on(self, traces: Sequence[Trace], criteria: Sequence[Criterion]) -> int | None:
        """The criterion that has failed three times running for the same cause, if there is one."""
        streak = traces[-STREAK:]
        if len(streak) < STREAK or any(trace.gained or trace.moved for trace in streak[1:]):
            return None
        if self.run.settings.retry == "auto" and len({trace.move for trace in streak[1:]}) == 1:
            return None
        if any(_likeness(a.substance, b.substance) < MUCH_THE_SAME for a, b in pairwise(streak)):
            return None
        for index, criterion in enumerate(criteria):
            found = [trace.evidence[index] for trace in streak if index < len(trace.evidence)]
            said = [evidence for evidence in found if evidence is not None]
            least = SAME_IN_OTHER_WORDS if criterion.kind == "judged" else 1.0
            if len(said) == STREAK and all(_likeness(a, b) >= least for a, b in pairwise(said)):
                return index
        return None


class _ExternalPolicy(RetryPolicy):
    async def worker(self, brief: Brief) -> Worker:
        worker: Worker = self.run.settings.worker.load()(self.run, self.workspace)
        return worker


async def policy_for(run: Run, workspace: Workspace) -> RetryPolicy:
    if run.settings.worker.external:
        return _ExternalPolicy(run, workspace)
    return (await run.profile()).adapt(RetryPolicy)(run, workspace)


def repeated_cause(traces: Sequence[Trace]) -> tuple[int, str] | None:
    """The criterion, and the cause, that three attempts running gained nothing on."""
    streak = traces[-STREAK:]
    if len(streak) < STREAK or any(trace.gained for trace in streak[1:]):
        return None
    for at, causes in enumerate(zip(*(trace.causes for trace in streak), strict=False)):
        if all(_has_same_cause(a, b, at) for a, b in pairwise(streak)):
            # One that refers back, as in "same as #1", says less out of its place.
            stated = [cause for cause in causes if cause]
            return at, max(stated, key=lambda cause: (not cause.repeated, len(cause.text))).text
    return None


def _has_same_cause(earlier: Trace, later: Trace, at: int) -> bool:
    """The wording is never compared: its author says so, or else the checks and the work do."""
    was, now = earlier.causes[at], later.causes[at]
    if not (was and now and was.symptom == now.symptom):
        return False
    if now.repeated is not None:
        return now.repeated
    if now.symptom:
        return now.shows_gain or not later.moved
    return _likeness(earlier.substance, later.substance) >= MUCH_THE_SAME


def has_substance(patch: str) -> bool:
    """Whether a patch changes more than white space."""
    lines = [line for line in patch.splitlines() if not line.startswith(("--- ", "+++ "))]
    old, new = (
        "".join("".join(each[1:].split()) for each in lines if each.startswith(sign))
        for sign in "-+"
    )
    return old != new or "GIT binary patch" in lines


def _likeness(a: str, b: str) -> float:
    if a == b:
        return 1.0
    words = a.split()[:COMPARED_WORDS], b.split()[:COMPARED_WORDS]
    return min(SequenceMatcher(None, *words, autojunk=False).ratio(), 0.999)
