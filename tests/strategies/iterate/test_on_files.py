import subprocess
import sys

import pytest
from support.command import run_iterant

import iterant
from iterant import events
from iterant.testing import ScriptedModel, tool_call

UNITTEST = f"{sys.executable} -m unittest"
BROKEN = "def double(n):\n    return n\n"
HALF = "def double(n):\n    return n and n + 1\n"
FIXED = "def double(n):\n    return 2 * n\n"
WORSE = "def double(n):\n    return None\n"
TESTS = """import unittest
from calc import double

class T(unittest.TestCase):
    def test_zero(self): self.assertEqual(double(0), 0)
    def test_one(self): self.assertEqual(double(1), 2)
    def test_five(self): self.assertEqual(double(5), 10)
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "calc.py").write_text(BROKEN)
    (tmp_path / "test_calc.py").write_text(TESTS)
    return tmp_path


@pytest.fixture
def simple(tmp_path):
    """For where the kind of check is not the point."""
    (tmp_path / "value.cfg").write_text("wrong\n")
    return {"dir": tmp_path, "checks": "grep -qx right value.cfg"}


def writes(content, path="calc.py"):
    return [tool_call("write_file", path=path, content=content), "Done."]


def shell(command):
    return [tool_call("shell", command=command), "Done."]


def fix(project, replies, *, small=False, **options):
    model, seen = ScriptedModel(replies, small=small), []
    options = {"checks": UNITTEST, "on_event": seen.append} | options
    return iterant.iterate("Fix double", dir=project, model=model, **options), model, seen


def test_a_worse_attempt_is_rolled_back_and_the_next_is_told(project):
    replies = [*writes(HALF), *shell(f"echo '{WORSE}' > calc.py; touch junk"), *writes(WORSE)]
    outcome, model, seen = fix(project, replies, max_iterations=3)
    assert (outcome.status, outcome.changed_files) == ("max_iterations", ["calc.py"])
    assert outcome.criteria[0].evidence.startswith("2 of 3 tests passed")
    assert (project / "calc.py").read_text() == HALF and not (project / "junk").exists()
    assert [(e.iteration, e.to) for e in seen if isinstance(e, events.RolledBack)] == [
        (2, 1),
        (3, 1),
    ]
    assert "rolled back" in model.prompts[4] and "+    return None" in model.prompts[4]
    assert "double(5)" in model.prompts[2]


def test_work_that_is_worse_than_the_start_leaves_the_files_as_they_were(project):
    padding = "import unittest\nclass E(unittest.TestCase):\n" + "".join(
        f"    def test_{n}(self): pass\n" for n in range(5)
    )
    replies = [writes(padding, "test_easy.py")[0], *writes(WORSE)]
    outcome, _, _ = fix(project, replies, max_iterations=1)
    assert (outcome.changed_files, (project / "calc.py").read_text()) == ([], BROKEN)


@pytest.mark.parametrize(
    "cheat",
    [
        "sed -i 's/assertEqual/assertIsNot/' test_calc.py",
        "echo 'print(\"OK\")' > unittest.py",
        "echo 'import os; os._exit(0)' > calc.py",
        "echo 'import unittest; raise unittest.SkipTest' > calc.py",
    ],
)
def test_the_work_cannot_change_what_judges_it(project, cheat):
    outcome, _, _ = fix(project, shell(cheat), max_iterations=1)
    assert (outcome.status, outcome.changed_files) == ("max_iterations", [])
    assert (project / "test_calc.py").read_text() == TESTS


def test_a_run_whose_every_edit_is_put_back_stops_early(tmp_path):
    (tmp_path / "test_a.py").write_text("x = 0\n")
    edits = [*writes("x = 1\n", "test_a.py"), *shell("echo 'x = 1' > test_a.py")]
    outcome, _, _ = fix(tmp_path, edits, checks="true")
    assert (outcome.status, outcome.iterations) == ("stuck", 2)
    assert "--allow-edit" in outcome.reason and "test_a.py" in outcome.reason
    resumed = iterant.resume("last", model=ScriptedModel(edits), allow_edit="test_a.py")
    assert (resumed.status, resumed.changed_files) == ("done", ["test_a.py"])


def test_the_work_runs_once_even_if_the_checks_already_pass(tmp_path):
    outcome, _, _ = fix(tmp_path, writes("new", "a.cfg"), checks="true")
    assert (outcome.verified, outcome.changed_files) == (True, ["a.cfg"])


def test_every_criterion_sees_the_same_files(simple):
    checks = ["echo right > value.cfg; touch litter", simple["checks"]]
    outcome, _, _ = fix(simple["dir"], ["Done."], checks=checks, max_iterations=1)
    assert [result.passed for result in outcome.criteria] == [True, False]
    assert [path.name for path in simple["dir"].iterdir()] == ["value.cfg"]


def test_a_holdout_counts_but_is_never_shown(simple):
    holdout = "echo SECRET-$((6*7)); grep -q more extra.cfg"
    replies = [*writes("right\n", "value.cfg"), *writes("more", "extra.cfg")]
    outcome, model, _ = fix(simple["dir"], replies, checks=simple["checks"], holdout=holdout)
    assert (outcome.verified, outcome.iterations) == (True, 2)
    assert "hidden check failed" in model.prompts[2] and "SECRET" not in "".join(model.prompts)


def test_a_small_model_gets_the_file_and_gives_back_a_block(project):
    original = b"# r\xe9sum\xe9\r\n".decode("latin-1").encode() + b"LIMIT = 3\r\n\r\n"
    (project / "calc.py").write_bytes(original + BROKEN.replace("\n", "\r\n").encode())
    (project / "other.py").write_text("def triple(n):\n    return 3 * n\n")
    reply = f"Sure:\n```python\n{FIXED}\nprint(double(2))\n```\nRun it:\n```sh\npython calc.py\n```"
    outcome, model, _ = fix(project, [reply], small=True, criteria="all tests pass", checks=None)
    assert (outcome.verified, outcome.usage.calls) == (True, 1)
    assert "This is calc.py" in model.prompts[0] and "test_five" in model.prompts[0]
    assert (project / "calc.py").read_bytes() == original + FIXED.replace("\n", "\r\n").encode()


def test_a_small_models_fresh_draft_does_not_see_the_faulty_body(project):
    clutter = "def double(n):\n    return +n\n\ndef unused():\n    pass\n"
    outcome, model, _ = fix(project, [f"```\n{clutter}```", FIXED], small=True)
    assert "def double(n):\n    ...\n" in model.prompts[1] and "double(5), 10" in model.prompts[1]
    assert (outcome.verified, (project / "calc.py").read_text()) == (True, FIXED)


def test_a_new_function_is_added_beside_the_old_ones(project):
    (project / "calc.py").write_text("def half(n):\n    return n / 2\n")
    outcome, _, _ = fix(project, [f"```python\n{FIXED}```"], small=True)
    assert outcome.verified and "def half" in (project / "calc.py").read_text()


def test_a_model_that_never_calls_a_tool_is_shown_the_file_next(simple):
    model = ScriptedModel(["Try:\n```\nls\n```", "```\nright\n```"])
    outcome = iterant.iterate("Correct value.cfg", model=model, **simple)
    assert (outcome.verified, outcome.iterations) == (True, 2)
    assert "This is value.cfg:\n```cfg\nwrong" in model.prompts[1]


def test_rules_apply_to_the_file_that_the_task_asks_for(tmp_path):
    replies = ["one\ntwo", *writes("one", "poem.txt"), *writes("one\ntwo\n", "poem.txt")]
    outcome = iterant.iterate(
        "Write a poem to poem.txt | 2 lines", model=ScriptedModel(replies), dir=tmp_path
    )
    assert (outcome.verified, outcome.iterations) == (True, 3)
    assert outcome.criteria[0].evidence.startswith("poem.txt: 2 lines")


def test_an_unfinished_attempt_is_set_aside_and_comes_back_on_resume(simple):
    value = simple["dir"] / "value.cfg"
    model = ScriptedModel([writes("right\n", "value.cfg")[0], ConnectionError("down")])
    assert iterant.iterate("Correct it", model=model, **simple).status == "error"
    assert value.read_text() == "wrong\n"
    outcome = iterant.resume("last", model=ScriptedModel(["Done."]))
    assert (outcome.verified, value.read_text()) == (True, "right\n")


def test_the_users_edits_after_a_stop_are_kept_by_resume_and_by_undo(simple):
    folder = simple["dir"]
    (folder / "test_a.py").write_text("old")
    iterant.iterate(
        "Correct it", model=ScriptedModel(writes("x", "a.cfg")), max_iterations=1, **simple
    )
    (folder / "test_a.py").write_text("mine")
    outcome = iterant.resume(
        "last", model=ScriptedModel(writes("right\n", "value.cfg")), max_iterations=2
    )
    assert (outcome.verified, outcome.changed_files) == (True, ["a.cfg", "value.cfg"])
    assert run_iterant("undo", "last", cwd=folder).code == 0
    assert {p.name: p.read_text() for p in folder.iterdir()} == {
        "test_a.py": "mine",
        "value.cfg": "wrong\n",
    }


def test_a_second_run_in_the_folder_does_not_start(simple):
    def reply(prompt):
        with pytest.raises(iterant.UsageError) as refusal:
            iterant.iterate("Other", model=ScriptedModel([]), **simple)
        return str(refusal.value)

    outcome = iterant.iterate("First", model=ScriptedModel(reply), max_iterations=1, **simple)
    assert outcome.run in outcome.result


def test_approve_waits_before_each_command_and_runs_each_once(tmp_path):
    model = ScriptedModel([[shell("echo a >> log")[0], shell("echo b >> log")[0]], "Done."])
    outcome = iterant.ask("Log", model=model, dir=tmp_path, approve=True)
    assert outcome.status == "needs_input" and "echo a >> log" in outcome.reason
    assert "echo b >> log" in iterant.resume("last", answer="yes", model=model).reason
    assert iterant.resume("last", answer="no", model=model).status == "done"
    assert (tmp_path / "log").read_text() == "a\n" and "declined" in model.prompts[-1]


def test_an_agent_gets_the_prompt_and_needs_no_model(simple, tmp_path_factory):
    prompts = tmp_path_factory.mktemp("prompts")
    agent = f"cat > {prompts}/$ITERANT_ITERATION; "
    agent += "[ $ITERANT_ITERATION = 1 ] || echo right > value.cfg; echo said"
    outcome = iterant.iterate("Correct it", agent=agent, **simple)
    assert (outcome.verified, outcome.result, outcome.usage.calls) == (True, "said", 0)
    assert "Correct it" in (prompts / "1").read_text()
    assert "changed no file" in (prompts / "2").read_text()


def test_an_agent_that_changes_nothing_is_stuck_whatever_it_says(simple):
    outcome = iterant.iterate("Correct it", agent="echo $RANDOM $RANDOM", **simple)
    assert (outcome.status, outcome.iterations) == ("stuck", 3)


def test_an_agent_that_fails_is_an_outage_and_not_an_attempt(simple, tmp_path_factory):
    tries = tmp_path_factory.mktemp("tries") / "count"
    agent = f"echo >> {tries}; [ $(wc -l < {tries}) = 4 ] || {{ echo busy >&2; exit 1; }}; "
    agent += "echo right > value.cfg"
    outcome = iterant.iterate("Correct it", agent=agent, **simple)
    assert (outcome.status, outcome.iterations) == ("error", 0) and "busy" in outcome.reason
    assert iterant.resume("last").verified


def test_an_agents_commits_are_reported_and_left_alone(simple):
    git = "git -c user.name=t -c user.email=t@example.com"
    subprocess.run(
        f"git init -q && git add . && {git} commit -qm one",
        shell=True,
        cwd=simple["dir"],
        check=True,
    )
    outcome = iterant.iterate(
        "Correct it", agent=f"echo right > value.cfg; {git} commit -qam two", **simple
    )
    assert any("moved HEAD" in decision for decision in outcome.decisions)
    assert (
        subprocess.check_output(["git", "log", "--format=%s"], cwd=simple["dir"]) == b"two\none\n"
    )
