"""What a batch's tasks have in common, and the job that each becomes."""

import hashlib
import json
import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from iterant.api import arguments
from iterant.api.models import ModelPool
from iterant.api.request import Caller, named_config, new_request, read_done_means
from iterant.api.strategies import STRATEGIES
from iterant.checks import schema as schema_criterion
from iterant.checks.base import Criterion
from iterant.checks.criteria import is_command, means_tests_pass, read_words
from iterant.checks.functions import is_model_class
from iterant.config import find_config
from iterant.errors import UsageError
from iterant.fronts.batch.tasks import Task
from iterant.models.base import Tokens
from iterant.task.heuristics import named_paths

LIMITS = ("max_iterations", "token_budget", "max_cost", "timeout")
_ABOUT_FILES = ("agent", "protect", "allow_edit")


def digest(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=12).hexdigest()


class TaskDefaults:
    """The caller's options, as they apply to the tasks of one strategy.

    `folder` is the current one on the command line, where the options are the user's own words.
    """

    def __init__(self, strategy: str, given: Mapping[str, Any], folder: Path | None) -> None:
        self.strategy = strategy
        foreign = {name for row in STRATEGIES.values() for name in row.keywords}
        foreign -= STRATEGIES[strategy].keywords
        options = arguments.normalize(
            strategy, {n: v for n, v in given.items() if n not in foreign}
        )
        if folder and "config" not in options and (found := find_config(folder)):
            options["config"] = str(found)
        written = _from_config(strategy, options)
        options = written | {"allow_commands": False} | options
        if folder or "criteria" in written:
            _trust_commands(options)
        if (schema := options.get("schema")) is not None and not is_model_class(schema):
            schema_criterion(schema)  # names its faults by the file
            options["schema"] = schema if isinstance(schema, Mapping) else _read_schema(schema)
        named_folder = options.pop("dir", None)
        self.source: str | None = named_folder  # each task gets a copy
        place = self.source or (folder and str(folder))
        criteria, _ = read_done_means(options | {"dir": place})
        self._on_files = any(options.get(name) for name in _ABOUT_FILES) or any(
            _needs_files(criterion, Path(place or ".")) for criterion in criteria
        )
        if self._on_files and folder:
            self.source = place or None
        self.options = options
        self.has_criteria = bool(criteria)
        # The model and the limits are left out: changing them must not undo finished work.
        self.meaning = digest(
            strategy,
            sorted(digest(c.text, c.kind, c.spec) for c in criteria),
            options.get("system"),
            named_folder,
        )
        self._read = lru_cache(maxsize=256)(self._read_words)

    def examine(self, task: Task) -> None:
        """Raise if the row's own criteria cannot be used."""
        for words in task.criteria:
            self._read(words)

    def needs_workspace(self, task: Task) -> bool:
        own = map(self._read, task.criteria)
        return bool(self.source) or self._on_files or any(_needs_files(c, None) for c in own)

    def options_for(self, task: Task) -> dict[str, Any]:
        options = self.options | {"criteria": [*task.criteria, *self.options.get("criteria", ())]}
        if task.max_iterations:
            options["max_iterations"] = task.max_iterations
        return options

    def limits_for(self, task: Task) -> dict[str, float]:
        usual = {"max_iterations": STRATEGIES[self.strategy].iterations, "timeout": 30 * 60}
        options = usual | self.options_for(task)
        return {name: options[name] for name in LIMITS if name in options}

    async def try_out(self, task: Task, *, priced: bool) -> None:
        """Raise now what would otherwise be raised for every task. Nothing is run."""
        pool: ModelPool = {}
        options = self.options_for(task) | {"max_iterations": self.options.get("max_iterations")}
        try:
            request = new_request(
                self.strategy, task.text, options | {"dir": self.source}, Caller(pool=pool)
            )
            for model in request.dependencies.models.values() if priced else ():
                if model.price(Tokens(1000, 1000)) is None:
                    raise UsageError(
                        f"The price of {model.name} is unknown, so --total-cost cannot hold; "
                        "use --total-tokens instead."
                    )
        finally:
            for model in pool.values():
                await model.close()

    def _read_words(self, words: str) -> Criterion:
        if is_command(words) and not self.options["allow_commands"]:
            raise UsageError(
                f"{words!r:.100} would run a command; if you trust every row, "
                "give --allow-commands (in Python, allow_commands=True)."
            )
        return read_words(words, allow_commands=True, folder=self.source)


def _from_config(strategy: str, options: dict[str, Any]) -> dict[str, Any]:
    """The file's settings that the batch acts on. Each run reads the rest, keys included."""
    if (config := named_config(options)) is None:
        return {}
    others = arguments.SETTINGS - {"criteria", "dir", "system", "require_verified", *LIMITS}
    written = config.run_options(strategy, model_overridden=True, overridden={*others, *options})
    return arguments.normalize(strategy, written)


def _trust_commands(options: dict[str, Any]) -> None:
    """The user's own `passes:` runs as a check, so that no row's needs to be allowed with it."""
    words, checks = [], list(options.get("checks", ()))
    for item in options.get("criteria", ()):
        if isinstance(item, str) and is_command(item) and not means_tests_pass(item):
            checks.append(read_words(item, allow_commands=True, folder=None).spec["command"])
        else:
            words.append(item)
    options |= {"criteria": words, "checks": checks}


def _read_schema(path: Any) -> Any:
    """Once, so that every task gets the same one, on whichever machine."""
    from iterant.checks.rules.schemas import read_schema

    return read_schema(Path(os.path.expanduser(path)))


def _needs_files(criterion: Criterion, folder: Path | None) -> bool:
    """Whether it is a command that looks at files, or that is itself one of the folder's."""
    if criterion.kind != "command":
        return False
    command = criterion.spec["command"]
    return "ITERANT_OUTPUT" not in command or bool(folder and named_paths(command, folder))
