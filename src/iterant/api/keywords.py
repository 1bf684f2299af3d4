"""The keywords of the Python API. `make generate` writes this file from `iterant.options`."""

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
    final_check: Sequence[str] | str | None
    schema: Mapping[str, Any] | AnyPath | type | None
    model: str | Model | None
    judge: str | Model | None
    escalate: str | Model | None
    api_key: str | None
    tools: Sequence[Callable[..., Any]] | Callable[..., Any] | None
    store: AnyPath | None
    on_event: Callable[[Event], object] | None
    fallback: str | None
    base_url: str | None
    system: str | None
    temperature: float | None
    max_output_tokens: int | None
    reasoning_effort: str | None
    seed: int | None
    max_iterations: int | None
    token_budget: int | None
    max_cost: float | None
    timeout: Duration | None
    check_timeout: Duration | None
    max_wait: Duration | None
    dir: AnyPath | None
    protect: Sequence[str] | str | None
    allow_edit: Sequence[str] | str | None
    keep: Sequence[str] | str | None
    ignore_failing: Sequence[str] | str | None
    allow_write: Sequence[AnyPath] | AnyPath | None
    allow_network: bool | None
    env: Sequence[str] | str | None
    no_sandbox: bool | None
    web: bool | None
    searxng: str | None
    approve: bool | None
    allow_commands: bool | None
    config: AnyPath | None
    require_verified: bool | None
    yes: bool | None
    notify: str | None


class AskOptions(Options, total=False):
    prove: bool | None


class IterateOptions(Options, total=False):
    branch: str | None
    prove: bool | None
    agent: str | None
    sandbox_only: Sequence[str] | str | None
    retry: Literal["auto", "repair", "fresh"] | None
    fix: Sequence[str] | str | None
    exact_fixes: bool | None
    parallel: int | None


class GoalOptions(Options, total=False):
    branch: str | None
    prove: bool | None
    reflection_interval: int | None
    require_explicit_completion: bool | None
    completion_confidence_threshold: float | None
    memory: bool | None
    memory_max_entries: int | None
    memory_ttl_hours: float | None
    agent_name: str | None


class ExploreOptions(Options, total=False):
    max_paths: int | None
    keep_threshold: float | None
    compute: bool | None


class OptimizeOptions(Options, total=False):
    minimize: str | Callable[[Any], Any] | None
    maximize: str | Callable[[Any], Any] | None
    branch: str | None
    agent: str | None
    sandbox_only: Sequence[str] | str | None
    parallel: int | None
    metric: str | None
    target: float | None
    patience: int | None
    start: str | None


class ResumeOptions(
    AskOptions, IterateOptions, GoalOptions, ExploreOptions, OptimizeOptions, total=False
):
    pass
