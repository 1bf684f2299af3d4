"""Committing a run's own change, and nothing else that the folder holds.

    baseline = require_committable(root)          # before any work; store it with the run
    ...
    committed = commit_change(
        Work(snapshots, ledger.stretches(now)), message_for(task, outcome), outcome.run, baseline
    )

`message_for` is in `api/commit_message.py`. All calls block.
"""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from iterant.errors import IterantError, UsageError
from iterant.wording import one_line, some
from iterant.workspace.git import LINK
from iterant.workspace.globs import folders_of
from iterant.workspace.repository import GITLINK, GitError, Repository
from iterant.workspace.snapshots import Snapshots

TRAILER = "Iterant-Run"
_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "reference-transaction")

# mixed: the run's hunks cannot be told from the user's. busy: a merge or rebase is under way.
Cause = Literal["hook", "signing", "mixed", "busy", "git"]


class CommitRefusedError(IterantError):
    """No commit was made, and the branch and the index are as they were."""

    def __init__(self, cause: Cause, text: str, paths: Sequence[str] = ()) -> None:
        super().__init__(text)
        self.cause, self.paths = cause, paths


@dataclass(frozen=True)
class Baseline:
    """The repository before the work, so that an agent's commits and staging can be told apart."""

    head: str | None = None
    staged: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Work:
    """Paths are relative to the workspace.

    `extra` is committed whole, and is not written to the folder. To commit only an edit to a file,
    add a stretch from a snapshot to `snapshots.derive` of it.
    """

    snapshots: Snapshots
    stretches: Sequence[tuple[str, str]]  # the snapshots before and after, oldest first
    extra: Mapping[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Committed:
    """Where any of the lists has a path, the commit is not just what was verified."""

    commit: str | None  # None: there was nothing to commit
    rewritten: list[str] = field(default_factory=list)  # by a hook
    partial: list[str] = field(default_factory=list)  # the user's own hunks in them stay out
    left_out: list[str] = field(default_factory=list)  # in a submodule or a nested repository


class _Entry(NamedTuple):
    mode: str
    blob: str


_Entries = Mapping[str, _Entry | None]


def require_committable(root: Path) -> Baseline:
    """Refuse, before any work, a folder in which no commit could be made."""
    repository = repository_of(root)
    require_identity(repository)
    if _is_busy(repository):
        raise UsageError(f"A merge or rebase is under way in {repository.top}: finish it first.")
    staged = repository.names("diff", "--cached", "--name-only", "--no-renames", "--no-relative")
    return Baseline(repository.commit_at(), staged)


def repository_of(root: Path) -> Repository:
    if repository := Repository.of(root.resolve()):
        return repository
    raise UsageError(f"{root} is not in a git repository, so nothing can be committed: git init.")


def require_identity(repository: Repository) -> None:
    for role in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"):
        if not repository.ask("-c", "user.useConfigOnly=true", "var", role):
            raise UsageError(
                "Git does not know who you are, so nothing can be committed: "
                "set user.name and user.email with `git config`."
            )


def find_commit(repository: Repository, key: str, tip: str = "HEAD") -> str | None:
    """The commit in the history of `tip` that has this key in its trailer."""
    line = f"{TRAILER}: {key}"
    log = ("log", "-z", "--no-show-signature", "--format=%H %B", "-F", f"--grep={line}", tip, "--")
    found = (repository.ask(*log) or "").split("\0")
    return next((each.split()[0] for each in found if line in each.split("\n")[1:]), None)


def commit_change(
    work: Work, message: str, key: str, baseline: Baseline, *, timeout: float = 600
) -> Committed:
    """Commit on the current branch, as `git commit` would, or raise `CommitRefusedError`.

    `key` is the run's id, with a suffix if the run makes many commits. A second call with the same
    key, as after a kill, returns the first one's commit. Commits that the agent made stay, and
    this one goes on top.
    """
    repository = repository_of(work.snapshots.root)
    with tempfile.TemporaryDirectory(prefix="iterant-commit-") as folder:
        made = find_commit(repository, key)
        if not made and _is_busy(repository):
            raise CommitRefusedError("busy", "A merge or rebase is under way: finish it first.")
        parent = repository.commit_at(f"{made}^" if made else "HEAD")
        draft = _Draft(repository, Path(folder), parent, work)
        if made and made != repository.commit_at():
            return Committed(made)
        tree = draft.build(baseline.head)
        if not made and draft.changes:
            draft.staged_after(draft.changes, baseline.staged)  # refused now, or never
            made = _commit(draft, _signed_off(message, key), key, timeout)
        landed = _listing(repository, made) if made else draft.base | draft.changes
        paths = {*draft.paths, *(path for path, _ in landed.items() ^ draft.base.items())}
        staged = draft.staged_after({path: landed.get(path) for path in paths}, baseline.staged)
        _update(repository, staged)
        compare = ("diff-tree", "-r", "--name-only", tree)
        rewritten = repository.names(*compare, made) if made else []
        return Committed(made, rewritten, sorted(draft.partial), sorted(draft.left_out))


def commit_aside(
    repository: Repository, root: Path, parent: str | None, work: Work, message: str
) -> Committed:
    """A commit on no branch, for work that is only to be kept: no hook runs and nothing signs it.

    `root` is the workspace's place in the repository. No file and no index changes.
    """
    with tempfile.TemporaryDirectory(prefix="iterant-commit-") as folder:
        draft = _Draft(repository, Path(folder), parent, work, root)
        command = ("commit-tree", "--no-gpg-sign", *(("-p", parent) if parent else ()))
        tree, text = draft.build(parent), message.encode(errors="replace")
        made = repository.text(*command, tree, stdin=text) if draft.changes else None
        return Committed(made, [], sorted(draft.partial), sorted(draft.left_out))


def _signed_off(message: str, key: str) -> bytes:
    return f"{message.rstrip()}\n\n{TRAILER}: {key}\n".encode(errors="replace")


def _is_busy(repository: Repository) -> bool:
    folder = Path(repository.text("rev-parse", "--absolute-git-dir"))
    return any((folder / name).exists() for name in _UNDER_WAY)


def _commit(draft: "_Draft", message: bytes, key: str, timeout: float) -> str | None:
    repository = draft.repository
    if repository.commit_at() != draft.parent:
        raise CommitRefusedError("busy", "The branch moved just now: try again.")
    # Hooks that ask git what is unstaged must not take every file for changed.
    draft.index.ask("update-index", "-q", "--refresh")
    try:
        command = ("commit", "--quiet", "--cleanup=whitespace", "--file=-")
        draft.index.run(*command, stdin=message, timeout=timeout)
    except GitError as error:
        # The git of a process that was killed may have got there first.
        if made := find_commit(repository, key):
            return made
        cause = _why_refused(draft, timeout)
        who = {"hook": "A git hook refused the commit", "signing": "The commit could not be signed"}
        text = f"{who.get(cause, 'Git refused the commit')}: {one_line(error.output, 600)}"
        raise CommitRefusedError(cause, text) from error
    return find_commit(repository, key) or repository.commit_at()


def _why_refused(draft: "_Draft", timeout: float) -> Cause:
    repository = draft.repository
    if repository.ask("config", "--type=bool", "commit.gpgSign") == "true":
        try:
            repository.run("commit-tree", "-S", draft.index.text("write-tree"), timeout=timeout)
        except GitError:
            return "signing"
    hooks = repository.path("hooks")
    return "hook" if any(os.access(hooks / name, os.X_OK) for name in _HOOKS) else "git"


class _Draft:
    """The next commit's tree, in an index of its own. Paths here are from the repository's top."""

    def __init__(
        self,
        repository: Repository,
        folder: Path,
        parent: str | None,
        work: Work,
        root: Path | None = None,
    ) -> None:
        self.repository, self.parent, self._folder, self._work = repository, parent, folder, work
        self.index = repository.using(GIT_INDEX_FILE=folder / "index")
        self._root = root or work.snapshots.root
        self._prefix = f"{self._root.relative_to(repository.top).as_posix()}/".removeprefix("./")
        self.base = _listing(repository, parent)
        self.paths: set[str] = set()  # all that the work touched
        self.changes: dict[str, _Entry | None] = {}
        self.partial: set[str] = set()
        self.left_out: set[str] = set()

    def build(self, since: str | None) -> str:
        """`since` is the commit that the work began on."""
        work, base = self._work, self.base
        began = base if since == self.parent else _listing(self.repository, since)
        changed = (work.snapshots.changes(*stretch) for stretch in work.stretches)
        own = {self._prefix + change.path for changes in changed for change in changes}
        own -= self._ignored(own - base.keys())
        extra = {self._prefix + path for path in work.extra}
        self.left_out = set(filter(self._is_foreign, own | extra))
        moved = {path for path, _ in began.items() ^ base.items() if path.startswith(self._prefix)}
        moved = {path for path in moved if not work.snapshots.is_ignored(self._inside(path))}
        self.paths = {path for path in own | extra | moved if not self._is_foreign(path)}
        states = [[self._stored(id) for id in stretch] for stretch in work.stretches]
        now = self._stored(work.snapshots.take()) if moved else {}

        wanted, mixed = {}, []
        for path in self.paths - extra:
            steps = [(before.get(path), after.get(path)) for before, after in states]
            entry = base.get(path)
            # What was committed meanwhile is the agent's, if the folder does not show it.
            if path in moved and steps[0][0] == began.get(path) and now.get(path) == steps[-1][1]:
                entry = entry if entry == steps[-1][1] else began.get(path)
            try:
                for before, after in steps:
                    entry = self._merge(entry, before, after)
            except _ConflictError:
                mixed.append(path)
            wanted[path] = entry
            if path in own and entry != steps[-1][1]:
                self.partial.add(path)
        _refuse_mixed(mixed)
        if extra:
            whole = self._stored(work.snapshots.derive(work.stretches[-1][1], work.extra))
            wanted |= {path: whole.get(path) for path in extra & self.paths}
        self.changes = {path: entry for path, entry in wanted.items() if entry != base.get(path)}
        self.index.run("read-tree", self.parent or "--empty")
        _update(self.index, self.changes)
        return self.index.text("write-tree")

    def staged_after(self, committed: _Entries, by_user: Iterable[str]) -> _Entries:
        """What the user's index must change to, so that just what they had staged still is."""
        index, after, mixed = _staged(self.repository), {}, []
        by_user = set(by_user)
        for path, entry in committed.items():
            try:
                merged = self._merge(index.get(path), self.base.get(path), entry)
            except _ConflictError:
                merged = entry
                mixed += [path] * (path in by_user)
            # What else is staged in a file with no work of the user's is an agent's earlier try.
            after[path] = merged if path in by_user or path in self.partial else entry
        _refuse_mixed(mixed)
        return {path: entry for path, entry in after.items() if entry != index.get(path)}

    def _ignored(self, paths: set[str]) -> set[str]:
        """Snapshots keep to the rules of the run's start, and the work may have added some."""
        plain = (path for path in paths if not self._is_foreign(path))
        names = b"".join(b"./" + os.fsencode(path) + b"\0" for path in plain)
        try:
            found = self.repository.text("check-ignore", "-z", "--stdin", stdin=names)
        except GitError:  # none is
            return set()
        return {path.removeprefix("./") for path in found.split("\0")}

    def _inside(self, path: str) -> str:
        return path.removeprefix(self._prefix)

    def _is_foreign(self, path: str) -> bool:
        """Whether it is another repository's."""
        folders = [folder[:-1] for folder in folders_of(path)]
        entries = filter(None, map(self.base.get, (*folders, path)))
        nested = (self._work.snapshots.root / each for each in folders_of(self._inside(path)))
        return any(entry.mode == GITLINK for entry in entries) or any(
            (folder / ".git").exists() for folder in nested
        )

    def _stored(self, snapshot: str) -> dict[str, _Entry]:
        """The paths as `git add` would store them: through filters, such as LFS and line ends."""
        snapshots, tree = self._work.snapshots, Path(tempfile.mkdtemp(dir=self._folder))
        entries = {path: snapshots.entry(snapshot, self._inside(path)) for path in self.paths}
        present = [path for path, entry in entries.items() if entry]
        snapshots.export(snapshot, tree / self._prefix, list(map(self._inside, present)))
        adding = Repository(tree).using(
            GIT_DIR=self.repository.text("rev-parse", "--absolute-git-dir"),
            GIT_WORK_TREE=tree,
            GIT_INDEX_FILE=f"{tree}.index",
        )
        adding.run("read-tree", self.parent or "--empty")
        names = b"".join(os.fsencode(path) + b"\0" for path in present)
        adding.run("update-index", "--add", "--replace", "-z", "--stdin", stdin=names)
        staged = _staged(adding)
        return {path: staged[path] for path in present if path in staged}

    def _merge(
        self, ours: _Entry | None, before: _Entry | None, after: _Entry | None
    ) -> _Entry | None:
        """`ours`, with the change from `before` to `after`."""
        if ours == before:
            return after
        if after in (before, ours):
            return ours
        if not (ours and before and after) or f"{LINK:o}" in (ours.mode, before.mode, after.mode):
            raise _ConflictError
        files = [self._folder / name for name in ("ours", "before", "after")]
        for file, entry in zip(files, (ours, before, after), strict=True):
            file.write_bytes(self.repository.run("cat-file", "blob", entry.blob))
        try:
            merged = self.repository.run("merge-file", "--stdout", *map(str, files))
        except GitError:
            raise _ConflictError from None
        blob = self.repository.text("hash-object", "-w", "--stdin", stdin=merged)
        return _Entry(ours.mode if before.mode == after.mode else after.mode, blob)


class _ConflictError(Exception):
    pass


def _refuse_mixed(paths: list[str]) -> None:
    if paths:
        raise CommitRefusedError(
            "mixed",
            f"The run's changes to {some(sorted(paths))} cannot be told from your uncommitted "
            "ones, so nothing was committed: commit them together yourself.",
            sorted(paths),
        )


def _listing(repository: Repository, commit: str | None) -> dict[str, _Entry]:
    rows = (
        row.partition("\t") for row in (repository.names("ls-tree", "-r", commit) if commit else ())
    )
    return {path: _Entry(*details.split()[::2]) for details, _, path in rows}


def _staged(repository: Repository) -> dict[str, _Entry]:
    rows = (row.partition("\t") for row in repository.names("ls-files", "--stage"))
    return {path: _Entry(*details.split()[:2]) for details, _, path in rows}


def _update(repository: Repository, entries: _Entries) -> None:
    if not entries:
        return
    digits = 64 if repository.text("rev-parse", "--show-object-format") == "sha256" else 40
    gone = _Entry("0", "0" * digits)
    # Removals go first, since a file may be giving its name to a folder.
    ordered = sorted(entries.items(), key=lambda item: item[1] is not None)
    rows = "".join(f"{' '.join(entry or gone)}\t{path}\0" for path, entry in ordered)
    repository.run("update-index", "-z", "--index-info", stdin=os.fsencode(rows))
