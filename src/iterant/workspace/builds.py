"""What builds make, and dating files so that make and cargo never trust an old build."""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from iterant.workspace.scan import Signature
from iterant.workspace.snapshots import Snapshots

BUILDER = re.compile(
    r"[cg]?make|ninja|meson|just|go|cargo|rustc|zig|g?cc|[cg]\+\+|clang(?:\+\+)?|gfortran|nvcc|ghc"
)
_LONG_AGO = 10**9  # for an ignored file, whose earlier date no scan has seen
_COMPILED = re.compile(r"\.(?:o|a|so|dylib|dll|pyd|node|wasm|class|jar|rlib|beam)$")


def needs_compiling(path: str) -> bool:
    return bool(re.search(r"\.(?:[ch](?:pp|xx)?|cc|cu|rs|go|java|kt|zig|hs|ml|pyx)$", path))


def is_compiled(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    if _COMPILED.search(path.name):
        return True
    if not os.access(path, os.X_OK):
        return False
    with path.open("rb") as file:
        return file.read(4) in (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


class Dates:
    """Build tools go by dates, which neither a worker nor a restored snapshot keeps in order.

    `outdated` is stored with the run: by path and blob, the date that a file had when a check
    wrote over it. Whenever that content is back it gets that date, and so is built again.
    """

    def __init__(self, snapshots: Snapshots, outdated: dict[str, dict[str, int]], since: float):
        self._snapshots, self._outdated = snapshots, outdated
        self._refreshed_at = int(since * 1e9)
        self._statuses: dict[str, Signature] = {}

    def refresh(self) -> None:
        """Before a check. A file that came with an old date, as by `mv`, is dated anew."""
        snapshots = self._snapshots
        pinned = self._pinned(snapshots.take(), self._outdated) if self._outdated else {}
        self._statuses = snapshots.statuses()
        for path, (changed, modified, *_) in self._statuses.items():
            came_old = changed > max(modified, self._refreshed_at)
            if (date := pinned.get(path, changed if came_old else modified)) != modified:
                self._set(path, date)
        self._refreshed_at = time.time_ns()

    def put_back(self, snapshot: str, paths: list[str], ignored: list[str]) -> bool:
        """A check wrote these, and they are as in `snapshot` again. True if `outdated` grew."""
        known = self._pinned(snapshot, paths)
        for path in paths:
            entry, status = self._snapshots.entry(snapshot, path), self._statuses.get(path)
            if entry and status:
                self._outdated.setdefault(path, {}).setdefault(entry.blob, status[1])
        pinned = self._pinned(snapshot, paths)
        for path, date in (dict.fromkeys(ignored, _LONG_AGO) | pinned).items():
            self._set(path, date)
        return pinned != known

    def _pinned(self, snapshot: str, paths: Iterable[str]) -> dict[str, int]:
        entries = ((path, self._snapshots.entry(snapshot, path)) for path in paths)
        return {
            path: self._outdated[path][entry.blob]
            for path, entry in entries
            if entry and entry.blob in self._outdated.get(path, ())
        }

    def _set(self, path: str, date: int) -> None:
        with suppress(OSError):
            os.utime(self._snapshots.root / path, ns=(date, date), follow_symlinks=False)
