"""What iterant knows of a coding agent: how to call it, and how to read what it prints."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from iterant.events import Event
from iterant.models.base import Tokens


@dataclass(frozen=True)
class Purpose:
    """What one call of an agent must be allowed to do."""

    checks: Sequence[str] = ()  # the commands that it may run; never a hidden one
    read_only: bool = False  # it is a judge
    cost_left: float | None = None  # US dollars, for an agent that can stop itself


@dataclass(frozen=True)
class Invocation:
    """The prompt goes to its standard input."""

    command: str  # for the shell, and for the user to see
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Failure:
    kind: Literal["bad_key", "usage_limit", "turn_limit", "budget", "other"]
    message: str  # in the agent's own words
    resets_at: float | None = None  # of a usage limit, in seconds since the epoch


@dataclass
class Transcript:
    """What one call has printed so far. This class reads plain text, and so learns nothing."""

    message: str | None = None  # the final one; with None, the output stands for it
    tokens: Tokens | None = None
    cost: float | None = None
    failure: Failure | None = None
    retries_in_vain: bool = False  # it goes on, but `failure` will be the end of it

    def read(self, line: str) -> list[Event]:
        """Take in a line of standard output, and give what to show of it. Never raises."""
        return []

    def close(self, exit_code: int | None, errors: str) -> None:
        """The agent has ended, with this on standard error. None means that iterant ended it."""


class Agent(ABC):
    name: ClassVar[str]
    scratch: ClassVar[Sequence[str]] = ()  # globs of the files that it leaves in the workspace
    reports_cost: ClassVar[bool] = False  # it states dollars itself, and not only tokens

    @abstractmethod
    def invocation(self, written: str, purpose: Purpose) -> Invocation:
        """`written` is the value of `--agent`: the name alone, or with the user's own flags."""

    def reports_usage(self, written: str) -> bool:
        """Whether iterant gets to see what this command uses: a pipe may hide it."""
        return False

    @abstractmethod
    def transcript(self) -> Transcript: ...
