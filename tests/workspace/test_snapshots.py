import os
import py_compile
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.trees import commit_all, git, state, write

from iterant.errors import MachineError, UsageError
from iterant.workspace import scan
from iterant.workspace.snapshots import Change, Snapshots, apply_undo, plan_undo

ODD_NAMES = ["a b", "-rf", 'q"uo\\te', "new\nline", "é☃", ":(top)*", os.fsdecode(b"\xff"), "git~1"]


def in_another_process(snapshots, home, code):
    start = (
        "import os, sys, pathlib\nfrom iterant.workspace.snapshots import Snapshots\n"
        "snapshots = Snapshots(*map(pathlib.Path, sys.argv[1:]), 'run-1')\n"
    )
    command = [sys.executable, "-B", "-c", start + code, snapshots.root, home]
    return subprocess.run(command, capture_output=True, text=True)


def test_restore_is_exact_whatever_the_attributes_and_names(root, snapshots):
    write(root, dict.fromkeys(ODD_NAMES, "odd"))
    write(root, {".gitattributes": "* text=auto eol=lf ident filter=lfs", "empty": ""})
    write(root, {"dos.txt": b"a\r\n$Id: x $\r\n", "bin/run": b"\0\xff", "key": "private"})
    (root / "bin/run").chmod(0o755)
    (root / "key").chmod(0o600)
    (root / "link").symlink_to("nowhere")
    before, start = state(root), snapshots.take()
    shutil.rmtree(root)
    write(root, {"other/new.txt": "x"})
    snapshots.restore(start)
    assert state(root) == before
    assert not (root / "other").exists()
    assert snapshots.take() == start


def test_the_users_repository_and_git_settings_play_no_part(root, snapshots, monkeypatch, tmp_path):
    commit_all(write(root, {"a.txt": "one\r\n"}))
    git(root, "config", "core.fsmonitor", f"touch {tmp_path}/ran")
    write(root, {"a.txt": "uncommitted\r\n"})
    before = state(root)
    monkeypatch.setenv("GIT_DIR", str(root / ".git"))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(root / ".git/objects"))
    monkeypatch.setenv("GIT_CONFIG_COUNT", "not a number")
    start = snapshots.take()
    write(root, {"a.txt": "later"})
    snapshots.restore(start)
    assert state(root) == before
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("trust_times_at_once", [False, True])
def test_an_edit_that_keeps_size_and_time_is_seen(
    root, snapshots, monkeypatch, trust_times_at_once
):
    file = write(root, {"d/a.py": "x = 1"}) / "d/a.py"
    if trust_times_at_once:
        monkeypatch.setattr(scan, "_COARSEST_CLOCK_NS", 0)
    status, start = file.stat(), snapshots.take()
    file.write_text("x = 2")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    write(root, {"d/b.py": ""})
    assert snapshots.changes(start, snapshots.take()) == [
        Change("d/a.py", "modified"),
        Change("d/b.py", "added"),
    ]


def test_what_a_restore_replaces_is_kept(root, snapshots, iterant_home):
    start = snapshots.take()
    write(root, {"notes.txt": "never snapshotted by the caller"})
    snapshots.restore(start)
    store = next(iterant_home.glob("snapshots/*.git"))
    ids = git(store, "--git-dir=.", "rev-list", "--all").split()
    assert b"never snapshotted by the caller" in [snapshots.read(id, "notes.txt") for id in ids]


def test_a_link_in_place_of_a_folder_is_not_followed(root, snapshots, tmp_path):
    outside = write(tmp_path / "outside", {"a.py": "theirs", "__pycache__/a.x.pyc": ""})
    write(root, {"d/a.py": "ours", "b.py": "ours"})
    before, theirs, start = state(root), state(outside), snapshots.take()
    shutil.rmtree(root / "d")
    (root / "d").symlink_to(outside)
    (root / "b.py").unlink()
    os.link(outside / "a.py", root / "b.py")
    snapshots.restore(start)
    assert (state(root), state(outside)) == (before, theirs)


def test_what_no_snapshot_holds_is_moved_out_of_the_way(root, snapshots):
    write(root, {".gitignore": "*.log", "thing": "file", "pipe": "file"})
    start = snapshots.take()
    (root / "thing").unlink()
    (root / "pipe").unlink()
    os.mkfifo(root / "pipe")
    write(root, {"thing/kept.log": "precious", "thing/new.txt": ""})
    snapshots.restore(start)
    assert (root / "thing").read_text() == (root / "pipe").read_text() == "file"
    assert (root / "thing.displaced-1/kept.log").read_text() == "precious"


def test_restore_drops_stale_bytecode_and_only_folders_that_it_emptied(root, snapshots):
    write(root, {"a.py": "x = 1"})
    (root / "was_empty").mkdir()
    start = snapshots.take()
    write(root, {"a.py": "x = 2", "new/b.py": "", "was_empty/c.txt": ""})
    compiled = Path(py_compile.compile(root / "a.py", root / "__pycache__/a.cpython-311.pyc"))
    write(root, {"new/__pycache__/b.cpython-311.pyc": ""})
    snapshots.restore(start)
    assert not compiled.exists()
    assert not (root / "new").exists()
    assert list((root / "was_empty").iterdir()) == []


_PATHS = st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map("/".join)
_CONTENTS = st.sampled_from([b"", b"x\n", b"x\r\ny", b"\0\1", b"caf\xe9\n", "link", "program"])
_TREES = st.dictionaries(_PATHS, _CONTENTS, max_size=4)


def plant(root, tree):
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    for path, content in tree.items():
        if any(other.startswith(path + "/") for other in tree):
            continue
        write(root, {path: content})
        if content == "program":
            (root / path).chmod(0o755)
        elif content == "link":
            (root / path).unlink()
            (root / path).symlink_to("..")
    return state(root)


@settings(max_examples=15)
@given(_TREES, _TREES)
def test_any_tree_can_be_restored_and_the_diff_leads_back(first, second):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "project")
        snapshots = Snapshots(root, Path(folder, "home"), "run")
        before, a = plant(root, first), snapshots.take()
        after, b = plant(root, second), snapshots.take()
        snapshots.restore(a)
        assert state(root) == before
        git(root, "apply", "--allow-empty", stdin=snapshots.patch(a, b))
        assert state(root) == after


def test_a_file_that_is_not_utf8_is_patched_exactly_and_shown_as_text(root, snapshots):
    write(root, {"menu.txt": b"caf\xe9\n", "notes.txt": "café\n"})
    start = snapshots.take()
    write(root, {"menu.txt": b"th\xe9\n", "notes.txt": "thé\n"})
    after, end = state(root), snapshots.take()
    snapshots.restore(start)
    git(root, "apply", stdin=snapshots.patch(start, end))
    assert state(root) == after
    assert {"+th\ufffd", "+thé"} <= set(snapshots.diff(start, end).splitlines())


def test_a_restore_killed_midway_leaves_whole_files_and_can_be_repeated(
    root, snapshots, iterant_home
):
    write(root, {f"d{n}/file": "old" * 1000 for n in range(5)})
    before, start = state(root), snapshots.take()
    write(root, dict.fromkeys(before, "new" * 1000))
    die = "sys.addaudithook(lambda e, a: e == 'os.rename' and 'd2' in str(a[1]) and os.kill(os.getpid(), 9))"  # noqa: E501
    done = in_another_process(snapshots, iterant_home, f"{die}\nsnapshots.restore({start!r})")
    assert done.returncode == -signal.SIGKILL
    assert {(root / path).read_text() for path in before} == {"old" * 1000, "new" * 1000}
    store = next(iterant_home.glob("snapshots/*.git"))
    write(store, {"index.lock": "", "HEAD.lock": "", "packed-refs.lock": ""})
    Snapshots(root, iterant_home, "run-1").restore(start)
    assert state(root) == before


def test_a_disk_that_fills_is_a_clear_error_and_the_next_snapshot_works(
    root, snapshots, iterant_home
):
    write(root, {"big": os.urandom(300_000)})
    code = """
import resource
from iterant.errors import MachineError
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, -1))
try:
    snapshots.take()
except MachineError as error:
    print(error)
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
print(snapshots.files(snapshots.take()))
"""
    error, files = in_another_process(snapshots, iterant_home, code).stdout.splitlines()
    assert "free space" in error
    assert files == "['big']"


def test_permissions_do_not_keep_a_change_in_place():
    code = """
import filelock, tempfile
if os.getuid() == 0:  # whom permissions do not bind
    os.setuid(65534)
with tempfile.TemporaryDirectory() as folder:
    root = pathlib.Path(folder, "project")
    (root / "d").mkdir(parents=True)
    for name in "ab":
        (root / "d" / name).write_text("old")
    snapshots = Snapshots(root, pathlib.Path(folder, "home"), "run")
    start = snapshots.take()
    os.system(f"cd {root}/d; echo new > a; echo new > b; touch c; chmod 0 b; chmod 500 .")
    snapshots.restore(start)
    print(snapshots.take() == start, sorted(os.listdir(root / "d")), (root / "d/b").read_text())
"""
    done = in_another_process(Snapshots(Path(), Path(), "unused"), "unused", code)
    assert done.stdout == "True ['a', 'b', 'b.displaced-1'] old\n", done.stderr


def test_missing_git_is_named(snapshots, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(MachineError, match="install git"):
        snapshots.take()


def test_forget_frees_one_run_and_leaves_the_other(root, snapshots, iterant_home):
    write(root, {"a": "shared", "b": "first"})
    first = snapshots.take()
    write(root, {"b": "second"})
    other = Snapshots(root, iterant_home, "run-2")
    second = other.take()
    snapshots.forget()
    with pytest.raises(UsageError, match="pruned"):
        snapshots.restore(first)
    assert [other.read(second, path) for path in "abc"] == [b"shared", b"second", None]
    other.forget()
    assert not list(iterant_home.glob("snapshots/*.git"))


def test_undo_takes_back_only_the_run_and_later_edits_can_be_recovered(root, snapshots, tmp_path):
    write(root, {"a": "0", "b": "0", "gone": "0", "mine": "0", ".gitattributes": "* export-ignore"})
    start = snapshots.take()
    write(root, {"a": "run", "b": "run", "added": "run"})
    (root / "gone").unlink()
    end = snapshots.take()
    write(root, {"b": "later", "mine": "later", "also": "later"})
    plan = plan_undo(snapshots, start, end)
    assert (plan.paths, plan.edited_since) == (["a", "added", "b", "gone"], ["b"])
    safety = apply_undo(snapshots, plan)
    texts = {path.name: path.read_text() for path in root.glob("[!.]*")}
    assert texts == {"a": "0", "b": "0", "gone": "0", "mine": "later", "also": "later"}
    assert plan_undo(snapshots, start, end).paths == []
    subprocess.run(snapshots.recovery_command(safety), shell=True, cwd=tmp_path, check=True)
    with tarfile.open(next(tmp_path.glob("*.tar"))) as archive:
        assert archive.extractfile("b").read() == b"later"


def test_undo_keeps_later_work_in_a_folder_that_replaced_a_file(root, snapshots):
    write(root, {"thing": "file"})
    start = snapshots.take()
    (root / "thing").unlink()
    write(root, {"thing/run": ""})
    end = snapshots.take()
    write(root, {"thing/mine": "later"})
    plan = plan_undo(snapshots, start, end)
    assert plan.edited_since == ["thing"]
    apply_undo(snapshots, plan)
    assert sorted(state(root)) == ["thing", "thing.displaced-1/mine"]
