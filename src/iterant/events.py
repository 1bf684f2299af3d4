"""What `on_event=` receives. Later releases may add events, and fields to these."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from iterant.outcome import Basis, CriterionResult, Outcome, Usage

__all__ = [
    "CheckPrinted",
    "CompletionDecided",
    "CriteriaStated",
    "Diagnosed",
    "Evaluated",
    "Event",
    "FilesChanged",
    "FilesPutBack",
    "IterationStarted",
    "LessonsRecalled",
    "Measured",
    "Notice",
    "PathDropped",
    "PathProposed",
    "PathReflected",
    "PathScored",
    "PlanTask",
    "Planned",
    "Progress",
    "Reflected",
    "Replied",
    "RolledBack",
    "RunEnded",
    "RunStarted",
    "StatedCriterion",
    "TextStreamed",
    "ThresholdLowered",
    "ToolCalled",
    "ToolReturned",
    "Waiting",
    "Working",
]


@dataclass(frozen=True, kw_only=True)
class Event:
    run: str = ""
    draft: int = 0  # from 1, where it is about one of several attempts on files made at once
    # The journal stores an event under its class name, so a released class keeps its name.
    stored: ClassVar[bool] = True


@dataclass(frozen=True, kw_only=True)
class RunStarted(Event):
    strategy: str
    task: str
    worker: str  # the model or the agent command
    workspace: str | None
    resumed: bool


@dataclass(frozen=True, kw_only=True)
class Notice(Event):
    text: str
    # Set where the model's service failed and the call is retried or falls back.
    outage: Literal["throttled", "failed"] | None = None


@dataclass(frozen=True, kw_only=True)
class Progress(Event):
    """A download or conversion, in bytes."""

    stored = False
    label: str
    done: int
    total: int | None


@dataclass(frozen=True)
class StatedCriterion:
    text: str
    basis: Basis
    meaning: str  # what the words became
    origin: str | None  # the words that it makes concrete, or that it is a part of
    final: bool = False  # it is run only once the others pass
    translated: bool = False  # a model put the words as this rule


@dataclass(frozen=True, kw_only=True)
class CriteriaStated(Event):
    criteria: list[StatedCriterion]
    inferred: bool


@dataclass(frozen=True, kw_only=True)
class IterationStarted(Event):
    iteration: int
    limit: int
    move: str = ""


@dataclass(frozen=True, kw_only=True)
class Working(Event):
    """Something slow has begun, such as a model call or a check."""

    stored = False
    activity: str


@dataclass(frozen=True, kw_only=True)
class Waiting(Event):
    """Nothing happens until an agent's usage limit resets."""

    reason: str
    until: float  # seconds since the epoch


@dataclass(frozen=True, kw_only=True)
class TextStreamed(Event):
    """The next piece of the work's text. A call that is tried again streams from its start."""

    stored = False
    text: str


@dataclass(frozen=True, kw_only=True)
class Replied(Event):
    purpose: str  # "work" for the work itself; else such as "judge"
    text: str
    usage: Usage  # of the whole run so far


@dataclass(frozen=True, kw_only=True)
class ToolCalled(Event):
    name: str
    arguments: dict[str, Any]
    id: str = field(default="", compare=False)  # its result has the same; calls may overlap


@dataclass(frozen=True, kw_only=True)
class ToolReturned(Event):
    name: str
    text: str
    is_error: bool
    id: str = field(default="", compare=False)


@dataclass(frozen=True, kw_only=True)
class FilesChanged(Event):
    paths: list[str]


@dataclass(frozen=True, kw_only=True)
class FilesPutBack(Event):
    """The work changed protected paths, and the changes were undone."""

    paths: list[str]


@dataclass(frozen=True, kw_only=True)
class Evaluated(Event):
    iteration: int  # 0 for the files as they were before the work
    criteria: list[CriterionResult]
    result: str = ""  # the attempt's text
    snapshot: str | None = None  # names the attempt's files, where the run has a workspace
    # For each of `criteria` that some tests fail, unless it is a holdout: [passed, all].
    tests: list[list[int] | None] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class RolledBack(Event):
    """The attempt was worse, so the run keeps an earlier one's files or text."""

    iteration: int
    to: int  # 0 for the files as they were before the work


@dataclass(frozen=True, kw_only=True)
class Diagnosed(Event):
    """Of the latest failure. What was not given is empty."""

    criterion: str  # a worker's may be about several, or none
    cause: str
    fix: str
    at_risk: list[str]  # criteria, or a worker's own words
    source: Literal["check", "judge", "worker"] = "check"
    detail: str = ""  # what a check's `cause` says beyond the criterion's evidence


@dataclass(frozen=True, kw_only=True)
class CheckPrinted(Event):
    """What a failing check said beyond its line of evidence, as the worker is shown it."""

    criterion: str
    text: str


@dataclass(frozen=True, kw_only=True)
class RunEnded(Event):
    outcome: Outcome
    cause: str = ""  # the outcome's reason without the command line's remedy, where it has one


@dataclass(frozen=True, kw_only=True)
class Measured(Event):
    """What `optimize` made of an attempt, or with iteration 0 of the start."""

    iteration: int
    value: float | None  # None where it was not measured, or gave no number
    kept: bool
    reason: str  # why it was kept or dropped
    best: float  # with this attempt taken into account
    noise: float  # most single measurements of the best are within this of it
    measurements: int
    name: str
    unit: str
    summary: str = ""  # what was tried
    snapshot: str | None = None


# The events of a goal.


@dataclass(frozen=True)
class PlanTask:
    text: str
    state: Literal["pending", "active", "done", "failed"]


@dataclass(frozen=True, kw_only=True)
class Planned(Event):
    """The whole plan, each time that a task or a state changes."""

    tasks: list[PlanTask]
    revised: bool  # the tasks themselves changed, not only their states


@dataclass(frozen=True, kw_only=True)
class Reflected(Event):
    iteration: int
    progress: str
    achieved: Literal["yes", "partly", "no"]
    confidence: float | None
    insights: list[str]
    challenges: list[str]


@dataclass(frozen=True, kw_only=True)
class CompletionDecided(Event):
    iteration: int
    accepted: bool
    confidence: float | None  # None where the claim had no valid one
    threshold: float
    reason: str
    lowered: bool = False  # accepted only because the threshold had been lowered


@dataclass(frozen=True, kw_only=True)
class ThresholdLowered(Event):
    before: float
    after: float
    reason: str


@dataclass(frozen=True, kw_only=True)
class LessonsRecalled(Event):
    lessons: list[str]


# The events of a search, which together describe its tree.


@dataclass(frozen=True, kw_only=True)
class PathProposed(Event):
    path: str  # such as "2", and "2.1" for a revision of it
    parent: str | None
    text: str


@dataclass(frozen=True, kw_only=True)
class PathScored(Event):
    path: str
    score: float | None  # None where no score could be read
    scored_by: Literal["model", "checks", "program", "agreement"]
    outcome: str
    errors: str


@dataclass(frozen=True, kw_only=True)
class PathReflected(Event):
    path: str
    feedback: str


@dataclass(frozen=True, kw_only=True)
class PathDropped(Event):
    path: str
    reason: str
