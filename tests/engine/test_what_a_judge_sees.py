"""A judge sees what it needs, once."""

import pytest
from support.trees import write

import iterant
from iterant import events
from iterant.testing import ScriptedModel, tool_call

TEXT = "Warm loaves, baked daily."
THREE = ["has a warm tone", "names a product", "suits a shop sign"]
BIG = "".join(f"def step_{n}():\n    return {n}\n\n\n" for n in range(3000))
EDIT = [tool_call("edit_file", path="big.py", old="return 1500\n", new="return -1500\n"), "Done."]
UNSURE = {"reason": "No price list was shown.", "passed": None}


def passed(quote="Warm loaves", **more):
    return {"quote": quote, "reason": "so it is", "passed": True, **more}


def failed(**more):
    return {"reason": "it is not", "passed": False, **more}


def judged(criteria, *rulings, work=(TEXT,), task="Write a tagline", **options):
    judge, options = ScriptedModel(rulings), {"max_iterations": 1} | options
    model = ScriptedModel(work)
    return iterant.iterate(task, criteria, model=model, judge=judge, **options), judge.prompts


def results(outcome):
    return [criterion.passed for criterion in outcome.criteria]


def test_all_criteria_go_in_one_request():
    rulings = [failed(criterion=3), passed(criterion=1), passed(criterion=2), failed(criterion=9)]
    outcome, prompts = judged(THREE, {"rulings": rulings})
    assert (results(outcome), len(prompts)) == ([True, True, False], 1)


@pytest.mark.parametrize(
    "second", [[], [passed("cosy", criterion=2)]], ids=["left out", "invented"]
)
def test_only_what_a_reply_does_not_settle_is_asked_again(second):
    first = {"rulings": [passed(criterion=1), *second, passed(criterion=3)]}
    outcome, prompts = judged(THREE, first, failed())
    assert results(outcome) == [True, False, True]
    assert prompts[1].count("Criterion:") == 1 and prompts[1].endswith(THREE[1])


def test_a_script_of_one_ruling_for_each_criterion_is_read_in_order():
    outcome, prompts = judged(THREE, passed(), passed("cosy"), failed(), passed())
    assert (results(outcome), len(prompts)) == ([True, False, True], 4)


@pytest.mark.parametrize("small", [False, True])
def test_a_function_and_a_small_model_are_shown_one_criterion_at_a_time(small):
    def by_name(prompt):
        return {"quote": "Warm", "reason": "so", "passed": "product" not in prompt}

    script = [by_name(each) for each in THREE] if small else by_name
    judge = ScriptedModel(script, small=small)
    model = ScriptedModel([TEXT])
    outcome = iterant.iterate("Write a tagline", THREE, model=model, judge=judge, max_iterations=1)
    assert results(outcome) == [True, False, True]
    assert [prompt.count("Criterion:") for prompt in judge.prompts] == [1, 1, 1]


@pytest.mark.parametrize(
    ("criterion", "ruling"),
    [("no jargon", passed("")), ("ohne Fachwörter", passed("", absence=True))],
)
def test_an_absence_needs_no_quote(criterion, ruling):
    outcome, prompts = judged([criterion], ruling)
    assert (outcome.status, len(prompts)) == ("done", 1)


def test_an_absence_does_not_excuse_an_invented_quote():
    invented = passed("cosy and kind", absence=True)
    assert results(judged(["no jargon"], invented, invented)[0]) == [False]


def test_the_files_that_the_task_and_criteria_name_are_shown_but_are_not_the_work(tmp_path):
    files = {"commits.txt": "add rye", "docs/style.md": "be brief", "other.txt": "not named"}
    write(tmp_path, files | {".gitignore": "token.txt\n", "token.txt": "hunter2"})
    outcome, prompts = judged(
        ["follows style.md and token.txt"],
        passed("add rye"),
        passed(),
        task="Write release notes from commits.txt.",
        dir=tmp_path,
    )
    assert "add rye" in prompts[0] and "be brief" in prompts[0]
    assert "not named" not in prompts[0] and "hunter2" not in prompts[0]
    assert (outcome.status, len(prompts)) == ("done", 2)


def test_an_edit_is_shown_as_a_diff_and_idle_attempts_are_not_judged(tmp_path):
    write(tmp_path, {"big.py": BIG})
    work = [*EDIT, "It is right as it is.", "I still think so."]
    options = {"task": "Fix big.py", "dir": tmp_path, "work": work, "max_iterations": 3}
    outcome, prompts = judged(["keeps the style"], failed(), **options)
    assert (outcome.iterations, len(prompts)) == (3, 1)
    assert "-    return 1500\n+    return -1500" in prompts[0] and "step_1497" in prompts[0]
    assert len(prompts[0]) < 3000


def test_a_text_that_comes_back_is_not_judged_again():
    work = [TEXT, "Cold buns.", TEXT]
    outcome, prompts = judged(THREE[:1], failed(), failed(), work=work, max_iterations=3)
    assert (outcome.status, outcome.iterations, len(prompts)) == ("max_iterations", 3, 2)


def test_a_judge_is_shown_what_it_asks_for_from_the_snapshot_alone(tmp_path):
    files = {"big.py": BIG, "lib/rules.py": "SIGN = -1", ".gitignore": ".env\n", ".env": "hunter2"}
    write(tmp_path / "work", files)
    write(tmp_path, {"outside.txt": "far away"})
    needs = ["big.py", "rules.py", ".env", "../outside.txt", "the worker's message"]
    options = {"task": "Fix big.py", "dir": tmp_path / "work", "work": [EDIT[0], "I negated it."]}
    outcome, prompts = judged(THREE[:1], UNSURE | {"needs": needs}, passed("step_9()"), **options)
    assert outcome.status == "done"
    for asked_for in ("step_9()", "SIGN = -1", "I negated it."):
        assert asked_for in prompts[1] and asked_for not in prompts[0]
    assert "hunter2" not in prompts[1] and "far away" not in prompts[1]


def test_a_judge_that_cannot_tell_asks_the_user_and_the_work_stays(tmp_path):
    write(tmp_path, {"big.py": BIG})
    options = {"task": "Fix big.py", "dir": tmp_path, "work": EDIT, "max_iterations": 5}
    outcome, _ = judged(["matches the price list"], UNSURE, **options)
    assert (outcome.status, outcome.changed_files) == ("needs_input", ["big.py"])
    assert "No price list was shown" in outcome.reason and results(outcome) == [False]
    judge = ScriptedModel([passed("return -1500")])
    again = iterant.resume(outcome.run, answer="It is -1500", model=ScriptedModel([]), judge=judge)
    assert (again.status, again.iterations) == ("done", 1)
    assert "It is -1500" in judge.prompts[0] and "-1500" in (tmp_path / "big.py").read_text()


def test_the_worker_is_not_blamed_for_what_the_judge_could_not_tell():
    model, judge = ScriptedModel(["Cold buns.", TEXT]), ScriptedModel([UNSURE, passed()])
    criteria = ["matches the price list", 'contains "loaves"']
    outcome = iterant.iterate("Write a tagline", criteria, model=model, judge=judge)
    assert outcome.status == "done" and "could not tell" not in model.prompts[1]


def test_a_draft_that_a_limit_stops_before_the_judge_is_handed_back_with_its_rules_tried():
    criteria = [THREE[0], "under 9 words"]
    model, judge = ScriptedModel([TEXT]), ScriptedModel([passed()])
    outcome = iterant.iterate(
        "Write a tagline", criteria, model=model, judge=judge, token_budget=150
    )
    assert (outcome.status, outcome.result, results(outcome)) == ("budget", TEXT, [False, True])
    again = iterant.resume(outcome.run, model=model, judge=judge, token_budget=9000)
    assert (again.status, again.result, len(model.prompts)) == ("done", TEXT, 1)


def test_an_unjudged_draft_does_not_replace_a_better_one():
    work, criteria = [TEXT, "Cold buns."], [THREE[0], "under 3 words"]
    outcome, _ = judged(
        [*criteria, 'contains "loaves"'], passed(), OSError("down"), work=work, max_iterations=2
    )
    assert (outcome.status, outcome.result) == ("error", TEXT)


def test_rulings_that_came_together_outlast_an_outage():
    first = {"rulings": [passed(criterion=1), passed(criterion=3)]}
    outcome, _ = judged(THREE, first, OSError("down"))
    judge = ScriptedModel([passed()])
    assert iterant.resume(outcome.run, model=ScriptedModel([]), judge=judge).status == "done"


def test_a_holdout_is_not_named_to_the_judge(tmp_path):
    options = {"checks": "true", "holdout": "test -d /hidden_place", "dir": tmp_path}
    work = [tool_call("write_file", path="a.txt", content=TEXT), "Done."]
    _, (prompt,) = judged(THREE[:1], passed(), work=work, **options)
    assert "true" in prompt.partition("other criteria:")[2] and "hidden" not in prompt


def test_the_judges_diagnosis_is_passed_on():
    seen = []
    ruling = failed(cause="It lists facts.", fix="Speak to the reader.", risk=[1, 2])
    rulings, criteria = [ruling, passed()], [THREE[0], "under 9 words", "no digits"]
    judged(criteria, *rulings, work=["Loaves.", TEXT], max_iterations=2, on_event=seen.append)
    (said,) = [event for event in seen if isinstance(event, events.Diagnosed)]
    assert said.fix == "Speak to the reader."
