"""From a caller's arguments to the spec and the dependencies of a run. Nothing is started here."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iterant import checks, keys
from iterant.agents import agent_for
from iterant.api.agents import checks_in
from iterant.api.arguments import normalize, text_of
from iterant.api.benchmarks import GOALS, benchmark_of
from iterant.api.models import (
    ROLES,
    ModelPool,
    choose_models,
    model_in_environment,
    provider_of,
    require_measurable_budget,
)
from iterant.api.web import (
    judged_where_nothing_fetches,
    require_searxng_address,
    require_usable_web,
    web_notices,
)
from iterant.api.workspaces import wants_current_folder
from iterant.checks.base import Criterion
from iterant.checks.criteria import as_final, basis, needs_judge, read_criteria
from iterant.checks.functions import is_model_class
from iterant.checks.translation import Translations
from iterant.config import load_config
from iterant.engine import codec
from iterant.engine.commands import require_a_guard
from iterant.engine.run import Dependencies, Person, ToolOpener
from iterant.errors import UsageError
from iterant.models.base import Model
from iterant.models.registry import base_url_in_use, default_model
from iterant.options import OPTIONS, STORED, STRATEGIES, RunOptions, limits_behind
from iterant.spec import RunSpec
from iterant.store.runs import Record
from iterant.task.parse import TaskLine, parse_task_line
from iterant.tools.base import Tool, ToolSources

if TYPE_CHECKING:
    from iterant.config.file import Config

_DONE_MEANS = {"criteria", "checks", "holdout", "final_check", "schema"}


@dataclass(frozen=True)
class Caller:
    """Who is asking. The defaults are a program's, whose text is only ever data."""

    folder: Path | None = None  # on the command line: where a config and a workspace may be found
    person: Person | None = None
    name: str = ""  # on a server, who holds the key
    scopes: frozenset[str] = frozenset({"*"})  # for the config's scoped tools
    pool: ModelPool | None = None
    attended: bool = False  # an agent that the user has open, through its hook
    translations: Translations | None = None  # a batch's or a plan's

    @property
    def is_front(self) -> bool:
        """A server or a batch, which starts many runs from options that its `Policy` has made."""
        return self.pool is not None


@dataclass(frozen=True)
class Request:
    settings: RunSpec
    dependencies: Dependencies
    store: Any = None
    notices: list[str] = field(default_factory=list)
    owned: list[Model] = field(default_factory=list)  # to be closed after the run


def new_request(strategy: str, text: str, given: Mapping[str, Any], caller: Caller) -> Request:
    """What is given beats the task line, the environment and the config, in that order."""
    given, task = normalize(strategy, given), text_of(text, "task")
    # A program that passes criteria has said where its task ends, whatever bars are in it.
    cut = None
    if strategy == "iterate" and (caller.folder or not given.keys() & _DONE_MEANS):
        line = parse_task_line(task)
        task, given, cut = line.task, with_task_line(line, given), line.notice
    if STRATEGIES[strategy].works:
        require_task(task)
    config = _config_for(given, caller)
    chosen = {**_from_environment(caller, config), **given}
    written = _from_config(strategy, config, chosen)
    options = RunOptions.of(strategy, written | chosen)
    if config and caller.folder and strategy == "iterate":
        _require_the_intended_worker(config, options)
    found = checks_in(written) if config and not config.named_by_user else ()
    options = replace(options, sandbox_only=(*options.sandbox_only, *found))
    if caller.folder and wants_current_folder(strategy, task, options, caller.folder):
        options = replace(options, dir=str(caller.folder.resolve()))
    criteria, functions = criteria_of(options)
    request = _assemble(strategy, task, options, criteria, functions, config, caller)
    request.notices[:0] = config.left_out(strategy, chosen) if config else ()
    request.notices[:0] = [cut] if cut else ()
    return request


def resumed_request(record: Record, given: Mapping[str, Any], caller: Caller) -> Request:
    """The run keeps its options but for those given, and its criteria can only be added to."""
    require_resumable(record)
    if record.plan:
        raise UsageError(f"A plan goes on only from its own machine: `iterant resume {record.id}`.")
    old = codec.load(RunSpec, record.settings)
    changes = normalize(old.strategy, given)
    options = _changed_options(old, changes)
    if options.dir != old.dir:
        raise UsageError(f"Run {record.id} cannot change its workspace; start a new run there.")
    if options.branch != old.branch:
        raise UsageError(f"Run {record.id} cannot change its --branch; start a new run with that.")
    config = _relayed_config(options.config) if options.config else None
    if config and not changes.keys() & {"api_key", "model"}:
        options = replace(options, api_key=_key_from(config, options))
    trusted = bool(caller.folder) or options.allow_commands
    added, functions = criteria_of(replace(options, allow_commands=trusted))
    _require_objects(record, old, changes, len(functions))
    known = [(each.text, each.spec) for each in old.criteria]
    criteria = [*old.criteria]
    criteria += [c for c in added if c.kind != "function" and (c.text, c.spec) not in known]
    caller = replace(caller, name=old.caller)
    request = _assemble(old.strategy, old.task, options, criteria, functions, config, caller, old)
    if missing := set(old.tools) - set(request.settings.tools):
        raise UsageError(
            f"Run {record.id} used the tools {', '.join(sorted(missing))}; "
            "resume it from Python and pass them again as tools=."
        )
    _require_raised_limit(record, old, request.settings)
    return request


def with_task_line(line: TaskLine, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with what follows the task in a "TASK | CRITERIA | max:N"."""
    options = dict(given)
    if line.criteria:
        options["criteria"] = (*line.criteria, *given.get("criteria", ()))
    if line.max_iterations is not None:
        options.setdefault("max_iterations", line.max_iterations)
    return options


def criteria_of(options: RunOptions) -> tuple[list[Criterion], list[Any]]:
    """All that done means, and the callables that some of it stands for."""
    if options.dir and not os.path.isdir(options.dir):
        raise UsageError(
            f"The workspace {options.dir} is not a folder; create it or correct --dir."
        )
    items = [
        *options.criteria,
        *(checks.command(command) for command in options.checks),
        *(checks.command(command, holdout=True) for command in options.holdout),
        *(as_final(checks.command(command)) for command in options.final_check),
    ]
    if (schema := options.schema) is not None:
        items.append(schema if is_model_class(schema) else checks.schema(schema))
    return read_criteria(items, allow_commands=options.allow_commands, folder=options.dir)


def require_provable(prove: bool, criteria: Sequence[Criterion]) -> None:
    if prove and not any(criterion.kind == "command" for criterion in criteria):
        raise UsageError("--prove needs a workspace and a command that tests it; add --check.")


def require_task(task: str) -> None:
    if not task.strip():
        raise UsageError("The task is empty; say what is to be done.")


def require_resumable(record: Record) -> None:
    if record.status == "done":
        raise UsageError(f"Run {record.id} is done, so there is nothing to resume.")
    if record.status == "running":
        raise UsageError(f"Run {record.id} is running; wait for it or cancel it first.")


def _config_for(given: Mapping[str, Any], caller: Caller) -> "Config | None":
    """The file that is named, else the one in the command line's folder."""
    if "config" not in given:
        return load_config(None, caller.folder) if caller.folder else None
    if caller.is_front:
        return _relayed_config(given["config"])
    return load_config(Path(given["config"]), Path.cwd())


def _relayed_config(path: str) -> "Config | None":
    """A path in a job or a stored run may be of a file that was only found.

    What a named file alone may set is among the job's or the run's options already.
    """
    config = load_config(Path(path), Path.cwd())
    return config and replace(config, named_by_user=False)


def _require_the_intended_worker(config: "Config", options: RunOptions) -> None:
    """Who wrote `agent:` does not expect gigabytes to be fetched, and a small model to edit."""
    is_left_out = config.settings.agent and not (options.agent or options.model or options.base_url)
    if is_left_out and default_model()[0] == "local":
        name = config.path.name
        raise UsageError(
            f"The agent in {name} would run outside the sandbox, and no model is set. If you trust "
            f"the file, pass --config {name}; or use the embedded model with --model local."
        )


def _from_environment(caller: Caller, config: "Config | None") -> dict[str, Any]:
    found: dict[str, Any] = {"config": str(config.path)} if config else {}
    if caller.folder:  # the words are the user's own
        found["allow_commands"] = True
    if model := model_in_environment():
        found["model"] = model
    return found


def _from_config(
    strategy: str, config: "Config | None", chosen: Mapping[str, Any]
) -> dict[str, Any]:
    if config is None:
        return {}
    overridden = {*chosen, *(GOALS if chosen.keys() & {*GOALS} else ())}
    written = config.run_options(
        strategy, model_overridden="model" in chosen, overridden=overridden
    )
    elsewhere = "model" in written and base_url_in_use(written["model"], None)
    if elsewhere and written.pop("base_url", None):
        # The environment names another server, and the file's key was not meant for it.
        written.pop("api_key", None)
    if "criteria" in written:  # the file is its owner's, so its commands may run
        written["allow_commands"] = True
    return normalize(strategy, written)


def _assemble(
    strategy: str,
    task: str,
    options: RunOptions,
    criteria: Sequence[Criterion],
    functions: list[Any],
    config: "Config | None",
    caller: Caller,
    old: RunSpec | None = None,
) -> Request:
    benchmark, measure = benchmark_of(options, old) if strategy == "optimize" else (None, None)
    kind = STRATEGIES[strategy]
    if options.worker.attended and not caller.attended:
        raise UsageError(
            "The work is that of the agent that you have open; have it run `iterant resume` there."
        )
    if kind.most_iterations and options.max_iterations > kind.most_iterations:
        takes = f"A {strategy} takes 1 to {kind.most_iterations} iterations"
        raise UsageError(f"{takes}; lower --max.", plain=f"{takes}.")
    require_provable(options.prove, criteria if options.dir else ())
    require_searxng_address(options.searxng)
    model_works = kind.works and not options.worker.external
    tools = _function_tools(options.tools)
    own_tools = tuple(tool.spec.name for tool in tools)
    sources = _tool_sources(options, config, own_tools) if model_works else None
    criteria, unfetched = judged_where_nothing_fetches(criteria, sources)
    decided = bool(criteria or benchmark) and all(basis(each) == "executed" for each in criteria)
    if decided and not model_works and (options.judge or (options.model and not kind.works)):
        # A rule may leave a text to the judge. Only a check knows its text by now.
        rules = [each for each in criteria if each.kind == "rule"]
        decided = not any(kind.works or needs_judge(each, task) for each in rules)
    choice = choose_models(
        options, caller.pool, needed=model_works or not decided, works=kind.works
    )
    require_measurable_budget(options, choice)
    secrets = keys.known_secrets(options.api_key, *(config.server_keys() if config else ()))
    stored: dict[str, Any] = {name: getattr(options, name) for name in STORED} | choice.names
    stored["base_url"] = choice.base_url
    stored["system"] = options.system and keys.redact(options.system, secrets)
    spec = RunSpec(
        **stored,
        strategy=strategy,
        task=keys.redact(task, secrets),
        caller=caller.name,
        criteria=tuple(criteria),
        benchmark=benchmark,
        model_objects=choice.objects,
        tools=own_tools,
    )
    require_a_guard(spec, has_person=caller.person is not None)
    notices = [*choice.notices, *(config.run_warnings if config else ()), *web_notices(options)]
    notices += unfetched
    if options.worker.external and not options.dir:
        notices.append(
            "Without dir=, what the agent does to files cannot be rolled back or undone."
        )
    if config and options.sandbox_only and agent_for(options.agent or ""):
        notices.append(
            f"The agent is not permitted to run `{options.sandbox_only[0]}` itself, outside the "
            f"sandbox. If you trust the checks in {config.path.name}, name that file with --config."
        )
    dependencies = Dependencies(
        choice.models,
        functions,
        tools,
        _opener(replace(sources, scopes=caller.scopes)) if sources else None,
        secrets,
        hidden=[config.path] if config and config.holds_secrets() else [],
        programs=config.program_files() if config else [],
        on_event=options.on_event,
        person=caller.person,
        measure=measure,
        translations=caller.translations,
    )
    return Request(spec, dependencies, options.store, notices, choice.owned)


def _tool_sources(
    options: RunOptions, config: "Config | None", own_tools: Sequence[str]
) -> ToolSources | None:
    sources = config.tool_sources() if config else None
    if not options.web:
        return sources
    require_usable_web(options, config, own_tools)
    return replace(sources or ToolSources(Path()), web=True, searxng=options.searxng)


def _opener(sources: ToolSources) -> ToolOpener:
    from iterant.tools import loading

    return partial(loading.open_tools, sources)


def _function_tools(functions: Sequence[Callable[..., Any]]) -> list[Tool]:
    if not functions:
        return []
    from iterant.tools.functions import function_tool

    tools = [function_tool(function) for function in functions]
    names = [tool.spec.name for tool in tools]
    if twice := {name for name in names if names.count(name) > 1}:
        raise UsageError(f"Two tools are called {min(twice)}; rename one.")
    return tools


def _changed_options(old: RunSpec, changes: Mapping[str, Any]) -> RunOptions:
    values = {name: getattr(old, name) for name in (*STORED, *ROLES)}
    if "model" in changes and provider_of(changes["model"]) != provider_of(old.model):
        values["base_url"] = None  # it was the other provider's
    if old.config and not os.path.exists(old.config):
        values["config"] = None
    for name, value in changes.items():
        adds = OPTIONS[name].adds_on_resume
        values[name] = tuple(dict.fromkeys((*values[name], *value))) if adds else value
    return RunOptions(**values)


def _key_from(config: "Config", options: RunOptions) -> str | None:
    """The key is never stored. The file's is used again, but only for the server that it names."""
    others = OPTIONS.keys() - {"model", "base_url", "api_key"}
    try:
        written = config.run_options("ask", model_overridden=False, overridden=others)
    except UsageError:  # its variables are unset, so its model cannot be the run's
        return None
    model = written.get("model")
    if model is None or provider_of(model) != provider_of(options.model):
        return None
    same_server = base_url_in_use(model, written.get("base_url")) == options.base_url
    return written.get("api_key") if same_server else None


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


def limits_to_pass(record: Record) -> dict[str, float]:
    """The limits that may have ended a run. An agent can spend more than its budget."""
    usage = (record.outcome or {}).get("usage", {})
    spent = {
        "token_budget": usage.get("input_tokens", 0) + usage.get("output_tokens", 0),
        "max_cost": usage.get("cost") or 0,
    }
    limits = {n: was for n in limits_behind(record.status) if (was := record.settings.get(n))}
    return {n: spent[n] for n, was in limits.items() if spent.get(n, 0) >= was} or limits


def _require_raised_limit(record: Record, old: RunSpec, new: RunSpec) -> None:
    reached = {name: was for name in limits_behind(record.status) if (was := getattr(old, name))}
    if reached and not any(getattr(new, name) > was for name, was in reached.items()):
        least = limits_to_pass(record).items()
        raised = " or ".join(f"{OPTIONS[name].flag} above {value:.12g}" for name, value in least)
        above = " or ".join(f"{value:.12g}" for _, value in least)
        raise UsageError(
            f"Run {record.id} reached its limit; resume it with {raised}.",
            plain=f"The run reached its limit; raise that above {above}.",
        )
