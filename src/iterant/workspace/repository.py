"""Git as the user has set it up, with their identity, filters and hooks: for copies and commits.

`git.py` is the opposite: there, no setting of the user's has any effect.
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from iterant.errors import MachineError
from iterant.wording import one_line

GITLINK = "160000"
# Set inside a hook or an alias, these would lead git to another repository than the folder's.
_LOCATIONS = re.compile(
    "GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|NAMESPACE|.*OBJECT_DIRECTOR.*|.*_PATHSPECS)"
    "|ITERANT_STORE"
)
# Settings that say where a repository is, what it is linked to, or how to reach that.
_NOT_CLONED = re.compile(
    r"(extensions|remote|branch|include|includeif|submodule|url|https?|credential|maintenance)\."
    r"|core\.(worktree|bare|repositoryformatversion|sparse|fsmonitor|splitindex)|lfs\.storage"
)


class GitError(MachineError):
    def __init__(self, folder: Path, command: str, output: str) -> None:
        super().__init__(f"git {command} failed in {folder}: {one_line(output, 400)}")
        self.output = output


@dataclass(frozen=True)
class Repository:
    top: Path
    variables: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        """None also for a folder that its repository ignores whole."""
        here = cls(folder)
        top = here.ask("rev-parse", "--show-toplevel")
        if not top or (Path(top) != folder and here.ask("check-ignore", "--no-index", str(folder))):
            return None
        return cls(Path(top))

    def using(self, **variables: str | Path) -> Self:
        added = {name: str(value) for name, value in variables.items()}
        return replace(self, variables={**self.variables, **added})

    def run(self, *arguments: str, stdin: bytes = b"", timeout: float | None = None) -> bytes:
        command = arguments[2 if arguments[0] == "-c" else 0]
        kept = {name: value for name, value in os.environ.items() if not _LOCATIONS.fullmatch(name)}
        # Not a pipe: a hook may leave a process behind that holds it open.
        with tempfile.TemporaryFile() as errors:
            try:
                process = subprocess.Popen(
                    ["git", "-c", "core.fsmonitor=false", *arguments],
                    cwd=self.top,
                    env={**kept, "GIT_OPTIONAL_LOCKS": "0", **self.variables},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    start_new_session=True,  # so that Ctrl-C leaves no lock and no half of a step
                )
            except OSError as error:
                raise GitError(self.top, command, str(error)) from error
            with process:
                try:
                    output = process.communicate(stdin, timeout)[0]
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)
                    raise GitError(self.top, command, f"no end after {timeout:g} s") from None
            if process.returncode:
                errors.seek(0)
                said = (errors.read() or output)[-4000:].decode(errors="replace").strip()
                raise GitError(self.top, command, said)
        return output

    def text(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin)).removesuffix("\n")

    def ask(self, *arguments: str) -> str | None:
        """None where git says no."""
        with contextlib.suppress(GitError):
            return self.text(*arguments)
        return None

    def names(self, command: str, *arguments: str) -> list[str]:
        return self.text(command, "-z", *arguments).split("\0")[:-1]

    def commit_at(self, name: str = "HEAD") -> str | None:
        return self.ask("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")

    def path(self, name: str) -> Path:
        """Of something in the git folder, such as `hooks`."""
        return (self.top / self.text("rev-parse", "--git-path", name)).resolve()

    def submodules(self) -> dict[str, str]:
        """The commit of each, by its path, as the index has it."""
        if not (self.top / ".gitmodules").exists():
            return {}
        rows = (row.partition("\t") for row in self.names("ls-files", "--stage"))
        return {path: entry.split()[1] for entry, _, path in rows if entry.startswith(GITLINK)}

    def clone(self, target: Path, commit: str | None) -> "Repository":
        """A repository with refs, an index and a stash of its own, no remote and no files yet.

        It borrows this one's objects, and has its settings, hooks and history. A `git worktree`
        would share the branches and the stash.
        """
        target.mkdir(parents=True, exist_ok=True)
        clone, folder = Repository(target), target / ".git"
        hashes = f"--object-format={self.text('rev-parse', '--show-object-format')}"
        clone.using(GIT_DEFAULT_REF_FORMAT="files").run("init", "--quiet", "--template=", hashes)
        objects = self.path("objects")
        (folder / "objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
        (folder / "info").mkdir(exist_ok=True)
        for name in ("shallow", "info/exclude", "info/attributes"):
            if (objects.parent / name).is_file():
                shutil.copyfile(objects.parent / name, folder / name)
        if (hooks := objects.parent / "hooks").is_dir():
            samples = shutil.ignore_patterns("*.sample")
            shutil.copytree(hooks, folder / "hooks", ignore=samples, ignore_dangling_symlinks=True)
        kinds = ("refs/heads", "refs/tags", "refs/remotes")
        refs = self.run("for-each-ref", "--format=%(objectname) %(refname)", *kinds)
        (folder / "packed-refs").write_bytes(refs)
        # All scopes, since an identity may come from an `includeIf` on the original's path.
        settings = [row for row in self.names("config", "--list") if not _NOT_CLONED.match(row)]
        large_files = objects.parent / (self.ask("config", "lfs.storage") or "lfs")
        settings += [f"lfs.storage\n{large_files}", "gc.auto\n0", "maintenance.auto\nfalse"]
        with (folder / "config").open("ab") as file:
            file.write(os.fsencode("".join(map(_as_config, settings))))
        if commit:
            clone.run("update-ref", "--no-deref", "HEAD", commit)
        return clone


def _as_config(row: str) -> str:
    """A row of `git config --list -z`, as the lines of a file."""

    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'

    key, has_value, value = row.partition("\n")
    section, _, name = key.rpartition(".")
    section, nested, subsection = section.partition(".")
    heading = f"{section} {quoted(subsection)}" if nested else section
    return f"[{heading}]\n\t{name}" + (f" = {quoted(value)}\n" if has_value else "\n")
