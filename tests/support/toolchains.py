"""The real test runners, linters and compilers of other languages, which `.ci/run` installs."""

import os
import shutil
from pathlib import Path

import pytest

TOOLS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "iterant-ci")
NODE_MODULES = TOOLS / "node_modules"


def need(*programs: str) -> None:
    """Puts these programs on the PATH of the test and of what it starts, or skips the test."""
    folders = [*os.environ["PATH"].split(os.pathsep), TOOLS / "bin", NODE_MODULES / ".bin"]
    os.environ["PATH"] = os.pathsep.join(dict.fromkeys(map(str, folders)))
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"needs {', '.join(missing)}, which .ci/run installs")


def link_node_modules(root: Path, *packages: str) -> None:
    """Lets the project at `root` import these packages, and run their programs through npm."""
    need("node", "npm")
    if missing := [name for name in packages if not (NODE_MODULES / name).is_dir()]:
        pytest.skip(f"needs {', '.join(missing)}, which .ci/run installs")
    # The folder is the project's own, since tools write their caches into it.
    (root / "node_modules").mkdir(parents=True, exist_ok=True)
    for name in (".bin", *packages):
        if not (root / "node_modules" / name).is_symlink():
            (root / "node_modules" / name).symlink_to(NODE_MODULES / name)
