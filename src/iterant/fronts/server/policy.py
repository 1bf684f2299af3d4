"""What the operator has decided, from the flags and the config as it is now, and callers' jobs."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from iterant import keys
from iterant.api.arguments import text_of
from iterant.api.launch import Job
from iterant.api.policy import NO_KEY, Policy
from iterant.api.request import criteria_of, require_provable, require_task, with_task_line
from iterant.config import find_config
from iterant.config.file import Config
from iterant.config.settings import Serving
from iterant.errors import UsageError
from iterant.fronts.server.auth import TOKEN_VARIABLE, Keys, Principal, is_loopback, read_keys
from iterant.options import RunOptions
from iterant.store.runs import Store
from iterant.task.parse import parse_task_line


class ServerPolicy(Policy):
    def __init__(self, flags: Mapping[str, Any], config: Config | None, callers: Keys) -> None:
        self.server = config.serving() if config else Serving()
        self.keys = callers
        super().__init__(flags, config, self.server.allow)

    @property
    def strategy(self) -> str:
        """For a message that names none."""
        if self.server.strategy:
            return str(self.server.strategy)
        if self.worker.external:
            return self.strategies[0]
        return self.config.strategy() if self.config else "ask"

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        """What to mask in a caller's words before they are stored."""
        if self.config is None:
            return keys.known_secrets()
        settings = self.config.settings
        callers = settings.security.auth.api_key
        written = [each.key for each in callers.keys] if callers else []
        return keys.known_secrets(settings.api_key, settings.ai_provider.api_key, *written)


class PagePolicy(ServerPolicy):
    """For `iterant ui`, where the caller is the person who started the server."""

    def refusal(self, gate: str, what: str) -> UsageError:
        flag = "--dir . --check CMD" if gate == "commands" else f"--{gate.replace('_', '-')}"
        return UsageError(
            f"The page does not take {what}; start `iterant ui` with {flag}, "
            f"or add {gate} to server.allow in the config."
        )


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
        return (ServerPolicy if self.keyed else PagePolicy)(self._flags, config, callers)


def new_job(
    policy: ServerPolicy,
    caller: Principal,
    text: str,
    asked: Mapping[str, Any],
    *,
    capped: bool = True,
) -> Job:
    """`dir` in its options is still the folder to copy. Without `capped`, limits may be raised."""
    asked = {name: value for name, value in asked.items() if value is not None}
    strategy = asked.get("strategy", "iterate" if "agent" in asked else policy.strategy)
    if strategy not in policy.strategies:
        raise UsageError(f"The strategy must be one of: {', '.join(policy.strategies)}.")
    require_task(text_of(text, "task"))
    if strategy == "iterate" and "criteria" not in asked:
        line = parse_task_line(text)
        text, asked = line.task, with_task_line(line, asked)
    options = policy.options(strategy, asked, capped=capped)
    # So that a bad criterion is refused now, and not after a wait in the queue.
    criteria, _ = criteria_of(RunOptions.of(strategy, options))
    require_provable(options.get("prove", False), criteria)
    return Job(Store.new_id(), strategy, text, options, caller=caller.name, scopes=caller.scopes)


def resumed_job(policy: Policy, job: Job, asked: Mapping[str, Any], *, capped: bool) -> Job:
    """The job that goes on with `job`'s run, which keeps its options but for these limits."""
    limits = policy.limits(job.strategy, asked, capped=capped)
    return replace(job, options=kept_on_resuming(job) | limits)


def kept_on_resuming(job: Job) -> dict[str, Any]:
    """A run does not store its key, and without this one it would look for the operator's."""
    return {"api_key": NO_KEY} if "api_key" in job.options else {}
