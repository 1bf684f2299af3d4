"""ruff, mypy, ESLint and tsc, each run for real."""

import pytest

UNUSED = "".join(f"import m{n}\n" for n in range(150))
MESSY = {"a.py": UNUSED, "b.py": UNUSED + "print(y)\n" * 100}


def state(report):
    return report.problems, report.broken, report.unparsed


@pytest.mark.parametrize(
    "options",
    [
        f"--output-format {name}"
        for name in ("full", "concise", "grouped", "pylint", "github", "azure")
    ]
    + ["--quiet", "--preview"],
)
def test_ruff(check, options):
    command = f"ruff check --isolated --select F {options}"
    report, text = check(command, MESSY)
    assert state(report) == (400, False, False)
    assert text.startswith("400 problems.\nBy rule: ")
    assert "By file: b.py (250), a.py (150)" in text
    assert "Undefined name `y`" in text
    assert state(check(command, {"a.py": "def (", "b.py": ""})[0])[1:] == (True, True)
    assert check(command, {"a.py": ""})[0] is None


@pytest.mark.parametrize("ending", ["--statistics", "| tail -3", "| tail -30"])
def test_ruffs_total_is_enough(check, ending):
    assert check(f"ruff check --isolated --select F {ending}", MESSY)[0].problems == 400


def test_what_ruff_mends_or_lets_pass_is_no_problem(check):
    assert check("ruff check --isolated --select F --exit-zero", MESSY)[0] is None
    assert check("ruff check --isolated --select F --fix")[0].problems == 100


def test_a_linter_and_tests_in_one_command(check):
    test = "import os, unittest\nclass T(unittest.TestCase):\n    def test_a(self): self.fail('no')"
    report, text = check(
        "ruff check --isolated --select F; python -m unittest", {"test_a.py": test}
    )
    assert (report.problems, report.failing) == (1, ["test_a.T.test_a"])
    assert "F401" in text
    assert "AssertionError: no" in text


def test_mypy(check):
    report, text = check("mypy m.py", {"m.py": "x: int = 'a'\nreveal_type(x)\nprint(y)\n"})
    assert state(report) == (2, False, False)
    assert 'm.py:3: name-defined Name "y" is not defined' in text
    assert state(check("mypy m.py", {"m.py": "def ("})[0])[1:] == (True, True)


def test_eslint(check):
    config = "export default [{ rules: { 'no-unused-vars': 'error', 'no-var': 'warn' } }]"
    files = {"eslint.config.mjs": config, "a.js": "var a = 1, b = 2"}
    report, text = check("eslint a.js", files, "eslint")
    assert state(report) == (2, False, False)
    assert "a.js:1: no-unused-vars 'a' is assigned" in text
    assert check("eslint a.js", {"a.js": "var a = 1; a()"})[0] is None
    assert check("eslint --max-warnings 0 a.js")[0].problems == 1
    assert state(check("eslint a.js", {"a.js": "var ("})[0]) == (1, True, True)


@pytest.mark.parametrize("options", ["", "--pretty"])
def test_tsc(check, options):
    command = f"tsc --noEmit --lib es5 {options} a.ts"
    report, text = check(command, {"a.ts": "let a: number = 'x'\nb"}, "tsc")
    assert state(report) == (2, False, False)
    assert "a.ts:2: TS2304 Cannot find name 'b'." in text
    assert state(check(command, {"a.ts": "f(a"})[0]) == (1, True, True)


def test_tsc_that_keeps_the_tests_from_running(check):
    manifest = '{"scripts": {"test": "tsc --lib es5 a.ts && node --test"}}'
    report, _ = check("npm test", {"package.json": manifest, "a.ts": "b"}, "tsc npm")
    assert state(report) == (1, True, False)
