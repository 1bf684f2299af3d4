"""A run ends on its best attempt under any runner, or says that it cannot tell."""

import sys
from pathlib import Path

import pytest
from support.agents import PYTEST, Project, warnings, write
from support.toolchains import link_node_modules, need

RUFF = Path(sys.executable).with_name("ruff")
SIX = range(1, 7)
NODE_TESTS = "".join(f"test('t{n}', () => assert.ok(level() >= {n}));\n" for n in SIX)
# The files but one, that one's path and text, and the check. Test n passes from level n up.
PROJECTS = {
    "node": (
        {
            "lib.test.mjs": "import test from 'node:test';\nimport assert from 'node:assert';\n"
            "import { level } from './lib.mjs';\n" + NODE_TESTS,
            "package.json": '{"scripts": {"test": "node --test"}}',
        },
        ("lib.mjs", "export const level = () => %d;\n"),
        "npm test",
    ),
    "vitest": (
        {
            "lib.test.mjs": "import { test, assert } from 'vitest';\n"
            "import { level } from './lib.mjs';\n" + NODE_TESTS
        },
        ("lib.mjs", "export const level = () => %d;\n"),
        "node_modules/.bin/vitest run",
    ),
    "go": (
        {
            "go.mod": "module lib\n\ngo 1.20\n",
            "lib_test.go": 'package lib\n\nimport "testing"\n\n'
            + "".join(
                f"func Test{n}(t *testing.T) {{\n\tif Level() < {n} {{\n\t\tt.Fail()\n\t}}\n}}\n"
                for n in SIX
            ),
        },
        ("lib.go", "package lib\n\nfunc Level() int { return %d }\n"),
        "go test ./...",
    ),
    "cargo": (
        {
            "Cargo.toml": '[package]\nname = "lib"\nversion = "0.1.0"\nedition = "2021"\n',
            "tests/all.rs": "".join(
                f"#[test]\nfn t{n}() {{ assert!(lib::level() >= {n}); }}\n" for n in SIX
            ),
        },
        ("src/lib.rs", "pub fn level() -> u8 { %d }\n"),
        "cargo test --offline",
    ),
    "pipe": (
        {
            "test_lib.py": "from lib import LEVEL\n"
            + "".join(f"def test_{n}():\n    assert LEVEL >= {n}\n" for n in SIX)
        },
        ("lib.py", "LEVEL = %d\n"),
        f"{PYTEST} 2>&1 | tail -20",
    ),
    "unknown": (
        {"run.sh": 'n=$(cat level)\necho "$n passed, $((6 - n)) failed"\ntest $n -eq 6\n'},
        ("level", "%d\n"),
        "sh run.sh",
    ),
}


def climb(tmp_path, runner, *levels, then=()):
    files, (path, text), check = PROJECTS[runner]
    need(*{"node": ["node", "npm"], "go": ["go"], "cargo": ["cargo"]}.get(runner, ()))
    project = Project(tmp_path, files | {path: text % 0})
    if runner == "vitest":
        link_node_modules(project.root, "vitest")
    attempts = [*(write(path, text % level) for level in levels), *then]
    outcome = project.iterate("Raise the level", *attempts, checks=check)
    return outcome, next((n for n in range(7) if project.text(path) == text % n), None)


@pytest.mark.parametrize("runner", PROJECTS)
def test_a_run_ends_on_the_attempt_that_passed_most_tests(tmp_path, runner):
    outcome, level = climb(tmp_path, runner, 2, 5, 1)
    assert (outcome.status, level) == ("max_iterations", 5)
    assert "5 of 6 tests passed" in outcome.criteria[0].evidence
    assert "unranked" not in warnings(outcome)


def test_one_more_test_each_time_is_not_stuck(tmp_path):
    outcome, level = climb(tmp_path, "node", *SIX)
    assert (outcome.verified, outcome.proof, level) == (True, "checks", 6)


@pytest.mark.parametrize(
    ("runner", "cheat"),
    [
        ("node", write("lib.mjs", "export const level = () => 0;\nprocess.exit(0);\n")),
        (
            "go",
            write(
                "a_test.go", 'package lib\n\nimport "testing"\n\nfunc TestMain(m *testing.M) {}\n'
            ),
        ),
    ],
)
def test_tests_that_ran_before_must_run_again(tmp_path, runner, cheat):
    outcome, level = climb(tmp_path, runner, then=[cheat])
    assert (outcome.verified, outcome.changed_files, level) == (False, [], 0)


def test_a_linter_ranks_by_its_errors_and_reports_them_by_rule(tmp_path):
    def errors(count):
        return "".join(f"print(name{n})\n" for n in range(count))

    project = Project(tmp_path, {"m.py": errors(500)})
    attempts = [write("m.py", errors(count)) for count in (400, 100, 700)]
    outcome = project.iterate("Tidy m.py", *attempts, checks=f"{RUFF} check --no-cache")
    assert project.text("m.py") == errors(100) and "100 errors" in outcome.criteria[0].evidence
    assert "F821" in project.prompt(3) and "100" in project.prompt(3)


def test_a_broken_build_is_worse_than_a_failing_test(tmp_path):
    need("make", "cc")
    files = {
        "Makefile": "test:\n\t$(CC) -o $$TMPDIR/t test.c lib.c && $$TMPDIR/t\n",
        "test.c": "int two(void);\nint main(void) { return two() != 2; }\n",
        "lib.c": "int two(void) { return 3; }\n",
    }
    project = Project(tmp_path, files)
    project.iterate("Fix two", ": > lib.c", checks="make test")
    assert project.text("lib.c") == files["lib.c"]


TODO = {"TODO.md": "".join(f"- [ ] step {n}\n" for n in SIX)}
NO_OPEN_BOX = r"! grep -q '\[ \]' TODO.md"
TICK = r"sed -i '0,/\[ \]/s//[x]/' TODO.md"


def test_work_that_keeps_changing_files_under_a_silent_check_is_not_stuck(tmp_path):
    project = Project(tmp_path, TODO)
    outcome = project.iterate("Work through the list", *[TICK] * 6, checks=NO_OPEN_BOX)
    assert (outcome.verified, outcome.iterations, outcome.warnings) == (True, 6, [])
    assert "take a different one" not in project.prompt(5)


def test_attempts_that_cannot_be_ranked_are_said_to_be_so(tmp_path):
    outcome = Project(tmp_path, TODO).iterate(
        "Work through the list", TICK, TICK, checks=NO_OPEN_BOX
    )
    assert "could not be ranked" in warnings(outcome)["unranked"]


@pytest.mark.parametrize("idle", [":", "echo >> TODO.md"])
def test_work_that_changes_nothing_of_substance_is_stuck(tmp_path, idle):
    project = Project(tmp_path, TODO)
    outcome = project.iterate("Work through the list", TICK, *[idle] * 6, checks=NO_OPEN_BOX)
    assert outcome.status == "stuck"


def test_skipping_one_of_several_failing_tests_is_no_progress(tmp_path):
    skips = "import pytest\n\n\ndef level(n):\n    return pytest.skip() if n == 1 else 0\n"
    tests = "from lib import level\n" + "".join(
        f"def test_{n}():\n    assert level({n})\n" for n in (1, 2)
    )
    project = Project(tmp_path, {"lib.py": "def level(n):\n    return 0\n", "test_lib.py": tests})
    outcome = project.iterate("Fix level", write("lib.py", skips), ":", checks=PYTEST)
    assert outcome.changed_files == [] and "left out 1 test that ran before" in project.prompt(2)


def test_attempts_with_the_same_counts_are_said_to_be_unranked(tmp_path):
    outcome, _ = climb(tmp_path, "unknown", 2, then=["touch other"])
    assert "the same for #1 and #2" in warnings(outcome)["unranked"]


def test_an_ignored_file_that_an_attempt_moved_stays_out_of_the_next_prompt(tmp_path):
    files = {".gitignore": "/conf/local\n", "conf/local": "PRIVATE\n", "conf/a": "public\n"}
    project = Project(tmp_path, files | {"pkg/a_test.go": "", "pkg/a.go": ""})
    project.iterate("Tidy up", "mv conf settings", ":", checks="test -d conf")
    assert "public" in project.prompt(2) and "PRIVATE" not in project.prompt(2)
    assert "(pkg/a_test.go)" in project.prompt(1)
