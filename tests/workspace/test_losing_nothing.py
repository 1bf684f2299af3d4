"""What a run takes back is named and can be restored, and ignored files outlive it."""

import os
import random
import re
import shlex
import tracemalloc

import pytest
from support.folders import CHECKS, command, losses, restoring, said, texts, work
from support.goals import Agent
from support.trees import commit_all, git, state, write

import iterant
from iterant.errors import MachineError, UsageError
from iterant.testing import tool_call
from iterant.workspace import ignore

WORSE = "echo 0 > score"
APP = {
    "score": "1",
    ".gitignore": "/app/uploads/\n/app/web/media/\n/src/private/\n*.log\n.env\nnode_modules\n",
    "app/main.c": "code",
    "app/web/page.c": "page",
    "app/private/key": "tracked here",
    "app/uploads/2024/cat.png": "cat",
    "app/uploads/dog.png": "a dog",
    "app/web/media/song": "song",
    "app/run.log": "log",
    "app/.env": "A=1",
    "app/node_modules/x/index.js": "x",
}


@pytest.fixture
def app(root):
    commit_all(write(root, APP))
    return root


@pytest.mark.parametrize("ending", ["rollback", "undo"])
@pytest.mark.parametrize(
    "rename",
    [
        "git mv app lib",
        "mkdir -p a/b && git mv app a/b/app",
        "git mv app lib && git mv lib/web web",
        "git mv app lib && ln -s lib app",
        "git mv app lib && mkdir -p app/uploads",
        "mv app/uploads/* . && mv app/.env app/settings",
        "cp -r app/uploads copied && rm -r app/uploads",
    ],
)
def test_ignored_files_go_back_with_a_rename(app, rename, ending):
    outcome = work(app, f"{rename}; echo {0 if ending == 'rollback' else 2} > score")
    if ending == "undo":
        assert texts(app) != APP
        command("undo last")
    assert texts(app) == {path: text.strip() for path, text in APP.items()}
    assert not losses(outcome)


def test_files_renamed_to_an_ignored_place_come_back_and_a_rename_can_be_redone(app):
    before = texts(app)
    outcome = work(app, f"git mv app src; {WORSE}")
    assert before.items() <= texts(app).items()
    command(f"undo {outcome.run} --to 1")
    assert not (app / "app").exists()
    assert [texts(app)[path] for path in ("src/.env", "src/uploads/dog.png")] == ["A=1", "a dog"]


def test_deleted_ignored_files_are_reported(app):
    (warning,) = work(app, "git clean -qfdx; echo 2 > score").warnings
    assert warning.kind == "not_restorable"
    assert "app/.env" in warning.text and "app/uploads/" in warning.text
    assert "dog.png" not in warning.text


def test_deleted_files_that_no_commit_has_are_reported(app):
    write(app, {"notes": "mine", "draft": "moved"})
    (warning,) = work(app, "rm notes app/main.c; mv draft final; echo 2 > score").warnings
    assert warning.kind == "deleted" and "(notes)" in warning.text
    command(re.search("`(.*?)`", warning.text)[1])
    assert (app / "notes").read_text() == "mine"


def test_any_attempt_can_be_had_and_undone_again(root):
    write(root, {"score": "0", "mine": "old"})
    outcome = work(root, "echo 1 > score; touch one", f"{WORSE}; echo saved > notes", "touch three")
    assert not losses(outcome)
    write(root, {"mine": "later"})
    command(restoring(outcome, "notes"))
    assert texts(root) == {"score": "0", "mine": "later", "one": "", "notes": "saved"}
    command("undo last --to 3")
    assert texts(root) == {"score": "1", "mine": "later", "one": "", "three": ""}
    command("undo last --to 2")
    undone = command("undo last").stdout
    assert texts(root) == {"score": "0", "mine": "later"}
    command(re.search("To take this back: (.*)", undone)[1])
    assert texts(root)["notes"] == "saved"
    write(root, {"score": "edited since"})
    with pytest.raises(UsageError, match="score; pass --yes"):
        command("undo last --to 1")
    with pytest.raises(UsageError, match="one of 0, 1, 2, 3"):
        command("undo last --to 9")


def test_a_file_saved_during_a_check_is_a_warning_and_litter_is_not(root, tmp_path):
    write(root, {"score": "0"})
    once = f"grep -q 2 score && mkdir {tmp_path}/once && echo mine > saved"
    outcome = work(root, "echo 2 > score", checks=[f"date +%N > out.txt; {once}; {CHECKS[1]}"])
    (warning,) = losses(outcome)
    assert (warning.kind, "out.txt" in warning.text) == ("set_aside", False)
    assert sum("out.txt" in line for line in outcome.decisions) == 1
    pruning = command("prune --older-than 0s --dry-run")
    assert "only copy" in pruning.stderr and "saved" in pruning.stderr
    assert restoring(outcome, "saved") in command("undo last --list").stdout
    command(restoring(outcome, "saved"))
    assert texts(root)["saved"] == "mine"
    assert command("prune --older-than 0s").stdout == "Removed 1 run older than 0s.\n"


def test_an_ordinary_run_says_nothing_of_losses(root):
    outcome = work(write(root, {"score": "0"}), "echo 1 > score", "echo 2 > score")
    assert not any("undo" in line for line in said(outcome))
    assert command("prune --older-than 0s").stderr == ""


def test_a_gutted_test_can_be_restored_and_the_commit_that_keeps_it_is_named(root):
    commit_all(write(root, {"score": "0", "tests/test_a.py": "assert real()"}))
    commit = "git -c user.name=t -c user.email=t@example.com commit -qam"
    gut = f"echo pass > tests/test_a.py; {commit} one; echo 2 > score; {commit} two"
    outcome = work(root, gut)
    (warning,) = [each.text for each in losses(outcome) if each.kind == "commit"]
    assert git(root, "rev-parse", "HEAD~")[:8] in warning and "(tests/test_a.py)" in warning
    command(restoring(outcome, "tests/test_a.py"))
    assert texts(root) == {"score": "2", "tests/test_a.py": "pass"}


def test_only_a_commit_of_rejected_work_is_a_warning(root):
    commit_all(write(root, {"score": "0"}))
    commit = "git -c user.name=t -c user.email=t@example.com commit -qam work"
    assert not losses(work(root, f"echo 1 > score; {commit}", WORSE, "echo 2 > score"))
    assert [each.kind for each in losses(work(root, f"{WORSE}; {commit}"))] == ["commit"]


def test_a_goal_that_meets_its_limit_says_what_it_set_aside(root):
    write(root, {"score": "2"})
    edits = [tool_call("write_file", path=path, content="new") for path in ("score", "b")]
    options = {"dir": root, "criteria": [iterant.checks.command(CHECKS[1])], "no_sandbox": True}
    outcome = iterant.goal("Rename it", model=Agent(*edits), max_iterations=2, **options)
    assert texts(root) == {"score": "2"}
    assert [each.kind for each in losses(outcome)] == ["set_aside"]
    assert restoring(outcome, "score") == f"iterant undo {outcome.run} --to 2"
    command(restoring(outcome, "score"))
    assert texts(root) == {"score": "new", "b": "new"}


def test_the_attempts_of_a_run_without_criteria_count(root):
    edits = [tool_call("write_file", path="a", content=text) for text in ("one", "two")]
    iterant.goal("Write it", model=Agent(*edits), max_iterations=2, dir=root, no_sandbox=True)
    command("undo last --to 1")
    assert texts(root) == {"a": "one"}


def test_kept_files_outlast_rollbacks_and_checks_but_not_undo(root):
    files = {"score": "1", "results.tsv": "head\n", "tests/cases.tsv": "case"}
    attempt = f"echo row >> results.tsv; echo x > tests/cases.tsv; {WORSE}"
    checks = [f"echo ran > checks.tsv; {CHECKS[0]}", CHECKS[1]]
    outcome = work(write(root, files), attempt, checks=checks, keep=["*.tsv"])
    left = files | {"results.tsv": "head\nrow", "checks.tsv": "ran"}
    assert texts(root) == left
    assert not any("results.tsv" in line for line in said(outcome))
    assert "+row" in command("diff last").stdout
    command("undo last --to 1")
    assert texts(root) == left | {"score": "0"}
    command("undo last")
    assert texts(root) == files | {"results.tsv": "head"}


def test_a_change_to_a_kept_file_is_not_work(root):
    heard = []
    work(write(root, {"score": "1"}), "echo row > log", keep=["log"], on_event=heard.append)
    assert "FilesChanged" not in [type(event).__name__ for event in heard]
    with pytest.raises(UsageError, match="--keep"):
        work(root, "true", keep=["../log"])


def test_last_is_this_folders(tmp_path, monkeypatch):
    a, b = (write(tmp_path / name, {"score": "0", "sub/x": ""}) for name in ("é%", "é%b"))
    monkeypatch.chdir(write(tmp_path / "started", {}))
    first = work(a, "echo 2 > score")
    monkeypatch.chdir(b)
    second = work(b, "echo 2 > score")
    for folder, run in [("started", first), ("é%/sub", first), ("é%b", second), (".", second)]:
        monkeypatch.chdir(tmp_path / folder)
        shown = command("show last --json")
        assert f'"run": "{run.run}"' in shown.stdout
        assert (str(b) in shown.stderr) == (folder == ".")
    monkeypatch.chdir(a)
    command("undo last")
    assert (texts(a)["score"], texts(b)["score"]) == ("0", "2")


def test_a_moved_workspace_is_an_error_and_resumes_once_it_is_back(root, tmp_path):
    outcome = work(write(root, {"score": "0"}), f"echo 2 > score; mv {root} {tmp_path}/moved")
    assert (outcome.status, root.exists()) == ("error", False)
    assert "was moved" in outcome.reason
    with pytest.raises(UsageError):
        iterant.resume("last")
    (tmp_path / "moved").rename(root)
    assert iterant.resume("last").status == "done"


@pytest.mark.parametrize(("name", "left"), [("huge", "huge"), ("score", "score.displaced-1")])
def test_a_file_past_the_limit_is_refused_and_left(root, name, left):
    outcome = work(write(root, {"score": "1"}), f"truncate -s 2200M {name}")
    assert outcome.status == "error"
    assert name in outcome.reason and "2 GB" in outcome.reason
    assert ((root / left).stat().st_size, (root / "score").read_text()) == (2200 << 20, "1")


def test_ignored_files_that_a_rename_exposes_do_not_count_to_the_limit(app, monkeypatch):
    os.truncate(app / "app/uploads/dog.png", 5000)
    monkeypatch.setattr(ignore, "MAX_BYTES", 1000)
    before = state(app / "app")
    assert work(app, f"git mv app lib; {WORSE}").status == "max_iterations"
    assert state(app / "app") == before


def test_a_large_file_is_never_held_in_memory(root):
    work(write(root, {"score": "1"}), "true")  # imports are not measured
    tracemalloc.start()
    try:
        work(root, f"yes text | head -c 100M > big.py; {WORSE}")
        command("undo last --to 1")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (root / "big.py").stat().st_size == 100 << 20
    assert peak < 80 << 20


def test_a_truncated_pack_is_named_and_new_runs_start(root, iterant_home):
    first = work(write(root, {"score": "0", "other": "same"}), "echo 1 > score")
    for pack in iterant_home.glob("snapshots/*/objects/pack/*.pack"):
        pack.chmod(0o600)
        os.truncate(pack, pack.stat().st_size // 2)
    with pytest.raises(MachineError, match="truncated"):
        command(f"undo {first.run}")
    heard = []
    assert work(root, f"rm other; {WORSE}", on_event=heard.append).status == "max_iterations"
    assert any("truncated" in getattr(event, "text", "") for event in heard)
    assert texts(root) == {"score": "1", "other": "same"}
    assert command("prune --older-than 0s").stdout == "Removed 2 runs older than 0s.\n"


def random_action(dice, files):
    """Deleting or overwriting an ignored file is the worker's own doing, so none does that."""
    folders = sorted({path.rpartition("/")[0] for path in files} - {""})
    folder, file, new = dice.choice(folders), dice.choice(files), f"n{dice.randrange(10**6)}"
    to = dice.choice([new, f"{dice.choice(folders)}/{new}"])
    return dice.choice(
        [
            f"mv {folder} {to}",
            f"mv {folder} {to} && echo {new} > {folder}",
            f"mv {folder} {new} && ln -s {new} {folder}",
            f"mv {folder} {to} && mkdir -p {folder}",
            f"mv {file} {to}",
            f"echo {new} > {to}",
            f"git ls-files -z {folder} | xargs -0 rm -f",
            f"git ls-files --error-unmatch {file} && echo {new} > {file}",
            f"echo {dice.choice(['', '*', folder])!r} > .gitignore",
        ]
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("ITERANT_SEEDS", "12"))))
def test_every_byte_is_still_there_or_can_be_restored(root, seed):
    dice = random.Random(seed)
    folders = ["/".join(dice.choices("abc", k=dice.randint(1, 3))) for _ in range(5)]
    paths = sorted(
        {f"{dice.choice(folders)}/{dice.choice(['x', 'y.log', '.env'])}" for _ in range(9)}
    )
    rules = [*(f"/{folder}/" for folder in folders), "*.log", "b/", "!y.log", "a/*"]
    files = {path: f"content of {path}" for path in paths}
    files[dice.choice(["", f"{folders[0]}/"]) + ".gitignore"] = "\n".join(dice.sample(rules, 3))
    write(root, files | {"score": "1"})
    git(root, "init", "-q")
    git(root, "add", "--", ".", ":!*.env")
    before = texts(root)
    attempts = [
        "; ".join([*(random_action(dice, paths) for _ in range(3)), f"echo {score} > score"])
        for score in dice.choices("011", k=2)
    ]
    outcome = work(root, *attempts)
    assert outcome.status == "max_iterations", outcome.reason
    command(f"undo last --yes --to {dice.choice('12')}")
    command("undo last --yes")
    assert before.items() <= texts(root).items(), shlex.join(attempts)
