"""Listing a workspace's files, with enough of their status to tell which have changed."""

import contextlib
import operator
import os
import time
from pathlib import Path
from typing import NamedTuple

from iterant.workspace.ignore import Rules, list_folder

# A program can set a file's modification time back, but not the time of its last status change.
Signature = tuple[int, int, int, int]
signature = operator.attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")

_COARSEST_CLOCK_NS = 2_000_000_000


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
    def __init__(self, root: Path, rules: Rules) -> None:
        self._root = f"{root}/"
        self._rules = rules
        self._listings: dict[str, _Listing] = {}
        self.skipped: list[str] = []  # what the last scan passed over

    def scan(self) -> dict[str, Signature]:
        found: dict[str, Signature] = {}
        self.skipped = []
        waiting = [""]
        while waiting:
            listing = self._list(waiting.pop())
            waiting += listing.folders
            self.skipped += listing.skipped
            try:
                statuses = map(signature, map(os.lstat, listing.locations))
                found.update(zip(listing.files, statuses, strict=True))
            except OSError:
                for path in listing.files:
                    with contextlib.suppress(OSError):
                        found[path] = signature(os.lstat(self._root + path))
        return found

    def empty_folders(self) -> list[str]:
        """Those in which the last scan found nothing to keep."""
        bare = (path for path, at in self._listings.items() if not at.files and not at.folders)
        return sorted(path for path in bare if path and os.path.isdir(self._root + path))

    def _list(self, folder: str) -> _Listing:
        try:
            status = signature(os.lstat(self._root + folder))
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
