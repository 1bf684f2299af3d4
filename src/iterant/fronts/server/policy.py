"""What the operator has decided, from the flags and the config as it is now."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from iterant import keys
from iterant.api import arguments
from iterant.api.launch import Job
from iterant.api.request import read_done_means
from iterant.api.strategies import STRATEGIES
from iterant.checks.criteria import is_command, read_words
from iterant.config import find_config
from iterant.config.file import Config
from iterant.config.settings import Serving
from iterant.durations import parse_duration
from iterant.errors import UsageError
from iterant.fronts.server.auth import TOKEN_VARIABLE, Keys, Principal, is_loopback, read_keys
from iterant.spec import RunSpec
from iterant.store.runs import Store
from iterant.task.parse import MAX_CRITERIA, parse_task_line

OFFERED = ("ask", "iterate", "goal", "explore")
_READ_HERE = {"criteria", "checks", "dir", "max_iterations", "token_budget", "max_cost", "timeout"}


@dataclass(frozen=True)
class ServerPolicy:
    flags: Mapping[str, Any]
    config: Config | None
    server: Serving
    keys: Keys

    @property
    def strategy(self) -> str:
        """For a message that names none."""
        if self.server.strategy:
            return self.server.strategy
        if "agent" in self.flags:
            return "iterate"
        return self.config.strategy() if self.config else "ask"

    @property
    def strategies(self) -> tuple[str, ...]:
        """An agent command only iterates, and no other strategy may take a model in its place."""
        return ("iterate",) if "agent" in self.flags else OFFERED

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        """What to mask in a caller's words before they are stored."""
        if self.config is None:
            return keys.known_secrets()
        settings = self.config.settings
        callers = settings.security.auth.api_key
        written = [each.key for each in callers.keys] if callers else []
        return keys.known_secrets(settings.api_key, settings.ai_provider.api_key, *written)

    def options(self, strategy: str) -> dict[str, Any]:
        """The flags, over those of the config's options that a caller's are merged with.

        The run reads the rest of the config itself, so that a key never travels with a job.
        """
        flags = {k: v for k, v in self.flags.items() if k in STRATEGIES[strategy].keywords}
        if "criteria" in self.flags:
            flags["criteria"] = self.flags["criteria"]
        if self.config is None:
            return arguments.normalize(strategy, flags)
        written = self.config.run_options(strategy, model_overridden=True, overridden=flags)
        merged = {name: value for name, value in written.items() if name in _READ_HERE}
        return arguments.normalize(strategy, merged | flags | {"config": self.config.path})


class Operator:
    """Holds the policy, and makes it again whenever the config's text changes."""

    def __init__(self, flags: Mapping[str, Any], folder: Path, host: str, *, keyed: bool) -> None:
        """Without `keyed`, keys are not asked for, which only loopback allows."""
        self.host = host
        self.keyed = keyed
        self.on_change: Callable[[], None] = lambda: None
        self._flags = dict(flags)
        self._folder = folder
        named = self._flags.pop("config", None)
        self._named = named is not None
        self._path = folder / Path(named).expanduser() if named else None
        if schema := self._flags.get("schema"):  # a job may be run from another folder
            self._flags["schema"] = str(folder / Path(schema).expanduser())
        self._text = self._read()
        self.policy = self._make()
        name = (self.policy.config and self.policy.config.name) or ""
        # Servers that share a store each go on with their own tasks, and know them by this.
        self.agent = f"serve {name}".strip() if keyed else "ui"

    def refresh(self) -> ServerPolicy:
        """Raises while the config is broken: the old one may hold a key that was being revoked."""
        text = self._read()
        if text != self._text:
            policy = self._make()
            # A file that is half saved has no keys, and behind a proxy loopback is everyone.
            if self.policy.keys.holders and not policy.keys.holders:
                raise UsageError(
                    "The config has no keys any more; put one back, or restart to serve without."
                )
            self.policy, self._text = policy, text
            self.on_change()
        return self.policy

    def _read(self) -> bytes | None:
        # Once found, a file stays the config. If it goes missing, its keys must not go with it.
        self._path = self._path or find_config(self._folder)
        try:
            return self._path.read_bytes() if self._path else b""
        except OSError:
            return None

    def _make(self) -> ServerPolicy:
        config = Config.read(self._path, named_by_user=self._named) if self._path else None
        callers = read_keys(config) if self.keyed else Keys({})
        if not callers.holders and not is_loopback(self.host):
            raise UsageError(
                f"Serving on {self.host} needs keys; set {TOKEN_VARIABLE}, "
                "or list them under security.auth.api_key in the config."
            )
        return ServerPolicy(self._flags, config, config.serving() if config else Serving(), callers)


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
    policy: ServerPolicy,
    holder: Principal,
    text: str,
    asked: Mapping[str, Any],
    *,
    capped: bool = True,
) -> Job:
    """`dir` in its options is still the folder to copy. Without `capped`, limits may be raised."""
    asked = {name: value for name, value in asked.items() if value is not None}
    _refuse_what_is_not_theirs(policy, asked)
    strategy = asked.get("strategy", "iterate" if "agent" in asked else policy.strategy)
    if strategy not in policy.strategies:
        raise UsageError(f"The strategy must be one of: {', '.join(policy.strategies)}.")
    text = arguments.text_of(text, "task")
    if not text.strip():
        raise UsageError("The task is empty; say what is to be done.")
    if strategy == "iterate" and "criteria" not in asked:
        line = parse_task_line(text)
        text, asked["criteria"] = line.task, list(line.criteria)
        if line.max_iterations is not None:
            asked.setdefault("max_iterations", line.max_iterations)
    options = policy.options(strategy)
    options |= read_limits(asked, _ceilings(strategy, options) if capped else {})
    given = {name: arguments.text_of(asked[name], name) for name in _GATED_TEXTS if name in asked}
    options |= arguments.normalize(strategy, given)
    if "base_url" in given:
        options["api_key"] = NO_KEY
    _add_done_means(policy, asked, options)
    return Job(Store.new_id(), strategy, text, options, caller=holder.name, scopes=holder.scopes)


def resumed_job(policy: ServerPolicy, job: Job, asked: Mapping[str, Any], *, capped: bool) -> Job:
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


def _refuse_what_is_not_theirs(policy: ServerPolicy, asked: Mapping[str, Any]) -> None:
    for name in asked:
        if name in _MEANT:
            raise UsageError(f"There is no option {name}; did you mean {_MEANT[name]}?")
        if name in _NEVER:
            raise UsageError(f"Only the server's operator can set {name}; leave it out.")
        if name in _GATED:
            _require_allowed(policy, _GATED[name], name)


def _require_allowed(policy: ServerPolicy, word: str, what: str) -> None:
    if word not in policy.server.allow:
        raise UsageError(
            f"A caller may not supply {what} here; leave it out, "
            f"or have the operator add {word} to server.allow."
        )


def _add_done_means(
    policy: ServerPolicy, asked: Mapping[str, Any], options: dict[str, Any]
) -> None:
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
    return [arguments.text_of(item, f"items of {name}") for item in items]
