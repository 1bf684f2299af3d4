"""From a caller's arguments to the spec and the dependencies of a run. Nothing is started here."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iterant import checks, keys
from iterant.api import arguments
from iterant.api.models import ModelPool, choose_models, require_prices
from iterant.api.strategies import STRATEGIES
from iterant.checks.base import Criterion
from iterant.checks.criteria import basis, is_command, read_criteria
from iterant.checks.functions import is_model_class
from iterant.config import find_config, load_config
from iterant.engine import codec
from iterant.engine.commands import require_a_guard
from iterant.engine.run import Dependencies, Person
from iterant.errors import UsageError
from iterant.models.base import Model
from iterant.models.providers import PROVIDERS
from iterant.models.registry import base_url_in_use
from iterant.spec import RunSpec
from iterant.store.runs import Record
from iterant.task import heuristics
from iterant.task.parse import parse_task_line
from iterant.tools.base import Tool

if TYPE_CHECKING:
    from iterant.config.file import Config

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
    options = arguments.normalize(strategy, given)
    task = arguments.text_of(text, "task")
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
    return arguments.normalize(strategy, written) | options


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
    settings = arguments.settings_from(stored)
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
        from iterant.tools import loading

        open_tools = partial(
            loading.open_tools, replace(config.tool_sources(), scopes=caller.scopes)
        )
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


if TYPE_CHECKING:
    from iterant.config.file import Config

# These add to what the run had: naming one more must not drop the rest.
_ADDED_TO = ("protect", "allow_edit", "allow_write", "env")
_LIMITS = {
    "max_iterations": {"max_iterations": "--max"},
    "budget": {"token_budget": "--token-budget", "max_cost": "--max-cost"},
    "timeout": {"timeout": "--timeout"},
}


def resumed_request(record: Record, given: Mapping[str, Any], caller: Caller) -> Request:
    if record.status == "done":
        raise UsageError(f"Run {record.id} is done, so there is nothing to resume.")
    if record.status == "running":
        raise UsageError(f"Run {record.id} is running; wait for it or cancel it first.")
    old = codec.load(RunSpec, record.settings)
    changes = arguments.normalize(old.strategy, given)
    if changes.get("dir", old.dir) != old.dir:
        raise UsageError(f"Run {record.id} cannot change its workspace; start a new run there.")
    kept = {f.name: getattr(old, f.name) for f in fields(old) if getattr(old, f.name) is not None}
    del kept["tools"], kept["criteria"]
    if "model" in changes and _provider(changes["model"]) != _provider(old.model):
        kept.pop("base_url", None)  # it was the other provider's
    options = kept | changes
    for name in _ADDED_TO:
        options[name] = list(dict.fromkeys([*kept[name], *changes.get(name, ())]))
    if not caller.folder:
        options["allow_commands"] = changes.get("allow_commands", old.allow_commands)
    if "config" not in changes and not os.path.exists(options.get("config", "")):
        options.pop("config", None)
    config = named_config(options)
    if config and "api_key" not in options and "model" not in changes:
        options["api_key"] = _key_from(config, options)
    added, functions = read_done_means(
        options | {"allow_commands": bool(caller.folder) or options["allow_commands"]}
    )
    _require_objects(record, old, changes, len(functions))
    new = [c for c in added if c.kind != "function" and not _is_among(c, old.criteria)]
    options["criteria"] = [*old.criteria, *new]
    request = assemble(options, functions, config, caller)
    if missing := set(old.tools) - set(request.settings.tools):
        raise UsageError(
            f"Run {record.id} used the tools {', '.join(sorted(missing))}; "
            "resume it from Python and pass them again as tools=."
        )
    _require_raised_limit(record, old, request.settings)
    return request


def _key_from(config: "Config", options: Mapping[str, Any]) -> str | None:
    """The key is never stored. The file's is used again, but only for the server that it names."""
    others = arguments.SETTINGS - {"model", "base_url"}
    try:
        written = config.run_options("ask", model_overridden=False, overridden=others)
    except UsageError:  # its variables are unset, so its model cannot be the run's
        return None
    model = written.get("model")
    if model is None or _provider(model) != _provider(options.get("model")):
        return None
    same_server = base_url_in_use(model, written.get("base_url")) == options.get("base_url")
    return written.get("api_key") if same_server else None


def _provider(model: object) -> str:
    """A name that states no provider is taken to be one of a compatible server's."""
    prefix = str(model).partition(":")[0].lower()
    return prefix if prefix in ("local", *PROVIDERS) else "openai"


def _is_among(criterion: Criterion, criteria: tuple[Criterion, ...]) -> bool:
    return any((criterion.text, criterion.spec) == (c.text, c.spec) for c in criteria)


def _require_objects(record: Record, old: RunSpec, changes: Mapping[str, Any], given: int) -> None:
    wanted = [criterion.text for criterion in old.criteria if criterion.kind == "function"]
    if given != len(wanted):
        had = f"the Python criteria {', '.join(wanted)}" if wanted else "no Python criteria"
        raise UsageError(
            f"Run {record.id} has {had}; resume it from Python with the same ones as criteria=."
        )
    for role in old.model_objects:
        if role not in changes:
            raise UsageError(f"Run {record.id} was given an object as {role}=; pass one again.")


def _require_raised_limit(record: Record, old: RunSpec, new: RunSpec) -> None:
    limits = {n: flag for n, flag in _LIMITS.get(record.status, {}).items() if getattr(old, n)}
    if limits and not any(getattr(new, name) > getattr(old, name) for name in limits):
        raised = " or ".join(
            f"{flag} above {getattr(old, name):g}" for name, flag in limits.items()
        )
        raise UsageError(f"Run {record.id} reached its limit; resume it with {raised}.")
