"""What a run was asked to do. This is stored with the run, so it holds no key and no code."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from iterant.checks.base import Criterion
from iterant.registry import WorkerKind, worker_kind

Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    strategy: str
    task: str
    caller: str = ""  # on a server, who asked; runs and lessons are private to them
    criteria: tuple[Criterion, ...] = ()
    require_verified: bool = False
    yes: bool = False
    allow_commands: bool = False

    model: str | None = None
    judge: str | None = None
    fallback: str | None = None
    escalate: str | None = None
    # The roles above that were filled by objects, which a resumed run must be given again.
    model_objects: tuple[str, ...] = ()
    base_url: str | None = None
    system: str | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    max_output_tokens: Count | None = None
    seed: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    reasoning_effort: str | None = None
    agent: str | None = None
    retry: Literal["auto", "repair", "fresh"] = "auto"
    exact_fixes: bool = True
    fix: tuple[str, ...] = ()  # commands
    parallel: Annotated[int, Field(ge=1, le=32)] = 1
    tools: tuple[str, ...] = ()  # the names of the functions that the caller gave
    config: str | None = None

    reflection_interval: Count = 1
    require_explicit_completion: bool = True
    completion_confidence_threshold: Share = 0.8
    memory: bool = True
    memory_max_entries: Count = 1000
    memory_ttl_hours: Positive = 24
    agent_name: str = "default"

    max_paths: Annotated[int, Field(ge=1, le=32)] = 3
    keep_threshold: Share = 0.7
    compute: bool = False

    max_iterations: Count
    token_budget: Count | None = None
    max_cost: Positive | None = None
    timeout: Positive = 30 * 60  # seconds
    check_timeout: Positive = 10 * 60

    dir: str | None = None
    protect: tuple[str, ...] = ()
    allow_edit: tuple[str, ...] = ()
    allow_write: tuple[str, ...] = ()
    allow_network: bool = False
    env: tuple[str, ...] = ()
    no_sandbox: bool = False
    approve: bool = False

    @property
    def words_may_run_tests(self) -> bool:
        """Whether "all tests pass" may become a command. A server's callers are strangers."""
        return self.dir is not None and (self.allow_commands or not self.caller)

    @property
    def worker(self) -> WorkerKind:
        return worker_kind(self.agent)
