"""What an agent is started with. A real shell runs each command, on a program that only echoes."""

import json
import os
import subprocess
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support.command import run_iterant

from iterant.agents import NAMES, agent_for
from iterant.agents.base import Purpose

ECHO = f"""#!{sys.executable} -IS
import json, os, sys
print(json.dumps([sys.argv[1:], {{k: v for k, v in os.environ.items() if "OPENCODE" in k}}]))
"""
CHECKS = ["cd web && npm test", "pytest -k 'a; b' | tail -3"]


@pytest.fixture
def started(tmp_path, monkeypatch):
    folder = tmp_path / "my tools"
    folder.mkdir()
    for name in NAMES:
        (folder / name).write_text(ECHO)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.defpath}")
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def start(written, **purpose):
        call = agent_for(written).invocation(written, Purpose(**{"checks": CHECKS, **purpose}))
        done = subprocess.run(["sh", "-c", call.command], input=b"task", capture_output=True)
        assert done.returncode == 0, done.stderr
        arguments, start.env = json.loads(done.stdout or (tmp_path / "log").read_text())
        return arguments

    return start


@pytest.mark.parametrize(
    "written",
    [
        "claude",
        " claude\n",
        "./claude -p",
        "~/bin/claude",
        "'/my tools/claude' -p",
        "A='b c' claude",
    ],
)
def test_a_known_agent_is_found_by_its_program(written):
    assert agent_for(written).name == "claude"


@pytest.mark.parametrize(
    "written",
    ["claude-wrapper", "my-claude", "claude.sh", "echo claude", "sh claude/run", "A=/x/claude run"],
)
def test_another_program_is_not_taken_for_one(written):
    assert agent_for(written) is None


@pytest.mark.parametrize(
    ("written", "own", "added"),
    [
        (
            "claude -p --permission-mode acceptEdits",
            ["-p", "--permission-mode", "acceptEdits"],
            ["--output-format", "stream-json", "--include-partial-messages", "--verbose"],
        ),
        (
            "codex exec --sandbox workspace-write -",
            ["--sandbox", "workspace-write", "-"],
            ["exec", "--json", "--skip-git-repo-check"],
        ),
        (
            'aider --yes-always --no-auto-commits --message "$(cat)"',
            ["--yes-always", "--no-auto-commits", "--message", "task"],
            ["--no-gitignore", "--no-pretty"],
        ),
        ("gemini -y -o=json", ["-y", "-o=json"], ["--skip-trust"]),
        ("claude --print --allowedTools=Edit --output-format=text", None, []),
    ],
)
def test_a_whole_command_gains_only_what_reading_it_needs(started, written, own, added):
    assert started(written) == [*added, *(own or written.split()[1:])]


@pytest.mark.parametrize("tail", ["| cat", "> log", ">>log 2>&1", "2>&1 | cat && true", "1>log"])
@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode"])
def test_output_that_goes_elsewhere_keeps_its_format_and_has_no_usage(started, name, tail):
    assert not any("json" in word for word in started(f"{name} {tail}"))
    assert not agent_for(name).reports_usage(f"{name} {tail}")


@pytest.mark.parametrize("tail", ["2>&1", "2>/dev/null", "&& true >log", "; true | cat", "# é | x"])
def test_output_that_still_reaches_iterant_is_read(started, tail):
    written = f"A=é claude --model é {tail}"
    arguments = started(written)
    assert "stream-json" in arguments and arguments[-2:] == ["--model", "é"]
    assert agent_for(written).reports_usage(written)


def test_each_part_of_a_check_is_allowed_and_stays_text(started):
    rules = [word.partition("=")[2] for word in started("claude") if "allowedTools" in word]
    parts = ["cd web", "npm test", "pytest -k 'a; b'", "tail -3"]
    assert rules == [f"Bash({part}:*)" for part in parts]
    started("opencode")
    shell = json.loads(started.env["OPENCODE_PERMISSION"])["bash"]
    assert shell == {"*": "deny"} | {f"{part} *": "allow" for part in parts}


def test_what_is_left_to_spend_goes_to_claude_unless_it_has_its_own_limit(started):
    assert started("claude", cost_left=10.0)[-2:] == ["--max-budget-usd", "10"]
    assert float(started("claude", cost_left=1e-9)[-1]) > 0
    assert started("claude --max-budget-usd 2", cost_left=10.0).count("--max-budget-usd") == 1


def test_codex_is_not_given_a_flag_that_a_variable_holds(started, monkeypatch):
    monkeypatch.setenv("FLAGS", "--json -s read-only")
    arguments = started("codex exec $FLAGS -")
    assert arguments.count("--json") == 1 and "--sandbox" not in arguments


def test_a_whole_codex_command_keeps_the_sandbox_of_its_settings(started, tmp_path):
    assert "workspace-write" in started("codex exec -")
    (tmp_path / "config.toml").write_text('sandbox_mode = "danger-full-access"\n')
    assert "--sandbox" not in started("codex exec -")
    assert "workspace-write" in started("codex")


@pytest.mark.parametrize("name", NAMES)
def test_a_judge_keeps_the_model_and_nothing_that_could_write(started, tmp_path, name):
    written = f'"{tmp_path}/my tools/{name}" --yolo --model "$(echo a b)" | cat && touch made'
    arguments = started(written, read_only=True)
    assert arguments[-2:] == ["--model", "a b"] and "--yolo" not in arguments
    assert not (tmp_path / "made").exists()


def test_opencodes_judge_keeps_the_provider_that_a_variable_gives(started):
    started("""OPENCODE_CONFIG_CONTENT='{"model": "a/b"}' opencode""", read_only=True)
    config = json.loads(started.env["OPENCODE_CONFIG_CONTENT"])
    assert (
        config["model"] == "a/b" and config["agent"]["iterant-judge"]["permission"]["*"] == "deny"
    )


def test_a_path_with_a_space_is_found(started, tmp_path):
    (tmp_path / "project").mkdir()
    flags = ["--check", "true", "--no-sandbox", "--agent", f'"{tmp_path}/my tools/codex" -m x']
    ran = run_iterant("iterate", "Go", *flags, "--json", cwd=tmp_path / "project")
    assert "--skip-git-repo-check" in ran.json["result"]


PIECES = [*"'\"`|&;<>(){}#\\\n=é$", " ", " ", "-p", "exec", "$(", "<<", "--model", "A=", "\ud800"]


@example("", "claude", "(--model(A=", False)
@given(
    st.sampled_from(["", "A=b ", "A='' ", "A=$B/ ", "./", '"a b"/', "{", "!", "\\\n"]),
    st.sampled_from(NAMES),
    st.lists(st.sampled_from(PIECES), max_size=8).map("".join),
    st.booleans(),
)
def test_what_the_shell_could_not_read_is_left_for_it_to_refuse(before, name, rest, read_only):
    written = f"{before}{name} {rest}"
    if agent := agent_for(written):
        command = agent.invocation(written, Purpose([rest], read_only)).command
        assert command.startswith(before.strip()) or name == "opencode"
        assert name in command and (read_only or command.endswith(rest) or "exec" in rest)
