"""What a batch's tasks have in common, and the job that each becomes."""

import hashlib
import json
import os
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iterant.api.arguments import normalize
from iterant.api.models import ModelPool, close_models, require_prices
from iterant.api.policy import MERGED, Policy, commands_as_checks
from iterant.api.request import Caller, criteria_of, new_request, require_provable
from iterant.api.workspaces import names_files, reads_files
from iterant.checks import schema as schema_criterion
from iterant.checks.base import Criterion
from iterant.checks.criteria import is_command, names_command, read_words
from iterant.checks.functions import is_model_class
from iterant.checks.rules import rule_criterion
from iterant.checks.rules.schemas import read_schema, schema_spec
from iterant.config import load_config
from iterant.errors import UsageError
from iterant.fronts.batch.tasks import Task
from iterant.options import LIMITS, OPTIONS, RunOptions, default_limits

if TYPE_CHECKING:
    from iterant.config.file import Config


def digest(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=12).hexdigest()


class TaskDefaults:
    """The caller's options, as they apply to the tasks of one strategy.

    `folder` is the current one on the command line, where the options are the user's own words.
    """

    def __init__(self, strategy: str, given: Mapping[str, Any], folder: Path | None) -> None:
        self.strategy = strategy
        named = normalize(strategy, {"config": given.get("config")}).get("config")
        config = load_config(named and Path(named), folder or Path()) if named or folder else None
        options = _BatchPolicy(given, config).own(strategy)
        options.setdefault("allow_commands", False)
        if folder or ("criteria" in options and given.get("criteria") is None):
            # The user's own `passes:` must run without every row's being allowed to.
            options |= commands_as_checks(options, names_command)
        if (schema := options.get("schema")) is not None and not is_model_class(schema):
            schema_criterion(schema)  # names its faults by the file
            options["schema"] = schema if isinstance(schema, Mapping) else _read_schema(schema)
        named_folder = options.pop("dir", None)
        self.source: str | None = named_folder  # each task gets a copy
        place = self.source or (folder and str(folder))
        typed = RunOptions.of(strategy, options | {"dir": place})
        criteria, _ = criteria_of(typed)
        self._on_files = names_files(typed) or reads_files(criteria, Path(place or "."))
        if self._on_files and folder:
            self.source = place or None
        self.options = options
        self._default_limits = default_limits(strategy)
        self.has_criteria = bool(criteria)
        self._criteria = criteria
        # Only where given, so that results from before these options keep their digests.
        evidence = {"prove": typed.prove, "ignore_failing": sorted(set(typed.ignore_failing))}
        # The model and the limits are left out: changing them must not undo finished work.
        self.meaning = digest(
            strategy,
            sorted(digest(c.text, c.kind, c.spec) for c in criteria),
            options.get("system"),
            named_folder,
            *(pair for pair in evidence.items() if pair[1]),
        )
        self._read = lru_cache(maxsize=256)(self._read_words)

    def examine(self, task: Task) -> None:
        """Raise if the row's own criteria cannot be used."""
        own = [*map(self._read, task.criteria), *_schema_of(task)]
        require_provable(self.options.get("prove", False), [*self._criteria, *own])

    def needs_workspace(self, task: Task) -> bool:
        own = map(self._read, task.criteria)
        return bool(self.source) or self._on_files or reads_files(own, None)

    def options_for(self, task: Task) -> dict[str, Any]:
        criteria = [*task.criteria, *_schema_of(task), *self.options.get("criteria", ())]
        options: dict[str, Any] = task.sampling | self.options | {"criteria": criteria}
        if task.system:
            options["system"] = "\n\n".join(filter(None, [options.get("system"), task.system]))
        if task.max_iterations:
            options["max_iterations"] = task.max_iterations
        return options

    def limits_for(self, task: Task) -> dict[str, float]:
        options = self._default_limits | self.options_for(task)
        return {name: options[name] for name in LIMITS if name in options}

    async def try_out(self, task: Task, *, priced: bool) -> None:
        """Raise now what would otherwise be raised for every task. Nothing is run."""
        pool: ModelPool = {}
        options = self.options_for(task) | {"max_iterations": self.options.get("max_iterations")}
        options.pop("prove", None)  # it needs the workspace that each task is yet to be given
        try:
            request = new_request(
                self.strategy, task.text, options | {"dir": self.source}, Caller(pool=pool)
            )
            if priced:
                models = request.dependencies.models.values()
                require_prices(models, "--total-cost", "--total-tokens")
        finally:
            await close_models(pool)

    def _read_words(self, words: str) -> Criterion:
        if is_command(words) and not self.options["allow_commands"]:
            raise UsageError(
                f"{words!r:.100} would run a command; if you trust every row, "
                "give --allow-commands (in Python, allow_commands=True)."
            )
        return read_words(words, allow_commands=True, folder=self.source)


class _BatchPolicy(Policy):
    def _from_config(
        self, config: "Config", strategy: str, flags: Collection[str]
    ) -> dict[str, Any]:
        """`system` is part of what a task means. Other keys may need variables of the workers."""
        unread = OPTIONS.keys() - {*MERGED, "system"}
        return config.run_options(strategy, model_overridden=True, overridden={*unread, *flags})


def _schema_of(task: Task) -> list[Criterion]:
    if task.schema is None:
        return []
    return [rule_criterion(schema_spec(task.schema, "Its response_format"))]


def _read_schema(path: Any) -> Any:
    """Once, so that every task gets the same one, on whichever machine."""
    return read_schema(Path(os.path.expanduser(path)))
