"""From a caller's arguments to the spec and the dependencies of a run. Nothing is started here."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iterant import checks, keys
from iterant.api import values
from iterant.api.model_choice import ModelPool, choose_models, require_prices
from iterant.api.strategies import STRATEGIES
from iterant.checks.base import Criterion
from iterant.checks.criteria import basis, is_command, read_criteria
from iterant.checks.functions import is_model_class
from iterant.config import find_config, load_config
from iterant.engine.commands import require_a_guard
from iterant.engine.run import Dependencies, Person
from iterant.errors import UsageError
from iterant.models.base import Model
from iterant.models.registry import base_url_in_use
from iterant.spec import RunSpec
from iterant.task import heuristics
from iterant.task.parse import parse_task_line
from iterant.tools.base import Tool

if TYPE_CHECKING:
    from iterant.config import Config

DONE_MEANS = ("criteria", "checks", "holdout", "schema")
MOST_GOAL_ITERATIONS = 100


@dataclass(frozen=True)
class Caller:
    """Who is asking. The defaults are a program's, whose text is only ever data."""

    folder: Path | None = None  # on the command line: where a config and a workspace may be found
    person: Person | None = None
    name: str = ""  # on a server, who holds the key
    scopes: frozenset[str] = frozenset({"*"})  # for the config's scoped tools
    # Whoever starts many runs keeps their models, and with them the connections, open here.
    pool: ModelPool | None = None


@dataclass(frozen=True)
class Request:
    settings: RunSpec
    dependencies: Dependencies
    store: Any = None
    notices: list[str] = field(default_factory=list)
    owned: list[Model] = field(default_factory=list)


def new_request(strategy: str, text: str, given: Mapping[str, Any], caller: Caller) -> Request:
    options = values.tidy(strategy, given)
    task = values.text_of(text, "task")
    # A program that passes criteria has said where its task ends, whatever bars are in it.
    if strategy == "iterate" and (caller.folder or not options.keys() & {*DONE_MEANS}):
        task = _take_task_line(task, options)
    if not task.strip() and strategy != "check":
        raise UsageError("The task is empty; say what is to be done.")
    if caller.folder:
        options["allow_commands"] = True
        if "config" not in options and (found := find_config(caller.folder)):
            config = load_config(None, caller.folder)
            options["config"] = str(found)
            return _new(strategy, task, options, config, caller)
    return _new(strategy, task, options, named_config(options), caller)


def _new(
    strategy: str, task: str, options: dict[str, Any], config: "Config | None", caller: Caller
) -> Request:
    if "model" not in options and (named := os.environ.get("ITERANT_MODEL", "").strip()):
        options["model"] = named
    options = with_config(strategy, options, config)
    if (
        "dir" not in options
        and caller.folder
        and _needs_folder(strategy, task, options, caller.folder)
    ):
        options["dir"] = str(caller.folder.resolve())
    criteria, functions = read_done_means(options)
    options.setdefault("max_iterations", STRATEGIES[strategy].iterations)
    options |= {"strategy": strategy, "task": task, "criteria": criteria, "caller": caller.name}
    return assemble(options, functions, config, caller)


def named_config(options: Mapping[str, Any]) -> "Config | None":
    return load_config(Path(options["config"]), Path.cwd()) if "config" in options else None


def with_config(strategy: str, options: dict[str, Any], config: "Config | None") -> dict[str, Any]:
    if config is None:
        return options
    written = config.run_options(strategy, model_overridden="model" in options, overridden=options)
    elsewhere = "model" in written and base_url_in_use(written["model"], None)
    if elsewhere and written.pop("base_url", None):
        # The environment names another server, and the file's key was not meant for it.
        written.pop("api_key", None)
    if "criteria" in written:  # the file is its owner's, so its commands may run
        written["allow_commands"] = True
    return values.tidy(strategy, written) | options


def read_done_means(options: Mapping[str, Any]) -> tuple[list[Criterion], list[Any]]:
    folder = options.get("dir")
    if folder and not os.path.isdir(folder):
        raise UsageError(f"The workspace {folder} is not a folder; create it or correct --dir.")
    items = [
        *options.get("criteria", ()),
        *(checks.command(command) for command in options.get("checks", ())),
        *(checks.command(command, holdout=True) for command in options.get("holdout", ())),
    ]
    if (schema := options.get("schema")) is not None:
        items.append(schema if is_model_class(schema) else checks.schema(schema))
    allowed = options.get("allow_commands", False)
    return read_criteria(items, allow_commands=allowed, folder=folder)


def assemble(
    options: dict[str, Any], functions: list[Any], config: "Config | None", caller: Caller
) -> Request:
    """`options` now holds every setting, with the criteria read and the models still named."""
    criteria: list[Criterion] = options["criteria"]
    decided = bool(criteria) and all(basis(c) == "executed" for c in criteria)
    modelless = options.get("agent") or options["strategy"] == "check"
    choice = choose_models(options, caller.pool, needed=not (modelless and decided))
    tools = _function_tools(options.get("tools", ()))
    secrets = keys.known_secrets(options.get("api_key"))
    stored: dict[str, Any] = options | choice.stored | {"tools": [tool.spec.name for tool in tools]}
    for name in ("task", "system"):
        if name in stored:
            stored[name] = keys.redact(stored[name], secrets)
    for role in ("model", "judge", "escalate"):
        if isinstance(stored.get(role), Model):  # given, but not needed
            del stored[role]
    settings = values.settings_from(stored)
    if settings.strategy == "goal" and settings.max_iterations > MOST_GOAL_ITERATIONS:
        raise UsageError(f"A goal takes 1 to {MOST_GOAL_ITERATIONS} iterations; lower --max.")
    require_prices(settings, choice.models, options)
    require_a_guard(settings, has_person=caller.person is not None)
    notices = [*choice.notices, *(config.run_warnings if config else ())]
    if settings.agent and not settings.dir:
        notices.append(
            "Without dir=, what the agent does to files cannot be rolled back or undone."
        )
    open_tools = None
    if config and not modelless:
        from iterant.tools import named

        open_tools = partial(named.open_tools, replace(config.tool_sources(), scopes=caller.scopes))
    dependencies = Dependencies(
        choice.models,
        functions,
        tools,
        open_tools,
        secrets,
        hidden=[config.path] if config and config.holds_keys() else [],
        programs=config.program_files() if config else [],
        on_event=options.get("on_event"),
        person=caller.person,
    )
    return Request(settings, dependencies, options.get("store"), notices, choice.owned)


def _take_task_line(text: str, options: dict[str, Any]) -> str:
    line = parse_task_line(text)
    if line.criteria:
        options["criteria"] = [*line.criteria, *options.get("criteria", ())]
    if line.max_iterations is not None:
        options.setdefault("max_iterations", line.max_iterations)
    return line.task


def _needs_folder(strategy: str, task: str, options: Mapping[str, Any], folder: Path) -> bool:
    if any(options.get(name) for name in ("checks", "holdout", "agent", "protect", "allow_edit")):
        return True
    if any(is_command(words) for words in options.get("criteria", ())):
        return True
    return strategy not in ("check", "explore") and heuristics.is_about_files(task, folder)


def _function_tools(functions: Any) -> list[Tool]:
    if not functions:
        return []
    from iterant.tools.functions import function_tool

    tools = [function_tool(function) for function in functions]
    names = [tool.spec.name for tool in tools]
    if twice := {name for name in names if names.count(name) > 1}:
        raise UsageError(f"Two tools are called {min(twice)}; rename one.")
    return tools
