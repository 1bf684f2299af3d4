"""Following the ignored files that a run found, which no snapshot could bring back.

They are known by inode and never read. When the work renames a folder, they go along, perhaps out
from under their ignore rule. Each snapshot notes where they were, so a restore can carry them back.
"""

import contextlib
import json
import os
from collections import deque
from collections.abc import Container, Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from iterant.workspace.git import write_whole
from iterant.workspace.globs import folders_of
from iterant.workspace.ignore import CACHES, PARTIAL, IgnoreRules, list_folder
from iterant.workspace.scan import Scanner

MOST_INSIDE = 5_000  # entries followed one by one inside ignored folders, the shallowest first
_DISPOSABLE = {*CACHES, PARTIAL, ".coverage", ".eslintcache", ".DS_Store"}
# Builds replace what is in these, so only the folder itself is followed.
_BUILT = {"build", "_build", "dist", "target", "out", "coverage", "htmlcov", ".next", ".cache"}

Places = dict[str, str]  # from where an entry was found to where it is. A folder ends with a slash.


class _Mark(NamedTuple):
    inode: int
    size: int
    modified: int


def _name(path: str) -> str:
    return PurePosixPath(path).name


def _place(places: Places, path: str) -> str:
    moved = next((at for at in [path, *reversed(folders_of(path))] if at in places), None)
    return path if moved is None else places[moved] + path[len(moved) :]


class IgnoredFiles:
    def __init__(self, root: Path, rules: IgnoreRules, scanner: Scanner, file: Path) -> None:
        self._root, self._rules, self._scanner, self._file = root, rules, scanner, file
        stored = json.loads(file.read_bytes()) if file.exists() else {}
        self._marks = {path: _Mark(*mark) for path, mark in stored.get("marks", {}).items()}
        self._places: dict[str, Places] = stored.get("places", {})  # by snapshot

    def adopt(self) -> None:
        """Follow all that the last scan passed over, too."""
        taken = set(self.locate().values())
        for path, mark in self._census().items():
            if taken.isdisjoint([path, *folders_of(path)]):
                self._marks.setdefault(path, mark)
        self._save()

    def note(self, snapshot: str) -> None:
        """Call it just after the scan that the snapshot was made from."""
        if self._marks and snapshot not in self._places:
            self._places[snapshot] = self.locate()
            if self._places[snapshot] or len(self._places) == 1:
                self._save()

    def inherit(self, derived: str, base: str) -> None:
        if derived not in self._places and self._places.get(base):
            self._places[derived] = self._places[base]
            self._save()

    def moved_in(self, snapshot: str) -> list[str]:
        """Where that snapshot has files that were ignored until the work moved them."""
        return list(self._places.get(snapshot, {}).values())

    def moves(self, wanted: str) -> Places:
        """What must go from where to where, for all to lie as they did in that snapshot."""
        now, then = self.locate(), self._places.get(wanted, {})
        # What lies where the run never saw it was put there by the user.
        seen = {place for places in self._places.values() for place in places.values()}
        pairs = (
            (_place(now, path), _place(then, path))
            for path in sorted({*now, *then}, reverse=True)
            if path not in now or now[path] in seen
        )
        return {source: target for source, target in pairs if source != target}

    def deleted(self) -> list[str]:
        """A folder stands for all that was in it."""
        places = self.locate()
        gone = {p for p in self._marks if not os.path.lexists(self._root / _place(places, p))}
        gone -= {folder for path in places for folder in folders_of(path)}  # moved piece by piece
        return sorted(path for path in gone if gone.isdisjoint(folders_of(path)))

    def locate(self) -> Places:
        """Where the last scan found those that have moved."""
        present = self._census() if self._marks else {}
        away = {
            path: mark
            for path, mark in self._marks.items()
            if path not in present or present[path].inode != mark.inode
        }
        if not away:
            return {}
        others = {path: mark for path, mark in present.items() if path not in self._marks}
        others |= self._marked(self._scanner.folders)
        others |= {p: _Mark(s[3], s[2], s[1]) for p, s in self._scanner.found.items()}
        by_inode = {mark.inode: path for path, mark in others.items()}
        by_time = {(m.size, m.modified, _name(path)): path for path, m in others.items()}
        copies = {(m.size, _name(path)): path for path, m in others.items() if path[-1] != "/"}
        noted = {pair for places in self._places.values() for pair in places.items()}
        places: Places = {}
        for path, mark in sorted(away.items()):
            name, found = _name(path), by_inode.get(mark.inode)
            # An inode is used again once it is free, and an editor renames a file to its backup.
            if found and (found[-1] == "/") == (path[-1] == "/"):
                alike = others[found].modified == mark.modified or (
                    path[-1] != "/" and others[found].size == mark.size > 0
                )
                renamed = (alike and path not in present) or (path, found) in noted
                found = found if renamed or _name(found) == name else None
            else:
                found = None
            if not found and mark.size and path[-1] != "/" and path not in present:
                found = by_time.get((mark.size, mark.modified, name))
                copy = copies.get((mark.size, name))
                found = found or (copy if copy and self._is_new(others[copy]) else None)
            if found and found != _place(places, path):
                places[path] = found
        return places

    def _is_new(self, mark: _Mark) -> bool:
        return mark.modified >= max(each.modified for each in self._marks.values())

    def _census(self) -> dict[str, _Mark]:
        found = [path for path in self._scanner.skipped if _name(path) not in _DISPOSABLE]
        most, waiting = len(found) + MOST_INSIDE, deque(sorted(found))
        while waiting and len(found) < most:
            path = waiting.popleft()
            if path[-1] == "/" and _name(path) not in _BUILT and not self._rules.off_limits(path):
                names = sorted(list_folder(self._root / path))[: most - len(found)]
                inside = [path + name for name in names if name.rstrip("/") not in _DISPOSABLE]
                found += inside
                waiting += inside
        return self._marked(found)

    def _marked(self, paths: Iterable[str]) -> dict[str, _Mark]:
        marks = {}
        for path in paths:
            with contextlib.suppress(OSError):
                status = os.lstat(f"{self._root}/{path}")
                marks[path] = _Mark(status.st_ino, status.st_size, status.st_mtime_ns)
        return marks

    def _save(self) -> None:
        write_whole(self._file, json.dumps({"marks": self._marks, "places": self._places}))


def lies_in(path: str, places: Container[str]) -> bool:
    return any(part in places for part in (path, *folders_of(path)))
