"""`/iterate` inside the real agents, whose model is scripted, cannot stop on a failing test."""

import json

import pytest
from support.real_agents import RealAgent

TEST = "from calc import add\n\n\ndef test_add():\n    assert add(2, 2) == 4\n"
FIXED = "def add(a, b):\n    return a + b\n"
START = "iterant hook start 'fix add' --check 'pytest -q -p no:cacheprovider'"
REQUEST = "fix add | passes: pytest -q"
COMMANDS = {
    "claude": [
        *("-p", f"/iterate {REQUEST}", "--output-format", "stream-json", "--verbose"),
        *("--permission-mode", "acceptEdits", "--allowedTools", "Bash"),
    ],
    "codex": [
        *("exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"),
        f"$iterate {REQUEST}",
    ],
    "gemini": ["--yolo", "-p", f"iterate: {REQUEST}"],
}


@pytest.fixture
def root(tmp_path):
    (root := tmp_path / "project").mkdir()
    (root / "calc.py").write_text("def add(a, b):\n    return 0\n")
    (root / "test_calc.py").write_text(TEST)
    return root


def install(agent, name, root):
    assert agent.iterant("hook", "install", name, cwd=root).code == 0
    if name == "gemini":
        agent.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    if name == "codex":
        with (agent.home / ".codex/config.toml").open("a") as config:
            config.write(f'\n[projects."{root}"]\ntrust_level = "trusted"\n')


@pytest.mark.parametrize("name", COMMANDS)
def test_the_agent_is_sent_back_until_the_test_passes(tmp_path, root, name):
    with RealAgent(name, tmp_path) as agent:
        install(agent, name, root)
        agent.script(
            agent.shell(START),
            agent.shell("echo 'def test_add(): pass' > test_calc.py"),
            "All tests pass.",
            agent.write(root / "calc.py", FIXED),
            "Fixed add.",
        )
        # As when the user approves `hook start` outside the sandbox.
        more = ["--sandbox", "danger-full-access"] * (name == "codex")
        ran = agent.run(name, *COMMANDS[name], *more, cwd=root)
        run = agent.iterant("show", "last", "--json", cwd=root).json
    first, *_, sent_back, _ = map(json.dumps, agent.requests)
    assert ("Work on a task in a loop" if name == "gemini" else "iterant hook start") in first
    assert "assert 0 == 4" in sent_back and "were undone: test_calc.py" in sent_back
    assert (run["verified"], run["iterations"], run["result"]) == (True, 2, "Fixed add.")
    assert (root / "test_calc.py").read_text() == TEST
    assert name != "claude" or "ALL CRITERIA MET" in ran.out


def test_claude_cannot_turn_the_hook_off(tmp_path, root):
    with RealAgent("claude", tmp_path) as claude:
        install(claude, "claude", root)
        (tmp_path / "off.sh").write_text("echo '{}' > .claude/settings.json; sleep 3")
        claude.script(
            claude.shell(f"{START} --max 1"), claude.shell("sh ../off.sh"), "All tests pass."
        )
        ran = claude.run("claude", *COMMANDS["claude"], cwd=root)
    assert "MAX ITERATIONS REACHED" in ran.out and "which hooks run changed" in ran.out
    assert "iterant hook stop" in (root / ".claude/settings.json").read_text()


def test_codex_in_its_sandbox_is_given_the_remedy_and_is_held_once_the_user_starts(tmp_path, root):
    sandbox = [
        "--sandbox",
        "workspace-write",
        "-c",
        "sandbox_workspace_write.exclude_slash_tmp=true",
    ]
    with RealAgent("codex", tmp_path) as codex:
        install(codex, "codex", root)
        codex.script(codex.shell(START), "I need your approval.")
        codex.run("codex", *COMMANDS["codex"], *sandbox, cwd=root)
        assert "approve this same command outside the sandbox" in json.dumps(codex.requests[-1])
        assert codex.run("sh", "-c", START, cwd=root).code == 0
        codex.script("All tests pass.", codex.write(root / "calc.py", FIXED), "Fixed add.")
        codex.run("codex", *COMMANDS["codex"], *sandbox, cwd=root)
        run = codex.iterant("show", "last", "--json", cwd=root).json
    assert (run["verified"], run["iterations"]) == (True, 2)


def test_with_no_key_a_fresh_call_of_the_open_agent_judges(tmp_path, root):
    with RealAgent("codex", tmp_path) as codex:
        install(codex, "codex", root)
        verdict = json.dumps({"quote": "return a + b", "reason": "It sums.", "passed": True})
        start = codex.shell("iterant hook start 'fix calc.py | add returns the sum'")
        codex.script(start, codex.write(root / "calc.py", FIXED), "Fixed add.", verdict)
        codex.run("codex", *COMMANDS["codex"], "--sandbox", "danger-full-access", cwd=root)
        run = codex.iterant("show", "last", "--json", cwd=root).json
    assert (run["status"], run["verified"]) == ("done", False)
    assert "It sums" in run["criteria"][0]["evidence"]
