import subprocess
import sys

import pytest
from support.trees import quick_python, write

from iterant.runners import find_test_command

UNITTEST = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): import calc\n"
NPM = '{"scripts": {"test": "jest"}}'
VENV = {".venv/pyvenv.cfg": "", ".venv/bin/python": ""}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"Makefile": "all:\nlint test: all\n\tpytest", "test_a.py": ""}, "make test"),
        ({"Makefile": "test := 1\nall:\n"}, None),
        ({"package.json": "\ufeff" + NPM}, "npm test"),
        ({"package.json": NPM, "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": '{"scripts": {"test": "echo Error: no test specified"}}'}, None),
        ({"package.json": "[", "go.mod": ""}, "go test ./..."),
        ({"Cargo.toml": ""}, "cargo test"),
        ({"node_modules/x/test_a.py": "", "README.md": ""}, None),
        (
            {**VENV, ".venv/lib/python3.11/site-packages/pytest/a.py": "", "tests/test_a.py": ""},
            ".venv/bin/python -m pytest -q",
        ),
        ({**VENV, "tests/test_a.py": UNITTEST}, ".venv/bin/python -m unittest discover -s tests"),
    ],
)
def test_the_projects_own_command_is_found(tmp_path, files, command):
    assert find_test_command(write(tmp_path, files)) == command


@pytest.mark.parametrize("with_venv", [False, True])
@pytest.mark.parametrize("name", ["tests/test_a.py", "tests.py"])
def test_the_command_runs_the_tests(tmp_path, name, with_venv):
    write(tmp_path, {"calc.py": "", name: UNITTEST})
    if with_venv:
        subprocess.run(
            [sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True
        )
    command = find_test_command(tmp_path)
    env = quick_python(tmp_path.parent)
    done = subprocess.run(
        command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert "1 passed" in done.stdout or "Ran 1 test" in done.stderr
    assert done.returncode == 0
