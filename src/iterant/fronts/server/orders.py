"""From what a caller asks for to a job, within what the operator allows."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from iterant.api import values
from iterant.api.request import read_done_means
from iterant.api.runner import Job
from iterant.api.strategies import STRATEGIES
from iterant.checks.criteria import is_command, read_words
from iterant.durations import parse_duration
from iterant.errors import UsageError
from iterant.fronts.server.auth import Principal
from iterant.fronts.server.policy import Policy
from iterant.spec import RunSpec
from iterant.store.runs import Store
from iterant.task.parse import MAX_CRITERIA, parse_task_line

LIMITS = ("max_iterations", "token_budget", "max_cost", "timeout")
# Each needs this word in the config's `server.allow`.
_GATED_TEXTS = ("agent", "dir", "model", "base_url")
_GATED = {"checks": "commands"} | {name: name for name in _GATED_TEXTS}
# Other metadata is passed over. To pass over these would run a task that the caller did not mean.
_MEANT = {"check": "checks", "criterion": "criteria", "max": "max_iterations"}
_NEVER = (
    *("holdout", "allow_commands", "allow_write", "allow_network", "allow_edit", "no_sandbox"),
    *("config", "api_key"),
)
# Stands in for a key, so that the operator's is not sent to a server that a caller named.
NO_KEY = "none"


def new_job(
    policy: Policy, holder: Principal, text: str, asked: Mapping[str, Any], *, capped: bool = True
) -> Job:
    """`dir` in its options is still the folder to copy. Without `capped`, limits may be raised."""
    asked = {name: value for name, value in asked.items() if value is not None}
    _refuse_what_is_not_theirs(policy, asked)
    strategy = asked.get("strategy", "iterate" if "agent" in asked else policy.strategy)
    if strategy not in policy.strategies:
        raise UsageError(f"The strategy must be one of: {', '.join(policy.strategies)}.")
    text = values.text_of(text, "task")
    if not text.strip():
        raise UsageError("The task is empty; say what is to be done.")
    if strategy == "iterate" and "criteria" not in asked:
        line = parse_task_line(text)
        text, asked["criteria"] = line.task, list(line.criteria)
        if line.max_iterations is not None:
            asked.setdefault("max_iterations", line.max_iterations)
    options = policy.options(strategy)
    options |= read_limits(asked, _ceilings(strategy, options) if capped else {})
    given = {name: values.text_of(asked[name], name) for name in _GATED_TEXTS if name in asked}
    options |= values.tidy(strategy, given)
    if "base_url" in given:
        options["api_key"] = NO_KEY
    _add_done_means(policy, asked, options)
    return Job(Store.new_id(), strategy, text, options, caller=holder.name, scopes=holder.scopes)


def resuming(policy: Policy, job: Job, asked: Mapping[str, Any], *, capped: bool) -> Job:
    """The job that goes on with `job`'s run, which keeps its settings but for these limits."""
    ceilings = _ceilings(job.strategy, policy.options(job.strategy)) if capped else {}
    return replace(job, options=kept_on_resuming(job) | read_limits(asked, ceilings))


def kept_on_resuming(job: Job) -> dict[str, Any]:
    """A run does not store its key, and without this one it would look for the operator's."""
    return {"api_key": NO_KEY} if "api_key" in job.options else {}


def read_limits(asked: Mapping[str, Any], ceilings: Mapping[str, float]) -> dict[str, Any]:
    limits: dict[str, Any] = {}
    for name in LIMITS:
        if (value := asked.get(name)) is None:
            continue
        if name == "timeout" and isinstance(value, str):
            value = parse_duration(value[:100])
        whole = name in ("max_iterations", "token_budget")
        is_number = type(value) in (int, float) and 0 < value < 10**12
        if not is_number or (whole and value % 1):
            raise UsageError(f"{name} must be a {'whole ' if whole else ''}number above 0.")
        if value > ceilings.get(name, math.inf):
            raise UsageError(f"This server's limit for {name} is {ceilings[name]:g}; ask for less.")
        limits[name] = int(value) if whole else value
    return limits


def _ceilings(strategy: str, options: Mapping[str, Any]) -> dict[str, float]:
    defaults = {"max_iterations": STRATEGIES[strategy].iterations, "timeout": RunSpec.timeout}
    return defaults | {name: options[name] for name in LIMITS if name in options}


def _refuse_what_is_not_theirs(policy: Policy, asked: Mapping[str, Any]) -> None:
    for name in asked:
        if name in _MEANT:
            raise UsageError(f"There is no option {name}; did you mean {_MEANT[name]}?")
        if name in _NEVER:
            raise UsageError(f"Only the server's operator can set {name}; leave it out.")
        if name in _GATED:
            _require_allowed(policy, _GATED[name], name)


def _require_allowed(policy: Policy, word: str, what: str) -> None:
    if word not in policy.server.allow:
        raise UsageError(
            f"A caller may not supply {what} here; leave it out, "
            f"or have the operator add {word} to server.allow."
        )


def _add_done_means(policy: Policy, asked: Mapping[str, Any], options: dict[str, Any]) -> None:
    """A caller adds to the operator's criteria, and can take none away."""
    theirs = _texts(asked, "criteria")
    for words in filter(is_command, theirs):
        _require_allowed(policy, "commands", f"a criterion that runs a command ({words[:80]})")
    every = [*options.get("criteria", ()), *theirs]
    # As `checks`, these run whatever `allow_commands` says, which then governs only later answers.
    commands = [
        read_words(words, allow_commands=True, folder=options.get("dir")).spec["command"]
        for words in filter(is_command, every)
    ]
    options["criteria"] = [words for words in every if not is_command(words)]
    options["checks"] = [*options.get("checks", ()), *commands, *_texts(asked, "checks")]
    options["allow_commands"] = "commands" in policy.server.allow
    if "schema" in asked:
        if not isinstance(asked["schema"], dict):  # text would be taken for a path
            raise UsageError("schema must be a JSON Schema, given as an object.")
        if "schema" in options:
            raise UsageError("This server has a schema of its own; leave schema out.")
        options["schema"] = asked["schema"]
    if asked.get("require_verified") is True:
        options["require_verified"] = True
    if asked.get("yes") is True and not options.get("approve"):
        options["yes"] = True
    read_done_means(options)  # so that a bad one is refused now, and not after a wait in the queue


def _texts(asked: Mapping[str, Any], name: str) -> list[str]:
    given = asked.get(name, [])
    items = given if isinstance(given, list) else [given]
    if len(items) > MAX_CRITERIA:
        raise UsageError(f"There are over {MAX_CRITERIA} {name}; give fewer.")
    return [values.text_of(item, f"items of {name}") for item in items]
