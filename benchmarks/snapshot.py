"""How long a snapshot takes after a one-file change, against `git status` in the same tree.

python benchmarks/snapshot.py      # exits 1 if it takes more than 3 times as long

The tree has 20,000 files and an ignored folder of 1 GB. The two take turns, for medians of 31.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from iterant.workspace.snapshots import Snapshots

FILES, PER_FOLDER = 20_000, 20
IGNORED_FILES, IGNORED_BYTES = 2_048, 1024**3
ROUNDS, TARGET = 31, 3.0


def git(root: Path, *arguments: str) -> None:
    settings = ["-c", "user.name=b", "-c", "user.email=b@example.com", "-c", "gc.auto=0"]
    subprocess.run(["git", *settings, *arguments], cwd=root, check=True, capture_output=True)


def source(root: Path, number: int) -> Path:
    folder = number // PER_FOLDER
    return root / f"package{folder // 25}" / f"module{folder}" / f"file{number}.py"


def build(root: Path) -> None:
    for number in range(FILES):
        source(root, number).parent.mkdir(parents=True, exist_ok=True)
        source(root, number).write_text(f"value = {number}\n" * 100)
    (root / "data").mkdir()
    block = os.urandom(IGNORED_BYTES // IGNORED_FILES)
    for number in range(IGNORED_FILES):
        (root / "data" / f"{number}.bin").write_bytes(block)
    (root / ".gitignore").write_text("data/\n")
    git(root, "init")
    git(root, "add", ".")
    git(root, "commit", "-m", "start")
    # Both tools read new files again in case they changed within a tick of the clock.
    time.sleep(3)
    git(root, "status")


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        root, home = Path(folder, "project"), Path(folder, "home")
        build(root)
        snapshots = Snapshots(root, home, "benchmark")
        print(f"first snapshot  {seconds(snapshots.take):.2f} s")
        ids = [snapshots.take()]
        ours, theirs = [], []
        for number in range(ROUNDS):  # in turns, so that a busy machine slows both alike
            edited = source(root, number * 601)
            edited.write_text("edited\n")
            ours.append(seconds(lambda: ids.append(snapshots.take())))
            theirs.append(seconds(lambda: git(root, "status")))
            changes = snapshots.changes(ids[-2], ids[-1])
            assert [root / change.path for change in changes] == [edited]
        print(f"restore         {seconds(lambda: snapshots.restore(ids[0])):.2f} s")
    snapshot, status = statistics.median(ours), statistics.median(theirs)
    print(f"snapshot        {snapshot * 1000:.0f} ms (median of {ROUNDS})")
    print(f"git status      {status * 1000:.0f} ms")
    print(f"ratio           {snapshot / status:.2f} (target: at most {TARGET:g})")
    return int(snapshot > TARGET * status)


if __name__ == "__main__":
    sys.exit(main())
