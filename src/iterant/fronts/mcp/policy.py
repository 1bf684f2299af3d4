"""What whoever started the server has decided. A caller adds to it, and can loosen none of it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from iterant.api import arguments
from iterant.api.request import read_done_means
from iterant.api.strategies import STRATEGIES
from iterant.checks.criteria import is_command, read_words
from iterant.config import load_config
from iterant.errors import UsageError
from iterant.spec import RunSpec

LIMITS = ("max_iterations", "token_budget", "timeout")
_CEILINGS = {"max_iterations": 100, "timeout": RunSpec.timeout}  # where the options set none
# A run reads the rest of the config itself. These must be seen here, to be added to or held to.
_FROM_CONFIG = {"criteria", "checks", "dir", *LIMITS}


class McpPolicy:
    def __init__(
        self, flags: Mapping[str, Any], folder: Path, *, commands: bool, folders: Sequence[str]
    ) -> None:
        self.commands = commands
        self.folders = [_existing(folder / Path(each).expanduser()) for each in folders]
        self._flags = dict(flags)
        named = self._flags.pop("config", None)
        self._config = load_config(Path(named) if named else None, folder)
        self._programs = self._read_programs()
        # An agent command only iterates, and no other strategy may take a model in its place.
        working = ("iterate",) if "agent" in flags else ("iterate", "goal", "explore")
        self.own = {strategy: self._own(strategy) for strategy in (*working, "check")}
        decided = [self.own, commands, self.folders, folder, self._programs]
        # Marks this server's runs, since those begun under other options have other rights.
        self.tag = "mcp:" + _digest(json.dumps(decided, default=str, sort_keys=True).encode())

    def ceilings(self, strategy: str) -> dict[str, float]:
        return _CEILINGS | {name: v for name, v in self.own[strategy].items() if name in LIMITS}

    def options(self, strategy: str, asked: Mapping[str, Any]) -> dict[str, Any]:
        """The keywords for a new run. `asked` has been checked against the tool's schema."""
        options = self.own[strategy] | self.limits(strategy, asked)
        if "dir" in asked:
            options["dir"] = str(self._allowed_folder(asked["dir"]))
        theirs = asked.get("criteria", [])
        for words in () if self.commands else filter(is_command, theirs):
            raise refusal(f"a criterion that runs a command ({words[:80]})", "--allow-commands")
        # Read here, because the owner's may run commands where a caller's may not.
        ours = [
            read_words(words, allow_commands=True, folder=options.get("dir"))
            for words in options.get("criteria", ())
        ]
        options["criteria"] = [*ours, *theirs]
        options["checks"] = [*options.get("checks", ()), *asked.get("checks", ())]
        if "schema" in asked:
            options["schema"] = asked["schema"]
        return options | {"allow_commands": self.commands}

    def limits(self, strategy: str, asked: Mapping[str, Any]) -> dict[str, Any]:
        limits = {name: asked[name] for name in LIMITS if name in asked}
        for name, ceiling in self.ceilings(strategy).items():
            if limits.get(name, 0) > ceiling:
                raise UsageError(f"This server's limit for {name} is {ceiling:g}; ask for less.")
        return limits

    def require_unchanged(self) -> None:
        """A command can write to the workspace, and the config's tools run unconfined."""
        for path, digest in self._read_programs().items():
            if digest != self._programs.get(path):
                raise UsageError(
                    f"{path} has changed since this server started; "
                    "have the user look at it and restart the server."
                )

    def _own(self, strategy: str) -> dict[str, Any]:
        known = STRATEGIES[strategy].keywords | {"criteria"}
        options = {name: value for name, value in self._flags.items() if name in known}
        if config := self._config:
            written = config.run_options(strategy, model_overridden=True, overridden=options)
            options |= {name: written[name] for name in _FROM_CONFIG & written.keys()}
            options["config"] = config.path
        options = arguments.normalize(strategy, options)
        if options.get("approve"):
            raise UsageError(
                "No person is at an MCP server to approve commands; leave --approve out."
            )
        # Faults in the options are the owner's, so they are reported now and not to a caller.
        arguments.settings_from(
            {"strategy": strategy, "task": "", "max_iterations": 1, **options, "criteria": ()}
        )
        if "dir" in options or not self.folders:
            read_done_means(options | {"allow_commands": True})
        return options

    def _allowed_folder(self, named: str) -> Path:
        allowed = ", ".join(map(str, self.folders))
        outside = UsageError(f"dir must be a folder that exists in {allowed}; name one there.")
        try:
            path = (self.folders[0] / named).resolve()  # links too, which may lead out
            if any(map(path.is_relative_to, self.folders)) and path.is_dir():
                return path
        except (OSError, RuntimeError, ValueError):
            pass
        raise outside

    def _read_programs(self) -> dict[str, str | None]:
        paths = {self._config.path, *self._config.program_files()} if self._config else ()
        return {str(p): _digest(p.read_bytes()) if p.is_file() else None for p in paths}


def refusal(what: str, flag: str) -> UsageError:
    return UsageError(
        f"This server does not take {what}; leave it out, or have the user start it with {flag}."
    )


def _existing(path: Path) -> Path:
    if not path.is_dir():
        raise UsageError(f"{path} is not a folder; create it or correct --allow-dir.")
    return path.resolve()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
