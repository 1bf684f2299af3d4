"""What a goal run carries from one iteration to the next, and leaves for later runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from iterant.engine import memory
from iterant.engine.codec import stored_as
from iterant.engine.conversation import Conversation
from iterant.engine.run import Run
from iterant.events import PlanTask
from iterant.strategies.loop import LoopState
from iterant.wording import one_line
from iterant.workers.handover import Question
from iterant.workers.loop_detection import LoopDetector

KEPT_FAILURES = 4
LONGEST_LESSON = 400  # characters


@dataclass
class State(LoopState):
    conversation: Annotated[Conversation, stored_as("talk")] = field(
        default_factory=lambda: Conversation([], 0)
    )
    plan: list[PlanTask] = field(default_factory=list)
    recalled: list[str] = field(default_factory=list)  # lessons of earlier runs
    progress: str = ""  # as the latest reflection put it
    insights: list[str] = field(default_factory=list)  # the latest of this run
    failures: list[str] = field(default_factory=list)  # the latest, worded as lessons
    used: list[str] = field(default_factory=list)  # the tools that have worked, in order
    repetition: LoopDetector = field(default_factory=LoopDetector)
    measured: str | None = None  # the snapshot that the criteria were last tried on
    faults: str = ""  # what failed then, of the criteria that can be about files
    files_fail: bool = False  # and whether a command that checks the files was among them
    # How much of the user's guidance the conversation holds.
    guided: Annotated[int, stored_as("heard")] = 0
    findings: str | None = None  # what the work's files last failed, in brief
    findings_changed: bool = False  # since the last reflection
    questions: list[Question] = field(default_factory=list)  # the latest that were put to the user
    tools: list[str] | None = None  # the names of those that its lessons were learnt with
    accepted: bool = False
    agent_state: Annotated[Any, stored_as("lead")] = None  # for a subclass of `GoalAgent`

    @property
    def finished(self) -> bool:
        # A resume may add criteria that the accepted work does not meet.
        return self.accepted and self.board.finished

    def limit(self, run: Run) -> int:
        """An answer is of no use without an iteration to act on it."""
        return max([run.settings.max_iterations, *(each.attempt + 1 for each in self.questions)])

    def note_failure(self, text: str) -> None:
        self.failures = latest(self.failures, [one_line(text, LONGEST_LESSON)], KEPT_FAILURES)

    def change_tools(self, tools: list[str]) -> list[str]:
        """Forget what these contradict. Returns those that are new since a resume."""
        before, self.tools = tools if self.tools is None else self.tools, tools
        for notes in (self.recalled, self.insights, self.failures):
            notes[:] = [note for note in notes if not memory.is_outdated(note, before, tools)]
        return [name for name in tools if name not in before]

    def lessons(self, run: Run) -> list[str]:
        """The most useful comes last, since the oldest lessons are the first to go."""
        lessons = [*self.failures, *self.insights]
        if self.finished:
            claim, task = run.state.completion, one_line(run.settings.task, 100)
            means = f", with {', '.join(self.used)}" if self.used else ""
            account = claim.summary if claim else run.state.result
            lessons.append(one_line(f'"{task}" worked{means}: {account}', LONGEST_LESSON))
        return lessons


def latest(old: Sequence[str], new: Sequence[str], most: int) -> list[str]:
    return [*(text for text in old if text not in new), *dict.fromkeys(new)][-most:]
