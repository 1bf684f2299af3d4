"""What the Agent Skill tells a coding agent is true of the real command."""

import re
import subprocess
from pathlib import Path

import yaml
from support.command import environment

from iterant.checks.phrases import read_rule

FILE = Path(__file__).parents[2] / "skills" / "iterate" / "SKILL.md"
_, HEAD, BODY = FILE.read_text().split("---\n", 2)


def test_its_head_fits_the_agent_skills_format():
    head = yaml.safe_load(HEAD)
    assert head.keys() == {"name", "description", "license", "compatibility"}
    assert head["name"] == FILE.parent.name
    assert 0 < len(head["description"]) <= 1024


def test_code_decides_each_form_that_it_lists():
    forms = re.search(r"```text\n(.*?)```", BODY, re.S)[1].splitlines()
    assert len(forms) > 5
    assert [form for form in forms if read_rule(form) is None] == []


def test_its_commands_referee_the_work(tmp_path):
    on_tests, on_text = re.findall(r"(?m)^ +(iterant check .*)", BODY)

    def run(line):
        done = subprocess.run(
            line, shell=True, cwd=tmp_path, env=environment(), capture_output=True, text=True
        )
        return done.returncode, re.findall(r"(?m)^\[(\w+)\]", done.stdout)

    (tmp_path / "test_it.py").write_text("def test_it():\n    assert True\n")
    (tmp_path / "reply.txt").write_text("We are sorry.\n")
    assert run(on_tests) == (0, ["PASS"])
    assert run(on_text) == (1, ["PASS", "FAIL"])
