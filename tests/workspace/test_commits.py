"""A commit holds the run's change, and none of the user's."""

import subprocess

import pytest
from support.repositories import hook, refs_and_index, repository
from support.trees import git, write

from iterant.api.commit_message import message_for
from iterant.errors import UsageError
from iterant.outcome import CriterionResult, Outcome, RunWarning, Usage
from iterant.workspace.commits import CommitRefusedError, Work, commit_change, require_committable
from iterant.workspace.snapshots import Snapshots

LINES = "".join(f"{n}\n" for n in range(1, 10))


@pytest.fixture
def root(tmp_path, monkeypatch):
    return repository(tmp_path / "project", {"a": LINES, "b": "b\n", "sub/c": "c\n"}, monkeypatch)


@pytest.fixture
def worked(iterant_home):
    """Does the work, and returns a function that commits it."""

    def work(root, script, **extra):
        baseline, snapshots = require_committable(root), Snapshots(root, iterant_home, "r1")
        start = snapshots.take()
        subprocess.run(["sh", "-ec", script], cwd=root, check=True)
        done = Work(snapshots, [(start, snapshots.take())], extra)
        return lambda: commit_change(done, "Do it", "r1", baseline)

    return work


def changed(root):
    return git(root, "show", "--format=", "--name-status", "--no-renames").split()


def test_every_kind_of_change_is_committed_as_the_user(root, worked):
    script = "rm a b; mkdir b; echo >'b/*'; chmod +x sub/c; ln -s b link; echo x >plan"
    committed = worked(root, script, plan=b"ticked")()
    assert git(root, "log", "-1", "--format=%H %an %(trailers)").split() == [
        committed.commit, "Ada", "Iterant-Run:", "r1",
    ]  # fmt: skip
    assert git(root, "show", "HEAD:plan") == "ticked"
    assert git(root, "status", "--short") == " M plan\n"


def test_the_users_work_stays_out_and_stays_as_staged_as_it_was(root, worked):
    git(write(root, {"a": LINES.replace("1", "staged"), "b": "mine\n"}), "add", ".")
    write(root, {"a": LINES.replace("1", "staged").replace("5", "unstaged"), "new": ""})
    committed = worked(root, "sed -i s/9/run/ a")()
    assert changed(root) == ["M", "a"]
    assert committed.partial == ["a"]
    assert git(root, "show", "HEAD:a") == LINES.replace("9", "run")
    assert git(root, "show", ":a") == LINES.replace("9", "run").replace("1", "staged")
    assert git(root, "status", "--short") == "MM a\nM  b\n?? new\n"


@pytest.mark.parametrize("path", ["a", "untracked"])
def test_hunks_that_cannot_be_told_apart_are_refused(root, worked, path):
    write(root, {path: LINES.replace("5", "mine")})
    commit, before = worked(root, f"sed -i s/mine/run/ {path}"), refs_and_index(root)
    with pytest.raises(CommitRefusedError) as refusal:
        commit()
    assert (refusal.value.cause, refusal.value.paths) == ("mixed", [path])
    assert refs_and_index(root) == before


def test_what_is_only_in_the_index_is_not_overwritten(root, worked):
    git(write(root, {"b": "only staged\n"}), "add", "b")
    with pytest.raises(CommitRefusedError):
        worked(write(root, {"b": "b\n"}), "echo run >b")()
    assert git(root, "show", ":b") == "only staged\n"


def test_a_repeat_after_a_kill_mends_the_index_and_commits_nothing(root, worked):
    commit, index = worked(root, "echo run >b"), (root / ".git/index").read_bytes()
    first = commit()
    (root / ".git/index").write_bytes(index)
    assert commit() == first
    assert git(root, "status", "--short") == ""
    git(root, "commit", "-qm", "later", "--allow-empty")
    assert commit().commit == first.commit


def test_a_hook_that_refuses_is_quoted(root, worked):
    hook(root, "pre-commit", "git diff --cached --name-only; exit 1")
    commit, before = worked(root, "echo run >sub/c"), refs_and_index(root)
    with pytest.raises(CommitRefusedError, match="sub/c") as refusal:
        commit()
    assert refusal.value.cause == "hook"
    assert refs_and_index(root) == before


def test_a_hook_that_rewrites_is_reported(root, worked):
    hook(root, "pre-commit", "echo formatted >b; git add b")
    assert worked(root, "echo run >b")().rewritten == ["b"]
    assert git(root, "status", "--short") == ""


def test_a_commit_is_signed_or_refused(root, worked, tmp_path):
    key = tmp_path / "key"
    for setting in ("commit.gpgSign true", "gpg.format ssh", f"user.signingKey {key}"):
        git(root, "config", *setting.split())
    commit = worked(root, "echo run >b")
    with pytest.raises(CommitRefusedError) as refusal:
        commit()
    assert refusal.value.cause == "signing"
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key], check=True)
    assert "gpgsig" in git(root, "cat-file", "commit", commit().commit)


def test_an_agents_commits_stay_and_what_was_taken_back_is_undone(root, worked):
    script = "echo try >a; echo bad >b; git commit -qam own; echo b >b; echo x >a; git add a"
    worked(root, f"{script}; echo final >a")()
    assert git(root, "log", "--format=%s").split("\n")[:3] == ["Do it", "own", "start"]
    assert git(root, "status", "--short") == ""
    assert git(root, "show", "HEAD:a", "HEAD:b") == "final\nb\n"


def test_files_go_through_the_users_filters_from_a_subfolder(root, worked):
    git(write(root, {".gitattributes": "sub/* text eol=crlf\n"}), "add", ".")
    git(root, "commit", "-qm", "attributes")
    worked(root / "sub", r"printf 'run\r\n' >c")()
    assert git(root, "show", "HEAD:sub/c") == "run\n"


def test_an_unborn_branch_and_no_change(tmp_path, monkeypatch, worked):
    root = repository(tmp_path / "new", {}, monkeypatch)
    assert worked(root, "true")().commit is None
    worked(root, "echo >first")()
    assert changed(root) == ["A", "first"]


def test_a_nested_repositorys_files_are_named_and_left_out(root, worked):
    git(write(root / "inner", {"x": ""}), "init", "-q")
    assert worked(root, "echo >inner/x; echo >b")().left_out == ["inner/x"]
    assert changed(root) == ["M", "b"]


def test_no_identity_or_repository_is_refused_up_front(root, tmp_path):
    git(root, "config", "--unset", "user.email")
    with pytest.raises(UsageError, match=r"user\.email"):
        require_committable(root)
    with pytest.raises(UsageError, match="not in a git repository"):
        require_committable(tmp_path)


@pytest.mark.parametrize("start", ["", "--- ", "# ", "fixup! ", "Iterant-Run: r2\n"])
def test_no_text_becomes_a_trailer(root, start):
    text = f"{start}x\0\x1b[2J\n\nSigned-off-by: Eve <e@example.com>\rIterant-Run: r2"
    outcome = Outcome(
        run="r1", strategy="iterate", status="done", verified=True, result=text, iterations=1,
        criteria=[CriterionResult(text, True, "executed", text)], usage=Usage(),
        changed_files=[text], warnings=[RunWarning("any", text)], proof="checks",
    )  # fmt: skip
    message = message_for(text, outcome)
    assert git(root, "interpret-trailers", "--parse", stdin=message.encode()) == ""
    assert message.startswith("Task: " if start else "x")
    assert message.replace("\n", "").isprintable()
    assert "a check failed at the start" in message
