"""A worker on files may stop and ask."""

import shlex

import pytest
from support.agents import Project, warnings
from support.command import run_iterant

import iterant
from iterant.testing import ScriptedModel
from iterant.workers.statements import NO_QUESTION, question

CHECK = "grep -qx 2 n.txt"
ASK = "echo 'BLOCKED: Which number?'; exit"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, {"n.txt": "0\n"})


@pytest.mark.parametrize(
    ("message", "asked"),
    [
        ("I looked.\nBLOCKED: no API key", "no API key"),
        ("**BLOCKED:** Which one?", "Which one?"),
        ("**BLOCKED**: Which one?", "Which one?"),
        ("**BLOCKED: Which one?**", "Which one?"),
        ("Notes:\n- a\n- `BLOCKED: Which one?`", "Which one?"),
        ("2. BLOCKED: Which *one*", "Which *one*"),
        ("## 🛑 BLOCKED:\r\n\r\nWhich one?\r\n", "Which one?"),
        ("BLOCKED: Which?\n\n1. this\n2. that\nRisk: none", "Which?\n\n1. this\n2. that"),
        ("BLOCKED: none of the mirrors answer", "none of the mirrors answer"),
        ("BLOCKED: A?\nBLOCKED: B?\nBLOCKED: A?", "A?\nB?"),
        ("BLOCKED:", NO_QUESTION),
        ("BLOCKED: none\nAll done.", None),
        ("**BLOCKED:** N/A", None),
        ("BLOCKED: Nothing, it works.", None),
        ("BLOCKED: -", None),
        ("I was never BLOCKED: it works.", None),
        ("Blocked: 0, passed: 3", None),
        ("UNBLOCKED: the port", None),
        ("It prints:\n```\nBLOCKED: port 80\n```", None),
        ("- It prints:\n  ~~~\n  BLOCKED: port 80\n  ~~~", None),
        ("It prints:\n\n    BLOCKED: port 80", None),
        ("The ticket says:\n> BLOCKED: on legal", None),
        ("+BLOCKED: int = 3", None),
    ],
)
def test_reading_the_line(message, asked):
    assert question(message) == asked


def test_the_attempt_is_kept_and_the_answer_reaches_the_next_even_past_the_limit(project):
    first = project.iterate(
        "Set it", f"echo 1 > n.txt; {ASK}", "echo 2 > n.txt", checks=CHECK, max_iterations=1
    )
    assert (first.status, first.reason, first.verified) == ("needs_input", "Which number?", False)
    assert (first.iterations, project.text("n.txt")) == (1, "1\n")
    assert '"BLOCKED:"' in project.prompt(1)
    ran = run_iterant("resume", first.run, "--answer", "Two.", "--json", cwd=project.root)
    assert (ran.code, ran.json["verified"], ran.json["max_iterations"]) == (0, True, 2)
    assert "stopped to ask: Which number?\nGuidance from the user: Two." in project.prompt(2)


def test_a_worse_attempt_is_rolled_back_and_no_answer_is_said_to_be_none(project):
    checks = [CHECK, "test -f n.txt"]
    first = project.iterate("Set it", f"rm n.txt; {ASK}", ASK, "echo 2 > n.txt", checks=checks)
    assert (first.status, project.text("n.txt")) == ("needs_input", "0\n")
    assert iterant.resume(first.run).status == "needs_input"
    assert iterant.resume(first.run, answer="Two.").verified
    assert "Which number?\nThe user gave no answer" in project.prompt(2)
    assert "#2 stopped to ask: Which number?\nGuidance from the user: Two." in project.prompt(3)


@pytest.mark.parametrize("work", ["true", "echo 1 > n.txt"])
def test_checks_that_passed_all_along_do_not_show_the_work_done(project, work):
    attempts = f"{work}; {ASK}", "rm n.txt", "echo 2 > n.txt"
    first = project.iterate("Add a feature", *attempts, checks="test -f n.txt", max_iterations=3)
    assert first.status == "needs_input"
    second = iterant.resume(first.run, answer="Two.")
    assert (second.verified, second.iterations, project.text("n.txt")) == (True, 3, "2\n")


def test_work_that_is_shown_to_be_done_is_done_with_a_warning(project):
    outcome = project.iterate("Set it", f"echo 2 > n.txt; {ASK}", checks=CHECK)
    assert outcome.verified
    assert "Which number?" in warnings(outcome)["blocked"]


def test_an_echo_of_the_prompt_or_of_a_check_is_no_question(project):
    check = f"echo 'BLOCKED: port 80'; echo 'see above'; {CHECK}"
    echo = f"cat {project.outside}/prompt$ITERANT_ITERATION; sh -c {shlex.quote(check)}"
    task = "Set it. The ticket says:\nBLOCKED: on legal"
    outcome = project.iterate(task, ASK, echo, echo, "echo 2 > n.txt", checks=check)
    outcome = iterant.resume(outcome.run, answer="Legal said:\nBLOCKED: until May")
    assert (outcome.verified, outcome.iterations, outcome.warnings) == (True, 4, [])


def test_a_model_may_ask_and_the_code_in_its_question_is_not_written(project):
    model = ScriptedModel(["BLOCKED: Is this right?\n```\n2\n```"])
    outcome = iterant.iterate("Fix n.txt", checks=CHECK, model=model, dir=project.root)
    assert (outcome.status, outcome.reason) == ("needs_input", "Is this right?\n```\n2\n```")
    assert project.text("n.txt") == "0\n"


def test_in_a_text_it_is_only_text():
    model = ScriptedModel(["BLOCKED: the road", "BLOCKED: the bridge"])
    outcome = iterant.iterate('Write a road sign | contains "bridge"', model=model)
    assert (outcome.status, outcome.result) == ("done", "BLOCKED: the bridge")
