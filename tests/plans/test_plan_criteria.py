"""What each acceptance criterion becomes."""

import json

import pytest

from iterant.plans import named_commands, parse_plan, task_criteria

FILES = {
    "package.json": json.dumps(
        {"scripts": {"test": "vitest run", "ci": "tsc --noEmit && eslint .", "lint": "echo ok"}}
    ),
    "Makefile": "test:\n\tgo test ./...\nlint:\n\tgo vet ./...\n",
}


def become(words, *shared):
    (task,) = parse_plan(json.dumps([{"title": "A", "criteria": [words]}]).encode(), "a").tasks
    (criterion,) = task_criteria(task, shared, FILES, FILES.get)
    return criterion


@pytest.mark.parametrize(
    ("words", "commands"),
    [
        ("`npm test` passes", ["npm test"]),
        ("npm run typecheck passes", ["npm run typecheck"]),
        ("Tests pass (`pytest tests/test_a.py`)", ["pytest tests/test_a.py"]),
        ("Run `CI=1 ./check.sh`; it exits with code 0.", ["CI=1 ./check.sh"]),
        ("`go vet` and `make lint` both succeed", ["go vet", "make lint"]),
        ("passes: mine --all", ["mine --all"]),
    ],
)
def test_a_command_that_the_file_names(words, commands):
    criterion = become(words)
    assert (criterion.kind, list(criterion.commands)) == ("command", commands)
    assert [each.spec["command"] for each in criterion.for_run()] == commands


@pytest.mark.parametrize(
    "words",
    [
        "`npm test` fails without the key",
        "`npm test` passes in under 5 s",
        "Never run `git push`",
        "The README mentions `npm test`",
        "`test_login` passes",
        "`npm run dev` runs without errors",
        "`git show <id>` succeeds",
        "Tests for the parser pass",
        "Tests do not pass",
        "Add tests",
        'contains "priority"',
        "valid JSON",
        "under 50 lines",
    ],
)
def test_anything_more_is_judged_and_never_a_rule_about_the_reply(words):
    assert [each.kind for each in become(words, "npm test").for_run()] == ["judged"]


@pytest.mark.parametrize(
    ("words", "check", "covered"),
    [
        ("Tests pass", "npm test", True),
        ("All existing tests still pass.", "make test", True),
        ("Tests pass", "python -m pytest -q", True),
        ("Typecheck and lint pass", "npm run ci", True),
        ("No type errors", "uv run mypy .", True),
        ("`npm test` passes", "npm test", True),
        ("Typecheck passes", "npm test", False),
        ("Lint passes", "npm run lint", False),
        ("Lint passes", "make test", False),
        ("Build succeeds", "npm run ci", False),
        ("Tests and lint pass", "pytest", False),
        ("Tests pass", "test -f a", False),
        ("Tests pass", "pytest || true", False),
        ("Tests pass", "pytest tests/test_a.py", False),
        ("Tests pass", "go test -run One ./...", False),
    ],
)
def test_covered_only_by_a_check_of_that_kind(words, check, covered):
    criterion = become(words, "true", check)
    if covered:
        assert (criterion.kind, criterion.commands, criterion.for_run()) == (
            "covered",
            (check,),
            [],
        )
    else:
        assert criterion.kind == "judged"
        assert criterion.lacks


def test_the_commands_to_confirm_are_those_that_would_run():
    text = (
        "## Checks\n- `make a`\n## Work\n- [ ] A\n  - Verify: `make b`\n  - [ ] Run `make step`\n"
        "- [x] B\n  - Verify: `make done`\n"
    )
    assert named_commands(parse_plan(text.encode(), "a.md")) == ["make a", "make b"]
