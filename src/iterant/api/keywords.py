"""The keyword arguments of the Python API. Each follows the flag of the same name."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import Any, Literal, TypedDict

from iterant.checks.base import Criterion
from iterant.events import Event
from iterant.models.base import Model

AnyPath = str | PathLike[str]
Duration = float | str | timedelta  # seconds, or such as "90s" and "30m"
AnyCriterion = str | Criterion | Callable[[str], Any] | type
Criteria = Sequence[AnyCriterion] | AnyCriterion


class Options(TypedDict, total=False):
    checks: Sequence[str] | str | None
    holdout: Sequence[str] | str | None
    schema: Mapping[str, Any] | AnyPath | type | None
    require_verified: bool
    allow_commands: bool
    yes: bool

    model: str | Model | None
    judge: str | Model | None
    fallback: str | None
    escalate: str | Model | None
    base_url: str | None
    api_key: str | None
    system: str | None
    temperature: float | None
    max_output_tokens: int | None
    seed: int | None
    reasoning_effort: str | None
    tools: Sequence[Callable[..., Any]] | None

    max_iterations: int | None
    token_budget: int | None
    max_cost: float | None
    timeout: Duration | None
    check_timeout: Duration | None

    dir: AnyPath | None
    protect: Sequence[str] | str | None
    allow_edit: Sequence[str] | str | None
    allow_write: Sequence[AnyPath] | AnyPath | None
    allow_network: bool
    env: Sequence[str] | str | None
    no_sandbox: bool
    approve: bool

    config: AnyPath | None
    store: AnyPath | None
    on_event: Callable[[Event], object] | None


class IterateOptions(Options, total=False):
    agent: str | None
    retry: Literal["auto", "repair", "fresh"]
    exact_fixes: bool
    fix: Sequence[str] | str | None
    parallel: int


class GoalOptions(Options, total=False):
    reflection_interval: int
    require_explicit_completion: bool
    completion_confidence_threshold: float
    memory: bool
    memory_max_entries: int
    memory_ttl_hours: float
    agent_name: str


class ExploreOptions(Options, total=False):
    max_paths: int
    keep_threshold: float
    compute: bool


class ResumeOptions(IterateOptions, GoalOptions, ExploreOptions, total=False):
    pass
