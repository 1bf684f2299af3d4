"""Copies of a workspace: as it is now, at a snapshot, or at a commit.

    original = Original(root, store.folder)
    copy = Copy(store.folder, f"{run}-2")    # `run` first: the copy goes when the run is pruned
    with copy.held():                        # only a copy that was held is swept after a kill
        copy.make(original, snapshot=(snapshots, id))    # or commit=..., or neither
        ...                                  # work in `copy.root`, as a run's `dir`
        copy.remove()

`engine.commands.Commands` knows a copy by its path, and sees that checks and agents run its code.
Copies lie inside the store's folder, which the sandbox hides from other runs. All calls block.

A copy borrows the user's git objects and LFS store, so `git lfs prune` in it works on theirs.
"""

import contextlib
import functools
import os
import shutil
import stat
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from iterant import keys
from iterant.errors import IterantError, MachineError, UsageError
from iterant.sandbox import sandbox_kind
from iterant.sandbox.copies import Note, copy_around, note_of
from iterant.workspace.dependencies import Dependencies, is_never_stored
from iterant.workspace.ignore import IgnoreRules, take_inventory
from iterant.workspace.repository import Repository
from iterant.workspace.scan import Scanner
from iterant.workspace.snapshots import Snapshots


class Original:
    """A folder to make copies of.

    In a repository, a copy is of the whole of it, with a repository of its own. It has the ignored
    files too. Packages are linked where bubblewrap can keep the links read-only, and are otherwise
    copied: pass `sandboxed=False` for a run with --no-sandbox.

    With `withheld`, copies are for strangers' tasks, and many: they have no history, no ignored
    file, no `.env`, none of those paths or file names, and their packages are always linked.
    """

    def __init__(
        self,
        root: Path,
        home: Path,
        *,
        sandboxed: bool = True,
        withheld: Collection[Path | str] | None = None,
    ) -> None:
        self.root, self._home, self._withheld = root.resolve(), home.resolve(), withheld
        self.private = withheld is not None
        self.repository = None if self.private else Repository.of(self.root)
        self.top = self.repository.top if self.repository else self.root
        self.link = self.private or (sandboxed and sandbox_kind() == "bubblewrap")
        if self.private:
            _ = self._scanned  # a folder that is too large is refused before any task starts

    @functools.cached_property
    def _scanned(self) -> tuple[list[str], list[str], list[str]]:
        """The workspace's files, its empty folders, and what else a copy is to have."""
        found = take_inventory(self.root, self._home)
        scanner = Scanner(self.root, IgnoreRules(found))
        files = [path for path in scanner.scan() if not self._withholds(self.root / path)]
        return files, found.empty_folders, found.dependencies if self.private else scanner.skipped

    def _withholds(self, path: Path) -> bool:
        names = self._withheld
        return names is not None and (path in names or path.name in names or keys.is_env_file(path))

    def write_commit(self, target: Path, commit: str | None) -> list[str]:
        """Returns the ignored paths, from the top, that are yet to be brought."""
        assert self.repository
        return _check_out(self.repository, target, commit)

    def write_files(self, target: Path, snapshot: tuple[Snapshots, str] | None) -> list[str]:
        """As `write_commit`. What the workspace has uncommitted is uncommitted in the copy."""
        prefix, ignored = self.root.relative_to(self.top), []
        files, folders, skipped = self._scanned
        (target / prefix).mkdir(parents=True, exist_ok=True)
        if self.repository:
            ignored = self._write_surroundings(self.repository, target)
        for folder in () if snapshot else folders:
            (target / prefix / folder).mkdir(parents=True, exist_ok=True)
        if snapshot:
            snapshot[0].export(snapshot[1], target / prefix)
        for path in () if snapshot else files:
            _copy_file(self.root / path, target / prefix / path)
        return ignored + [(prefix / path).as_posix() for path in skipped]

    def _write_surroundings(self, repository: Repository, target: Path) -> list[str]:
        """The repository, and its files outside the workspace."""
        head = repository.commit_at()
        clone = repository.clone(target, head)
        clone.run("read-tree", head or "--empty")
        ignored = _ignored(repository)
        if repository.top != self.root and not repository.top.is_relative_to(self.root):
            for path in repository.names("ls-files", "--cached", "--others", "--exclude-standard"):
                source = repository.top / path
                if not source.is_relative_to(self.root) and not source.is_relative_to(self._home):
                    _copy_file(source, target / path)
        for path, inner in _submodules(repository, repository):
            ignored += [f"{path}/{each}" for each in self._write_surroundings(inner, target / path)]
        return ignored


def _check_out(repository: Repository, target: Path, commit: str | None) -> list[str]:
    with ThreadPoolExecutor() as pool:
        listing = pool.submit(_ignored, repository)
        clone = repository.clone(target, commit)
        if commit:
            # With no remote, a large file that was never fetched stays a pointer, as it was.
            tolerant = clone.using(GIT_LFS_SKIP_DOWNLOAD_ERRORS="1")
            tolerant.run("read-tree", "--reset", "-u", commit)
    ignored = listing.result()
    commits = clone.submodules()
    for path, inner in _submodules(repository, clone):
        ignored += [f"{path}/{each}" for each in _check_out(inner, target / path, commits[path])]
    return ignored


def _submodules(repository: Repository, named_by: Repository) -> Iterator[tuple[str, Repository]]:
    """Those that are checked out."""
    for path in named_by.submodules():
        if (repository.top / path / ".git").exists():
            yield path, Repository(repository.top / path)


def _ignored(repository: Repository) -> list[str]:
    others = ("ls-files", "--others", "--directory", "--exclude-standard")
    unlisted = [
        path for path in repository.names(*others) if is_never_stored(repository.top / path)
    ]
    return [*repository.names(*others, "--ignored"), *unlisted]


def _copy_file(source: Path, target: Path) -> None:
    if source.is_symlink() or source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target, follow_symlinks=False)


class Copy:
    def __init__(self, home: Path, name: str) -> None:
        self._home = home.resolve()
        self.top = self._home / "workspaces" / name
        self._partial = self.top.with_name(f"{name}.partial")
        self._lock = self.top.with_name(f"{name}.lock")

    @property
    def note(self) -> Note:
        return Note.of(self.top) or Note("")

    @property
    def root(self) -> Path:
        """The workspace in it, once it is made."""
        return self.top / self.note.prefix

    @contextlib.contextmanager
    def held(self, wait: float = 10) -> Iterator[None]:
        """A dead process holds no lock. The seconds of `wait` let another run's sweep pass."""
        from filelock import FileLock, Timeout

        self.top.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._lock, timeout=wait, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise UsageError(f"Another run is working in {self.top}: wait for it.") from None
        try:
            yield
        finally:
            if not self.top.exists():
                self._lock.unlink(missing_ok=True)
            lock.release()

    def make(
        self,
        original: Original | None,
        *,
        commit: str | None = None,
        snapshot: tuple[Snapshots, str] | None = None,
        disposable: bool = False,
    ) -> Path:
        """Returns `root`. A copy that exists is left as it is; half a copy is made again.

        `commit` is "" for a repository with none yet, and with no `original` the copy is empty. One
        that is `disposable` is swept after a kill whatever it holds.
        """
        if self.top.exists():
            return self.root
        try:
            _remove_tree(self._partial)
            self._partial.mkdir(parents=True)
            if original:
                note = self._fill(original, commit, snapshot)
                replace(note, disposable=disposable).write(self.top)
            self._partial.rename(self.top)
        except (OSError, IterantError) as error:
            self.remove()
            if isinstance(error, IterantError):
                raise
            raise MachineError(
                f"Could not make the workspace {self.top} ({error}); put that right and try again."
            ) from error
        return self.root

    def _fill(
        self, original: Original, commit: str | None, snapshot: tuple[Snapshots, str] | None
    ) -> Note:
        target, prefix = self._partial, original.root.relative_to(original.top)
        if commit is None:
            ignored = original.write_files(target, snapshot)
        else:
            ignored = original.write_commit(target, commit or None)
        (target / prefix).mkdir(parents=True, exist_ok=True)
        brought = Dependencies(original.top, target, self.top, link=original.link)
        brought.bring(ignored, self._home)
        # The user's variables and installs lead to the first original, also from a copy of a copy.
        outer = copy_around(original.top, self._home)
        first = (outer and Note.of(outer)) or Note(str(original.top))
        history = [str(original.repository.path("objects").parent)] if original.repository else []
        return Note(
            first.root,
            linked=[*first.linked, *brought.linked],
            copied=[*first.copied, *brought.copied],
            history=[*first.history, *history],
            prefix=prefix.as_posix(),
            left_out=brought.left_out,
            sweepable=not original.private,
        )

    def mark_saved(self) -> None:
        """All that it holds now is also somewhere else, so it may be swept until it changes."""
        note_of(self.top).touch()

    def set_sweepable(self, sweepable: bool) -> None:
        """One that is not stays until its run is pruned."""
        if self.note.sweepable != sweepable:
            saved = note_of(self.top).stat()
            replace(self.note, sweepable=sweepable).write(self.top)
            os.utime(note_of(self.top), ns=(saved.st_atime_ns, saved.st_mtime_ns))

    def holds_work(self) -> bool:
        """Whether a file or a stash was written since it was made, or marked as saved."""
        if not self.top.exists() or self.note.disposable:
            return False
        try:
            saved = note_of(self.top).stat().st_mtime_ns
            files = Scanner(self.root, IgnoreRules(take_inventory(self.root, self._home))).scan()
            refs = [path.stat().st_ctime_ns for path in self.top.glob(".git/refs/stash")]
        except (OSError, IterantError):
            return True
        return any(changed > saved for changed in (*refs, *(each[0] for each in files.values())))

    def remove(self) -> None:
        """Links are removed, never followed."""
        _remove_tree(self._partial)
        with contextlib.suppress(FileNotFoundError):
            self.top.rename(self._partial)  # so that half a copy is never taken for a whole one
        note_of(self.top).unlink(missing_ok=True)
        _remove_tree(self._partial)


def _remove_tree(top: Path) -> None:
    shutil.rmtree(top, ignore_errors=True)
    if top.exists():  # the work, or Go's module cache, has made a folder read-only
        for folder, names, _ in os.walk(top):
            for path in (Path(folder, name) for name in names):
                if not path.is_symlink():
                    with contextlib.suppress(OSError):
                        path.chmod(stat.S_IRWXU)
        shutil.rmtree(top, ignore_errors=True)


def copies_of(home: Path, run: str) -> list[Copy]:
    """Those whose name starts with the run's id."""
    made = [path.stem for path in home.glob(f"workspaces/{run}-*.origin")]
    return [Copy(home, name) for name in (run, *sorted(made))]


def sweep(home: Path) -> None:
    """Remove the copies that were `held` by a process that is gone, unless they hold work."""
    for lock in home.glob("workspaces/*.lock"):
        copy = Copy(home, lock.stem)
        with contextlib.suppress(UsageError, OSError), copy.held(wait=0):
            if not copy.top.exists() or (copy.note.sweepable and not copy.holds_work()):
                copy.remove()
