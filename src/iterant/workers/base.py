"""What makes an attempt, what it is told, and what it hands back."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from iterant.engine.objective import Attempt, Scoreboard
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.wording import some
from iterant.workers.feedback import guidance, paragraphs, what_failed
from iterant.workers.handover import Handover, Question

# Given the same prompt, a worker tends to make the same attempt.
APPROACHES = (
    "Take the approach that seems best.",
    "Think of two approaches, and take the less obvious if it is sound.",
    "Look for the smallest change that does the whole task.",
    "Question the first explanation that you find, and test it before you build on it.",
)


@dataclass(frozen=True)
class Brief:
    """All that is known when an attempt begins."""

    number: int
    task: str  # with its requirements
    guidance: Sequence[str]
    edits_files: bool  # the result is the files, and not a reply
    board: Scoreboard
    last: Attempt | None  # the latest attempt, kept or not
    best_as_written: str  # the best attempt's text before any exact fix
    changed: Sequence[str]  # the files that earlier attempts changed, and that are still so
    rolled_back: Sequence[str]  # the latest changes that made things worse
    setbacks: int  # retries that gained nothing
    stalled: int  # how many of those came in a row
    # Whether the worker is told of earlier attempts, and that it may stop to ask.
    hands_over: bool = False
    diagnoses: bool = False  # a check has failed, and only the worker can tell why
    earlier: Sequence[str] = ()  # a line for each of the latest attempts
    questions: Sequence[Question] = ()
    handover: Handover | None = None  # from the latest attempt
    suspects: Sequence[str] = ()  # the files to change, where no failure points to one
    move: str = "first"  # how to go about it, as `RetryPolicy` names its moves
    temperature: float | None = None
    draft: int = 0  # which of several attempts made at once
    drafts: int = 1  # how many there are, where each has a copy of the files

    @property
    def request(self) -> str:
        return paragraphs(self.task, guidance(self.guidance))

    @property
    def last_evaluated(self) -> Attempt | None:
        """The latest attempt, unless criteria have been added since it was evaluated."""
        fresh = self.last and len(self.last.evaluations) == len(self.board.criteria)
        return self.last if fresh else self.board.current

    def failed(self, attempt: Attempt | None) -> str:
        return what_failed(attempt, self.board.failures(attempt)) if attempt else ""

    def situation(self, *, with_answer: bool) -> str:
        """For work on files, which always goes on from the best state so far."""
        now, last = self.board.current, self.last
        failing = self.failed(now)
        undone = last is not None and now is not None and last.number != now.number
        idle = last is not None and self.board.on_files and not (last.changed or self.hands_over)
        # Where the checks give no counts, a change that gained nothing may still be a step forward.
        unknown = last is not None and last.changed and not undone and self.board.uncounted(now)
        anew = self.move in ("fresh", "resample") and self.setbacks and not unknown
        return paragraphs(
            f"The last answer was:\n{now.text}" if with_answer and now and now.text else "",
            f"Earlier attempts changed {some(self.changed, 20)}."
            if self.changed and not (self.hands_over and len(self.earlier) == self.number - 1)
            else "",
            f"As things stand, this fails:\n{failing}" if failing else "",
            *(
                f"This was tried, made things worse, and was rolled back:\n{changes}"
                for changes in self.rolled_back
            ),
            "The last attempt was not kept. It failed like this:\n"
            + self.failed(self.last_evaluated)
            if undone
            else "",
            "The last attempt changed no file." if idle else "",
            "The approach so far has not worked; take a different one." if anew else "",
            self._among_drafts() if self.drafts > 1 else "",
        )

    def _among_drafts(self) -> str:
        return (
            f"This is draft {self.draft + 1} of {self.drafts}, made side by side; the best is "
            "kept. Work only in the current folder, which is your own copy. Changes to its "
            "ignored files, such as installed packages, are not kept. "
            + APPROACHES[self.draft % len(APPROACHES)]
        )


@dataclass(frozen=True)
class WorkResult:
    """The files are not part of it: the loop takes its own snapshot."""

    text: str
    flaw: str = ""  # why it is not whole
    # It was held up. Unless its work already passes, this goes on with the same attempt.
    go_on: Callable[[], Awaitable["WorkResult"]] | None = None
    stop: Stop | None = None  # no further attempt can be made
    cut_short: str = ""  # a warning: it may be half done, and no check could tell
    handover: Handover | None = None


CUT_OFF = "the reply was cut off by the length limit"


@dataclass
class Worker(ABC):
    run: Run
    workspace: Workspace
    parallel: ClassVar[bool] = False  # whether attempts can be made at once with no copies

    @abstractmethod
    async def attempt(self, brief: Brief) -> WorkResult:
        """Whatever has an effect or a cost goes through `run`, so that a resume can skip it."""

    def cut_short(self, brief: Brief, cause: str) -> str:
        """The warning for work that did not end by itself. Empty where the checks can tell."""
        board = brief.board
        if self.run.settings.tests_may_wait:
            why = "The project had no test, so the checks may not show that it is finished."
        elif board.on_files and not board.failed_at_start():
            why = "The checks passed before the work, so they cannot show that it is finished."
        else:
            return ""
        warning: str = self.run.journal.redacted(f"{cause}. {why}")
        return warning
