"""A folder for each of many runs that work on files, so that no two of them meet.

It lies inside the store's folder, which the sandbox hides from the other runs.
"""

import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from iterant import keys
from iterant.config import FILE_NAMES
from iterant.errors import MachineError
from iterant.store.runs import Store
from iterant.workspace.ignore import IgnoreRules, take_inventory
from iterant.workspace.scan import Scanner


def workspace_of(store: Store, run: str) -> Path:
    return store.folder.resolve() / "workspaces" / run


class Original:
    """The files that a snapshot of a folder would hold, less those that may hold keys.

    Its dependencies are linked, not copied: they are large, and only ever read.
    """

    def __init__(self, store: Store, root: Path, left_out: Collection[Path] = ()) -> None:
        self._root = root
        found = take_inventory(root, store.folder.resolve())
        self._links = found.dependencies
        self._folders = found.empty_folders
        paths = (root / path for path in Scanner(root, IgnoreRules(found)).scan())
        self._files = [
            path.relative_to(root)
            for path in paths
            if not (path in left_out or path.name in FILE_NAMES or keys.is_env_file(path))
        ]

    def copy_to(self, target: Path) -> None:
        for folder in self._folders:
            (target / folder).mkdir(parents=True, exist_ok=True)
        for path in self._files:
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            if (self._root / path).is_symlink() or (self._root / path).is_file():
                shutil.copy2(self._root / path, target / path, follow_symlinks=False)
        for folder in self._links:
            (target / folder).parent.mkdir(parents=True, exist_ok=True)
            (target / folder).symlink_to(self._root / folder, target_is_directory=True)


def make_workspace(store: Store, run: str, original: Original | None) -> Path:
    """One that exists holds a run's work so far. A copy that was cut short is made again."""
    folder = workspace_of(store, run)
    if folder.exists():
        return folder
    partial = folder.with_suffix(".partial")
    try:
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        if original:
            original.copy_to(partial)
        return partial.rename(folder)
    except OSError as error:
        shutil.rmtree(partial, ignore_errors=True)
        raise MachineError(
            f"Could not make the workspace {folder} ({error}); put that right and try again."
        ) from error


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
