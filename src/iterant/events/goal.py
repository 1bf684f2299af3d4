"""The events of a goal run."""

from dataclasses import dataclass
from typing import Literal

from iterant.events.core import Event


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
