"""What Go, Cargo and Node's tools need in a sandbox, besides the workspace."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from iterant.paths import real

GO_CACHE = "go-build"


def package_folders(root: Path, own: Sequence[Path]) -> list[Path]:
    """The real folders of installed packages, in which tools write as they run.

    `own` are the workspace's. Node also looks above it, and follows links out of it.
    """
    # Cargo unpacks what it has downloaded on first use.
    registry = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo", "registry")
    used: list[str | Path] = [
        *(folder / "node_modules" for folder in root.parents),
        *os.get_exec_path(),
    ]
    used += [link for folder in own for link in _links_in(folder)]
    enclosing = (p for path in map(real, used) for p in (path, *path.parents))
    outside = {p for p in enclosing if p.name == "node_modules" and not p.is_relative_to(root)}
    found = {*map(real, (*own, registry)), *outside}
    return sorted(path for path in found if found.isdisjoint(path.parents))


def prepare_go_cache(root: Path, caches: Path) -> None:
    cache = caches / GO_CACHE
    with contextlib.suppress(OSError):
        if not os.path.lexists(cache) and _uses_go(root):
            cache.mkdir()
            _borrow_builds(cache)
        # As `go clean -testcache` does: a saved result overlooks what a test's subprocess reads.
        if real(cache) == cache:
            (cache / "testexpire.txt").unlink(missing_ok=True)
            with (cache / "testexpire.txt").open("x") as file:
                file.write(f"{time.time_ns()}\n")


def _uses_go(root: Path) -> bool:
    above = (folder / "go.mod" for folder in (root, *root.parents))
    return any(map(os.path.exists, above)) or any(root.glob("*/go.mod"))


def _borrow_builds(cache: Path) -> None:
    """Start from the user's cache, or each run would compile the standard library again."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for entry in real(os.environ.get("GOCACHE") or caches / GO_CACHE).glob("??/*"):
        own = cache / entry.parent.name / entry.name
        with contextlib.suppress(OSError):
            own.parent.mkdir(exist_ok=True)
            if entry.name.endswith("-a"):  # a small index entry, which Go may write again
                shutil.copyfile(entry, own)
            else:
                own.symlink_to(entry)


def _links_in(folder: Path) -> Iterator[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        yield from (entry.path for entry in entries if entry.is_symlink())
