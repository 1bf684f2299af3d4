"""What whoever started the MCP server has decided, beyond the policy for all remote callers."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from iterant.api.policy import Policy
from iterant.api.request import criteria_of
from iterant.checks.criteria import is_command, read_words
from iterant.config import load_config
from iterant.errors import UsageError
from iterant.options import OPTIONS, RunOptions, default_limits

MOST_ITERATIONS = 100  # where the options set no limit
# Of what a config sets, the tag has only these. Stored runs carry it, so it must never change.
_TAGGED = {"config", "criteria", "checks", "dir", "max_iterations", "token_budget", "timeout"}


class McpPolicy(Policy):
    def __init__(
        self, flags: Mapping[str, Any], folder: Path, *, commands: bool, folders: Sequence[str]
    ) -> None:
        self.folders = [_existing(folder / Path(each).expanduser()) for each in folders]
        given = {name: flags[name] for name in flags if name in OPTIONS and name != "config"}
        config = load_config(Path(flags["config"]) if flags.get("config") else None, folder)
        super().__init__(given, config, ["commands"] * commands + ["dir"] * bool(folders))
        self._programs = self._read_programs()
        # The caller is a model, and has no use for one that only answers.
        self.offered = [*(name for name in self.strategies if name != "ask"), "check"]
        self._own = {strategy: self._checked_own(strategy) for strategy in self.offered}
        tagged = {
            strategy: {name: own[name] for name in own.keys() & {*given, *_TAGGED}}
            for strategy, own in self._own.items()
        }
        decided = [tagged, commands, self.folders, folder, self._programs]
        # Marks this server's runs, since those begun under other options have other rights.
        self.tag = "mcp:" + _digest(json.dumps(decided, default=str, sort_keys=True).encode())

    def own(self, strategy: str) -> dict[str, Any]:
        """As they were at the start, wherever a link in a path has come to lead since."""
        return dict(self._own[strategy])

    def options(
        self, strategy: str, asked: Mapping[str, Any], *, capped: bool = True
    ) -> dict[str, Any]:
        if "dir" in asked and self.folders:
            asked = {**asked, "dir": self._allowed_folder(asked["dir"])}
        return super().options(strategy, asked, capped=capped)

    def refusal(self, gate: str, what: str) -> UsageError:
        return UsageError(
            f"This server does not take {what}; leave it out, "
            f"or have the user start it with --allow-{gate}."
        )

    def require_unchanged(self) -> None:
        """A command can write to the workspace, and the config's tools run unconfined."""
        for path, digest in self._read_programs().items():
            if digest != self._programs.get(path):
                raise UsageError(
                    f"{path} has changed since this server started; "
                    "have the user look at it and restart the server."
                )

    def _default_ceilings(self, strategy: str) -> dict[str, float]:
        return default_limits(strategy) | {"max_iterations": MOST_ITERATIONS}

    def _read_commands(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Nothing is queued as JSON here, so each criterion can keep its words and its place."""
        folder = options.get("dir")
        criteria = [
            read_words(words, allow_commands=True, folder=folder) if is_command(words) else words
            for words in options["criteria"]
        ]
        return {"criteria": criteria}

    def _checked_own(self, strategy: str) -> dict[str, Any]:
        """Faults in the options are the owner's, so they are reported now and not to a caller."""
        own = super().own(strategy)
        options = RunOptions.of(strategy, own | {"allow_commands": True})
        if options.approve:
            raise UsageError(
                "No person is at an MCP server to approve commands; leave --approve out."
            )
        if options.dir or not self.folders:
            criteria_of(options)
        return own

    def _allowed_folder(self, named: str) -> Path:
        try:
            path = (self.folders[0] / named).resolve()  # links too, which may lead out
            if any(map(path.is_relative_to, self.folders)) and path.is_dir():
                return path
        except (OSError, RuntimeError, ValueError):
            pass
        allowed = ", ".join(map(str, self.folders))
        raise UsageError(f"dir must be a folder that exists in {allowed}; name one there.")

    def _read_programs(self) -> dict[str, str | None]:
        paths = {self.config.path, *self.config.program_files()} if self.config else ()
        return {str(p): _digest(p.read_bytes()) if p.is_file() else None for p in paths}


def _existing(path: Path) -> Path:
    if not path.is_dir():
        raise UsageError(f"{path} is not a folder; create it or correct --allow-dir.")
    return path.resolve()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
