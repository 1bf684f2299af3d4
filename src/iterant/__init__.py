"""Run a language model in a loop until the work is provably done.

What `iterant`, `iterant.aio`, `iterant.checks`, `iterant.events` and `iterant.testing` export is
public, and keeps working in later releases. Each function has an async twin in `iterant.aio`. The
blocking ones also work where an event loop is running, as in a notebook.

`**options` are the keywords of a run. A duration is seconds, a `timedelta` or text such as "30m".
A config file is read only if `config` names it. Without `dir` a task has no files, and a command
sees the current folder read-only.

Misuse raises `UsageError`, a subclass of `IterantError`, before a run starts. Whatever goes wrong
afterwards is reported in the outcome. On Ctrl-C, or when an async call is cancelled, the run is
stored as `cancelled` and the exception goes on as usual.
"""

import importlib
from typing import TYPE_CHECKING, Any

from iterant.errors import IterantError, UsageError

if TYPE_CHECKING:
    from iterant import aio, checks, events, testing
    from iterant.api.sync import ask, explore, goal, iterate, optimize, resume
    from iterant.compat.swarms import IterativeReflectiveExpansion
    from iterant.fronts.batch import BatchOutcome, batch
    from iterant.fronts.plan import plan
    from iterant.outcome import Completion, CriterionResult, Metric, Outcome, TaskOutcome, Usage

__all__ = [
    "BatchOutcome",
    "Completion",
    "CriterionResult",
    "IterantError",
    "IterativeReflectiveExpansion",
    "Metric",
    "Outcome",
    "TaskOutcome",
    "Usage",
    "UsageError",
    "aio",
    "ask",
    "batch",
    "checks",
    "events",
    "explore",
    "goal",
    "iterate",
    "optimize",
    "plan",
    "resume",
    "testing",
]

# Imported on first use, so that `iterant --help` does not pay for the engine.
_MODULES = ("aio", "checks", "events", "testing")
_HOMES = {
    **dict.fromkeys(("ask", "explore", "goal", "iterate", "optimize", "resume"), "api.sync"),
    **dict.fromkeys(
        ("Completion", "CriterionResult", "Metric", "Outcome", "TaskOutcome", "Usage"), "outcome"
    ),
    "IterativeReflectiveExpansion": "compat.swarms",
    **dict.fromkeys(("BatchOutcome", "batch"), "fronts.batch"),
    "plan": "fronts.plan",
}

if not TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return importlib.import_module(f"iterant.{name}")
        if name in _HOMES:
            return getattr(importlib.import_module(f"iterant.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'iterant' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
