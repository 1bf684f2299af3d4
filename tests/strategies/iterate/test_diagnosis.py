"""The cause, the fix and the risk: who gives them, where they show, and when they ask the user."""

import sys

import pytest
from support.agents import Project, write
from support.folders import command

import iterant
from iterant import events
from iterant.testing import ScriptedModel, tool_call
from iterant.workers.statements import Diagnosis, diagnosis

UNITTEST = f"{sys.executable} -B -m unittest"
TESTS = """\
    import unittest
    from calc import VALUES
    class T(unittest.TestCase):
        def test_values(self):
            for at, value in enumerate(VALUES):
                self.assertEqual(value, 10 + at)
"""
SAID = "Cause: the rate is applied twice\nFix: apply it in total() only\nRisk: refunds use it too"
REWORDED = ["rounding comes too early", "cents are dropped before summing", "precision gets lost"]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, {"calc.py": "VALUES = [0]\n", "test_calc.py": TESTS})


def attempt(values, said):
    return f"{write('calc.py', f'VALUES = {values}')}; printf '%s\\n\\n' '{said}'"


def diagnosed(seen):
    return [event for event in seen if isinstance(event, events.Diagnosed)]


@pytest.mark.parametrize(
    ("message", "read"),
    [
        ("Done.\nCause: a\nFix: b\nRisk: c\n\nAnything else?", Diagnosis("a", "b", "c")),
        ("- **Root cause:** a,\n  and b\n- **Risk:** None.", Diagnosis("a, and b")),
        ("Cause: (new) a\nFix: b", Diagnosis("a", "b", repeated=False)),
        ("Cause: new rows are skipped", Diagnosis("new rows are skipped")),
        ("Cause: (same as #2) a", Diagnosis("(same as #2) a", repeated=True)),
        ("Cause: the same key is used twice", Diagnosis("the same key is used twice")),
        ("Cause: n/a\nFix: -\nRisk: none", None),
        ("It prints:\n```\nCause: timeout\n```", None),
    ],
)
def test_reading_the_lines(message, read):
    assert diagnosis(message) == read


def test_a_workers_diagnosis_reaches_the_log_the_decisions_the_terminal_and_the_report(project):
    seen = []
    attempts = attempt([1], "I tried."), attempt([10], SAID)
    outcome = project.iterate("Fix it", *attempts, checks=UNITTEST, on_event=seen.append)
    assert outcome.verified and '"Cause:"' in project.prompt(1)
    (event,) = diagnosed(seen)
    assert (event.source, event.criterion) == ("worker", outcome.criteria[0].text)
    assert (event.cause, event.at_risk) == ("the rate is applied twice", ["refunds use it too"])
    assert outcome.log[1].endswith(
        "cause: the rate is applied twice; fix: apply it in total() only"
    )
    assert outcome.decisions == [
        "#2: apply it in total() only. The risk taken: refunds use it too."
    ]
    shown = command(f"show {outcome.run}").output
    assert "Root cause: the rate is applied twice" in shown and "At risk: refunds use" in shown
    report = command(f"show {outcome.run} --markdown").output
    assert "- **Attempt 2, by the worker**\n  - Cause: the rate is applied twice\n" in report


def test_with_none_given_there_is_the_checks_output_and_no_filler(project):
    seen, checks = [], [UNITTEST, "test -f calc.py"]
    attempts = attempt([1], "I tried."), attempt([10], "Done.")
    outcome = project.iterate("Fix it", *attempts, checks=checks, on_event=seen.append)
    assert diagnosed(seen) == []
    assert outcome.decisions == ["#2: the change that worked was to calc.py."]
    shown = command(f"show {outcome.run}").output
    assert "at: test_calc.py:6" in shown
    assert not any(label in shown for label in ("Root cause", "Fix:", "At risk", "Fix the cause"))


def test_a_model_with_tools_gives_one_too_and_a_rollback_says_what_broke(tmp_path):
    (tmp_path / "n.txt").write_text("1\n")
    edits = [tool_call("write_file", path="n.txt", content=f"{n}\n") for n in (0, 2)]
    model = ScriptedModel([edits[0], SAID, edits[1], "Done."])
    checks = ["grep -q '[12]' n.txt", "grep -q 2 n.txt"]
    outcome = iterant.iterate("Fix it", checks=checks, model=model, dir=tmp_path)
    assert (outcome.verified, outcome.usage.calls) == (True, 4)
    (decision,) = (line for line in outcome.decisions if "went back" in line)
    assert "exit 1" in decision and "had named a risk: refunds use it too" in decision
    assert "the rate is applied twice" in model.prompts[2]


def test_a_rule_puts_at_risk_only_what_its_fix_could_break():
    seen, model = [], ScriptedModel(["Good cake daily", "Good bread daily"])
    criteria = ['contains "bread"', "under 5 words", "no commas", "under 900 characters"]
    outcome = iterant.iterate("Write a tagline", criteria, model=model, on_event=seen.append)
    assert [event.at_risk for event in diagnosed(seen)] == [["under 5 words"]]
    assert outcome.decisions[0].endswith("That put under 5 words at risk, which held.")


def test_the_same_cause_in_other_words_asks_the_user(project):
    attempts = [attempt([n], f"Cause: {cause}") for n, cause in enumerate(REWORDED, 1)]
    outcome = project.iterate("Fix it", *attempts, attempt([10], ""), checks=UNITTEST)
    assert (outcome.status, outcome.iterations) == ("stuck", 3)
    assert REWORDED[1] in outcome.reason
    assert iterant.resume(outcome.run, answer="Use Decimal.").verified


@pytest.mark.parametrize(
    ("values", "mark"),
    [([[1], [2], [3]], "(new)"), ([[1], [10, 1], [10, 11, 1]], "(same as #1)")],
    ids=["other causes", "one more case each time"],
)
def test_these_go_on(project, values, mark):
    attempts = [attempt(each, f"Cause: {mark} the table is short") for each in values]
    assert project.iterate("Fix it", *attempts, attempt([10], ""), checks=UNITTEST).verified


@pytest.mark.parametrize(("mark", "status"), [("", "done"), ("(same as #1)", "stuck")])
def test_under_a_check_that_shows_no_gain_only_the_worker_can_tell(project, mark, status):
    attempts = [attempt([n], f"Cause: {mark} it is too low") for n in (1, 2, 3, 10)]
    assert project.iterate("Fix it", *attempts, checks="grep -q 10 calc.py").status == status


def test_the_user_is_given_the_cause_as_it_was_first_stated(project):
    marks = enumerate(["(new)", "(same as #1)", "(same as #2)"], 1)
    attempts = [attempt([n], f"Cause: {mark} it is too low") for n, mark in marks]
    outcome = project.iterate("Fix it", *attempts, attempt([10], ""), checks=UNITTEST)
    assert "cause (it is too low)" in outcome.reason


def test_tests_that_contradict_each_other_ask_the_user_at_once(project):
    other = "import unittest, calc\nclass U(unittest.TestCase):\n"
    other += "    def test_zero(self): self.assertEqual(calc.VALUES, [0])\n"
    (project.root / "test_other.py").write_text(other)
    said = "Cause: the tests disagree\nBLOCKED: Should the first value be 0 or 10?"
    outcome = project.iterate("Fix it", f"echo '{said}'; exit", "true", checks=UNITTEST)
    assert (outcome.status, outcome.iterations) == ("needs_input", 1)
    assert outcome.reason == "Should the first value be 0 or 10?"
    assert "cause: the tests disagree" in outcome.log[0]


def judged(drafts, rulings, **options):
    judge, model = ScriptedModel(rulings), ScriptedModel(drafts)
    criteria = ["under 9 words", "names the shop's town"]
    return (
        iterant.iterate("Write a sign", criteria, model=model, judge=judge, **options),
        model,
        judge,
    )


def failed(cause, **more):
    return {"quote": "", "reason": f"As {cause}.", "passed": False, "cause": cause} | more


def test_a_judges_diagnosis_is_shown_and_goes_to_the_model():
    ruling = failed("it praises the bread alone", fix="Add Leeds.", risk=[1])
    passed, seen = {"quote": "Leeds", "reason": "It does.", "passed": True}, []
    outcome, model, _ = judged(["Rye", "Rye of Leeds"], [ruling, passed], on_event=seen.append)
    (event,) = diagnosed(seen)
    assert (event.source, event.cause) == ("judge", "it praises the bread alone")
    assert (event.fix, event.at_risk) == ("Add Leeds.", ["under 9 words"])
    assert event.cause in outcome.log[0] and event.cause in model.prompts[1]
    assert outcome.decisions == [
        "#2 followed the judge: Add Leeds. That put under 9 words at risk, which held."
    ]


@pytest.mark.parametrize(("same", "status"), [(True, "stuck"), (False, "max_iterations")])
def test_a_judge_says_whether_the_cause_is_the_one_before(same, status):
    rulings = [failed(cause, same_cause=same) for cause in [*REWORDED, "it is short"]]
    outcome, _, judge = judged(["Rye", "Oats", "Spelt", "Buns"], rulings, max_iterations=4)
    assert outcome.status == status
    assert REWORDED[0] in judge.prompts[1] and "same_cause" not in judge.prompts[0]
