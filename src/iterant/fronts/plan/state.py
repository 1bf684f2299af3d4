"""What a plan stores: its own options, and how far it has come."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from iterant.engine import codec
from iterant.outcome import TaskOutcome, Usage
from iterant.store.runs import Record, Store
from iterant.strategies.goal.agent_plan import Start
from iterant.workspace.commits import Baseline


@dataclass(frozen=True)
class PlanOptions:
    """Those that `iterate` does not have."""

    file: str
    commit: bool = False
    total_tokens: int | None = None
    total_cost: float | None = None
    report: str | None = None
    for_goal: bool = False  # the agent writes `file`

    KEY: ClassVar[str] = "plan"  # in the run's stored settings

    @classmethod
    def of(cls, record: Record) -> Self:
        return codec.load(cls, record.settings[cls.KEY])


@dataclass
class Current:
    """The task in hand. It is stored before its run starts, and dropped once it is settled."""

    task: str
    run: str
    fingerprint: str  # of its words and the shared criteria
    verdict: TaskOutcome | None = None  # set once it has failed, before its work is taken back


@dataclass
class GoalState:
    start: Start | None = None  # set once the agent's plan is saved
    run: str | None = None  # the one that is writing the plan, or reviewing the work
    falls_short: bool = False  # all tasks were done and the goal was not, so one was added


@dataclass
class PlanState:
    tasks: dict[str, TaskOutcome] = field(default_factory=dict)  # those that were begun, by id
    current: Current | None = None
    over: bool = False  # the pass reached its end, so the next one tries failed tasks again
    confirmed: list[str] = field(default_factory=list)  # digests of the file's commands
    asked: list[str] = field(default_factory=list)  # those that wait for an answer
    handover: list[str] = field(default_factory=list)  # a line for each of the latest tasks
    retries: dict[str, str] = field(default_factory=dict)  # by id: what its next try is told
    spent: list[Usage] = field(
        default_factory=list
    )  # by the runs of settled tasks, failed ones too
    earlier_iterations: int = 0  # of tries that a later one has replaced in `tasks`
    uncommitted: list[str] = field(default_factory=list)  # the user's, as the task in hand began
    stretches: list[tuple[str, str]] = field(default_factory=list)  # of the finished tasks' files
    baseline: Baseline | None = None
    setting_up: bool = False  # it began in an empty folder, which has no test yet
    watching: bool = False  # left set by a kill, when edits to the file may be a worker's
    goal: GoalState = field(default_factory=GoalState)
    content: str = ""  # names the saved plan file, as last known to be the user's and iterant's

    @classmethod
    def stored(cls, store: Store, run: str) -> Self | None:
        saved = [entry.data for entry in store.entries(run, kind="checkpoint") if entry.data]
        return codec.load(cls, saved[-1]["state"]) if saved else None

    def unconfirmed(self, commands: Sequence[str]) -> list[str]:
        return [command for command in commands if digest(command) not in self.confirmed]


def digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]
