"""Which tasks get a folder of their own, and what may be read out of one."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from iterant.api.workspaces import Original, make_workspace, workspace_of
from iterant.store.runs import Store

# With no workspace, these would run in the server's own folder.
_RUN_COMMANDS = ("dir", "checks", "holdout", "agent")


def needs_workspace(options: Mapping[str, Any]) -> bool:
    return any(options.get(name) for name in _RUN_COMMANDS)


def own_folder(store: Store, run: str, options: Mapping[str, Any]) -> Path:
    """An empty folder, or a copy of `dir` as it is now."""
    source, config = options.get("dir"), options.get("config")
    original = Original(store, Path(source), [Path(config)] if config else []) if source else None
    return make_workspace(store, run, original)


def changed_file(store: Store, run: str, name: str) -> Path | None:
    """The file, unless it is gone or is reached through a link, which could lead anywhere."""
    path = workspace_of(store, run) / name
    plain = os.path.realpath(path) == str(path) and path.is_file()
    return path if plain else None
