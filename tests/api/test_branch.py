"""--branch: the work is done in a copy, and arrives as a commit on a new branch."""

import json
import os
import subprocess
import sys

import pytest
from support.command import run_iterant
from support.goals import Agent, claim
from support.repositories import hook, refs_and_index, repository
from support.toolchains import need
from support.trees import git, state, write

import iterant
from iterant.api.policy import Policy
from iterant.sandbox import sandbox_kind
from iterant.testing import tool_call

FILES = {".gitignore": "node_modules/\n.venv/\n.env\n", "value": "0\n", "app/lib.py": "x = 0\n"}
CHECK = "grep -x 2 value"


@pytest.fixture
def root(tmp_path, monkeypatch):
    return repository(tmp_path / "project", FILES, monkeypatch)


@pytest.fixture
def bubblewrap():
    if sandbox_kind() != "bubblewrap":
        pytest.skip("needs bubblewrap")


def work(root, agent="echo 2 >value", check=CHECK, **options):
    options = {"branch": "fix", "max_iterations": 1} | options
    return iterant.iterate("Make it 2", agent=agent, checks=[check], dir=root, **options)


def log(root, branch="fix"):
    return git(root, "log", "--format=%s", branch).splitlines()


def kinds(outcome):
    return [warning.kind for warning in outcome.warnings]


def test_the_result_is_a_commit_and_the_checkout_is_untouched(root, iterant_home):
    write(root, {"value": "mine\n", "notes": ""})
    agent = "git checkout -qb own; echo 1 >value; git commit -qam own; echo 2 >value"
    ran = run_iterant(
        "iterate", "Make it 2", "--agent", agent, "--check", CHECK, "--branch", "fix", cwd=root
    )
    assert ran.code == 0, ran.err
    assert "to the branch fix" in ran.out
    assert "uncommitted work (value, notes)" in ran.out + ran.err
    assert log(root) == ["Make it 2", "start"]
    assert git(root, "diff", "--name-only", "main", "fix") == "value\n"
    assert git(root, "status", "-sb") == "## main\n M value\n?? notes\n"
    assert git(root, "branch") == "  fix\n* main\n"
    assert os.listdir(iterant_home / "workspaces") == []

    shown = json.loads(run_iterant("show", "last", "--json", cwd=root / "app").out)
    commit = git(root, "rev-parse", "fix").strip()
    assert (shown["branch"], shown["commit"], shown["verified"]) == ("fix", commit, True)
    assert (shown["workspace"], shown["warnings"]) == (str(root), [])
    assert "-0\n+2\n" in run_iterant("diff", "last", cwd=root).out
    undone = run_iterant("undo", "last", cwd=root).out
    assert git(root, "branch") == "* main\n"
    subprocess.run(undone.partition("back: ")[2], shell=True, check=True)
    assert git(root, "rev-parse", "fix").strip() == commit


def test_a_run_that_ends_short_is_marked_and_resumes(root):
    short = work(write(root, {".env": "A=1"}), "echo $ITERANT_ITERATION >value")
    assert (short.status, log(root)) == ("max_iterations", ["Not done: Make it 2", "start"])
    with pytest.raises(iterant.UsageError, match="--branch"):
        iterant.resume(short.run, max_iterations=2, branch="other")
    done = iterant.resume(short.run, max_iterations=2)
    assert (done.verified, done.warnings, log(root)) == (True, [], ["Make it 2", "start"])
    assert "fix-1" in run_iterant("undo", done.run, "--to", "1", cwd=root).out
    assert git(root, "show", "fix-1:value", "fix:value") == "1\n2\n"


@pytest.mark.parametrize("step", ["checkout -q fix", "branch -f fix main"])
def test_a_branch_that_the_user_has_taken_up_is_left_alone(root, step):
    short = work(root, "echo $ITERANT_ITERATION >value")
    git(root, *step.split())
    theirs = git(root, "rev-parse", "fix")
    assert run_iterant("undo", short.run, cwd=root).code != 0
    done = iterant.resume(short.run, max_iterations=2)
    assert (done.branch, kinds(done)) == (f"fix-{done.run}", ["branch_taken"])
    assert git(root, "rev-parse", "fix") == theirs
    assert git(root, "show", f"{done.branch}:value") == "2\n"


def test_the_user_works_on_meanwhile(root):
    others = []

    def meanwhile(event):
        if isinstance(event, iterant.events.RunStarted):
            git(root, "checkout", "-qb", "fix")
            other = ("iterate", "t", "--agent", "echo 7 >value", "--check", "grep 7 value")
            others.append(run_iterant(*other, cwd=root).code)

    done = work(root, on_event=meanwhile)
    assert (others, log(root), (root / "value").read_text()) == ([0], ["start"], "7\n")
    assert git(root, "show", f"{done.branch}:value") == "2\n"


@pytest.mark.parametrize("name", ["main", "main/x", "a b", "-x", "", "@{-1}", "HEAD", "a\0"])
def test_a_bad_or_taken_name_is_refused_before_any_work(root, name, iterant_home):
    before = refs_and_index(root)
    with pytest.raises(iterant.UsageError, match="branch"):
        work(root, branch=name)
    assert refs_and_index(root) == before
    assert not (iterant_home / "workspaces").exists()


def test_no_repository_and_no_remote_caller(tmp_path):
    with pytest.raises(iterant.UsageError, match="not in a git repository"):
        work(tmp_path)
    with pytest.raises(iterant.UsageError, match="operator"):
        Policy({}, None).options("iterate", {"branch": "fix"})
    with pytest.raises(iterant.UsageError, match="one run"):
        Policy({"branch": "fix"}, None)


def test_work_that_a_hook_refuses_is_kept_and_resumes(root):
    hook(root, "pre-commit", "echo no thanks; exit 1")
    refused = work(root)
    assert (refused.status, refused.verified) == ("error", False)
    assert "no thanks" in refused.reason
    assert log(root)[0] == "Not done: Make it 2"
    hook(root, "pre-commit", "echo 3 >value; git add value")
    done = iterant.resume(refused.run)
    assert (done.status, done.verified, kinds(done)) == ("done", False, ["commit_differs"])
    assert log(root) == ["Make it 2", "start"]


def test_a_first_commit_leaves_out_what_the_work_has_ignored(tmp_path, monkeypatch):
    root = repository(tmp_path / "new", {}, monkeypatch)
    assert work(root, "echo 2 >value; echo built >.gitignore; touch built").verified
    assert git(root, "ls-tree", "--name-only", "fix").split() == [".gitignore", "value"]


def test_no_change_makes_no_branch(root):
    outcome = work(root, "true")
    assert (outcome.branch, outcome.commit, git(root, "branch")) == (None, None, "* main\n")


@pytest.mark.parametrize("killer", ["agent", "post-commit"])
def test_a_killed_run_keeps_its_copy_until_it_is_resumed(root, tmp_path, iterant_home, killer):
    kill = f"mv {tmp_path}/pid {tmp_path}/once && kill -9 $(cat {tmp_path}/once) && exit"
    hook(root, killer, kill)
    agent = f"touch half; {kill if killer == 'agent' else ':'}; echo 2 >value"
    command = ["iterate", "Make it 2", "--agent", agent, "--check", CHECK, "--branch", "fix"]
    shell = ["sh", "-c", f'echo $$ >{tmp_path}/pid; exec "$@"', "sh", sys.executable]
    killed = subprocess.run([*shell, "-m", "iterant", *command], cwd=root, capture_output=True)
    assert killed.returncode == -9
    run_iterant("prune", "--older-than", "0", "--yes", cwd=root)
    assert list(iterant_home.glob("workspaces/*/half"))
    assert iterant.resume("last").verified
    assert log(root) == ["Make it 2", "start"]
    assert git(root, "diff", "--name-only", "main", "fix").split() == ["half", "value"]
    run_iterant("prune", "--older-than", "0", "--yes", cwd=root)
    assert not [*iterant_home.glob("workspaces/*"), *iterant_home.glob("branches/*")]
    assert log(root)[0] == "Make it 2"


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock", "none"])
def test_an_active_editable_install_tests_the_copy_of_a_subfolder(root, monkeypatch, sandbox):
    monkeypatch.setenv("ITERANT_SANDBOX", sandbox)
    if sandbox != (sandbox_kind() or "none"):
        pytest.skip(f"{sandbox} does not work on this machine")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    write(next(root.glob(".venv/lib/*/site-packages")), {"lib.pth": f"{root}/app\n"})
    monkeypatch.setenv("PATH", f"{root}/.venv/bin{os.pathsep}{os.environ['PATH']}")
    check = "python -BI -c 'import lib; assert lib.x == 2' && git log -1 && cat ../value"
    done = work(root / "app", f"echo 'x = 2' >lib.py && {check} && touch seen", check)
    assert (done.verified, done.changed_files) == (True, ["lib.py", "seen"])
    assert git(root, "show", "fix:app/lib.py") == "x = 2\n"


def test_an_agent_cannot_write_to_the_users_packages(root, bubblewrap):
    need("node")
    write(root, {"node_modules/dep/index.js": "module.exports = '2'"})
    before = state(root / "node_modules")
    check = "node -p \"require('dep')\" | cmp - value"
    assert work(root, "echo >node_modules/dep/index.js; echo 2 >value", check).verified
    assert state(root / "node_modules") == before


def test_a_check_that_names_the_original_tests_the_copy_or_is_refused(
    root, bubblewrap, monkeypatch
):
    check = f"sh -c 'grep 2 {root}/value'"
    assert work(root, check=check).verified
    monkeypatch.setenv("ITERANT_SANDBOX", "none")
    assert "would test the original" in work(root, check=check, branch="other").reason


def test_a_goal_works_on_a_branch(root):
    model = Agent(tool_call("edit_file", path="value", old="0", new="2"), claim())
    done = iterant.goal("Make it 2", model=model, checks=[CHECK], dir=root, branch="fix", yes=True)
    assert (done.verified, git(root, "show", "fix:value", "main:value")) == (True, "2\n0\n")


def test_a_path_in_the_checkout_is_protected_in_the_copy(root):
    done = work(root, "echo 2 >value; echo >app/lib.py", protect=[str(root / "app")])
    assert done.changed_files == ["value"]
