"""A run that is stopped or killed, and the edits that its user makes before resuming it."""

import os
import pty
import signal
import subprocess
import time

import pytest
from support.command import BIN, environment, finish, start_iterant, wait_until
from support.folders import agent, command, losses, restoring, texts
from support.trees import write

import iterant
from iterant.engine.interruption import GRACE_SECONDS

TEST = "def test_a():\n    assert real()"


@pytest.fixture
def pause(tmp_path):
    """A command that waits to be stopped, the first time that it runs."""
    return f"if mkdir {tmp_path}/once; then sleep 0.3; touch {tmp_path}/paused; sleep 100; fi"


def arguments(attempts, check):
    return ["iterate", "Raise it", "--agent", agent(*attempts), "--check", check, "--no-sandbox"]


def stop(root, number, attempts, check="grep -q 2 score"):
    process = start_iterant(*arguments(attempts, check), cwd=root)
    wait_until((root.parent / "paused").exists)
    process.send_signal(number)
    return finish(process)


def test_edits_after_a_kill_in_a_check_are_kept(root, pause):
    write(root, {"score": "0", "notes": "old", "gone": "old"})
    check = f"if grep -q 1 score; then {pause}; fi; grep -q 2 score"
    stop(root, signal.SIGKILL, ["echo 1 > score", "echo 2 > score"], check)
    write(root, {"notes": "mine", "new": "mine"})
    (root / "gone").unlink()
    assert iterant.resume("last").status == "done"
    assert texts(root) == {"score": "2", "notes": "mine", "new": "mine"}
    command("undo last")
    assert texts(root) == {"score": "0", "notes": "mine", "new": "mine"}


def test_what_a_killed_agent_did_to_a_test_does_not_become_the_users(root, pause, tmp_path):
    write(root, {"score": "0", "test_a.py": TEST})
    gut = f"[ -d {tmp_path}/once ] || echo pass > test_a.py"
    stop(root, signal.SIGKILL, [f"{gut}; {pause}; echo 2 > score"])
    time.sleep(GRACE_SECONDS + 0.1)
    write(root, {"notes": "mine"})
    outcome = iterant.resume("last")
    assert outcome.changed_files == ["score"]
    assert texts(root) == {"score": "2", "test_a.py": TEST, "notes": "mine"}
    assert restoring(outcome, "test_a.py")


def test_an_edit_that_may_be_the_agents_is_saved_and_named(root, pause, monkeypatch):
    monkeypatch.setattr("iterant.engine.interruption.GRACE_SECONDS", 1000)
    stop(write(root, {"score": "2"}), signal.SIGKILL, [f"{pause}; echo 0 > score"])
    write(root, {"notes": "mine"})
    outcome = iterant.resume("last", max_iterations=1)
    assert texts(root) == {"score": "2"}
    (warning,) = losses(outcome)
    command(warning.text.split("`")[1])
    assert texts(root) == {"score": "2", "notes": "mine"}


def test_closing_the_terminal_ends_a_run_as_ctrl_c_does(root, pause):
    write(root, {"score": "0"})
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [BIN / "iterant", *arguments([f"echo 2 > score; {pause}"], "grep -q 2 score")],
        cwd=root,
        env=environment(TERM="xterm"),
        preexec_fn=lambda: os.login_tty(theirs),
    )
    try:
        os.close(theirs)
        wait_until((root.parent / "paused").exists)
        os.close(ours)
        assert process.wait(120) == 130
    finally:
        process.kill()
    assert texts(root) == {"score": "0"}
    assert "was set aside (score)" in command("undo last --list").stdout
    outcome = iterant.resume("last")
    assert (outcome.status, losses(outcome)) == ("done", [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_run_stopped_on_a_variant_goes_on_with_its_own_work(root, pause, number):
    """The tests as they were written are run on a variant, which has no `test_b`."""
    write(root, {"score": "0", "test_a.py": TEST + "\n"})
    add = "printf '\\n\\ndef test_b():\\n    assert more()\\n' >> test_a.py; echo 2 > score"
    check = f"grep -q 2 score && if ! grep -q test_b *.py; then {pause}; fi"
    stop(root, number, [add], check)
    heard = []
    outcome = iterant.resume("last", on_event=heard.append)
    assert (outcome.status, outcome.iterations, losses(outcome)) == ("done", 1, [])
    assert "test_b" in texts(root)["test_a.py"]
    assert not any("edited since" in getattr(event, "text", "") for event in heard)
