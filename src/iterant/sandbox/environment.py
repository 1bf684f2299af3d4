"""The environment variables that a command sees."""

import os
from collections.abc import Collection
from pathlib import Path

from iterant import keys

_NO_PROMPTS = {
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "false",
    "GIT_SEQUENCE_EDITOR": "false",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",  # or `git status` rewrites the user's index
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "PIP_NO_INPUT": "1",
    "TERM": "dumb",
    "PYTHONUNBUFFERED": "1",  # so that a command that hangs shows how far it got
}
_DROPPED = ("FORCE_COLOR", "CLICOLOR_FORCE", "PYTHONDONTWRITEBYTECODE", "OLDPWD", "ITERANT_STORE")
# These tools record their own location, and would rebuild everything if it seemed to move.
_TOOL_HOMES = {
    "CARGO_HOME": ".cargo",
    "RUSTUP_HOME": ".rustup",
    "PYENV_ROOT": ".pyenv",
    "GOPATH": "go",
}
_CACHES = {"npm_config_cache": "npm", "MPLCONFIGDIR": "matplotlib", "UV_CACHE_DIR": "uv"}


def without_keys(
    passed: Collection[str], secrets: Collection[str]
) -> tuple[dict[str, str], list[str]]:
    """The user's variables made fit for a command, and the names held back as keys."""
    withheld = [
        name
        for name, value in os.environ.items()
        if name not in passed and (keys.holds_secret(name, value) or value in secrets)
    ]
    env = {k: v for k, v in os.environ.items() if k not in withheld and k not in _DROPPED}
    return env | _NO_PROMPTS, withheld


def for_private_home(home: Path, cache: Path) -> dict[str, str]:
    actual = Path.home()
    env = {
        name: str(actual / folder)
        for name, folder in _TOOL_HOMES.items()
        if name not in os.environ and os.path.isdir(actual / folder)
    }
    env |= {name: str(cache / folder) for name, folder in _CACHES.items()}
    return env | {"HOME": str(home), "XDG_CACHE_HOME": str(cache)}
