"""What the operator has decided, from the flags and the config as it is now."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from iterant import keys
from iterant.api import values
from iterant.api.strategies import STRATEGIES
from iterant.config import Config, find_config
from iterant.config.server import Serving
from iterant.errors import UsageError
from iterant.fronts.server.auth import TOKEN_VARIABLE, Keys, is_loopback, read_keys

OFFERED = ("ask", "iterate", "goal", "explore")
_READ_HERE = {"criteria", "checks", "dir", "max_iterations", "token_budget", "max_cost", "timeout"}


@dataclass(frozen=True)
class Policy:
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
            return values.tidy(strategy, flags)
        written = self.config.run_options(strategy, model_overridden=True, overridden=flags)
        merged = {name: value for name, value in written.items() if name in _READ_HERE}
        return values.tidy(strategy, merged | flags | {"config": self.config.path})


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

    def refresh(self) -> Policy:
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

    def _make(self) -> Policy:
        config = Config.read(self._path, named_by_user=self._named) if self._path else None
        callers = read_keys(config) if self.keyed else Keys({})
        if not callers.holders and not is_loopback(self.host):
            raise UsageError(
                f"Serving on {self.host} needs keys; set {TOKEN_VARIABLE}, "
                "or list them under security.auth.api_key in the config."
            )
        return Policy(self._flags, config, config.serving() if config else Serving(), callers)
