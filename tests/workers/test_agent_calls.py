"""What a run learns from an agent's call, however that ends."""

import json
import signal

import pytest
from support.agents import warnings
from support.command import finish, run_iterant, start_iterant, wait_until
from support.fake_agents import CHECK, FIX, AgentProject, prints, refused, result, tool

import iterant
from iterant import events
from iterant.engine import agent_call, agent_client

EDIT = "echo $n >> progress.txt"
HANG = "sleep 600"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(agent_client, "PAUSES", (0, 0))
    return AgentProject(tmp_path, monkeypatch)


def stored(project, kind):
    shown = run_iterant("show", "last", "--json", cwd=project.root).json
    return [event for event in shown["events"] if event["event"] == kind]


def test_one_command_gives_the_fix_its_activity_and_its_cost(project):
    project.install([tool("Bash", "1 failed", command="pytest"), FIX, result("It is right now.")])
    arguments = ["iterate", "Correct it", "--check", CHECK, "--holdout", "test -s notes.md"]
    ran = run_iterant(*arguments, "--agent", "claude", cwd=project.root)
    assert ran.code == 0 and ran.out.startswith("It is right now.\n")
    assert "verified by executed checks; 1 call, 110 tokens, $0.2500" in ran.out
    assert "Running: claude " in ran.err and 'Bash(command="pytest")' in ran.err
    assert "1 failed" in ran.err and "total_cost_usd" not in ran.err
    assert "grep" in project.arguments(1) and "notes.md" not in project.arguments(1)


def test_a_missing_program_is_refused_before_there_is_a_run(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project.outside))
    with pytest.raises(iterant.UsageError, match=r"claude.*PATH"):
        iterant.iterate("Correct it", agent="claude --model opus", checks=CHECK, dir=project.root)
    assert run_iterant("show", "last", cwd=project.root).code == 2


def test_keys_are_masked_and_the_stream_is_still_read(project, monkeypatch):
    monkeypatch.setenv("A_PASSWORD", 'say "open"\\now')
    monkeypatch.setenv("B_PASSWORD", "12345678")
    said = 'They are say "open"\\now and 12345678 \ud800.'
    options = project.install([tool("Read", said), FIX, result(said, tokens=(12345678, 1))])
    seen = []
    outcome = iterant.iterate("Correct it", on_event=seen.append, **options)
    assert outcome.result == "They are [redacted] and [redacted] ?."
    assert [e.text for e in seen if isinstance(e, events.ToolReturned)] == [outcome.result]
    assert outcome.usage.input_tokens == 12345678


def test_huge_lines_are_read_and_little_of_them_is_stored(project, monkeypatch):
    monkeypatch.setattr(agent_call, "MOST_STORED_EVENTS", 4)
    huge = tool("Write", "y" * 3_000_000, content="x" * 3_000_000)
    seen, more = [], [tool("Read", "ok", id=str(n)) for n in range(2, 6)]
    options = project.install([huge, *more, FIX, result()])
    outcome = iterant.iterate("Correct it", on_event=seen.append, **options)
    assert (outcome.result, outcome.usage.cost) == ("Done.", 0.25)
    assert sum(isinstance(event, events.ToolCalled) for event in seen) == 5
    kept = stored(project, "ToolCalled") + stored(project, "ToolReturned")
    assert len(kept) == 4 and len(json.dumps(kept)) < 6000


def test_output_that_cannot_be_read_is_the_text(project):
    outcome = iterant.iterate("Correct it", **project.install([FIX, """echo '{"type": Fixed'"""]))
    assert (outcome.verified, outcome.result) == (True, '{"type": Fixed')


@pytest.mark.parametrize(
    ("name", "ending", "said"),
    [
        ("claude", result("", subtype="error_max_turns", is_error=True) + "\nexit 1", "turn limit"),
        ("mine", "echo 'out of memory' >&2; exit 9", "exited with 9: out of memory"),
        ("mine", HANG, "still running after 3 s"),
    ],
)
def test_a_call_that_changed_files_and_failed_is_an_attempt(project, name, ending, said):
    outcome = iterant.iterate("Correct it", timeout=3, **project.install([FIX, ending], name=name))
    assert (outcome.verified, outcome.iterations, project.count()) == (True, 1, 1)
    assert any(said in decision for decision in outcome.decisions)


def test_checks_that_passed_all_along_give_a_warning_for_a_call_that_was_cut_short(project):
    options = project.install([EDIT, "exit 9"], name="mine") | {"checks": "true"}
    assert "exited with 9" in warnings(iterant.iterate("Add a flag", **options))["cut_short"]


def test_half_a_reply_is_not_accepted_because_a_file_changed(project):
    options = project.install([EDIT, "echo The answer; exit 1"], name="mine") | {"checks": None}
    outcome = iterant.iterate("Say why | under 9 words | max:1", **options)
    assert outcome.status == "max_iterations"


def test_a_failure_that_changed_nothing_is_an_outage_though_it_exits_0_and_is_paid_for(project):
    outcome = iterant.iterate("Correct it", **project.install(result("Overloaded", is_error=True)))
    assert (outcome.status, outcome.iterations, project.count()) == ("error", 0, 3)
    assert "Overloaded" in outcome.reason and outcome.usage.cost == 0.75
    project.install([FIX, result()])
    outcome = iterant.resume("last")
    assert (outcome.verified, outcome.usage.calls, outcome.usage.cost) == (True, 4, 1.0)


def test_a_turn_limit_that_leaves_no_work_names_the_way_to_raise_it(project):
    ending = result("", subtype="error_max_turns", is_error=True)
    outcome = iterant.iterate("Correct it", **project.install(ending))
    assert (outcome.status, outcome.iterations) == ("error", 0)
    assert "more turns" in outcome.reason and "--agent" in outcome.reason


def test_a_mistyped_agent_can_be_corrected_as_the_reason_says(project):
    options = project.install([FIX, result()])
    outcome = iterant.iterate("Correct it", **options | {"agent": "cluade"})
    assert "another --agent" in outcome.reason
    assert iterant.resume("last", agent="claude").verified


def test_a_bad_key_stops_at_once(project):
    outcome = iterant.iterate("Correct it", **project.install(refused(401, "Invalid API key")))
    assert (outcome.status, project.count()) == ("error", 1)
    assert "Invalid API key" in outcome.reason and "sign in" in outcome.reason


def test_what_a_call_reported_before_a_crash_is_counted_once(project):
    project.install([tool("Read", "ok"), tool("Read", "ok", id="2"), HANG], [EDIT, result()])
    arguments = ["iterate", "Correct it", "--check", CHECK, "--agent", "claude", "--max", "1"]
    process = start_iterant(*arguments, "--token-budget", "9000", cwd=project.root)
    wait_until(lambda: project.count() and len(stored(project, "ToolReturned")) == 2)
    process.send_signal(signal.SIGKILL)
    finish(process)
    outcome = iterant.resume("last")
    assert (outcome.usage.calls, outcome.usage.input_tokens) == (2, 300)
    assert "unmetered" in warnings(outcome)
    assert iterant.resume("last", max_iterations=2).usage.input_tokens == 400


def test_the_cost_that_is_left_is_passed_on_and_a_spent_budget_ends_the_run(project):
    outcome = iterant.iterate("Correct it", max_cost=0.4, **project.install([EDIT, result()]))
    assert (outcome.status, outcome.usage.cost, project.count()) == ("budget", 0.5, 2)
    assert "--max-budget-usd 0.4" in project.arguments(1)
    assert "--max-budget-usd 0.15" in project.arguments(2)
    assert iterant.resume("last", max_cost=0.45).status == "budget" and project.count() == 2


@pytest.mark.parametrize(("work", "status"), [(FIX, "done"), (EDIT, "budget"), (":", "budget")])
def test_a_call_is_cut_at_the_token_budget_and_its_work_is_checked(project, work, status):
    options = project.install([work, tool("Read", "a"), tool("Read", "b", id="2"), HANG])
    outcome = iterant.iterate("Correct it", token_budget=150, **options)
    assert (outcome.status, outcome.verified) == (status, status == "done")
    assert (outcome.usage.input_tokens, project.count()) == (200, 1)


@pytest.mark.parametrize("budget", [{"max_cost": 5}, {"token_budget": 9000}])
def test_a_budget_ends_the_run_when_the_agent_reports_nothing(project, budget):
    outcome = iterant.iterate("Correct it", **budget, **project.install([EDIT, "echo Done"]))
    assert (outcome.status, outcome.iterations, project.count()) == ("error", 1, 1)
    assert "cannot hold" in outcome.reason and "cannot hold" in warnings(outcome)["unmetered"]


def test_a_cost_of_0_is_not_trusted_in_silence(project):
    outcome = iterant.iterate("Correct it", max_cost=5, **project.install([FIX, result(cost=0)]))
    assert outcome.verified and "cost limit" in warnings(outcome)["unmetered"]


@pytest.mark.parametrize(("says", "calls"), [(result(), 2), ("echo Done", 1)])
def test_a_batchs_total_holds(project, says, calls):
    project.install(says)
    (project.root / "tasks.csv").write_text("task\n" + "".join(f"Say {n}\n" for n in range(5)))
    flags = ["--agent", "claude", "--criterion", "under 9 words", "--jobs", "1", "-o", "out.csv"]
    ran = run_iterant("batch", "tasks.csv", *flags, "--total-cost", "0.4", cwd=project.root)
    assert ran.code != 0 and "total" in ran.err and project.count() == calls


def test_a_bad_key_that_the_agent_keeps_trying_is_not_waited_for(project):
    retry = {"type": "system", "subtype": "api_retry", "error": "authentication_failed"}
    options = project.install([prints(retry | {"attempt": 1}, retry | {"attempt": 2}), HANG])
    assert "sign in" in iterant.iterate("Correct it", **options).reason


def test_only_the_budget_that_an_agent_cannot_report_is_refused(project):
    usage = '{"type": "turn.completed", "usage": {"input_tokens": 7, "output_tokens": 2}}'
    options = project.install([FIX, f"echo '{usage}'"], name="codex")
    with pytest.raises(iterant.UsageError, match=r"--max-cost.*--token-budget"):
        iterant.iterate("Correct it", max_cost=1, **options)
    assert iterant.iterate("Correct it", token_budget=99, **options).usage.input_tokens == 7


def test_scratch_files_are_not_work_and_the_users_are_not_lost(project):
    for name in (".aider.chat.history.md", ".aider.input.history"):
        (project.root / name).write_text("old\n")
    litter = "mkdir -p .aider.tags.cache.v4; echo $n > .aider.tags.cache.v4/db"
    litter += "; echo $n >> .aider.chat.history.md"
    options = project.install([litter, "exit 1"], name="aider")
    outcome = iterant.iterate("Correct it", **options)
    assert (outcome.status, outcome.iterations, outcome.changed_files) == ("error", 0, [])
    project.install([litter, FIX, "rm .aider.input.history"], name="aider")
    seen = []
    outcome = iterant.resume("last", on_event=seen.append)
    assert outcome.changed_files == [".aider.input.history", "value.cfg"]
    assert not any("were edited" in getattr(event, "text", "") for event in seen)
    diff = run_iterant("diff", "last", cwd=project.root).out
    assert "+right" in diff and "cache" not in diff and "chat" not in diff
    assert run_iterant("undo", "last", cwd=project.root).code == 0
    assert project.text(".aider.input.history") == "old\n"
    assert project.text(".aider.chat.history.md").startswith("old\n")


@pytest.mark.parametrize(
    ("budget", "spent"), [(["--max-cost", 0.1], "0.25"), (["--token-budget", 50], "2000010")]
)
def test_the_resume_that_is_printed_goes_past_what_was_spent(project, budget, spent):
    project.install([EDIT, result(tokens=(2_000_000, 10))])
    flags = ["--check", CHECK, "--agent", "claude", *budget]
    ran = run_iterant("iterate", "Correct it", *flags, cwd=project.root)
    assert f"{budget[0]} above {spent}." in run_iterant("resume", "last", cwd=project.root).err
    project.install([FIX, result()])
    ran = run_iterant(*ran.err.split("To go on: iterant ")[1].split(), cwd=project.root)
    assert ran.code == 0, ran.err


def test_a_run_whose_agent_never_started_is_not_said_to_have_met_its_criteria(project):
    ran = run_iterant("iterate", "Add it", "--check", "true", "--agent", "cluade", cwd=project.root)
    assert (ran.code, "Status: NOT FINISHED\n" in ran.out) == (4, True)


def test_a_tool_that_says_nothing_gets_no_empty_line(project):
    project.install([tool("Bash", "", command="true"), FIX, result()])
    flags = ["--check", CHECK, "--agent", "claude"]
    shown = run_iterant("iterate", "Correct it", *flags, cwd=project.root).err
    assert 'Bash(command="true")' in shown and "│" not in map(str.strip, shown.splitlines())
