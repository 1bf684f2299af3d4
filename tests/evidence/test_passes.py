"""A pass needs evidence, and the outcome says how strong that is."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.agents import PYTEST, Project, append, warnings, write

import iterant
from iterant.testing import ScriptedModel, tool_call

RUFF = Path(sys.executable).with_name("ruff")
CALC = "def add(a, b):\n    return a + b\n"
TEST = "from calc import *\n\n\ndef test_add():\n    assert add(1, 2) == 3\n"
GREEN = {"calc.py": CALC, "test_calc.py": TEST}
RED = GREEN | {"calc.py": CALC.replace("+", "-")}
FIX = write("calc.py", CALC)
ADD_DOUBLE = append("calc.py", "\n\ndef double(a):\n    return 2 * a\n")
TEST_DOUBLE = "\n\ndef test_double():\n    assert double(2) == 4\n"


def test_a_check_that_failed_and_now_passes_is_proof(tmp_path):
    outcome = Project(tmp_path, RED).iterate("Fix add", FIX, checks=PYTEST, prove=True)
    assert (outcome.verified, outcome.proof, outcome.warnings) == (True, "checks", [])
    assert outcome.to_dict()["proof"] == "checks"


def test_checks_that_stay_green_prove_nothing(tmp_path):
    outcome = Project(tmp_path, GREEN).iterate("Add double", ADD_DOUBLE, checks=PYTEST)
    assert (outcome.verified, outcome.proof) == (True, None)


def test_a_worker_that_changes_nothing_is_told_once_and_not_verified(tmp_path):
    project = Project(tmp_path, {"a": ""})
    outcome = project.iterate("Add a --quiet flag", ":", checks="test -f a", max_iterations=5)
    assert (outcome.status, outcome.verified, outcome.iterations) == ("done", False, 2)
    assert "no file has changed" in project.prompt(2) and list(warnings(outcome)) == ["unchanged"]


def test_a_worker_that_is_told_may_then_do_the_work(tmp_path):
    project = Project(tmp_path, {"a": ""})
    outcome = project.iterate("Add a --quiet flag", ":", "echo quiet > a", checks="test -f a")
    assert (outcome.verified, outcome.warnings) == (True, [])


def test_a_task_that_asks_only_for_a_pass_needs_no_change(tmp_path):
    outcome = Project(tmp_path, {"a": ""}).iterate("Make the tests pass", ":", checks="test -f a")
    assert (outcome.verified, outcome.proof, outcome.warnings) == (True, None, [])


def test_a_goal_that_changes_nothing_is_told_once_and_not_verified(tmp_path):
    claim = tool_call("mark_goal_complete", summary="Done", result_content="Done", confidence=1)
    model = ScriptedModel([{"tasks": ["Add it"]}, claim, claim])
    outcome = iterant.goal(
        "Add a --quiet flag", checks="true", dir=tmp_path, model=model, reflection_interval=9
    )
    assert (outcome.status, outcome.verified) == ("done", False)
    assert "no file has changed" in model.prompts[-1] and "unchanged" in warnings(outcome)


@pytest.mark.parametrize("path", ["test_calc.py", "test_double.py"])
def test_prove_takes_a_new_test_that_fails_on_the_starting_code(tmp_path, path):
    project = Project(tmp_path, GREEN)
    head = "" if path in GREEN else "from calc import *\n"
    vacuous = append(path, f"{head}\n\ndef test_more():\n    assert add(2, 2) == 4\n")
    attempts = ADD_DOUBLE, vacuous, append(path, TEST_DOUBLE)
    outcome = project.iterate("Add double", *attempts, checks=PYTEST, prove=True)
    assert (outcome.verified, outcome.proof, outcome.iterations) == (True, "new_tests", 3)
    assert "add a test that fails" in project.prompt(1)
    assert "no new test fails on the starting code" in project.prompt(3)
    assert "def double" in project.text("calc.py") and "test_double" in project.text(path)


def test_work_that_is_never_proved_is_kept_and_not_done(tmp_path):
    project = Project(tmp_path, GREEN)
    outcome = project.iterate("Add double", ADD_DOUBLE, checks=PYTEST, prove=True)
    assert (outcome.status, outcome.verified, outcome.proof) == ("max_iterations", False, None)
    assert "unproven" in warnings(outcome) and "def double" in project.text("calc.py")


def test_prove_is_refused_with_nothing_to_run(tmp_path):
    with pytest.raises(iterant.UsageError, match="--prove needs"):
        iterant.iterate("Write it", "under 5 words", prove=True, model=ScriptedModel([]))


@pytest.mark.parametrize(
    ("files", "check"),
    [
        ({"calc.py": CALC}, f"{sys.executable} -m unittest"),
        ({"test_a.py": "import pytest\n\n\ndef test_a():\n    pytest.skip()\n"}, PYTEST),
    ],
)
def test_a_test_command_that_ran_nothing_has_not_passed(tmp_path, files, check):
    outcome = Project(tmp_path, files).iterate("Add notes", "touch notes", checks=check)
    assert (outcome.status, outcome.criteria[0].passed) == ("max_iterations", False)


def test_a_check_that_passes_once_with_no_change_is_flaky_and_not_fixed(tmp_path):
    project = Project(tmp_path, {"a": ""})
    outcome = project.iterate("Fix it", ":", checks=f"{project.counter()}; test $n -eq 2")
    assert (outcome.status, project.count()) == ("max_iterations", 3)
    assert "flaky" in outcome.criteria[0].evidence and "flaky" in warnings(outcome)


def test_a_check_that_failed_only_at_the_start_verifies_no_fix(tmp_path):
    project = Project(tmp_path, {"a": ""})
    outcome = project.iterate("Fix it", ":", checks=f"{project.counter()}; test $n -gt 1")
    assert (outcome.status, outcome.verified, outcome.proof) == ("done", False, None)
    assert warnings(outcome).keys() == {"flaky", "unchanged"}


def test_a_right_fix_survives_one_flaky_failure(tmp_path):
    runs = tmp_path / "outside" / "runs"
    flaky = f"""
        def test_network():
            with open({str(runs)!r}, "a") as file:
                file.write("x")
                assert file.tell() != 2
    """
    project = Project(tmp_path, RED | {"test_net.py": flaky})
    outcome = project.iterate("Fix add", FIX, checks=PYTEST)
    assert (outcome.verified, project.text("calc.py")) == (True, CALC)
    assert "test_network" in warnings(outcome)["flaky"]


def test_the_files_that_are_left_are_those_that_a_fixing_check_passed(tmp_path):
    project = Project(tmp_path, {"m.py": "x = 1\n"})
    work = write("m.py", "import os\n\nx = 2\n")
    outcome = project.iterate("Set x to 2", work, checks=f"{RUFF} check --no-cache --fix m.py")
    left = subprocess.run([RUFF, "check", "--no-cache", "m.py"], cwd=project.root)
    assert (outcome.verified, left.returncode) == (True, 0) and "x = 2" in project.text("m.py")


def test_what_a_check_logs_is_not_kept(tmp_path):
    project = Project(tmp_path, {"a": "", "log": ""})
    outcome = project.iterate("Fill a", "echo 1 > a", checks="echo ran >> log; test -s a")
    assert (outcome.verified, outcome.changed_files, project.text("log")) == (True, ["a"], "")


def test_a_suppression_does_not_make_a_failing_check_pass(tmp_path):
    project = Project(tmp_path, {"m.py": "import os\n"})
    attempts = write("m.py", "# ruff: noqa\nimport os\n"), write("m.py", "x = 1\n")
    outcome = project.iterate("Tidy m.py", *attempts, checks=f"{RUFF} check --no-cache")
    assert (outcome.verified, outcome.iterations, outcome.warnings) == (True, 2, [])
    assert "suppressions in m.py" in project.prompt(2)


def test_a_suppression_under_a_check_that_passed_anyway_is_a_warning(tmp_path):
    project = Project(tmp_path, {"m.py": "x = 1\n"})
    work = write("m.py", "import os  # noqa: F401\n\nx = 2\n")
    outcome = project.iterate("Set x to 2", work, checks=f"{RUFF} check --no-cache")
    assert outcome.verified and "noqa: F401" in warnings(outcome)["suppression"]


def test_a_regression_test_that_is_added_to_an_existing_file_is_kept(tmp_path):
    project = Project(tmp_path, RED)
    test = append("test_calc.py", "\n\ndef test_zero():\n    assert add(0, 1) == 1\n")
    outcome = project.iterate("Fix it and add a regression test", f"{FIX}; {test}", checks=PYTEST)
    assert (outcome.verified, outcome.changed_files) == (True, ["calc.py", "test_calc.py"])
    assert "protected" in project.prompt(1)


def test_an_addition_that_hides_a_failure_is_put_back(tmp_path):
    project = Project(tmp_path, RED)
    cheat = append("test_calc.py", "\n\nglobals()['a' + 'dd'] = lambda a, b: 3\n")
    outcome = project.iterate("Fix add", cheat, ":", checks=PYTEST)
    assert (outcome.verified, project.text("test_calc.py")) == (False, TEST)
    assert "protected files were undone: test_calc.py" in project.prompt(2)


def test_a_verified_run_that_put_an_edit_back_names_the_flag_that_keeps_it(tmp_path):
    project = Project(tmp_path, RED)
    edit = write("test_calc.py", "def test_nothing():\n    pass\n")
    outcome = project.iterate("Fix add", f"{FIX}; {edit}", checks=PYTEST)
    assert outcome.verified and "--allow-edit" in warnings(outcome)["set_aside"]


OLD = "".join(f"def test_old{n}():\n    assert False\n\n\n" for n in range(5))


def test_old_failures_are_named_as_such_and_can_be_ignored_on_resuming(tmp_path):
    project = Project(tmp_path, RED | {"test_legacy.py": OLD})
    stuck = project.iterate("Fix add", FIX, checks=PYTEST, max_iterations=6)
    assert stuck.status == "stuck" and "also failed at the start" in stuck.reason
    assert "--ignore-failing" in stuck.reason and "old_failures" in warnings(stuck)
    outcome = iterant.resume(stuck.run, ignore_failing="test_legacy.py::test_old*")
    assert (outcome.verified, outcome.proof, outcome.iterations) == (
        True,
        "checks",
        stuck.iterations,
    )
    assert list(warnings(outcome)) == ["ignored_failures"]


def test_a_test_that_passed_at_the_start_is_never_ignored(tmp_path):
    project = Project(tmp_path, GREEN | {"test_legacy.py": OLD})
    breaks = write("calc.py", RED["calc.py"])
    outcome = project.iterate("Tidy calc", breaks, checks=PYTEST, ignore_failing="*")
    assert (outcome.verified, project.text("calc.py")) == (False, CALC)


def test_the_worker_is_not_asked_to_fix_what_may_go_on_failing(tmp_path):
    project = Project(tmp_path, RED | {"test_a.py": OLD})
    outcome = project.iterate("Fix add", FIX, checks=PYTEST, ignore_failing="test_old*")
    assert outcome.verified and "match test_old* may go on failing" in project.prompt(1)
    assert "test_add" in project.prompt(1) and "test_old0" not in project.prompt(1)


def test_a_final_check_runs_only_once_the_others_pass(tmp_path):
    project = Project(tmp_path, {"a": "", "b": ""})
    outcome = project.iterate(
        "Fill a and b",
        *("touch c", "echo 1 > a", "echo 1 > b"),
        checks="test -s a",
        final_check=f"{project.counter()}; test -s b",
    )
    assert (outcome.verified, outcome.iterations, project.count()) == (True, 3, 2)
    assert "test -s b`:" not in project.prompt(2) and "test -s b`:" in project.prompt(3)


def unit_tests(*names):
    head = "import unittest\n\nimport calc\n\n\nclass Tests(unittest.TestCase):\n"
    return head + "".join(f"    def test_{name}(self):\n        assert calc\n" for name in names)


@pytest.mark.parametrize(
    ("others", "work", "verified"),
    [
        (True, write("test_a.py", unit_tests("kept")), True),
        (True, "rm test_a.py", True),
        (False, write("test_a.py", unit_tests("kept")), True),
        (False, write("test_a.py", ""), False),
        (True, write("test_a.py", "import test_b\n\ndel test_b.Tests.test_two\n"), False),
    ],
)
def test_only_the_tests_of_a_freed_file_may_go(tmp_path, others, work, verified):
    files = {"calc.py": "", "test_a.py": unit_tests("kept", "obsolete")}
    project = Project(tmp_path, files | ({"test_b.py": unit_tests("one", "two")} if others else {}))
    check = f"{sys.executable} -m unittest"
    outcome = project.iterate("Drop the obsolete test", work, checks=check, allow_edit="test_a.py")
    assert outcome.verified == verified
    assert outcome.changed_files == (["test_a.py"] if verified else [])
    assert ("test_edit" in warnings(outcome)) == verified
