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
from typing import Any, Literal, Protocol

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
from iterant.workspace.ignored_files import IgnoredFiles, lies_in
from iterant.workspace.restore import carry, fill, rewrite
from iterant.workspace.scan import Scanner, Signature, excess, settled
from iterant.workspace.trail import Pulse, Trail

Changes = Mapping[str, bytes | git.Entry | None]  # by path: content, a stored file, or no file
LARGEST_READ = 16 << 20  # bytes; the work may write a file that would not fit in memory


@dataclass(frozen=True)
class Change:
    path: str
    kind: Literal["added", "modified", "deleted"]


class Watcher(Protocol):
    """The run that is at work in the folder."""

    def took(self, snapshot: str) -> str:
        """Returns the snapshot that stands for this one."""

    def rewriting(self, now: str, wanted: str, paths: list[str], *, whole: bool) -> list[str]:
        """Returns those of the paths that may be rewritten."""


class _Beginning(io.BytesIO):
    def write(self, data: Any, /) -> int:
        return super().write(data[: LARGEST_READ - self.tell()])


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
        self._entries = functools.lru_cache(maxsize=6)(self._load)
        self.trail = Trail(self._inventory_file.with_suffix(".trail"))
        self.pulse = Pulse(self._inventory_file.with_suffix(".pulse"))
        self.watcher: Watcher | None = None
        self.too_large: list[str] = []  # what the last snapshot left out, to be within the limit

    def of_copy(self, root: Path) -> "Snapshots":
        """Those of a copy of the folder, taken by the same rules and kept among this run's."""
        other = Snapshots(root, self._home, "")
        other._store, other._lock, other._refs = self._store, self._lock, self._refs
        other._inventory_file = self._inventory_file
        return other

    def check_size(self) -> None:
        """Refuse a folder that is past the limit, as soon as that is known."""
        if self._inventory_file.exists() and not self.root.is_dir():
            raise UsageError(f"The run's folder, {self.root}, is gone; put it back first.")
        _ = self._rules

    def set_damaged_aside(self) -> str | None:
        """Says what was damaged, if anything was."""
        with self._using_store():
            return git.damage(self._store) if git.set_damaged_aside(self._store) else None

    def take(self) -> str:
        """Store the files as they are now. Only those whose status has changed are read."""
        snapshot = self._take()
        return self.watcher.took(snapshot) if self.watcher else snapshot

    def _take(self) -> str:
        scanner = self._scanner
        with self._using_store():
            started = time.time_ns()
            found = self._within_limit(scanner.scan())
            seen = self._seen
            changed = [path for path, status in found.items() if seen.get(path) != status]
            gone = seen.keys() - found.keys()
            if changed or gone or not self._last.id:
                self._last = self._commit(self._last, changed, gone)
                for path in gone:
                    del seen[path]
                seen.update({p: found[p] if settled(found[p], started) else None for p in changed})
            return self._last.id

    def _within_limit(self, found: dict[str, Signature]) -> dict[str, Signature]:
        # Ignored files that a rename has exposed go first, and are no fault of the work's.
        moved = functools.cache(lambda: set(self.ignored.locate().values()))
        left_out = excess(found, lambda path: lies_in(path, moved()))
        self.too_large = [path for path in left_out if not lies_in(path, moved())]
        return {path: found[path] for path in found.keys() - set(left_out)} if left_out else found

    def derive(self, base: str, contents: Changes) -> str:
        """The snapshot that is `base` with these contents."""
        entries = self._entries(base)
        files = {
            path: git.Content(entries[path].mode if path in entries else 0o644, data)
            if isinstance(data, bytes)
            else data
            for path, data in contents.items()
        }
        derived = self.overlay(base, files)
        self.ignored.inherit(derived, base)
        return derived

    def overlay(self, base: str, files: Mapping[str, git.Content | git.Entry | None]) -> str:
        if not files:
            return base
        with self._using_store():
            return git.commit(self._store, self._refs, git.read_commit(self._store, base), files).id

    def restore(self, id: str) -> None:
        """Return every file that is not ignored to its state in a snapshot."""
        self._entries(id)  # an unknown id is refused before anything is stored
        if (now := self.take()) != id:
            self.rewrite(now, id, [change.path for change in self.changes(now, id)], whole=True)

    def rewrite(self, now: str, wanted: str, paths: Iterable[str], *, whole: bool = False) -> None:
        """Give `paths` their state in `wanted`. The caller has just taken `now`.

        With `whole`, ignored files that have moved also go back to where they were then.
        """
        old, new = self._entries(now), self._entries(wanted)
        paths = sorted(path for path in paths if old.get(path) != new.get(path))
        keep_folders = set(self._rules.inventory.empty_folders)
        with self._using_store(), git.blobs(self._store) as copy:
            if self.watcher:
                paths = self.watcher.rewriting(now, wanted, paths, whole=whole)
            for path in self._scanner.skipped:
                if path.rpartition("/")[2] == PARTIAL:  # left by a restore that was killed
                    (self.root / path).unlink(missing_ok=True)
            moves = self.ignored.moves(wanted) if whole and paths else {}
            ends = {*moves, *moves.values()}
            # A file that takes a folder's name must also wait for what is in it to leave.
            left = {folder[:-1] for source in moves for folder in folders_of(source + ".")}
            later = {p for p in paths if ends and (lies_in(p, ends) or (p in left and p in new))}
            rewrite(self.root, set(paths) - later, old, new, copy, keep_folders)
            if not moves:
                return
            carry(self.root, moves, keep_folders)
        old = self._entries(self._take())
        later = {path for path in later if old.get(path) != new.get(path)}
        with self._using_store(), git.blobs(self._store) as copy:
            rewrite(self.root, later, old, new, copy, keep_folders)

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
        return self._compare(a, b, "--binary")

    def diff(self, a: str, b: str) -> str:
        """The patch as text, to be read and not applied. It only names binary and huge files.

        Ignored files that the work moved into sight are left out, since they may hold secrets.
        """
        private = {*self.ignored.moved_in(a), *self.ignored.moved_in(b)}
        left_out = [f":(exclude,literal){path}" for path in sorted(private)]
        return self._compare(a, b, paths=left_out).decode(errors="replace")

    def _compare(self, a: str, b: str, *options: str, paths: Iterable[str] = ()) -> bytes:
        with self._using_store():
            trees = self._known(a), self._known(b)
            return git.run(self._store, "diff-tree", "-p", *options, *trees, "--", *paths)

    def entry(self, id: str, path: str) -> git.Entry | None:
        return self._entries(id).get(path)

    def read(self, id: str, path: str) -> bytes | None:
        """A file's content, up to `LARGEST_READ`. None if the snapshot has no such file.

        A link's content is its target.
        """
        entry = self.entry(id, path)
        if entry is None:
            return None
        with self._using_store(), git.blobs(self._store) as copy:
            content = _Beginning()
            copy(entry.blob, content)
        return content.getvalue()

    def export(self, id: str, target: Path, paths: Iterable[str] | None = None) -> None:
        """Write a snapshot's files, or just these, into a folder that has none of them."""
        entries = self._entries(id)
        wanted = list(entries if paths is None else paths)
        target.mkdir(parents=True, exist_ok=True)
        with self._using_store(), git.blobs(self._store) as copy:
            fill(target, {path: entries[path] for path in wanted}, copy)

    def holds_only(self, id: str, path: str) -> bool:
        """Whether the snapshot has content for this path that the folder now lacks."""
        entry = self.entry(id, path)
        return entry is not None and entry.blob != git.blob_of(self.root / path)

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
            for file in self._inventory_file.parent.glob(f"{self._inventory_file.stem}.*"):
                file.unlink()
            if not any(self._inventory_file.parent.glob("*.json")):
                shutil.rmtree(self._store)
            elif not git.damage(self._store):  # git cannot repack around missing objects
                git.run(self._store, "repack", "-adq", "--no-write-bitmap-index")
        self._last, self._seen = git.Commit(), {}
        self._entries.cache_clear()

    @functools.cached_property
    def ignored(self) -> IgnoredFiles:
        """It answers as of the last snapshot."""
        file = self._inventory_file.with_suffix(".ignored")
        return IgnoredFiles(self.root, self._rules, self._scanner, file)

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

    def _known(self, id: str) -> str:
        if re.fullmatch(r"[0-9a-f]{40}", id):
            with contextlib.suppress(MachineError):
                git.run(self._store, "cat-file", "-e", id)
                return id
        git.run(self._store, "version")  # a missing git is not a missing snapshot
        if cause := git.damage(self._store):
            raise MachineError(f"Snapshot {id[:8]} is lost, as {cause}: start a new run.")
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
    snapshots.rewrite(safety, plan.start, plan.paths, whole=True)
    return safety
