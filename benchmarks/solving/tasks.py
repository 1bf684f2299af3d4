"""What every suite's tasks have in common, and the split."""

import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Project:
    source: str  # the file with the bug
    command: str  # runs the tests


@dataclass(frozen=True)
class Task:
    rank: int  # its row in the set's file, from 1
    prompt: str
    # The harness's own verdict on a result, or for a goal on the folder that it names.
    grade: Callable[[str], Awaitable[bool]]
    criteria: Sequence[Any] = ()  # all that iterant may check against
    # The harness's verdict on those criteria alone, where the grade asks for more.
    grade_given: Callable[[str], Awaitable[bool]] | None = None
    answer: Callable[[str], str | None] | None = None  # what a vote counts
    files: dict[str, str] = field(default_factory=dict)
    project: Project | None = None
    problem: int | None = None  # shared by its versions, which must fall in one split
    name: str = ""  # the set's own id
    # For criteria in words, what the arms that cannot read words check instead.
    checkers: dict[str, Callable[[str], Awaitable[bool]]] = field(default_factory=dict)

    @property
    def split(self) -> str:
        return "reporting" if (self.problem or self.rank) % 3 else "tuning"


def rows(path: Path) -> Iterator[tuple[int, dict]]:
    with path.open(encoding="utf-8") as lines:
        yield from enumerate(map(json.loads, lines), 1)
