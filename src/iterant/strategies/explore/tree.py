"""The paths of a search, and what is known of each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from iterant.strategies.explore import parsing
from iterant.strategies.loop import LoopState

ScoredBy = Literal["model", "checks", "program", "agreement"]


@dataclass(frozen=True)
class Trial:
    """What simulating a path found."""

    outcome: str
    score: float | None
    errors: str
    scored_by: ScoredBy


@dataclass
class Path:
    id: str  # such as "2", and "2.1" for a revision of it
    text: str
    trial: Trial | None = None  # as it was simulated
    weighed: Trial | None = None  # the same, once compared with other paths
    live: bool = True
    reflected: bool = False
    program: int | None = None  # the checksum of the program that it ran
    direct: int = 0  # which try of the direct path it is; 0 for a hypothesis
    working: str = ""  # that led to its outcome
    same_as: list[str] = field(default_factory=list)  # paths with its answer in other words

    @property
    def root(self) -> str:
        return self.id.partition(".")[0]

    @property
    def parent(self) -> str | None:
        return self.id.rpartition(".")[0] or None

    @property
    def verdict(self) -> Trial | None:
        return self.weighed or self.trial

    @property
    def outcome(self) -> str:
        return self.trial.outcome if self.trial else ""

    @property
    def checked_answer(self) -> str:
        """In the form that is compared. Empty unless the checks scored it."""
        checked = self.trial and self.trial.scored_by == "checks"
        return parsing.key(self.trial.outcome) if self.trial and checked else ""

    def is_weak(self, threshold: float) -> bool:
        """An unscored path is not weak, and one that failed a check is, whatever its score."""
        verdict = self.verdict
        if verdict is None or verdict.score is None:
            return False
        failed = verdict.scored_by in ("checks", "program") and bool(verdict.errors)
        return failed or verdict.score < threshold


@dataclass
class Tree:
    paths: list[Path] = field(default_factory=list)

    @property
    def live(self) -> list[Path]:
        return [path for path in self.paths if path.live]

    @property
    def untried(self) -> list[Path]:
        return [path for path in self.live if path.trial is None]

    def parent_trial(self, path: Path) -> Trial | None:
        return next((each.trial for each in self.paths if each.id == path.parent), None)

    def find(self, text: str) -> Path | None:
        """The same path in other dress. One that was dropped untried may be proposed again."""
        wanted = parsing.key(text)
        known = (path for path in self.paths if path.live or path.trial)
        return next((path for path in known if parsing.key(path.text) == wanted), None)

    def add(self, text: str, parent: str | None) -> Path:
        number = 1 + sum(path.parent == parent for path in self.paths)
        self.paths.append(Path(f"{parent}.{number}" if parent else str(number), text))
        return self.paths[-1]


@dataclass
class State(LoopState):
    classic: bool = False  # it is a `ClassicSearch`
    tree: Tree = field(default_factory=Tree)
    upcoming: list[str] | None = None  # the next round's hypotheses, if they have been asked for


def ranked(paths: Sequence[Path], threshold: float) -> list[Path]:
    """Best first. A path with no score stands just below those that are kept."""

    def rank(path: Path) -> tuple[float, bool]:
        score = path.verdict.score if path.verdict else None
        return (-threshold, True) if score is None else (-score, False)

    return sorted(paths, key=rank)
