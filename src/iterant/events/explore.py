"""The events of a search. Together they describe its tree."""

from dataclasses import dataclass
from typing import Literal

from iterant.events.core import Event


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
