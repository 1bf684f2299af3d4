"""Noticing changes that no snapshot holds: the user's repository and dependency folders."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from iterant.workspace.git import ask_user_repository
from iterant.workspace.ignore import CACHES, list_folder
from iterant.workspace.scan import signature

# What ordinary use writes. In a repository, a new object matters only once a ref names it.
_NOISE = {f"{name}/" for name in (*CACHES, ".cache", ".vite", ".vite-temp", ".vitest")}
_GIT_NOISE = {"objects/", "logs/", "lfs/", "index", "index.lock", "FETCH_HEAD", "gc.log"}


def _statuses(path: str, noise: set[str]) -> Iterator[tuple[str, object]]:
    waiting = [path + "/" if os.path.isdir(path) else path]
    while waiting:
        path = waiting.pop()
        if path.endswith("/"):
            names = list_folder(path)
            # `refs/heads/index` is a branch; only a repository's own `index` is noise.
            skipped = noise if noise is _NOISE or "HEAD" in names else set()
            waiting += [path + name for name in sorted(names) if name not in skipped]
        elif os.path.lexists(path):
            try:
                yield path, signature(os.lstat(path))
            except OSError:
                yield path, None


def fingerprint(paths: Sequence[Path]) -> dict[str, str]:
    """A digest for each path, of the status of the files under it. No content is read."""
    digests = {}
    for path in paths:
        digest = hashlib.sha256()
        is_repository = path.name == ".git"
        for status in _statuses(str(path), _GIT_NOISE if is_repository else _NOISE):
            digest.update(ascii(status).encode())
        if is_repository:  # what is staged, without the file times that `git status` refreshes
            digest.update(ascii(ask_user_repository(path.parent, "ls-files", "-sz") or "").encode())
        digests[str(path)] = digest.hexdigest()
    return digests


def changed(before: dict[str, str], after: dict[str, str]) -> list[str]:
    return sorted({path for path, _ in before.items() ^ after.items()})


def head(root: Path) -> str | None:
    """The commit that the user's repository is on, if there is one."""
    return ask_user_repository(root, "rev-parse", "--quiet", "--verify", "HEAD")
