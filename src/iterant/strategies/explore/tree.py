"""The paths of a search, and what is known of each."""

from dataclasses import dataclass, field
from typing import Literal

from iterant.strategies.explore import markup
from iterant.strategies.ratchet import Ratchet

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

    @property
    def root(self) -> str:
        return self.id.partition(".")[0]

    @property
    def parent(self) -> str | None:
        return self.id.rpartition(".")[0] or None

    @property
    def verdict(self) -> Trial | None:
        return self.weighed or self.trial


@dataclass
class Tree:
    paths: list[Path] = field(default_factory=list)

    @property
    def live(self) -> list[Path]:
        return [path for path in self.paths if path.live]

    @property
    def untried(self) -> list[Path]:
        return [path for path in self.live if path.trial is None]

    def parent_of(self, path: Path) -> Path | None:
        return next((each for each in self.paths if each.id == path.parent), None)

    def find(self, text: str) -> Path | None:
        """The same path in other dress. One that was dropped untried may be proposed again."""
        wanted = markup.key(text)
        known = (path for path in self.paths if path.live or path.trial)
        return next((path for path in known if markup.key(path.text) == wanted), None)

    def add(self, text: str, parent: str | None) -> Path:
        number = 1 + sum(path.parent == parent for path in self.paths)
        self.paths.append(Path(f"{parent}.{number}" if parent else str(number), text))
        return self.paths[-1]


@dataclass
class State:
    # The search of `IterativeReflectiveExpansion`, in which the model alone scores and selects.
    classic: bool = False
    tree: Tree = field(default_factory=Tree)
    ratchet: Ratchet = field(default_factory=Ratchet)
    dry: int = 0  # rounds in a row that brought no better answer to the checks
