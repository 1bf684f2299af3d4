"""What a run was asked to do. This is stored with the run, so it holds no key and no code."""

from dataclasses import dataclass
from typing import Literal

from iterant.checks.base import Criterion
from iterant.options import StoredOptions


@dataclass(frozen=True)
class Benchmark:
    """What gives `optimize` its number."""

    goal: Literal["minimize", "maximize"]
    command: str | None = None
    function: str | None = None  # its name; a resumed run must be given it again


@dataclass(frozen=True, kw_only=True)
class RunSpec(StoredOptions):
    strategy: str
    task: str
    caller: str = ""  # on a server, who asked; runs and lessons are private to them
    criteria: tuple[Criterion, ...] = ()
    benchmark: Benchmark | None = None
    # With `branch`, where the work is done. It is the run's `dir`; the stored `dir` is the user's.
    copy: str | None = None

    # For a task of a plan.
    part_of: str | None = None  # the plan's run
    background: str = ""  # the worker is told it, but unlike the task it lifts no protection
    setting_up: bool = False  # the project is new, so the work may create what the checks run
    tests_may_wait: bool = False  # and a later task may be the one to add the first test
    # Where an agent wrote the plan: the user's words, and what will judge the whole.
    goal: str | None = None
    goal_criteria: tuple[Criterion, ...] = ()

    model: str | None = None
    judge: str | None = None
    escalate: str | None = None
    # The roles above that were filled by objects, which a resumed run must be given again.
    model_objects: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()  # the names of the functions that the caller gave

    @property
    def words_may_run_tests(self) -> bool:
        """Whether "all tests pass" may become a command. A server's callers are strangers."""
        return self.dir is not None and (self.allow_commands or not self.caller)
