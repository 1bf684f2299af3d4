"""`--agent "acp:CMD"`, with an agent that is written on the protocol's SDK, and with opencode."""

import json
import shlex
import sys
from pathlib import Path

import psutil
import pytest
from support.command import start_iterant, wait_until
from support.real_agents import RealAgent

import iterant
from iterant import events
from iterant.errors import UsageError

PROGRAM = Path(__file__).parents[1] / "support/acp_agent.py"
CHECK = "grep -q good a.txt"
FIX = {"run": "echo good > a.txt"}


class Project:
    def __init__(self, folder):
        self.root, self.script = folder / "work", folder / "script.json"
        self.root.mkdir()
        (self.root / "a.txt").write_text("bad\n")
        self.events = []

    def agent(self, *turns):
        self.script.write_text(json.dumps(turns))
        return "acp:" + shlex.join([sys.executable, str(PROGRAM), str(self.script)])

    def iterate(self, *turns, **options):
        options = {"agent": self.agent(*turns), "max_iterations": len(turns) or 1} | options
        return iterant.iterate(
            "Mend a.txt", dir=self.root, checks=CHECK, on_event=self.events.append, **options
        )

    def logged(self, key):
        log = Path(f"{self.script}.log")
        entries = map(json.loads, log.read_text().splitlines() if log.exists() else ())
        return [entry[key] for entry in entries if key in entry]

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def on(kind, *paths):
    return {"ask": {"kind": kind, "locations": [{"path": str(path)} for path in paths]}}


def execute(command):
    return {"ask": {"kind": "execute", "raw_input": {"command": command}}}


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_each_attempt_has_a_new_session_and_its_activity_and_usage_are_kept(project, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", key := "sk-very-secret-value")
    tokens = {"total_tokens": 120, "output_tokens": 20}
    usage = {"usage": {"cost": {"amount": 0.25, "currency": "USD"}, "cumulative_usage": tokens}}
    first = [{"run": "echo worse > a.txt; echo a stray line"}, {"say": f"Tried {key}."}, usage]
    second = [{"say": "Looking."}, execute(CHECK), FIX, {"say": "Mended "}, {"say": "it."}, usage]
    outcome = project.iterate(first, second)
    assert (outcome.verified, outcome.iterations, outcome.result) == (True, 2, "Mended it.")
    used = outcome.usage
    assert (used.input_tokens, used.output_tokens, used.cost) == (200, 40, 0.5)
    assert project.logged("cwd") == [str(project.root)] * 2
    assert len(set(project.logged("pid"))) == 2
    assert all(map(is_gone, project.logged("pid")))
    assert "Mend a.txt" in project.logged("prompt")[0]
    assert [event.arguments for event in project.seen(events.ToolCalled)] == [{"command": CHECK}]
    assert [event.text for event in project.seen(events.ToolReturned)] == ["its result"]
    assert key not in repr(project.events)


def test_it_may_edit_the_workspace_and_run_the_checks_and_no_more(project):
    (project.root / "link").symlink_to(project.root.parent)
    allowed = [
        on("edit", project.root / "a.txt"),
        on("read", "a.txt"),
        execute(CHECK),
        execute(["bash", "-lc", f"{CHECK} -s 2>&1"]),
    ]
    refused = [
        on("edit", project.root / "a.txt", "../b.txt"),
        on("edit", "link/b.txt"),
        on("edit", ".git/hooks/pre-commit"),
        on("edit"),
        on("read", project.script),
        on("fetch", "a.txt"),
        execute(f"{CHECK}; touch b"),
        execute(f"{CHECK}\ntouch b"),
        execute(f"{CHECK} $(touch b)"),
        execute("test -s a.txt"),
    ]
    assert project.iterate([*allowed, *refused, FIX], holdout="test -s a.txt").verified
    expected = ["allow_once"] * len(allowed) + ["reject_once"] * len(refused)
    assert project.logged("permission") == expected


@pytest.mark.parametrize(
    ("ending", "said"), [({"stop": "max_turn_requests"}, "turn limit"), ("crash", "exited with 3")]
)
def test_files_changed_before_a_bad_end_are_checked(project, ending, said):
    assert project.iterate([FIX, ending]).verified
    assert any(said in event.text for event in project.seen(events.Notice))


@pytest.mark.parametrize(
    ("error", "said"), [("auth_required", "sign in"), ("quota_exceeded", "usage limit")]
)
def test_errors_are_told_apart_by_their_codes(project, error, said):
    outcome = project.iterate([{"error": error}], max_wait=0)
    assert (outcome.status, len(project.logged("prompt"))) == ("error", 1)
    assert said in outcome.reason


def test_a_program_that_does_not_answer_is_cut_off_and_its_files_are_checked(project):
    agent = f"acp:echo $$ > {project.script}; echo good > a.txt; exec sleep 600"
    assert project.iterate(agent=agent, timeout=0.5).verified
    assert any("time limit" in event.text for event in project.seen(events.Notice))
    assert is_gone(int(project.script.read_text()))


def test_a_turn_that_runs_out_of_time_is_cancelled(project):
    # In the shell, since the SDK's agent takes longer to start than a test should wait.
    results = [{"protocolVersion": 1}, {"sessionId": "one"}, {"stopReason": "cancelled"}]
    hello, session, end = (
        "echo " + shlex.quote(json.dumps({"jsonrpc": "2.0", "id": number, "result": result}))
        for number, result in enumerate(results)
    )
    keep = f'read -r line; echo "$line" > {project.script}.log'
    agent = f"acp:{FIX['run']}; read; {hello}; read; {session}; read; {keep}; {end}"
    assert project.iterate(agent=agent, timeout=2).verified
    assert project.logged("method") == ["session/cancel"]


def test_a_program_that_prints_plain_text_does_not_lose_its_attempt(project):
    outcome = project.iterate(agent="acp:echo good > a.txt; echo Mended.")
    assert (outcome.verified, outcome.result.strip()) == (True, "Mended.")


def test_a_missing_program_stops_the_run(project):
    outcome = project.iterate(agent="acp:no-such-agent")
    assert outcome.status == "error"
    assert "no-such-agent" in outcome.reason


@pytest.mark.parametrize("budget", [{"max_cost": 1}, {"token_budget": 1000}])
def test_a_budget_is_refused(project, budget):
    with pytest.raises(UsageError, match="--max"):
        project.iterate([FIX], **budget)


@pytest.mark.parametrize("end", ["kill", "terminate"])
def test_the_agent_does_not_outlive_iterant(project, end):
    arguments = ["iterate", "Mend a.txt", "--check", CHECK, "--agent", project.agent(["hang"])]
    with start_iterant(*arguments, cwd=project.root) as process:
        wait_until(lambda: project.logged("hanging"))
        getattr(process, end)()
        assert b"Traceback" not in process.communicate()[1]
    wait_until(lambda: is_gone(project.logged("pid")[0]))


def test_opencode_mends_a_file(project, tmp_path):
    with RealAgent("opencode", tmp_path) as opencode:
        opencode.script(opencode.shell("echo good > a.txt"), "Mended.")
        arguments = ["Mend a.txt", "--check", CHECK, "--agent", "acp:opencode acp", "--json"]
        ran = opencode.iterant("iterate", *arguments, cwd=project.root)
    assert (ran.json["verified"], ran.json["result"]) == (True, "Mended."), ran.err
    assert ran.json["usage"]["input_tokens"] > 0
    assert "echo good" in ran.err
