"""A run whose worker is the user's open agent. The test plays the agent, and calls its hook."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from click.testing import CliRunner
from support.command import environment, run_iterant, start_iterant, wait_until

import iterant
from iterant.cli.app import app
from iterant.errors import MachineError, UsageError
from iterant.fronts.hook import runs
from iterant.fronts.hook.protocol import SESSION_VARIABLES
from iterant.fronts.hook.settings import COMMAND

CHECK = 'grep -q good "$1" || { echo "$1 is not good"; exit 1; }\n'
CHECKS = ("--check", "sh check.sh a.txt", "--check", "sh check.sh b.txt")


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    for name in (*SESSION_VARIABLES.values(), "ITERANT_DRIVEN", "ITERANT_ITERATION"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "check.sh").write_text(CHECK)
    write(a="bad", b="bad")
    return tmp_path


def write(**texts):
    for name, text in texts.items():
        with open(f"{name}.txt", "w") as file:
            file.write(text)


def cli(*arguments, stdin=None):
    return CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False).stdout


def start(*more, line="make them good"):
    return cli("hook", "start", line, *CHECKS, *more)


def stop(message="Done.", **fields):
    sent = {"session_id": "one", "cwd": os.getcwd(), "last_assistant_message": message, **fields}
    return json.loads(cli("hook", "stop", stdin=json.dumps(sent)))


def kill_the_hook(root, number):
    """Once a check has made at.txt."""
    with start_iterant("hook", "stop", cwd=root) as hook:
        hook.stdin.write(b"{}")
        hook.stdin.close()
        wait_until((root / "at.txt").exists)
        hook.send_signal(number)
        hook.wait()
    (root / "at.txt").unlink(missing_ok=True)


def last():
    return json.loads(cli("show", "last", "--json"))


def passed():
    return [criterion["passed"] for criterion in last()["criteria"]]


def test_the_stop_is_blocked_until_the_checks_pass(root):
    brief = start()
    assert "a.txt is not good" in brief and "BLOCKED:" in brief and "No Stop hook" in brief
    assert last()["status"] == "waiting" and " waiting " in cli("runs")
    write(a="good")
    reply = stop()
    assert reply["decision"] == "block" and "b.txt is not good" in reply["reason"]
    assert "1/2 criteria passed" in reply["systemMessage"]
    assert "+good" in cli("diff", "last")
    write(b="good")
    (root / "deep").mkdir()
    [(key, report)] = stop(cwd=str(root / "deep")).items()
    assert key == "systemMessage" and "ALL CRITERIA MET" in report and "Proof: a check" in report
    ended = last()
    assert (ended["verified"], ended["iterations"], ended["warnings"]) == (True, 2, [])
    assert ended["changed_files"] == ["a.txt", "b.txt"]
    assert [each["event"] for each in ended["events"]].count("RunEnded") == 1
    assert stop() == {}
    cli("undo", "last")
    assert (root / "a.txt").read_text() == "bad"


def test_protected_files_are_put_back_and_can_be_restored(root):
    cli("hook", "install", "codex")
    assert "No Stop hook" not in start(line="make them good | max:2")
    (root / "check.sh").write_text("true\n")
    (root / ".codex/hooks.json").write_text("{}")
    reply = stop()
    assert "undone: .codex/hooks.json, check.sh" in reply["reason"]
    assert "settings that decide which hooks run changed" in reply["systemMessage"]
    assert (root / "check.sh").read_text() == CHECK
    report = stop()["systemMessage"]
    assert "MAX ITERATIONS REACHED" in report
    cli(*report.split("to restore: `iterant ")[1].split("`")[0].split())
    assert (root / "check.sh").read_text() == "true\n"


def test_a_worse_attempt_stays_until_the_user_goes_back(root):
    start("--max", "3")
    write(a="good")
    stop()
    write(a="worse")
    offer = f"`iterant undo {last()['run']} --to 1`"
    assert offer in stop()["systemMessage"]
    write(a="worst")
    report = stop()["systemMessage"]
    assert offer in report and "best attempt" not in report
    assert (root / "a.txt").read_text() == "worst" and passed() == [False, False]
    assert cli("resume", "last", "--max", "4").count(offer) == 1
    cli("undo", "last", "--to", "1")
    assert (root / "a.txt").read_text() == "good"


def test_a_stuck_or_blocked_run_goes_on_with_an_answer(root):
    start("--max", "9")
    assert ["decision" in stop() for _ in range(3)] == [True, True, False]
    assert last()["status"] == "stuck"
    assert "write good" in cli("resume", "last", "--answer", "write good")
    report = stop("BLOCKED: in which file?")["systemMessage"]
    assert "in which file?" in report and f"iterant resume {last()['run']} --answer" in report
    with pytest.raises(UsageError, match="the agent that you have open"):
        iterant.resume("last", answer="both")
    (root / "check.sh").write_text("true\n")
    cli("resume", "last", "--answer", "both")
    assert "now stand: check.sh" in stop()["systemMessage"]


def test_guidance_reaches_the_agent_at_its_next_stop():
    start()
    cli("steer", "last", "start with b")
    assert "start with b" in stop()["reason"]


def test_adding_a_criterion_keeps_the_unchecked_edits(root):
    start()
    write(a="good")
    stop()
    write(b="good")
    cli("resume", "last", "--check", "test -e c.txt")
    assert (root / "b.txt").read_text() == "good"
    assert "decision" in stop() and passed() == [True, True, False]


def test_weaker_checks_are_refused_or_told():
    start()
    first = last()["run"]
    for way_out in (["start", "easy", "--check", "true"], ["uninstall", "claude"]):
        with pytest.raises(UsageError, match="its criteria stand"):
            cli("hook", *way_out)
    cli("cancel", "last")
    cli("hook", "start", "easy | max:1", "--check", "true", "--allow-edit", "check.sh")
    report = stop()["systemMessage"]
    assert f"took the place of run {first}" in report and "sh check.sh a.txt" in report
    assert "was given --allow-edit check.sh" in report


def test_the_user_hears_of_an_end_that_the_agent_brought_about():
    cli("hook", "install", "claude")
    start("--max", "1")
    cli("hook", "stop", stdin="{}")
    report = stop()["systemMessage"]
    assert "MAX ITERATIONS REACHED" in report and "Edits since it ended" in report
    assert stop() == {}


@pytest.mark.parametrize("command", [["cancel"], ["undo"]])
def test_the_user_can_end_it_between_stops(root, command):
    start()
    write(a="good")
    stop()
    write(a="unchecked")
    cli(*command, "last")
    assert (root / "a.txt").read_text() == ("bad" if command == ["undo"] else "unchecked")
    assert passed() == [False, False] and last()["changed_files"] == ["a.txt"]
    reply = stop()
    assert "decision" not in reply and "ended as cancelled" in reply["systemMessage"]
    assert stop() == {}


def test_only_the_session_that_started_it_is_held(root, monkeypatch):
    monkeypatch.setenv("CODEX_THREAD_ID", "two")
    start()
    reply = stop()
    assert "decision" not in reply and "another session's" in reply["systemMessage"]
    assert stop(cwd=str(root.parent / "elsewhere")) == {}
    assert "decision" in stop(session_id="two", cwd="/")
    assert last()["iterations"] == 1


def test_an_agent_that_iterant_starts_is_not_held(root):
    start()
    agent = "echo '{}' | iterant hook stop > reply.json"
    run_iterant("iterate", "call it", "--agent", agent, "--check", "test -s reply.json", cwd=root)
    assert (root / "reply.json").read_text() == "{}\n"


def test_cursor_is_answered_in_its_own_form_and_charged_once_for_two_hooks():
    def cursor(event, **fields):
        sent = {"conversation_id": "c", "cursor_version": "2", "hook_event_name": event, **fields}
        return json.loads(cli("hook", "stop", stdin=json.dumps(sent)))

    start()
    assert cursor("stop", status="aborted", generation_id="f", loop_count=0) == {}
    own, claudes = (cursor("stop", status="completed", generation_id="g") for _ in range(2))
    assert own == claudes and own.keys() == {"followup_message"} and last()["iterations"] == 1
    assert cursor("afterAgentResponse", text="BLOCKED: which?") == {}
    assert "The run has ended" in cursor("stop", generation_id="h")["followup_message"]
    assert last()["reason"] == "which?" and cursor("stop", generation_id="i") == {}


def test_a_run_from_yesterday_ends_and_touches_nothing(root, iterant_home):
    start()
    with closing(sqlite3.connect(iterant_home / "runs.db")) as database, database:
        database.execute("UPDATE runs SET updated = updated - 36000")
    (root / "check.sh").write_text("the user's own edit")
    reply = stop()
    assert "decision" not in reply and "no stop for 10 hours" in reply["systemMessage"]
    assert (root / "check.sh").read_text() == "the user's own edit"
    assert (last()["status"], last()["changed_files"]) == ("cancelled", [])


@pytest.mark.parametrize("damage", ["input", "store", "no store"])
def test_damage_lets_the_agent_stop_and_tells_the_user(iterant_home, damage):
    start()
    for file in iterant_home.glob("runs.db*") if damage != "input" else ():
        file.write_bytes(b"nonsense" * 999) if damage == "store" else file.unlink()
    reply = json.loads(cli("hook", "stop", stdin=b"\xff{" if damage == "input" else "{}"))
    assert reply.keys() == {"systemMessage"} and "NOT verified" in reply["systemMessage"]


def test_checks_that_outlast_the_hook_end_the_run_with_the_work_in_place(root, monkeypatch):
    start("--check", "if test -e slow.txt; then sleep 600; fi")
    write(a="good", slow="")
    monkeypatch.setattr(runs, "LONGEST_STOP", 1)
    reply = stop()
    assert "decision" not in reply and "longer than a hook may" in reply["systemMessage"]
    assert passed() == [False] * 3 and (root / "a.txt").read_text() == "good"


@pytest.mark.parametrize("signals", [[signal.SIGTERM], [signal.SIGKILL] * 2])
def test_a_hook_that_is_always_killed_gives_up_and_says_so(root, signals):
    cli("hook", "start", "wait", "--check", "test -e slow.txt && touch at.txt && sleep 600")
    write(slow="")
    for number in signals:
        kill_the_hook(root, number)
    reply = stop()
    assert "decision" not in reply and "ended as cancelled" in reply["systemMessage"]


def test_a_killed_hook_costs_no_edit_and_no_iteration(root):
    (root / "test_a.py").write_text("import unittest\n")
    # It hangs where the new test is tried on the starting code, which the folder then holds.
    hang = "if test -e test_b.py && grep -q bad a.txt; then touch at.txt; sleep 600; fi"
    cli("hook", "start", "improve a.txt", "--check", hang, "--prove")
    write(a="good")
    (root / "test_b.py").write_text("def test_b():\n    assert True\n")
    kill_the_hook(root, signal.SIGKILL)
    assert (root / "a.txt").read_text() == "bad"
    (root / "test_b.py").unlink()
    write(b="edited since")
    assert "no new test fails" in stop()["reason"] and last()["iterations"] == 1
    assert [(root / name).read_text() for name in ("a.txt", "b.txt")] == ["good", "edited since"]


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["--agent", "claude", "--max-cost", "1", *CHECKS], {}, "leave out --agent, --max-cost"),
        ([], {}, "has no criteria"),
        (["--criterion", "is kind to the reader"], {}, "a download that nobody asked for"),
        (CHECKS, {"ITERANT_HOME": "inside"}, "lies in the workspace"),
        (CHECKS, {"ITERANT_HOME": "a.txt/home"}, "outside the sandbox"),
        (CHECKS, {"ITERANT_SANDBOX": "none"}, "No sandbox works here"),
    ],
)
def test_a_start_that_could_not_hold_is_refused(monkeypatch, arguments, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises((UsageError, MachineError), match=cause):
        cli("hook", "start", "make them good", *arguments)
    assert stop() == {}


def test_with_no_run_it_loads_no_engine_and_takes_any_flag(root):
    command = [sys.executable, "-X", "importtime", "-m", "iterant", "hook", "stop", "--new", "x"]
    done = subprocess.run(command, input="junk", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "{}\n")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"asyncio", "sqlite3", "pydantic", "psutil", "iterant.options"}


@pytest.mark.parametrize("program", [None, "#!/bin/sh\nexit 2\n"])
def test_an_iterant_that_is_gone_or_old_does_not_block(root, program):
    if program:
        (root / "iterant").write_text(program)
        (root / "iterant").chmod(0o755)
    done = subprocess.run(COMMAND, shell=True, env=environment(PATH=str(root)), capture_output=True)
    assert (done.returncode, done.stdout) == (1, b"")
