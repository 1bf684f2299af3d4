import re
import signal

import pytest
from support.chat_server import ChatServer, Failure, Turn, call
from support.command import finish, model_flags, run_iterant, start_iterant

LINE = 'Write a tagline | under 5 words, contains "bread"'


def test_progress_goes_to_stderr_and_the_summary_to_stdout(tmp_path):
    with ChatServer(["Good cake daily", "Good bread each day"]) as server:
        ran = run_iterant("iterate", LINE, *model_flags(server), cwd=tmp_path)
    assert ran.code == 0
    assert ran.out.startswith(
        """Good bread each day

═══ ITERATE COMPLETE ═══
Status: ALL CRITERIA MET
Iterations: 2 / 5

Criterion Results:
  [PASS] under 5 words — 4 words; the limit is 4, with none to spare
  [PASS] contains "bread" — "bread" appears 1 time

Iteration Log:
  #1: Full task execution → 1/2 criteria passed
  #2: Fixed contains "bread" (targeted repair) → 2/2 criteria passed

Key Decisions:
"""
    )
    for shown in ("Good cake daily", '[FAIL] contains "bread"', "Root cause:", "At risk: under 5"):
        assert shown in ran.err
    assert "\x1b" not in ran.err and "workspace" not in ran.err
    shown = run_iterant("show", "last", cwd=tmp_path).out
    assert "Good cake daily" in shown and ran.out in shown


@pytest.mark.parametrize(
    ("script", "flags", "code", "status"),
    [
        (["cake"], ["--max", 1], 1, "MAX ITERATIONS REACHED"),
        (["cake"] * 3, [], 1, "PARTIAL — 1/2 criteria met"),
        ([Failure(401)], [], 4, "PARTIAL — 0/2 criteria met"),
    ],
)
def test_a_run_that_ends_short_says_how_to_go_on(tmp_path, script, flags, code, status):
    with ChatServer(script) as server:
        ran = run_iterant("iterate", LINE, *model_flags(server), *flags, cwd=tmp_path)
    assert (ran.code, f"Status: {status}\n" in ran.out) == (code, True)
    assert "iterant resume " in ran.err


def test_the_limit_that_it_suggests_is_a_round_figure(tmp_path):
    with ChatServer(["cake"]) as server:
        flags = [*model_flags(server), "--timeout", "0.000500087"]
        ran = run_iterant("iterate", LINE, *flags, cwd=tmp_path)
    assert re.search(r"iterant resume \w+ --timeout 0\.001\b", ran.err)


def test_inferred_criteria_wait_and_resume_keeps_the_model(tmp_path):
    verdict = {"quote": "Bread", "reason": "it does", "passed": True}
    inferred = {"criteria": ["1 word", "no commas", "names a food"]}
    with ChatServer([inferred, "Bread", verdict]) as server:
        flags = [*model_flags(server), "--json", "--require-verified"]
        waiting = run_iterant(
            "iterate", "-", *flags, cwd=tmp_path, stdin="Tagline".encode("utf-16")
        )
        assert (waiting.code, waiting.json["status"]) == (3, "needs_input")
        ran = run_iterant("resume", waiting.json["run"][:6], "--yes", "--json", cwd=tmp_path)
    assert (ran.code, ran.json["status"], ran.json["verified"]) == (1, "done", False)
    assert ran.json["criteria"][2] == {
        "text": "names a food",
        "passed": True,
        "basis": "judged",
        "evidence": '"Bread": it does',
    }
    assert ran.json["usage"].keys() >= {"calls", "input_tokens", "output_tokens", "cost"}
    assert run_iterant("show", "last", "--json", cwd=tmp_path).json.items() >= ran.json.items()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["iterate", "a | 1 word | max:two"], "max"),
        (["iterate", "a", "--max", "x"], "--max"),
        (["iterate", "a", "--schema", "absent.json"], "absent.json"),
        (["iterate", "a", "--model", "openai:x"], "OPENAI_API_KEY"),
        (["iterat", "a"], "iterate"),
        (["show", "nothing"], "iterant runs"),
        (["check"], "nothing to check"),
    ],
)
def test_a_users_error_is_one_line_and_exit_2(tmp_path, arguments, message):
    ran = run_iterant(*arguments, cwd=tmp_path)
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err


def test_a_models_control_characters_are_shown_as_text(tmp_path):
    hostile = "\x1b]0;title\x07 [bold]a[/bold]\r\x9b2J \u202e"
    with ChatServer([hostile]) as server:
        ran = run_iterant("iterate", "a | no commas", *model_flags(server), cwd=tmp_path)
    shown = run_iterant("show", "last", cwd=tmp_path)
    for text in (ran.out, ran.err, shown.out):
        assert not re.search("[\x1b\x07\r\x9b\u202e]", text)
        assert r"\x1b]0;title\x07 [bold]a[/bold]" in text
    assert run_iterant("show", "last", "--json", cwd=tmp_path).json["result"] == hostile


@pytest.mark.parametrize("how", ["ctrl-c", "cancel", "kill"])
def test_a_stopped_run_keeps_its_best_attempt_and_resumes(tmp_path, how):
    def status():
        return run_iterant("runs", "--json", cwd=tmp_path).json[0]["status"]

    with ChatServer(["Good cake", Turn(hang=True), "Good bread"]) as server:
        process = start_iterant("iterate", LINE, *model_flags(server), "--json", cwd=tmp_path)
        server.wait_for(2)
        if how == "cancel":
            assert status() == "running"
            assert run_iterant("cancel", "last", cwd=tmp_path).code == 0
        else:
            process.send_signal(signal.SIGKILL if how == "kill" else signal.SIGINT)
        ran = finish(process)
        if how == "kill":
            assert status() == "interrupted"
        else:
            assert (ran.code, ran.json["status"], ran.json["result"]) == (
                130,
                "cancelled",
                "Good cake",
            )
        resumed = run_iterant("resume", "last", "--json", cwd=tmp_path)
    assert (resumed.code, resumed.json["iterations"], len(server.requests)) == (0, 2, 3)


def test_a_task_about_files_gets_the_folder_and_can_be_undone(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("teh end\n")
    with ChatServer([call("edit_file", path="notes.txt", old="teh", new="the"), "Done."]) as server:
        ran = run_iterant("ask", "Fix the typo in notes.txt", *model_flags(server), cwd=tmp_path)
    assert (ran.out, notes.read_text()) == ("Done.\n", "the end\n")
    assert str(tmp_path) in ran.err.splitlines()[0]
    assert "-teh end\n+the end\n" in run_iterant("diff", "last", cwd=tmp_path).out
    notes.write_text("my own edit\n")
    refused = run_iterant("undo", "last", cwd=tmp_path)
    assert (refused.code, notes.read_text()) == (2, "my own edit\n") and "notes.txt" in refused.err
    assert run_iterant("undo", "last", "--yes", cwd=tmp_path).code == 0
    assert notes.read_text() == "teh end\n"


def test_without_a_sandbox_only_an_agent_run_or_the_flag_goes_ahead(tmp_path):
    arguments = ["iterate", "Make it", "--check", "test -f made"]
    with ChatServer([call("shell", command="touch made"), "Done."]) as server:
        arguments += model_flags(server)
        refused = run_iterant(*arguments, "--yes", cwd=tmp_path, ITERANT_SANDBOX="none")
        assert (refused.code, server.requests) == (2, []) and "--no-sandbox" in refused.err
        assert (
            run_iterant(*arguments, "--no-sandbox", cwd=tmp_path, ITERANT_SANDBOX="none").code == 0
        )
    assert (
        run_iterant(*arguments, "--agent", "true", cwd=tmp_path, ITERANT_SANDBOX="none").code == 0
    )


def test_a_change_that_landlock_cannot_prevent_is_reported(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git" / "config").write_text("")
    with ChatServer([call("shell", command="echo '#' >> .git/config"), "Done."]) as server:
        flags = [*model_flags(server), "--dir", "."]
        ran = run_iterant("ask", "Go", *flags, cwd=tmp_path, ITERANT_SANDBOX="landlock")
    assert "A command changed .git" in ran.err


def test_check_evaluates_once_and_stores_nothing(tmp_path):
    flags = ["--criterion", "no commas", "--check", 'grep -q you "$ITERANT_OUTPUT"']
    ran = run_iterant("check", *flags, cwd=tmp_path, stdin=b"hi, you\n")
    assert (ran.code, [line[:6] for line in ran.out.splitlines()]) == (1, ["[FAIL]", "[PASS]"])
    assert run_iterant("check", "hi you", *flags, "--json", cwd=tmp_path).json["verified"]
    assert run_iterant("runs", "--json", cwd=tmp_path).json == []
