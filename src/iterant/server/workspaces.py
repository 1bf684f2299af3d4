"""Each task's own folder. It lies inside the store's, which the sandbox hides from other tasks."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from iterant import keys
from iterant.config import FILE_NAMES
from iterant.errors import MachineError
from iterant.store.runs import Store
from iterant.workspace.ignore import survey

# With no workspace, these would run in the server's own folder.
_RUN_COMMANDS = ("dir", "checks", "holdout", "agent")


def needs_workspace(options: Mapping[str, Any]) -> bool:
    return any(options.get(name) for name in _RUN_COMMANDS)


def workspace_of(store: Store, run: str) -> Path:
    return store.folder / "workspaces" / run


def make_workspace(store: Store, run: str, options: Mapping[str, Any]) -> Path:
    """An empty folder, or a copy of `dir`. A copy that was cut off is made again."""
    target = workspace_of(store, run)
    if target.is_dir():
        return target
    partial = target.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        if source := options.get("dir"):
            _copy(Path(source), partial, store.folder.resolve(), options.get("config"))
        else:
            partial.mkdir(parents=True)
        return partial.rename(target)
    except OSError as error:
        shutil.rmtree(partial, ignore_errors=True)
        raise MachineError(f"The task's workspace could not be made ({error}).") from error


def _copy(source: Path, target: Path, home: Path, config: str | None) -> None:
    # The survey also refuses a folder that is too large to snapshot, before any is copied.
    shared = {source / name for name in survey(source, home).dependencies}
    private = {home, *([Path(config)] if config else [])}

    def is_left_out(path: Path) -> bool:
        if path in shared or path in private or path.name in (".git", *FILE_NAMES):
            return True
        special = not (path.is_symlink() or path.is_file() or path.is_dir())
        return special or (keys.is_env_file(path) and not path.is_dir())

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if is_left_out(Path(folder, name))]

    shutil.copytree(source, target, symlinks=True, ignore=left_out)
    for folder in shared:  # large, and only ever read
        link = target / folder.relative_to(source)
        if link.parent.is_dir() and not os.path.lexists(link):
            link.symlink_to(folder, target_is_directory=True)


def changed_file(store: Store, run: str, name: str) -> Path | None:
    """The file, unless it is gone or is reached through a link, which could lead anywhere."""
    path = workspace_of(store, run).resolve() / name
    plain = os.path.realpath(path) == str(path) and path.is_file()
    return path if plain else None
