"""What evaluates one criterion, and what it is given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from iterant.checks.base import Criterion, Evaluation
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.reports import Report


@dataclass(frozen=True)
class Candidate:
    text: str
    snapshot: str | None = None
    reference: Evaluation | None = None  # what the same criterion found on earlier files
    is_baseline: bool = False  # these are the files before the work
    still_required: Report | None = None  # the reference's tests that the user has not freed


@dataclass(frozen=True)
class Evaluator(ABC):
    run: Run
    workspace: Workspace
    criterion: Criterion

    @abstractmethod
    async def evaluate(self, candidate: Candidate) -> Evaluation:
        """The workspace is at the candidate's snapshot, and must be again afterwards."""
