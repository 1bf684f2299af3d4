"""A scratch clone of a repository, and what git alone says of its commits."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

TEST_PATH = re.compile(
    r"(^|/)(tests?|spec|__tests__|__snapshots__|testdata)/"
    r"|(^|/)(tests?\.\w+|test_[^/]*|[^/]*[._](test|spec)\.\w+)$"
)
# Replaying a commit of only these would be a free pass.
PROSE_OR_CI = re.compile(r"^(\.github/|docs?/|\.travis|LICEN[CS]E)|\.(md|rst)$")
GIT = ["git", "-c", "user.name=history", "-c", "user.email=history@example.com"]
GIT += ["-c", "commit.gpgsign=false", "-c", "core.quotepath=false", "-c", "gc.auto=0"]
COMMAND_SECONDS = 300

Edits = dict[str, str | None]  # a path's new text; None deletes it


@dataclass(frozen=True)
class Commit:
    id: str
    subject: str
    paths: list[str]
    only_adds: bool  # it removes no line from a test file


@dataclass(frozen=True)
class Repository:
    root: Path
    check: str

    def git(self, *arguments: str, spare_index: bool = False) -> str:
        index = {"GIT_INDEX_FILE": str(self.root / ".git" / "spare")} if spare_index else {}
        done = subprocess.run(
            [*GIT, *arguments], cwd=self.root, env=os.environ | index, capture_output=True
        )
        if done.returncode:
            raise OSError(f"git {arguments[0]}: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout.decode(errors="surrogateescape")

    def commits(self, head: str) -> Iterator[Commit]:
        """Newest first: those with one parent that change more than prose and CI settings."""
        log = self.git("log", "--min-parents=1", "--max-parents=1", "--format=%H %s", head)
        for line in log.splitlines():
            id, _, subject = line.partition(" ")
            numstat = self.git("diff", "--numstat", "--no-renames", "-z", f"{id}^", id)
            rows = [row.split("\t", 2) for row in numstat.split("\0") if row]
            if not all(PROSE_OR_CI.search(path) for _, _, path in rows):
                adds = all(removed == "0" for _, removed, path in rows if TEST_PATH.search(path))
                yield Commit(id, subject, [path for _, _, path in rows], adds)

    def files(self, revision: str) -> list[str]:
        return self.git("ls-tree", "-r", "--name-only", "-z", revision).split("\0")[:-1]

    def text(self, revision: str, path: str) -> str | None:
        try:
            return self.git("show", f"{revision}:{path}")
        except OSError:
            return None

    def added_lines(self, before: str, after: str, path: str) -> set[int]:
        """Counted from 0."""
        patch = self.git("diff", "--unified=0", before, after, "--", path)
        hunks = re.findall(r"^@@ \S+ \+(\d+)(?:,(\d+))?", patch, re.M)
        return {int(at) - 1 + line for at, count in hunks for line in range(int(count or 1))}

    def check_out(self, revision: str) -> None:
        self.git("checkout", "--quiet", "--force", "-B", "replay", revision)
        self.git("clean", "--quiet", "-ffdx")

    def commit(self, parent: str, edits: Edits) -> str:
        self.check_out(parent)
        for name, text in edits.items():
            path = self.root / name
            if text is None:
                path.unlink(missing_ok=True)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text.encode(errors="surrogateescape"))
        self.git("add", "--all", "--force")
        self.git("commit", "--quiet", "--allow-empty", "--no-verify", "--message=Work")
        return self.git("rev-parse", "HEAD").strip()

    def differs_from(self, revision: str) -> list[str]:
        """Paths that are not as that commit has them. Files that a build made do not count."""
        self.git("read-tree", revision, spare_index=True)
        changed = self.git("diff", "--name-only", "-z", spare_index=True).split("\0")[:-1]
        deleted = set(self.files(f"{revision}^")) - set(self.files(revision))
        return sorted([*changed, *(path for path in deleted if (self.root / path).is_file())])

    def run(self, command: str) -> tuple[bool, str]:
        try:
            done = subprocess.run(
                ["bash", "-c", command],
                cwd=self.root,
                # Bytecode is matched by size and second, so a quick edit could go unseen.
                env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=COMMAND_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return False, ""
        return done.returncode == 0, done.stdout.decode(errors="replace")


def worker(revision: str, commits: bool = False) -> str:
    """The command that makes the files those of a commit, however often it is run."""
    command = f"git restore --source={revision} --worktree -- ."
    if commits:
        command += f" && {shlex.join(GIT)} commit --quiet --all --allow-empty --message=Fix"
    return f"{command} && echo Done."
