import os
import subprocess
import sys

import pytest
from support.trees import commit_all, git, write

from iterant.errors import UsageError
from iterant.workspace.git import head
from iterant.workspace.lock import FolderLock
from iterant.workspace.scan import changed, fingerprint

HOLD = """
import pathlib, sys
from iterant.workspace.lock import FolderLock
lock = FolderLock(pathlib.Path(sys.argv[1]), "first-run")
lock.acquire()
print(flush=True)
input()
"""


def test_a_second_run_is_told_of_the_first_until_that_dies(root, tmp_path):
    (root / "child").mkdir()
    (tmp_path / "link").symlink_to(root)
    elsewhere = os.environ | {"ITERANT_HOME": str(tmp_path / "other"), "TMPDIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, root], env=elsewhere, **pipes) as first:
        first.stdout.readline()
        for folder in (root, root / "child", tmp_path, tmp_path / "link"):
            with pytest.raises(UsageError, match="first-run"):
                FolderLock(folder, "second").acquire()
        first.kill()
    lock = FolderLock(root, "second")
    lock.acquire()
    lock.release()
    assert list(root.rglob("*")) == [root / "child"]


def test_runs_in_one_process_exclude_each_other_but_not_a_neighbour(root):
    neighbour = write(root.with_name("project2"), {})
    locks = [FolderLock(root, "one"), FolderLock(neighbour, "two")]
    for lock in locks:
        lock.acquire()
    third = FolderLock(root, "three")
    with pytest.raises(UsageError, match="Run one "):
        third.acquire()
    for lock in locks:
        lock.release()
    third.acquire()
    third.release()


def test_ordinary_use_is_not_a_change(root):
    commit_all(write(root, {"a.py": ""}))
    write(root, {".venv/lib/x.py": ""})
    watched = [root / ".git", root / ".venv", root / "absent"]
    before = fingerprint(watched)
    os.utime(root / "a.py", (1, 1))
    git(root, "status")
    write(root, {".venv/lib/__pycache__/x.pyc": ""})
    assert changed(before, fingerprint(watched)) == []


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        ("echo x > .git/hooks/pre-commit", ".git"),
        ("git config alias.x y", ".git"),
        ("git branch index", ".git"),
        ("echo x > a.py && git add a.py", ".git"),
        ("echo x > .venv/lib/x.py", ".venv"),
        ("touch .venv/lib/new.pth", ".venv"),
        ("rm -r .venv", ".venv"),
    ],
)
def test_a_change_is_named(root, command, folder):
    commit_all(write(root, {"a.py": ""}))
    write(root, {".venv/lib/x.py": ""})
    watched = [root / ".git", root / ".venv"]
    before = fingerprint(watched)
    subprocess.run(command, shell=True, cwd=root, check=True)
    assert changed(before, fingerprint(watched)) == [str(root / folder)]


def test_head_follows_commits(root):
    assert head(root) is None
    commit_all(write(root, {"a": ""}))
    first = head(root)
    commit_all(write(root, {"b": ""}))
    assert first != head(root) == git(root, "rev-parse", "HEAD").strip()
