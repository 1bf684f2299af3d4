"""Which runs need a folder, and a folder of its own for each of many runs, so that no two meet.

Such a folder lies inside the store's, which the sandbox hides from the other runs.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from iterant import keys
from iterant.checks.base import Criterion
from iterant.checks.criteria import is_command
from iterant.config import FILE_NAMES
from iterant.errors import MachineError
from iterant.options import OPTIONS, STRATEGIES, RunOptions
from iterant.store.runs import Store
from iterant.task.heuristics import is_about_files, named_paths


def wants_current_folder(strategy: str, task: str, options: RunOptions, folder: Path) -> bool:
    """On the command line, any sign of files or commands will do: the folder is the user's."""
    if options.dir:
        return False
    if needs_workspace(vars(options)) or names_files(options):
        return True
    if any(map(is_command, options.criteria)):
        return True
    return STRATEGIES[strategy].finds_files and is_about_files(task, folder)


def needs_workspace(options: Mapping[str, Any]) -> bool:
    """For a server's job, whose commands would otherwise run in the server's own folder."""
    commands = (name for name, option in OPTIONS.items() if option.runs_command)
    return any(map(options.get, ("dir", *commands)))


def names_files(options: RunOptions) -> bool:
    return any(getattr(options, name) for name, option in OPTIONS.items() if option.about_files)


def reads_files(criteria: Iterable[Criterion], folder: Path | None) -> bool:
    """Whether any is a command that looks at files, or that is itself one of the folder's."""
    return any(
        not reads_result(each) or (folder and named_paths(each.spec["command"], folder))
        for each in criteria
        if each.kind == "command"
    )


def reads_result(criterion: Criterion) -> bool:
    """Whether it is about the result's text, which a command finds through its variable."""
    return criterion.kind != "command" or "ITERANT_OUTPUT" in criterion.spec["command"]


def workspace_of(store: Store, run: str) -> Path:
    return store.folder.resolve() / "workspaces" / run


class Original:
    """The files that a snapshot of a folder would hold, less those that may hold keys.

    Its dependencies are linked, not copied: they are large, and only ever read.
    """

    def __init__(self, store: Store, root: Path, left_out: Collection[Path] = ()) -> None:
        from iterant.workspace.ignore import IgnoreRules, take_inventory
        from iterant.workspace.scan import Scanner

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

    def record_for(self, copy: Path) -> None:
        from iterant.sandbox.copies import record_origin

        record_origin(copy, self._root, self._links)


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
            original.record_for(folder)
        return partial.rename(folder)
    except OSError as error:
        shutil.rmtree(partial, ignore_errors=True)
        raise MachineError(
            f"Could not make the workspace {folder} ({error}); put that right and try again."
        ) from error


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
