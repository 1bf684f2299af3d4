"""Telling which files have changed from their status, without reading them.

`Scanner` does so for the files that snapshots hold, and `fingerprint` for those that they do not:
the user's repository and dependency folders.
"""

import contextlib
import hashlib
import operator
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from iterant.workspace import ignore
from iterant.workspace.git import ask_user_repository
from iterant.workspace.ignore import CACHES, IgnoreRules, list_folder

# A program can set a file's modification time back, but not the time of its last status change.
Signature = tuple[int, int, int, int]
_signature = operator.attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")

_COARSEST_CLOCK_NS = 2_000_000_000

# What ordinary use writes. In a repository, a new object matters only once a ref names it.
_NOISE = {f"{name}/" for name in (*CACHES, ".cache", ".vite", ".vite-temp", ".vitest")}
_GIT_NOISE = {"objects/", "logs/", "lfs/", "index", "index.lock", "FETCH_HEAD", "gc.log"}


def settled(status: Signature, read_at: int) -> bool:
    """Whether any change after `read_at` must alter this signature, on the coarsest file system."""
    return max(status[:2]) < read_at - _COARSEST_CLOCK_NS


class _Listing(NamedTuple):
    status: Signature | None
    files: list[str]
    locations: list[bytes]  # of those files, encoded once
    folders: list[str]
    skipped: list[str]


class Scanner:
    def __init__(self, root: Path, rules: IgnoreRules) -> None:
        self._root = f"{root}/"
        self._rules = rules
        self._listings: dict[str, _Listing] = {}
        self.skipped: list[str] = []  # what the last scan passed over
        self.folders: list[str] = []  # what it entered
        self.found: dict[str, Signature] = {}

    def scan(self) -> dict[str, Signature]:
        found: dict[str, Signature] = {}
        self.skipped, self.folders, self.found = [], [], found
        waiting = [""]
        while waiting:
            listing = self._list(waiting.pop())
            waiting += listing.folders
            self.folders += listing.folders
            self.skipped += listing.skipped
            try:
                statuses = map(_signature, map(os.lstat, listing.locations))
                found.update(zip(listing.files, statuses, strict=True))
            except OSError:
                for path in listing.files:
                    with contextlib.suppress(OSError):
                        found[path] = _signature(os.lstat(self._root + path))
        return found

    def empty_folders(self) -> list[str]:
        """Those in which the last scan found nothing to keep."""
        bare = (path for path, at in self._listings.items() if not at.files and not at.folders)
        return sorted(path for path in bare if path and os.path.isdir(self._root + path))

    def _list(self, folder: str) -> _Listing:
        try:
            status = _signature(os.lstat(self._root + folder))
        except OSError:
            return _Listing(None, [], [], [], [])
        known = self._listings.get(folder)
        if known and known.status == status:
            return known
        listing = _Listing(status if settled(status, time.time_ns()) else None, [], [], [], [])
        judged = set(known.files) if known else set()
        for name in list_folder(self._root + folder):
            path = folder + name
            if path not in judged and self._rules.skips(path):
                listing.skipped.append(path)
            elif name.endswith("/"):
                listing.folders.append(path)
            else:
                listing.files.append(path)
                listing.locations.append(os.fsencode(self._root + path))
        self._listings[folder] = listing
        return listing


def excess(found: Mapping[str, Signature], spare: Callable[[str], bool]) -> list[str]:
    """What to leave out to be within the limits: the spare files, then the largest or newest."""
    size, count = sum(status[2] for status in found.values()), len(found)
    if size <= ignore.MAX_BYTES and count <= ignore.MAX_FILES:
        return []
    by = 2 if size > ignore.MAX_BYTES else 0
    left_out = []
    for path in sorted(found, key=lambda path: (spare(path), found[path][by]), reverse=True):
        if size > ignore.MAX_BYTES or count > ignore.MAX_FILES:
            left_out.append(path)
            size, count = size - found[path][2], count - 1
    return left_out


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
                yield path, _signature(os.lstat(path))
            except OSError:
                yield path, None
