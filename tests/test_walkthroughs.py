"""The tutorial and the recipes work as they are written. Only the model is scripted."""

import json
import os
import re
import subprocess
import urllib.request
from pathlib import Path

import pytest
from support import fake_agents
from support.chat_server import ChatServer, call
from support.command import environment, start_iterant
from support.toolchains import need

DOCS = Path(__file__).parent.parent / "docs"

MEDIAN = """\
def median(numbers):
    ordered = sorted(numbers)
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
"""

# The first file of each has the bug, which is a minus in place of a plus.
PROJECTS = {
    "Python": {
        "add.py": "def add(a, b):\n    return a - b\n",
        "test_add.py": "from add import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
    },
    "JavaScript and TypeScript": {
        "add.js": "exports.add = (a, b) => a - b;\n",
        "add.test.js": 'require("node:test")("adds", () => {\n'
        '  require("node:assert").equal(require("./add.js").add(2, 3), 5);\n});\n',
        "package.json": '{"name": "add", "scripts": {"test": "node --test"}}\n',
        "package-lock.json": '{"name": "add", "lockfileVersion": 3, "packages": {"": {}}}\n',
    },
    "Go": {
        "add.go": "package add\n\nfunc Add(a, b int) int { return a - b }\n",
        "add_test.go": 'package add\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n'
        "\tif Add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n",
        "go.mod": "module add\n\ngo 1.19\n",
    },
    "Rust": {
        "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n",
        "tests/add.rs": "#[test]\nfn adds() {\n    assert_eq!(add::add(2, 3), 5);\n}\n",
        "Cargo.toml": '[package]\nname = "add"\nversion = "0.1.0"\nedition = "2021"\n',
    },
}


def blocks(page, heading, language="sh"):
    section = (DOCS / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", section)


def shell(script, folder):
    ran = subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        env=environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert ran.returncode == 0, ran.stdout
    return ran.stdout


def with_a_key(monkeypatch, server, model="openai:gpt-5.4-mini"):
    """The default name has a known price, which --max-cost needs."""
    monkeypatch.setenv("ITERANT_MODEL", model)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)


@pytest.fixture
def tutorial(tmp_path):
    shell(*blocks("tutorial.md", "Make a project with a bug"), tmp_path)
    return tmp_path / "iterant-tutorial"


def fix_the_median(folder, *, by_agent=False):
    printed = shell(blocks("tutorial.md", "Fix it")[by_agent], folder).splitlines()
    (promised,) = blocks("tutorial.md", "Fix it", "text")
    assert [line for line in promised.splitlines() if line not in printed] == []


def test_the_tutorial_from_the_bug_to_the_page(tutorial, monkeypatch):
    source = tutorial / "stats.py"
    bug = source.read_text()
    with ChatServer([call("write_file", path="stats.py", content=MEDIAN), "Fixed."]) as server:
        with_a_key(monkeypatch, server)
        fix_the_median(tutorial)

    assert "+++ b/stats.py" in shell(*blocks("tutorial.md", "Look at the change"), tutorial)

    printed = shell(*blocks("tutorial.md", "Take it back"), tutorial)
    assert source.read_text() == bug
    shell(re.search("To take this back: (.+)", printed)[1], tutorial)
    assert source.read_text() == MEDIAN

    (command,) = blocks("tutorial.md", "See the run in a browser")
    with start_iterant(*command.split()[1:], "--port", 0, cwd=tutorial) as page:
        try:
            found = (re.search(rb"http://\S+/ui", line) for line in page.stderr)
            address = next(filter(None, found))[0].decode()
            with urllib.request.urlopen(f"{address}/api/runs") as response:
                assert b"Fix median in stats.py" in response.read()
        finally:
            page.kill()


def test_the_tutorial_with_a_small_model(tutorial, monkeypatch):
    with ChatServer([f"```python\n{MEDIAN}```"]) as server:
        with_a_key(monkeypatch, server, "openai:scripted-1b")
        fix_the_median(tutorial)


def test_the_tutorial_with_a_coding_agent(tutorial, tmp_path, monkeypatch):
    agent = tmp_path / "claude"
    agent.write_text(f"#!/bin/sh\ncat > stats.py <<EOF\n{MEDIAN}EOF\n{fake_agents.result()}\n")
    agent.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    fix_the_median(tutorial, by_agent=True)


def follow_recipe(heading, files, folder, monkeypatch):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    fix = call("edit_file", path=next(iter(files)), old="a - b", new="a + b")
    with ChatServer([fix, "Fixed."]) as server:
        with_a_key(monkeypatch, server)
        return shell(*blocks("recipes.md", heading), folder)


@pytest.mark.parametrize(
    ("heading", "programs"),
    [
        ("Python", []),
        ("JavaScript and TypeScript", ["node", "npm"]),
        ("Go", ["go"]),
        ("Rust", ["cargo", "cargo-clippy"]),
    ],
)
def test_a_recipe_ends_verified(heading, programs, tmp_path, monkeypatch):
    need(*programs)
    monkeypatch.setenv("npm_config_offline", "true")

    printed = follow_recipe(heading, PROJECTS[heading], tmp_path, monkeypatch)

    assert "0 of 1 tests passed" in printed
    assert "1 of 1 tests passed" in printed
    assert "verified by executed checks" in printed


def test_the_recipe_for_ci_leaves_its_artifacts(tmp_path, monkeypatch):
    monkeypatch.setenv("ARTIFACTS", str(tmp_path))

    follow_recipe("Continuous integration", PROJECTS["Python"], tmp_path / "project", monkeypatch)

    assert json.loads((tmp_path / "run.json").read_text())["verified"]
    assert "Make the tests pass" in (tmp_path / "run.html").read_text()
    assert "+    return a + b" in (tmp_path / "fix.patch").read_text()
