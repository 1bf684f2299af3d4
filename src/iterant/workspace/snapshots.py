"""Taking, comparing and going back to snapshots, kept in a git repository of iterant's own."""

import contextlib
import functools
import hashlib
import io
import json
import os
import re
import shlex
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from iterant.errors import MachineError, UsageError
from iterant.workspace import git
from iterant.workspace.globs import folders_of
from iterant.workspace.ignore import (
    DEPENDENCIES,
    PARTIAL,
    IgnoreRules,
    Inventory,
    list_folder,
    take_inventory,
)
from iterant.workspace.restore import rewrite
from iterant.workspace.scan import Scanner, Signature, settled


@dataclass(frozen=True)
class Change:
    path: str
    kind: Literal["added", "modified", "deleted"]


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


class Snapshots:
    """One run's snapshots. Paths are relative to the root, with forward slashes.

    Equal files give an equal id. Runs in one folder share a repository, so each content is stored
    once.
    """

    def __init__(self, root: Path, home: Path, run_id: str) -> None:
        from filelock import FileLock

        self.root = root.resolve()
        self._home = home.resolve()
        self._store = self._home / "snapshots" / f"{_digest(str(self.root))}.git"
        self._lock = FileLock(self._store.with_suffix(".lock"))
        self._refs = f"refs/runs/{_digest(run_id)}"
        self._inventory_file = self._store / "runs" / f"{_digest(run_id)}.json"
        self._last = git.Commit()
        self._seen: dict[str, Signature | None] = {}  # None: too new to be trusted next time
        self._entries = functools.lru_cache(maxsize=4)(self._load)

    def check_size(self) -> None:
        """Refuse a folder that is past the limit, as soon as that is known."""
        _ = self._rules

    def take(self) -> str:
        """Store the files as they are now. Only those whose status has changed are read."""
        scanner = self._scanner
        with self._using_store():
            started = time.time_ns()
            found = scanner.scan()
            seen = self._seen
            changed = [path for path, status in found.items() if seen.get(path) != status]
            gone = seen.keys() - found.keys()
            if changed or gone or not self._last.id:
                self._last = self._commit(self._last, changed, gone)
                for path in gone:
                    del seen[path]
                seen.update({p: found[p] if settled(found[p], started) else None for p in changed})
            return self._last.id

    def derive(self, base: str, contents: Mapping[str, bytes | None]) -> str:
        """The snapshot that is `base` with these contents, where None is no file."""
        entries = self._entries(base)
        files = {
            path: None
            if data is None
            else git.Content(entries[path].mode if path in entries else 0o644, data)
            for path, data in contents.items()
        }
        return self._overlay(base, files)

    def restore(self, id: str) -> None:
        """Return every file that is not ignored to its state in a snapshot."""
        self._entries(id)  # an unknown id is refused before anything is stored
        now = self.take()
        self.rewrite(now, id, [change.path for change in self.changes(now, id)])

    def rewrite(self, now: str, wanted: str, paths: Iterable[str]) -> None:
        """Give `paths` their state in `wanted`. The caller has just taken `now`."""
        old, new = self._entries(now), self._entries(wanted)
        paths = [path for path in paths if old.get(path) != new.get(path)]
        keep_folders = set(self._rules.inventory.empty_folders)
        with self._using_store(), git.blobs(self._store) as copy:
            for path in self._scanner.skipped:
                if path.rpartition("/")[2] == PARTIAL:  # left by a restore that was killed
                    (self.root / path).unlink(missing_ok=True)
            rewrite(self.root, paths, old, new, copy, keep_folders)

    def take_ignored(self, wanted: Callable[[str], bool], *, scanned: bool = False) -> str:
        """A snapshot of only those ignored files that `wanted` accepts, with their folders.

        It is for protected files that an ignore rule hides. A folder's path ends with a slash.
        """
        if not scanned:  # by a `take` just now
            self._scanner.scan()
        waiting, files = list(self._scanner.skipped), []
        while waiting:
            path = waiting.pop()
            if not wanted(path) or self._rules.off_limits(path):
                continue
            if path.endswith("/"):
                waiting += [path + name for name in list_folder(self.root / path)]
            else:
                files.append(path)
        with self._using_store():
            return self._commit(git.Commit(), files, set()).id

    def changes(self, a: str, b: str) -> list[Change]:
        old, new = self._entries(a), self._entries(b)
        return [
            Change(path, "added" if path not in old else "modified" if path in new else "deleted")
            for path in sorted({path for path, _ in old.items() ^ new.items()})
        ]

    def patch(self, a: str, b: str) -> bytes:
        """A patch from `a` to `b` that `git apply` takes. Each file keeps its own encoding."""
        with self._using_store():
            ids = self._known(a), self._known(b)
            return git.run(self._store, "diff-tree", "-p", "--binary", *ids)

    def diff(self, a: str, b: str) -> str:
        """The patch as text, to be read and not applied."""
        return self.patch(a, b).decode(errors="replace")

    def read(self, id: str, path: str) -> bytes | None:
        """A file's content, or a link's target. None if the snapshot has no such file."""
        entry = self._entries(id).get(path)
        if entry is None:
            return None
        with self._using_store(), git.blobs(self._store) as copy:
            content = io.BytesIO()
            copy(entry.blob, content)
        return content.getvalue()

    def files(self, id: str) -> list[str]:
        return sorted(self._entries(id))

    def is_ignored(self, path: str | Path) -> bool:
        """Whether snapshots leave this path out, as they do anything outside the root."""
        location = Path(os.path.normpath(self.root / path))
        if location == self.root or not location.is_relative_to(self.root):
            return location != self.root
        name = location.relative_to(self.root).as_posix()
        if str(path).endswith("/") or (os.path.isdir(location) and not location.is_symlink()):
            name += "/"
        return any(map(self._rules.skips, [*folders_of(name), name]))

    def statuses(self) -> dict[str, Signature]:
        return self._scanner.scan()

    def dependency_folders(self) -> list[Path]:
        """Those that were there at the start, and any that the last snapshot found."""
        new = (path for path in self._scanner.skipped if Path(path).name in DEPENDENCIES)
        return sorted({self.root / path for path in (*self._rules.inventory.dependencies, *new)})

    def recovery_command(self, id: str) -> str:
        """A shell command that writes a snapshot's files to an archive in the current folder."""
        archive = f"iterant-{id[:8]}.tar"
        return shlex.join(["git", f"--git-dir={self._store}", "archive", "-o", archive, id])

    def forget(self) -> None:
        """Drop this run's snapshots, and free the space that no other run shares."""
        if not self._store.exists():
            return
        with self._locked():
            shutil.rmtree(self._store / self._refs, ignore_errors=True)
            self._inventory_file.unlink(missing_ok=True)
            if any(self._inventory_file.parent.glob("*.json")):
                git.run(self._store, "repack", "-adq", "--no-write-bitmap-index")
            else:
                shutil.rmtree(self._store)
        self._last, self._seen = git.Commit(), {}
        self._entries.cache_clear()

    @functools.cached_property
    def _rules(self) -> IgnoreRules:
        if self._inventory_file.exists():
            return IgnoreRules(Inventory(**json.loads(self._inventory_file.read_bytes())))
        return IgnoreRules(take_inventory(self.root, self._home))

    @functools.cached_property
    def _scanner(self) -> Scanner:
        return Scanner(self.root, self._rules)

    def _commit(self, base: git.Commit, paths: list[str], gone: set[str]) -> git.Commit:
        if not self._inventory_file.exists():
            git.write_whole(self._inventory_file, json.dumps(asdict(self._rules.inventory)))
        files = dict.fromkeys(gone) | {path: self.root / path for path in paths}
        for _ in range(5):
            try:
                return git.commit(self._store, self._refs, base, files)
            except git.FileShrankError as error:
                busy = error
        raise MachineError(f"{busy} keeps changing: stop what writes it, or add it to .gitignore.")

    def _overlay(self, base: str, files: Mapping[str, git.Content | git.Entry | None]) -> str:
        if not files:
            return base
        with self._using_store():
            return git.commit(self._store, self._refs, git.read_commit(self._store, base), files).id

    def _known(self, id: str) -> str:
        if re.fullmatch(r"[0-9a-f]{40}", id):
            with contextlib.suppress(MachineError):
                git.run(self._store, "cat-file", "-e", id)
                return id
        git.run(self._store, "version")  # a missing git is not a missing snapshot
        raise UsageError(
            f"There is no snapshot {id!r} of {self.root} in {self._home}: "
            "it was pruned, or taken with another ITERANT_HOME."
        )

    def _load(self, id: str) -> dict[str, git.Entry]:
        with self._using_store():
            return git.entries(self._store, self._known(id))

    @contextlib.contextmanager
    def _using_store(self) -> Iterator[None]:
        with self._locked():
            git.create(self._store)
            yield

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """Keep `forget`, in another process, from removing objects that are about to be shared."""
        try:
            self._store.parent.mkdir(parents=True, exist_ok=True)
            with self._lock:
                yield
        except OSError as error:
            raise MachineError(
                f"Could not save or restore the files of {self.root} ({error}): "
                "free some disk space or mend the permissions, then resume the run."
            ) from error


@dataclass(frozen=True)
class UndoPlan:
    start: str
    paths: list[str]  # what the run changed, less what is already as it was
    edited_since: list[str]  # those of them that changed again after the run


def plan_undo(snapshots: Snapshots, start: str, end: str) -> UndoPlan:
    """What taking back the changes from `start` to `end`, and no others, would do."""
    now = snapshots.take()
    differing = {change.path for change in snapshots.changes(start, now)}
    later = {change.path for change in snapshots.changes(end, now)}
    paths = [change.path for change in snapshots.changes(start, end) if change.path in differing]
    # Later work also counts when it has put a folder where a file was, or the other way round.
    later_folders = {folder[:-1] for path in later for folder in folders_of(path)}
    edited = [
        path
        for path in paths
        if path in later
        or path in later_folders
        or any(folder[:-1] in later for folder in folders_of(path))
    ]
    return UndoPlan(start, paths, edited)


def apply_undo(snapshots: Snapshots, plan: UndoPlan) -> str:
    """Returns a snapshot of the files as they were just before: see `recovery_command`."""
    safety = snapshots.take()
    snapshots.rewrite(safety, plan.start, plan.paths)
    return safety
