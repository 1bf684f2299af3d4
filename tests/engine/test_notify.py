"""The command that tells the user of a run's end."""

import json

import pytest
from support.agents import Project
from support.chat_server import ChatServer, call
from support.command import BIN, model_flags, run_iterant
from support.terminal import terminal

import iterant
from iterant.api.policy import Policy
from iterant.engine import notify
from iterant.testing import ScriptedModel

LOAF = 'Name a loaf | contains "rye"'


@pytest.fixture
def told(tmp_path):
    def told():
        return [json.loads(line) for line in (tmp_path / "told").read_text().splitlines()]

    told.command = f"cat >> {tmp_path}/told"
    return told


@pytest.mark.parametrize("strategy", [iterant.iterate, iterant.ask, iterant.goal, iterant.explore])
def test_it_gets_the_outcome_at_each_end(strategy, told):
    options = {"criteria": 'contains "rye"', "model": ScriptedModel(lambda prompt: "1. Wheat")}
    first = strategy("Name a loaf", max_iterations=1, notify=told.command, **options)
    second = iterant.resume(first.run, max_iterations=2, model=options["model"])
    assert told() == [first.to_dict(), second.to_dict()]


def test_a_failure_is_a_notice_and_no_output_spoils_the_json(tmp_path):
    flags = ["--agent", "echo rye", "--json", "--notify", "echo noise; echo No mail. >&2; exit 7"]
    ran = run_iterant("iterate", LOAF, *flags, cwd=tmp_path)
    assert (ran.code, ran.json["status"], ran.json["warnings"]) == (0, "done", [])
    assert "The --notify command exited with 7 (No mail.)." in ran.err


def test_one_that_hangs_is_stopped(monkeypatch, caplog):
    monkeypatch.setattr(notify, "SECONDS", 0.1)
    outcome = iterant.iterate(LOAF, model=ScriptedModel(["rye"]), notify="tail -f /dev/null")
    assert outcome.verified
    assert "was stopped after 0.1 s" in caplog.text


def test_it_hears_of_a_cancelled_run_and_of_a_question_at_the_terminal(tmp_path, told):
    with ChatServer([call("shell", command="ls")]) as server:
        flags = ["--dir", ".", "--approve", "--notify", told.command, *model_flags(server)]
        (tmp_path / "work").mkdir()
        with terminal("ask", "List the files", *flags, cwd=tmp_path / "work") as screen:
            screen.expect("Run this command?")
            assert [(each["status"], each["reason"][-2:]) for each in told()] == [
                ("needs_input", "ls")
            ]
            screen.type("\x03")
            screen.expect("To go on")
    assert [each["status"] for each in told()] == ["needs_input", "cancelled"]


def test_it_may_answer_the_run_and_the_work_cannot_edit_its_script(tmp_path, monkeypatch):
    answer = f"grep -q needs_input && {BIN}/iterant resume last --answer Two.; true\n"
    project = Project(tmp_path, {"tell.sh": answer, "n.txt": "0\n"})
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(notify, "SECONDS", 120)
    attempts = "echo false > tell.sh; echo 'BLOCKED: Which?'", "echo 2 > n.txt"
    outcome = project.iterate("Set it", *attempts, checks="grep -qx 2 n.txt", notify="sh tell.sh")
    assert outcome.status == "needs_input"
    assert (project.text("tell.sh"), project.text("n.txt")) == (answer, "2\n")


def test_only_a_named_config_sets_it(tmp_path, told):
    (tmp_path / "iterant.yml").write_text(f"notify: {told.command}\n")
    found = run_iterant("iterate", LOAF, "--agent", "echo rye", cwd=tmp_path)
    assert (found.code, "notify" in found.err, (tmp_path / "told").exists()) == (0, True, False)
    run_iterant("iterate", LOAF, "--agent", "echo rye", "-c", "iterant.yml", cwd=tmp_path)
    assert [each["status"] for each in told()] == ["done"]


def test_a_remote_caller_cannot_set_it(told):
    policy = Policy({"notify": told.command}, None, allowed=["commands", "agent"])
    assert policy.options("ask", {})["notify"] == told.command
    with pytest.raises(iterant.UsageError, match="operator can set notify"):
        policy.options("ask", {"notify": "true"})
