"""What iterant concludes from the wording of a task."""

import pytest

from iterant.task.heuristics import asks_only_that_checks_pass

ONLY_CHECKS = """\
make the tests pass
Make all the failing tests pass again.
get CI green
get the test suite passing
get the unit tests to pass
fix the failing tests
Please fix the broken build!
fix the lint errors
fix all mypy and ruff errors
fix the type errors
resolve the eslint warnings
ensure ruff is clean
Make sure that `cargo test` passes
make the tests and the linter pass
make the tests pass and fix the lint errors
make tests/test_dates.py pass
fix the failing tests in src/
All tests must pass
make the tests pass without changing the tests
Make the tests pass. Do not edit the tests."""

MORE = """\
add a --quiet flag and keep the tests green
fix the date parser
fix the date parser so that the tests pass
make the tests pass and add a changelog entry
make the tests pass. Then document the API.
make the tests faster
make the tests pass on Windows
make the tests fail
make the new tests pass
fix the flaky tests
fix the test names
fix the build warnings about deprecated calls by moving to the new API
fix the errors
write tests
add tests and make them pass
get CI running
ensure the password check is clean
make pass
do not edit the tests
Füge eine Option hinzu, and make the tests pass"""


@pytest.mark.parametrize("task", ONLY_CHECKS.splitlines())
def test_a_task_that_asks_only_that_checks_pass(task: str) -> None:
    assert asks_only_that_checks_pass(task)


@pytest.mark.parametrize("task", [*MORE.splitlines(), ""])
def test_a_task_that_asks_for_more(task: str) -> None:
    assert not asks_only_that_checks_pass(task)
