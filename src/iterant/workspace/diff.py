"""The files of a snapshot beside those at the start, each read at most once."""

import functools

from iterant.workspace.snapshots import LARGEST_READ, Snapshots
from iterant.workspace.source import Source, decode, parse

Contents = dict[str, bytes | None]  # by path; None for a file that is absent


class Diff:
    def __init__(self, snapshots: Snapshots, start: str, now: str) -> None:
        changes = snapshots.changes(start, now) if start != now else []
        self.kinds = {change.path: change.kind for change in changes}
        self._start, self._now = start, now
        self.files = functools.partial(snapshots.files, now)
        self._read = functools.cache(snapshots.read)

    def old(self, path: str) -> bytes | None:
        return self._read(self._start, path)

    def new(self, path: str) -> bytes | None:
        return self._read(self._now, path)

    def texts(self, path: str) -> tuple[str, str]:
        """Both are empty for a file that is too large to be read whole."""
        old, new = self.old(path), self.new(path)
        if LARGEST_READ in (len(old or b""), len(new or b"")):
            return "", ""
        return decode(old), decode(new)

    def sources(self, path: str) -> tuple[Source, Source]:
        old, new = self.texts(path)
        return parse(path, old), parse(path, new)
