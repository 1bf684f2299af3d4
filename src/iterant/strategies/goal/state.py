"""What the loop carries from one iteration to the next."""

from dataclasses import dataclass, field

from iterant.events import PlanTask
from iterant.models.base import Message, ToolCall
from iterant.strategies.conversation import Conversation
from iterant.strategies.ratchet import Ratchet
from iterant.strategies.repetition import Repetition


@dataclass
class Lead:
    """What it takes to lead a small model through its plan."""

    tools: dict[str, str] = field(default_factory=dict)  # for each task, the tool that does it
    # Files read and not written since, each with its text if that is short.
    read: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # the same, kept through any write
    written: dict[str, int] = field(default_factory=dict)  # each file's fingerprint, latest last
    refused: dict[str, list[int]] = field(default_factory=dict)  # those that the checks failed
    composed: str = ""  # the file that was worked out from the sources as they now are
    redone: int = 0  # writes added to this plan because a check failed
    effects: list[str] = field(default_factory=list)  # tasks done that may be harmful to repeat
    tries: int = 0  # failed ones, of the task in hand
    setbacks: int = 0
    setback: str = ""  # why the plan must be made again
    may_give_up: bool = False  # not before a task has failed, or it would do so at once


@dataclass
class State:
    ratchet: Ratchet = field(default_factory=Ratchet)
    talk: Conversation = field(default_factory=lambda: Conversation([], 0))
    plan: list[PlanTask] = field(default_factory=list)
    recalled: list[str] = field(default_factory=list)  # lessons of earlier runs
    progress: str = ""  # as the latest reflection put it
    insights: list[str] = field(default_factory=list)  # the latest of this run
    failures: list[str] = field(default_factory=list)  # the latest, worded as lessons
    used: list[str] = field(default_factory=list)  # the tools that have worked, in order
    repetition: Repetition = field(default_factory=Repetition)
    measured: str | None = None  # the snapshot that the criteria were last tried on
    faults: str = ""  # what failed then, of the criteria that can be about files
    files_fail: bool = False  # and whether a command that checks the files was among them
    heard: int = 0  # how much of the user's guidance the conversation holds
    accepted: bool = False
    lead: Lead = field(default_factory=Lead)

    @property
    def finished(self) -> bool:
        # A resume may add criteria that the accepted work does not meet.
        return self.accepted and self.ratchet.finished


@dataclass
class Turn:
    """One iteration's reply, and what came of it."""

    number: int
    text: str
    cut_off: bool
    calls: tuple[ToolCall, ...]
    results: list[Message] = field(default_factory=list)  # one for each call
    gave_up: str | None = None  # the reason
    gained: bool = False  # the criteria score it above all before it
