"""What a command may touch: as the user states it, and as real paths."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Access:
    """Relative paths start at the workspace."""

    sandbox: bool = True
    allow_network: bool = False
    allow_write: tuple[str, ...] = ()
    env: tuple[str, ...] = ()  # variables to pass on even though they look like keys
    hidden: tuple[str, ...] = ()  # cannot be read
    read_only: tuple[str, ...] = ()  # in the workspace, but cannot be changed


@dataclass(frozen=True)
class Policy:
    """Real, existing paths. Where two nest, the inner one decides. All else is read-only."""

    writable: tuple[Path, ...] = ()
    read_only: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    network: bool = False


def real(path: str | Path) -> Path:
    """Like `Path.resolve`, but a loop of links is no error."""
    return Path(os.path.realpath(path))


def within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
