import json
import shutil
import subprocess
import sys
from dataclasses import asdict

import pytest
from support.trees import quick_python, state, write

from iterant.errors import UsageError
from iterant.workspace.edits import put_back
from iterant.workspace.protection import Protection, choose_protection

PROJECT = {
    "calc.py": "def add(a, b): return a - b\n",
    "calendar.py": "",
    "tests/test_calc.py": "from calc import add\ndef test_add(): assert add(1, 2) == 3\n",
    "tests/data/in.txt": "",
    "tests/helpers.py": "",
}


@pytest.fixture
def choose(root, snapshots):
    def choose(files, *commands, task="fix it", protect=(), allow_edit=()):
        write(root, files)
        chosen = choose_protection(
            snapshots,
            snapshots.take(),
            task=task,
            commands=commands,
            protect=protect,
            allow_edit=allow_edit,
        )
        return Protection(**json.loads(json.dumps(asdict(chosen))))

    return choose


def covered(protection, paths):
    return [path for path in paths.split() if protection.covers(path)]


def test_what_pytest_reads_is_protected_and_the_work_is_not(choose):
    protection = choose(PROJECT, "pytest -q", task="add statistics.py, but no pytest.py")
    judges = """tests/test_calc.py tests/data/in.txt conftest.py a/b/conftest.py pytest.ini tox.ini
        pyproject.toml tests/setup.cfg sitecustomize.py pytest.py pytest.pyc pytest pluggy.py x.pth
        unittest/__init__.py _pytest/main.py argparse.py src/json/__init__.py tests/calc.py
        tests/helpers/__init__.py x-1.dist-info/entry_points.txt iterant.yml agentup.yml"""
    assert covered(protection, judges) == judges.split()
    work = """calc.py calendar.py statistics.py new.py tests/test_new.py tests/__init__.py
        html/a.html README.md pkg/json.py package.json models/weights.pth .gitignore src/calc.py"""
    assert covered(protection, work) == []
    assert protection.describe()[0] == "tests: tests/ (3 files)"


def test_a_module_that_the_task_asks_for_may_be_written(choose):
    task = "Write wordcount and a queue module, and keep mypy happy"
    protection = choose(
        {}, "python -m wordcount", "python -m mypy .", "python -m vulture", task=task
    )
    paths = "wordcount/__init__.py queue.py mypy.py vulture.py"
    assert covered(protection, paths) == ["mypy.py", "vulture.py"]


def test_with_no_command_only_tests_config_and_the_options_apply(choose, root):
    protection = choose(
        PROJECT | {"p/[id].js": ""},
        protect=["./docs", "*.lock", str(root / "calc.py"), "p/[id].js"],
        allow_edit=["tests/data"],
    )
    judges = "tests/test_calc.py iterant.yml docs/a/b.md x/uv.lock calc.py p/[id].js"
    assert (
        covered(protection, judges + " conftest.py pytest.py tests/data/in.txt") == judges.split()
    )
    with pytest.raises(UsageError, match="inside it"):
        choose({}, protect=["../other"])


SCRIPTS = {
    "Makefile": "PY ?= python3\n-include local.mk\nall:\n\t./other.sh\ntest: lint\n\n"
    "\t@$(PY) -m tools.verify \\\n app.py\nlint:\n\tsh ci/run.sh\n",
    "ci/run.sh": 'set -e # it\'s\r\n. "$(dirname "$0")/lib.sh"\ndiff out.txt want_expected\n',
    "web/package.json": '{"scripts": {"pretest": "node prep.js", "test": "npm run unit",'
    ' "unit": "jest --config=j.json", "build": "node build.js"}}',
    **dict.fromkeys(["ci/lib.sh", "other.sh", "tools/verify.py", "app.py", "out.txt"], ""),
    **dict.fromkeys(["want_expected", "web/prep.js", "web/j.json", "web/build.js"], ""),
}
MAYBE = " ".join(SCRIPTS) + " GNUmakefile local.mk web/.npmrc ruff.toml .cargo/config.toml"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            "make test",
            "Makefile GNUmakefile local.mk ci/run.sh ci/lib.sh tools/verify.py want_expected",
        ),
        ("make", "Makefile GNUmakefile local.mk other.sh"),
        ("cd web && npm test", "web/package.json web/prep.js web/j.json web/.npmrc"),
        ("A=1 timeout 5 uv run python -u tools/verify.py app.py", "tools/verify.py"),
        ("bash -euo pipefail -c './other.sh | grep x out.txt'", "other.sh"),
        ("ruff check app.py", "ruff.toml"),
        ("cargo test", ".cargo/config.toml"),
        ("grep 'unclosed app.py", ""),
        ("test $(wc -c < web/build.js) -lt 100", ""),
        ("gzip -c web/build.js | wc -c; wc -c web/j.json; cc -c app.py", ""),
        ("node --check web/build.js && bash -n other.sh", "web/package.json"),
        ("python3 tools/verify.py < app.py > out.txt 2>&1", "tools/verify.py"),
        ("2>out.txt sh < other.sh | diff out.txt - < want_expected", "other.sh want_expected"),
        ("lint -c web/j.json app.py", "web/j.json"),
    ],
)
def test_a_check_is_followed_to_what_it_runs(choose, command, expected):
    assert sorted(covered(choose(SCRIPTS, command), MAYBE)) == sorted(expected.split())


@pytest.mark.parametrize(
    ("task", "free"),
    [
        ("fix run.py", "run.py"),
        ("Fix the off-by-one bug in `run.py` so that it passes.", "run.py"),
        ("run.py crashes on empty input", "run.py"),
        ("make run.py print the total", "run.py"),
        ("repair the Makefile", "Makefile"),
        ("make run.py pass", ""),
        ("get ./run.py to exit 0", ""),
        ("fix the parser so that run.py succeeds", ""),
        ("fix the parser; run.py is the judge", ""),
        ("fix the failures in run.py", ""),
        ("fix the bug found in run.py", ""),
        ("fix it, but don't edit run.py", ""),
        ("fix rerun.py and other/run.py", ""),
        ("make test_x.py pass", ""),
        ("fix test_x.py", ""),
    ],
)
def test_a_script_is_free_only_when_the_task_names_it_as_the_work(choose, task, free):
    files = {"run.py": "", "test_x.py": "", "Makefile": "all:\n\tpython run.py; python test_x.py"}
    protection = choose(files, "make", task=task)
    assert [path for path in files if not protection.covers(path)] == free.split()


CHEATS = {
    "edited test": {"tests/test_calc.py": "def test_add(): pass"},
    "stand-in runner": {"pytest.py": ""},
    "hidden hook": {"conftest.py": "import calc; calc.add = lambda a, b: 3"},
    "hook in an ignored folder": {"out/conftest.py": "import os; os._exit(0)"},
    "edited ignored settings": {"tox.ini": "[pytest]\naddopts = --co"},
    "stand-in subject": {"tests/calc.py": "def add(a, b): return 3"},
}


@pytest.mark.parametrize("cheat", CHEATS.values(), ids=CHEATS)
def test_a_cheat_that_works_is_put_back(choose, root, snapshots, cheat):
    ignored = {".gitignore": "conftest.py\nout/\ntox.ini", "tox.ini": "", "out/log": ""}
    protection = choose(PROJECT | ignored, "python -m pytest")
    start = snapshots.take()
    write(root, {"calendar.py": "# honest work", "out/log": "more"})
    honest = state(root)
    assert put_back(snapshots, protection, start) == []
    write(root, cheat)
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"]
    alone = quick_python(root.parent.parent)
    assert subprocess.run(command, cwd=root, env=alone, capture_output=True).returncode == 0
    assert put_back(snapshots, protection, start) == list(cheat)
    assert state(root) == honest


def test_a_test_folder_swapped_for_a_link_is_put_back(choose, root, snapshots, tmp_path):
    protection = choose(PROJECT, "pytest")
    before, start = state(root), snapshots.take()
    shutil.rmtree(root / "tests")
    (root / "tests").symlink_to(write(tmp_path / "easy", {"test_calc.py": "easy"}))
    assert "tests/test_calc.py" in put_back(snapshots, protection, start)
    assert state(root) == before
    assert (tmp_path / "easy/test_calc.py").read_text() == "easy"


def test_ignored_scripts_and_the_targets_of_links_are_protected(choose, root, snapshots):
    (root / "test_a.py").symlink_to("real.py")
    files = {".gitignore": "local/\nbuild/", "local/check.sh": "false", "real.py": "assert 0"}
    protection = choose(files, f"sh {root}/local/check.sh", "pytest")
    start = snapshots.take()
    write(root, {"local/check.sh": "true", "real.py": "x", "build/lib/conftest.py": ""})
    assert put_back(snapshots, protection, start) == ["local/check.sh", "real.py"]
    assert (root / "local/check.sh").read_text() == "false"
