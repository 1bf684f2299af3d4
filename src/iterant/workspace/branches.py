"""Work in a copy, whose commits become a new branch of the user's repository.

    branch = Branch.stored(home, key) or Branch.new(home, key, folder, name)
    with branch.opened() as root:                # any number of runs, with `dir=root`
        branch.commit(work, message, run)        # finished work: the next commit goes on top
        branch.commit_unfinished(work, message)  # the next commit takes its place
        branch.copy.mark_saved()                 # until it changes again, it may be swept
        branch.copy.remove()

`key` is a run's id, or another name of letters and digits that a second process can find again.
After each commit, `branch.name` is the branch that has it. All calls block.
"""

import contextlib
import itertools
import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from iterant.errors import UsageError
from iterant.workspace import commits
from iterant.workspace.commits import Baseline, Committed, Work
from iterant.workspace.copies import Copy, Original
from iterant.workspace.git import write_whole
from iterant.workspace.repository import GitError, Repository

_HEADS = "refs/heads/"


@dataclass
class Branch:
    home: Path
    key: str
    folder: Path  # the user's workspace
    asked: str
    name: str  # differs from `asked` once the user has taken that name
    base: str | None  # the commit that the work began on
    tip: str | None  # the last finished commit
    published: list[str] = field(default_factory=list)  # where iterant has put the branch
    ready: bool = False  # whether the copy has been given the files that it starts with

    @classmethod
    def new(cls, home: Path, key: str, folder: Path, name: str) -> Self:
        """Refuses what cannot work. Nothing is written yet."""
        repository = commits.repository_of(folder)
        # `--branch` also expands such names as @{-1}, which are not new.
        if (
            name == "@"
            or "\0" in name
            or repository.ask("check-ref-format", "--branch", name) != name
        ):
            raise UsageError(f"{name!r} is not a valid name for a git branch; give another.")
        if taken := _in_the_way(repository, name):
            raise UsageError(f"The branch {taken} exists already; give --branch a new name.")
        commits.require_identity(repository)
        base = repository.commit_at()
        place = folder.resolve().relative_to(repository.top).as_posix()
        if base and place != "." and not repository.ask("rev-parse", "--verify", f"{base}:{place}"):
            raise UsageError(
                f"--branch starts from the last commit, which lacks {place}: commit it."
            )
        return cls(home, key, folder.resolve(), name, name, base, base)

    @classmethod
    def stored(cls, home: Path, key: str) -> Self | None:
        try:
            values = json.loads(_file(home, key).read_text())
        except FileNotFoundError:
            return None
        return cls(**values | {"home": home, "folder": Path(values["folder"])})

    @property
    def copy(self) -> Copy:
        return Copy(self.home, self.key)

    @property
    def repository(self) -> Repository:
        return commits.repository_of(self.folder)

    def uncommitted(self) -> list[str]:
        """The user's changes, which the copy does not have."""
        return [row[3:] for row in self.repository.names("status", "--porcelain", "--no-renames")]

    @contextlib.contextmanager
    def opened(
        self, *, sandboxed: bool = True, restore: Callable[[Path], object] | None = None
    ) -> Iterator[Path]:
        """Hold the copy. One that is gone is made at `tip`, and then given to `restore`."""
        copy = self.copy
        with copy.held():
            if not (self.ready and copy.top.exists()):
                self.ready = False
                self._save()
                copy.remove()
                copy.make(
                    Original(self.folder, self.home, sandboxed=sandboxed), commit=self.tip or ""
                )
                self._set_head()
                if restore:
                    restore(copy.root)
                copy.mark_saved()
                self.ready = True
                self._save()
            copy.set_sweepable(True)
            yield copy.root

    def commit(self, work: Work, message: str, run: str, *, timeout: float = 600) -> Committed:
        """As `commits.commit_change`, in the copy. An agent's own commits are folded into it."""
        self._set_head()
        Repository(self.copy.top).run("reset", "--quiet")
        made = commits.commit_change(work, message, run, Baseline(self.tip), timeout=timeout)
        if made.commit:
            self.tip = Repository(self.copy.top).commit_at()
        if self.tip and (made.commit or self.published):
            self._publish(self.tip)
        return made

    def commit_unfinished(self, work: Work, message: str) -> Committed:
        """No hook runs: it would refuse work that fails, which must stay within reach."""
        copy = self.copy
        made = commits.commit_aside(Repository(copy.top), copy.root, self.tip, work, message)
        if commit := made.commit or (self.published and self.tip):
            self._publish(commit)
        return made

    def commit_beside(self, work: Work, message: str, suffix: str) -> str | None:
        """Put other work on a branch of its own from `base`. Returns its name. Needs no copy."""
        repository = self.repository
        made = commits.commit_aside(repository, self.folder, self.base, work, message)
        if not made.commit:
            return None
        return self._create(repository, made.commit, f"{self.asked}-{suffix}")

    def delete(self) -> str | None:
        """Returns the commit that it was on, or None if there is no such branch."""
        repository = self.repository
        at = repository.commit_at(_HEADS + self.name) if self.published else None
        if at and at not in self.published:
            raise UsageError(f"The branch {self.name} has moved since the run, so it is yours now.")
        if at and self.name in _checked_out(repository):
            raise UsageError(f"The branch {self.name} is checked out; switch to another first.")
        if at:
            repository.run("update-ref", "--no-deref", "-d", _HEADS + self.name, at)
        return at

    def forget(self) -> None:
        """Drop the copy and this record. The user's repository keeps the branch."""
        self.copy.remove()
        _file(self.home, self.key).unlink(missing_ok=True)

    def _set_head(self) -> None:
        """Whatever the agent has committed, checked out or begun to rebase. No file changes."""
        copy = Repository(self.copy.top)
        for name in ("rebase-merge", "rebase-apply"):
            shutil.rmtree(copy.top / ".git" / name, ignore_errors=True)
        for name in ("index.lock", "HEAD.lock", f"{_HEADS}{self.asked}.lock"):  # of a killed agent
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                (copy.top / ".git" / name).unlink()
        if (other := _in_the_way(copy, self.asked)) not in (None, self.asked):
            copy.run("update-ref", "-d", f"{_HEADS}{other}")
        copy.run("symbolic-ref", "HEAD", _HEADS + self.asked)
        copy.run("update-ref", *(("HEAD", self.tip) if self.tip else ("-d", _HEADS + self.asked)))

    def _publish(self, commit: str) -> None:
        repository, copy = self.repository, Repository(self.copy.top)
        # Only what the copy has of its own. Unlike a fetch, this heeds no remote and sets no ref.
        wanted = f"{commit}\n" + (f"^{self.base}\n" if self.base else "")
        pack = copy.run(
            "pack-objects", "--revs", "--local", "--stdout", "-q", stdin=wanted.encode()
        )
        repository.run("unpack-objects", "-q", stdin=pack)
        ours = [*self.published]
        self.published.append(commit)
        self._save()  # first, so that after a kill the branch is still known for iterant's
        at = repository.commit_at(_HEADS + self.name)
        if at == commit:
            return
        if at in ours and at and self.name not in _checked_out(repository):
            with contextlib.suppress(GitError):  # it has moved just now
                _move(repository, self.name, commit, at)
                return
        self._create(repository, commit, self.name, own=True)

    def _create(self, repository: Repository, commit: str, name: str, *, own: bool = False) -> str:
        numbered = (f"iterant-{self.key}-{number}" for number in itertools.count(1))
        names = itertools.chain([name, f"{self.asked}-{self.key}"], numbered)
        free = next(each for each in names if not _in_the_way(repository, each))
        if own:
            self.name = free
            self._save()
        _move(repository, free, commit, "")
        return free

    def _save(self) -> None:
        write_whole(_file(self.home, self.key), json.dumps(asdict(self), default=str))


def _file(home: Path, key: str) -> Path:
    return home / "branches" / f"{key}.json"


def _move(repository: Repository, name: str, commit: str, old: str) -> None:
    """Git refuses unless the branch is at `old`, where "" is no branch."""
    repository.run("update-ref", "--no-deref", "-m", "iterant", _HEADS + name, commit, old)


def _checked_out(repository: Repository) -> set[str]:
    lines = repository.text("worktree", "list", "--porcelain").split("\n")
    start = f"branch {_HEADS}"
    return {line.removeprefix(start) for line in lines if line.startswith(start)}


def _in_the_way(repository: Repository, name: str) -> str | None:
    """`a` and `a/b` cannot both be branches, nor `a` and `A` on some file systems."""
    listed = repository.text("for-each-ref", "--format=%(refname:lstrip=2)", _HEADS).split("\n")
    wanted = f"{name}/".casefold()
    for other in filter(None, (*listed, *_checked_out(repository))):
        if wanted.startswith(folded := f"{other}/".casefold()) or folded.startswith(wanted):
            return other
    return None
