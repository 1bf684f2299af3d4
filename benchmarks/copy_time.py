"""How long making a copy for --branch takes, against `git worktree add` in the same repository.

python benchmarks/copy_time.py      # exits 1 if it takes more than 1.5 times as long

It has 20,000 files, and 1 GB in an ignored node_modules. The two take turns, for medians of 5.
Without bubblewrap the packages are copied too, which takes longer.
"""

import os
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from snapshot import FILES, git, seconds, source

from iterant.workspace.branches import Branch

PACKAGES, PER_PACKAGE, PACKAGE_BYTES = 1_024, 16, 1024**2
ROUNDS, TARGET = 5, 1.5


def build(root: Path) -> None:
    for number in range(FILES):
        source(root, number).parent.mkdir(parents=True, exist_ok=True)
        source(root, number).write_text(f"value = {number}\n" * 100)
    block = os.urandom(PACKAGE_BYTES // PER_PACKAGE)
    for number in range(PACKAGES):
        package = root / "node_modules" / f"package{number}"
        package.mkdir(parents=True)
        for file in range(PER_PACKAGE):
            (package / f"{file}.js").write_bytes(block)
    (root / ".gitignore").write_text("node_modules/\n")
    git(root, "init")
    git(root, "config", "user.name", "b")
    git(root, "config", "user.email", "b@example.com")
    git(root, "add", ".")
    git(root, "commit", "-m", "start")
    git(root, "gc")


def make_copy(root: Path, home: Path, key: str) -> None:
    with Branch.new(home, key, root, key).opened() as copy:
        assert source(copy, FILES - 1).is_file()
        assert (copy / "node_modules" / f"package{PACKAGES - 1}" / "0.js").is_file()


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        root, home = Path(folder, "project"), Path(folder, "home")
        build(root)
        ours, theirs = [], []
        for number in range(ROUNDS):  # in turns, so that a busy machine slows both alike
            os.sync()
            theirs.append(seconds(partial(git, root, "worktree", "add", f"../tree{number}")))
            os.sync()
            ours.append(seconds(partial(make_copy, root, home, f"copy{number}")))
    copy, worktree = statistics.median(ours), statistics.median(theirs)
    print(f"copy              {copy:.2f} s (median of {ROUNDS})")
    print(f"git worktree add  {worktree:.2f} s")
    print(f"ratio             {copy / worktree:.2f} (target: at most {TARGET:g})")
    return int(copy > TARGET * worktree)


if __name__ == "__main__":
    sys.exit(main())
