"""A plan and its tasks, whichever format they were written in."""

from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class Step:
    text: str
    done: bool = False


@dataclass(frozen=True, kw_only=True)
class Task:
    id: str  # the file's own, or else made from its title and headings
    number: int  # its place in the working order, from 1, to show
    title: str
    headings: tuple[str, ...] = ()  # those that it stands under, outermost first
    body: str = ""  # all that the file says of it, with its steps and criteria, and no boxes
    steps: tuple[Step, ...] = ()
    criteria: tuple[str, ...] = ()  # as written; `task_criteria` says what each becomes
    depends_on: tuple[str, ...] = ()  # ids
    done: bool = False
    skip: str = ""  # why its author does not want it worked on, such as "its status is deferred"
    file: str
    line: int


@dataclass(frozen=True, kw_only=True)
class Plan:
    file: str
    title: str
    context: str  # the text around the tasks
    commands: tuple[str, ...]  # the validation commands that all tasks share
    tasks: tuple[Task, ...]  # in working order, finished ones too
    warnings: tuple[str, ...] = ()  # what was passed over, and might have been meant as tasks


class Edit(NamedTuple):
    start: int
    end: int
    text: str


@dataclass(kw_only=True)
class ParsedTask:
    """A task as a reader found it, before it has an id and a place among the others."""

    line: int
    title: str
    id: str = ""
    ordinal: str = ""  # the 3 of "Task 3". Dependencies use it, but a new task above changes it.
    headings: tuple[str, ...] = ()
    body: str = ""
    steps: list[Step] = field(default_factory=list)
    criteria: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)  # ids, ordinals or titles
    priority: float | None = None  # the lowest goes first
    done: bool = False
    skip: str = ""
    tick: list[Edit] = field(default_factory=list)  # what marks it done


@dataclass(kw_only=True)
class ParsedPlan:
    title: str = ""
    context: str = ""
    commands: list[str] = field(default_factory=list)
    tasks: list[ParsedTask] = field(default_factory=list)  # in the file's order
    warnings: list[str] = field(default_factory=list)
