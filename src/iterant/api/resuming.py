"""From a stored run and a caller's changes to the request that carries it on."""

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from iterant.api import values
from iterant.api.request import Caller, Request, assemble, named_config, read_done_means
from iterant.checks.base import Criterion
from iterant.engine import codec
from iterant.errors import UsageError
from iterant.models.providers import PROVIDERS
from iterant.models.registry import base_url_in_use
from iterant.spec import RunSpec
from iterant.store.runs import Record

if TYPE_CHECKING:
    from iterant.config import Config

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
    changes = values.tidy(old.strategy, given)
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
    others = values.SETTINGS - {"model", "base_url"}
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
