import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.trees import commit_all, git, state, write

from iterant.errors import UsageError
from iterant.workspace import ignore
from iterant.workspace.snapshots import Snapshots


def held(root, home):
    snapshots = Snapshots(root, home, "run")
    return snapshots.files(snapshots.take())


_PIECES = ["a", "b", "*", "**", "?", "a*", "*.c", "[ab]", "[!a]", "[a-c].c", "\\a", "[", "b "]
_LINE = st.tuples(
    st.sampled_from(["", "", "!", "/", "!/"]),
    st.lists(st.sampled_from(_PIECES), min_size=1, max_size=3).map("/".join),
    st.sampled_from(["", "/"]),
).map("".join)
_FILE = st.lists(_LINE, max_size=4).map("\n".join)


@settings(max_examples=60)
@given(_FILE, _FILE)
def test_ignore_files_mean_what_they_mean_to_git(outer, inner):
    names = ["b", "a.c", "a/a", "a/b/a", "a/b/b.c", "a/b/b/b", "ab/b", "ab/a/c.c"]
    with tempfile.TemporaryDirectory() as folder:
        root = write(Path(folder, "p"), {".gitignore": outer, "a/.gitignore": inner})
        write(root, dict.fromkeys(names, ""))
        snapshots = Snapshots(root, Path(folder, "home"), "run")
        ours = {name for name in names if not snapshots.is_ignored(name)}
        git(root, "init", "-q", "--template=")
        assert ours == set(git(root, "ls-files", "-o", "--exclude-standard").split()) & set(names)


def test_caches_dependencies_secrets_and_the_store_need_no_ignore_file(root):
    never = ["__pycache__/a.pyc", ".pytest_cache/x", ".venv/x", "web/node_modules/x", ".env"]
    never += ["web/.env.local", "py311/pyvenv.cfg", "state/runs.db", "target/debug/x"]
    write(root, dict.fromkeys([*never, "a.py", ".env.example", "Cargo.toml"], ""))
    assert held(root, root / "state") == [".env.example", "Cargo.toml", "a.py"]
    folders = Snapshots(root, root / "state", "run").dependency_folders()
    assert folders == [root / ".venv", root / "py311", root / "web/node_modules"]


def test_a_dependency_folder_that_appears_is_listed(root, snapshots):
    snapshots.take()
    write(root, {"test/node_modules/assert/index.js": ""})
    snapshots.take()
    assert snapshots.dependency_folders() == [root / "test/node_modules"]


def test_the_rules_are_those_of_the_start_even_in_a_later_process(root, snapshots, iterant_home):
    write(root, {".gitignore": b"\xef\xbb\xbfdata/\r\n", "data/precious": "x"})
    before, start = state(root), snapshots.take()
    write(root, {".gitignore": "planted", "planted": "", "d/.gitignore": "*", "d/pyvenv.cfg": ""})
    resumed = Snapshots(root, iterant_home, "run-1")
    assert resumed.is_ignored("data/new")
    assert resumed.is_ignored("../outside")
    assert not resumed.is_ignored("planted")
    resumed.restore(start)
    assert state(root) == before


def test_tracked_files_count_though_ignored(root, iterant_home):
    commit_all(write(root, {"out/kept.js": "", "a.log": ""}))
    write(root, {".gitignore": "out/\n*.log", "out/built.js": "", "b.log": "", "private": ""})
    write(root, {".git/info/exclude": "private"})
    assert held(root, iterant_home) == [".gitignore", "a.log", "out/kept.js"]
    assert held(root, iterant_home) == [".gitignore", "a.log", "out/kept.js"]


def test_nested_repositories_and_worktrees_are_plain_files(root, iterant_home, tmp_path):
    commit_all(write(root / "vendor", {"lib.py": ""}))
    commit_all(write(root, {"a.py": ""}))
    assert held(root, iterant_home) == ["a.py", "vendor/lib.py"]
    git(root, "worktree", "add", "-q", str(tmp_path / "tree"))
    assert held(tmp_path / "tree", iterant_home) == ["a.py"]


def test_a_subfolder_follows_the_rules_above_it_unless_they_ignore_it_whole(root, iterant_home):
    commit_all(write(root, {".gitignore": "*.log\n/a/b/out\nscratch/", "a/b/x.py": ""}))
    write(root, {"a/b/x.log": "", "a/b/out/y": "", "scratch/z.py": ""})
    assert held(root / "a/b", iterant_home) == ["x.py"]
    assert held(root / "scratch", iterant_home) == ["z.py"]


def test_a_folder_past_the_limit_is_refused(root, iterant_home, monkeypatch):
    with open(root / "huge", "wb") as file:
        file.truncate(3 * 1024**3)
    with pytest.raises(UsageError, match="100,000 files and 2 GB"):
        Snapshots(root, iterant_home, "run").check_size()
    write(root, {".gitignore": "huge", "a": "", "b": ""})
    Snapshots(root, iterant_home, "run").check_size()
    monkeypatch.setattr(ignore, "MAX_FILES", 2)
    with pytest.raises(UsageError, match="too large"):
        Snapshots(root, iterant_home, "run").check_size()
    assert not list(iterant_home.iterdir())


def test_a_home_folder_and_those_above_it_are_refused(root, iterant_home, monkeypatch):
    monkeypatch.setenv("HOME", str(root))
    for folder in (root, root.parent, Path(root.anchor)):
        with pytest.raises(UsageError, match=r"home folder.*100,000 files"):
            Snapshots(folder, iterant_home, "run").check_size()
