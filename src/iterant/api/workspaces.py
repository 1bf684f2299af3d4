"""Which runs need a folder, and a folder of its own for each of many runs, so that no two meet.

Such a folder lies inside the store's, which the sandbox hides from the other runs.
"""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iterant.checks.base import Criterion
from iterant.checks.criteria import is_command
from iterant.config import FILE_NAMES
from iterant.options import OPTIONS, STRATEGIES, RunOptions
from iterant.store.runs import Store
from iterant.task.heuristics import is_about_files, named_paths

if TYPE_CHECKING:
    from iterant.workspace.copies import Original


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


def original_of(store: Store, root: Path, left_out: Collection[Path] = ()) -> "Original":
    """For the tasks of a batch or a server: without what may hold keys."""
    from iterant.workspace.copies import Original

    return Original(root, store.folder, withheld={*left_out, *FILE_NAMES})


def make_workspace(store: Store, run: str, original: "Original | None") -> Path:
    """One that exists holds a run's work so far."""
    from iterant.workspace.copies import Copy

    return Copy(store.folder, run).make(original)


def own_folder(store: Store, run: str, options: Mapping[str, Any]) -> Path:
    """An empty folder, or a copy of `dir` as it is now."""
    source, config = options.get("dir"), options.get("config")
    left_out = [Path(config)] if config else []
    return make_workspace(
        store, run, original_of(store, Path(source), left_out) if source else None
    )


def changed_file(store: Store, run: str, name: str) -> Path | None:
    """The file, unless it is gone or is reached through a link, which could lead anywhere."""
    path = workspace_of(store, run) / name
    plain = os.path.realpath(path) == str(path) and path.is_file()
    return path if plain else None
