"""The config file: iterant.yml, else agentup.yml. Finding that there is none imports nothing."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from iterant.config.file import Config

FILE_NAMES = ("iterant.yml", "iterant.yaml", "agentup.yml", "agentup.yaml")


def find_config(folder: Path) -> Path | None:
    # A broken link counts as found: reporting it is better than running without its checks.
    return next((folder / name for name in FILE_NAMES if os.path.lexists(folder / name)), None)


def load_config(path: Path | None, folder: Path) -> Config | None:
    """Read the file at `path`, else the one in `folder`, if it has one."""
    usual = find_config(folder)
    chosen = usual if path is None else folder / path.expanduser()
    if chosen is None:
        return None
    from iterant.config.file import Config

    return Config.read(chosen, named_by_user=path is not None, usual=usual)
