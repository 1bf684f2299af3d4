"""A copy has what the work needs, and nothing done in it reaches the original."""

import os
import subprocess
import sys

import pytest
from support.repositories import refs_and_index, repository
from support.trees import git, state, write

from iterant.workspace import dependencies
from iterant.workspace.copies import Copy, Original, sweep
from iterant.workspace.snapshots import Snapshots

FILES = {".gitignore": "node_modules/\n.venv/\ngen/\ndata/\n.env\n", "app/a": "a\n", "top": "t\n"}


@pytest.fixture
def root(tmp_path, monkeypatch):
    return repository(tmp_path / "project", FILES, monkeypatch)


@pytest.fixture
def copy(iterant_home):
    return Copy(iterant_home, "run-1")


@pytest.fixture
def at_head(copy, iterant_home):
    def make(root, link=True, **options):
        original = Original(root, iterant_home)
        original.link = link
        return copy.make(original, commit=git(root, "rev-parse", "HEAD").strip(), **options)

    return make


def sh(folder, script):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_git_works_in_a_copy_and_touches_nothing_of_the_users(root, at_head):
    git(write(root, {"top": "stashed"}), "stash", "-q")
    git(write(root, {"app/a": "uncommitted"}), "add", ".")
    before, folder = refs_and_index(root), at_head(root / "app")
    assert sh(folder, "git status -s; git log --format=%s; cat a ../top") == "start\na\nt\n"
    sh(folder, "git checkout -q main; echo >a; git commit -qam x; echo 2 >a; git stash; git tag t")
    assert sh(folder, "git remote; git log -1 --format=%an") == "Ada\n"
    assert refs_and_index(root) == before


def test_a_copy_at_a_snapshot_has_the_uncommitted_work_of_then(root, copy, iterant_home):
    write(root, {"app/a": "then", "app/.env": "K=1", "top": "outside", "app/new": ""})
    snapshots = Snapshots(root / "app", iterant_home, "run")
    then = snapshots.take()
    write(root, {"app/a": "later", "app/later": ""})
    folder = copy.make(Original(root / "app", iterant_home), snapshot=(snapshots, then))
    assert sh(folder, "cat a .env; git status -s") == "thenK=1 M a\n M ../top\n?? new\n"
    assert Snapshots(folder, iterant_home, "other").take() == then


@pytest.mark.parametrize("link", [True, False])
def test_installs_lead_to_the_copy_and_removing_them_spares_the_originals(root, at_head, link):
    write(root, {"node_modules/dep/i.js": "dep", "app/node_modules/n/i.js": "n", "gen/x": "g"})
    (root / "node_modules/@my").mkdir()
    (root / "node_modules/@my/app").symlink_to("../../app")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    [packages] = root.glob(".venv/lib/*/site-packages")
    write(packages, {"lib.pth": f"{root}/app\n", "other/__init__.py": ""})
    tool = f"#!{root}/.venv/bin/python\nimport lib, other\nprint(lib.__file__)"
    (write(root, {".venv/bin/tool": tool}) / ".venv/bin/tool").chmod(0o755)
    before, folder = state(root), at_head(root, link)
    write(folder, {"app/lib.py": "", "app/a": "copy"})
    assert (folder / "node_modules/dep").is_symlink() == link
    assert sh(folder, "cat node_modules/@my/app/a */n*/n/i.js node_modules/dep/i.js") == "copyndep"
    assert sh(folder, "PYTHONDONTWRITEBYTECODE=1 .venv/bin/tool") == f"{folder}/app/lib.py\n"
    sh(folder, "echo changed >gen/x; rm -rf node_modules/* .venv/")
    assert state(root) == before


def test_a_script_runs_where_the_copys_path_has_a_space(root, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    tool = f"#!{root}/.venv/bin/python\nimport sys\nprint(sys.prefix)"
    (write(root, {".venv/bin/tool": tool}) / ".venv/bin/tool").chmod(0o755)
    home = tmp_path / "Application Support"
    folder = Copy(home, "run").make(Original(root, home))
    assert sh(folder, ".venv/bin/tool") == f"{folder}/.venv\n"


@pytest.mark.parametrize("link", [True, False])
def test_a_large_ignored_folder_is_linked_or_named(root, at_head, copy, monkeypatch, link):
    monkeypatch.setattr(dependencies, "MOST_FILES", 1)
    folder = at_head(write(root, {"data/set/1": "", "data/set/2": ""}), link)
    assert (folder / "data/set/1").exists() == link
    assert copy.note.left_out == ([] if link else ["data"])
    copy.remove()
    assert not folder.exists()
    assert (root / "data/set/1").exists()


def test_submodules_come_along(root, at_head, copy, tmp_path, monkeypatch, iterant_home):
    library = repository(tmp_path / "library", {"l": "l"}, monkeypatch)
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib")
    git(root, "commit", "-qm", "library")
    assert sh(at_head(root), "cat lib/l; git status -s") == "l"
    for name, workspace in {"whole": root, "part": root / "app"}.items():
        other = Copy(iterant_home, name)
        other.make(Original(workspace, iterant_home))
        assert sh(other.top, "cat lib/l; git status -s") == "l"


def test_a_shallow_worktree_can_be_copied(root, at_head, tmp_path):
    git(root, "commit", "-qm", "second", "--allow-empty")
    git(tmp_path, "clone", "-q", "--depth=1", f"file://{root}", "shallow")
    git(tmp_path / "shallow", "worktree", "add", "-q", "../tree")
    assert sh(at_head(tmp_path / "tree"), "git log --format=%s; git status -s") == "second\n"


@pytest.mark.parametrize(
    ("work", "disposable", "stays"),
    [(False, False, False), (True, False, True), (True, True, False)],
)
def test_a_dead_copy_is_swept_unless_it_holds_work(
    root, at_head, copy, iterant_home, work, disposable, stays
):
    with copy.held():
        folder = at_head(root, disposable=disposable)
        sweep(iterant_home)
        assert folder.exists()
        if work:
            sh(folder, "git status; echo work >new")
    sweep(iterant_home)
    assert folder.exists() == stays
    assert bool(os.listdir(folder.parent)) == stays
