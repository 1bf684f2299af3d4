"""Words that ask for the project's own checks."""

import json
import os
import shutil
import sys

import pytest
from support.command import run_iterant
from support.trees import write

import iterant
from iterant.checks.criteria import read_words
from iterant.testing import ScriptedModel

MAKEFILE = {"Makefile": "test lint typecheck build:\n\t./$@.sh\n"}


def scripts(**named):
    return {"package.json": json.dumps({"scripts": named})}


def command_for(words, folder, files):
    write(folder, files)
    criterion = read_words(words, allow_commands=True, folder=str(folder))
    assert criterion.text == words
    return criterion.spec.get("command")


@pytest.mark.parametrize(
    ("words", "command"),
    [
        ("Typecheck passes", "make typecheck"),
        ("no type errors", "make typecheck"),
        ("TypeScript compiles", "make typecheck"),
        ("lint is clean", "make lint"),
        ("it builds", "make build"),
        ("The code must compile without errors.", "make build"),
        ("Verify tests pass", "make test"),
        ("every test passes", "make test"),
        ("no failing tests", "make test"),
        ("all of the project's tests still pass", "make test"),
        ("Run the linter", "make lint"),
        ("No lint or type errors", "make typecheck && make lint"),
        ("Run linter: `make style`", "make style"),
        ("Run `cargo clippy`", "cargo clippy"),
        ("Tests and lint pass: `make ci`", "make ci"),
        ("`make a || make b` and `make c` succeed", "(make a || make b) && make c"),
        ("Migration applies cleanly: `make migrate`", "make migrate"),
        ("The old scan does not pass: `make scan`", None),
        ("Has a footer and the scan passes (`make scan`)", None),
        ("builds trust", None),
        ("make sense passes", None),
        ("no errors", None),
        ("the type is green", None),
        ("adds tests", None),
        ("tests do not pass", None),
        ("tests for the parser pass", None),
        ("compiles without warnings", None),
        ("the command is `git push`", None),
        ("run `git push`", None),
        ("`npm test` passes in under 5 s", None),
    ],
)
def test_a_command_only_where_that_is_all_that_the_words_ask(words, command, tmp_path):
    assert command_for(words, tmp_path, MAKEFILE) == command


@pytest.mark.parametrize(
    ("words", "files", "command"),
    [
        ("types pass", scripts(**{"type-check": "tsc"}), "npm run type-check"),
        ("it builds", scripts(build="vite build") | {"pnpm-lock.yaml": ""}, "pnpm run build"),
        ("tests pass", scripts(test="vitest") | {"bun.lock": ""}, "bun run test"),
        ("lint passes", scripts(lint="npm run lint --workspaces"), "npm run lint"),
        (
            "lint passes",
            scripts(lint="echo none yet") | {"eslint.config.js": ""},
            "npx --no-install --offline eslint .",
        ),
        ("types pass", {"tsconfig.json": "{}"}, "npx --no-install --offline tsc --noEmit"),
        (
            "types pass",
            {"tsconfig.json": '{"references": []}'},
            "npx --no-install --offline tsc --build",
        ),
        ("types pass", {"pyproject.toml": "[tool.mypy]\r\n[b]\r\nfiles = 1\r\n"}, "mypy ."),
        ("types pass", {"mypy.ini": "\ufeff[mypy]\nstrict = 1\nfiles = src\n"}, "mypy"),
        (
            "lint passes",
            {"ruff.toml": "", ".v/pyvenv.cfg": "", ".v/bin/python": "", ".v/bin/ruff": ""},
            ".v/bin/ruff check --no-fix .",
        ),
        ("lint passes", {"Cargo.toml": ""}, "cargo clippy --all-targets -- -D warnings"),
        ("lint passes", {"go.mod": ""}, "go vet ./..."),
        ("it builds", {"Makefile": "a: a.c\n\t$(CC) a.c\n"}, "make"),
    ],
)
def test_the_command_is_the_projects_own(words, files, command, tmp_path):
    assert command_for(words, tmp_path, files) == command


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_checks_that_fail_are_seen_to_fail_and_no_judge_is_asked(tmp_path):
    write(tmp_path, {"Makefile": "test lint typecheck:\n\tfalse\nbuild:\n\ttest -e Makefile\n"})
    words = ["Typecheck passes", "Verify tests pass", "Run linter: `make lint`", "it builds"]
    model = ScriptedModel(["Done."])
    outcome = iterant.iterate(
        "Fix", words, dir=tmp_path, allow_commands=True, model=model, max_iterations=1
    )
    assert [(c.text, c.basis) for c in outcome.criteria] == [(each, "executed") for each in words]
    assert ([c.passed for c in outcome.criteria], len(model.prompts)) == ([False] * 3 + [True], 1)


def test_a_linter_that_is_set_to_fix_only_checks(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    settings = '[tool.ruff]\nfix = true\nlint.select = ["F"]\n'
    write(tmp_path, {"pyproject.toml": settings, "a.py": "import os\n"})
    ran = run_iterant("check", "--criterion", "lint is clean", "--dir", ".", cwd=tmp_path)
    assert (ran.code, (tmp_path / "a.py").read_text()) == (1, "import os\n")
    assert "exit 1" in ran.out


def test_a_named_command_does_not_hide_a_kind_beside_it(tmp_path):
    with pytest.raises(iterant.UsageError, match="make it two criteria"):
        command_for("`npm test` and lint pass", tmp_path, MAKEFILE)


@pytest.mark.parametrize(
    ("words", "has_folder", "error"),
    [
        ("Typecheck passes", True, "No typecheck command was found"),
        ("lint is clean", True, "No lint command was found"),
        ("it builds", False, "There is no workspace"),
        ("Run linter: `make lint`", True, "allow_commands=True"),
    ],
)
def test_what_cannot_be_run_is_refused_before_any_work(words, has_folder, error, tmp_path):
    write(tmp_path, scripts(lint="echo no linter && exit 0"))
    with pytest.raises(iterant.UsageError, match=error):
        iterant.iterate(
            "Fix", [words], dir=tmp_path if has_folder else None, model=ScriptedModel([])
        )
