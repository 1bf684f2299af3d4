"""Where iterant keeps its own files, and where a path really leads."""

import os
from collections.abc import Iterable
from pathlib import Path

import platformdirs


def home() -> Path:
    """The folder for runs and snapshots. It may not exist yet."""
    named = os.environ.get("ITERANT_HOME")
    return Path(named).expanduser().absolute() if named else platformdirs.user_data_path("iterant")


def real(path: str | Path) -> Path:
    """Like `Path.resolve`, but a loop of links is no error."""
    return Path(os.path.realpath(path))


def within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
