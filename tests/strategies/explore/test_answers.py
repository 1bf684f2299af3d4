"""The result is a whole answer, and one answer in different words is agreement."""

import pytest
from support.thinker import Thinker, listed, simulated

import iterant
from iterant import events
from iterant.strategies.explore.comparing import differ

TASK = "Prove that the square root of 2 is irrational."
PROOF = "Let it be p/q in lowest terms. Then p² = 2q², so p is even, and then so is q."
WORDINGS = {
    "direct": "Proved by contradiction",
    "a": "√2 is irrational",
    "b": "No such fraction exists",
    "c": "True",
    "d": "It cannot be written as a ratio of two whole numbers with no common factor",
    "e": "QED",
}


def thinker(outcomes, *later, synthesise=PROOF):
    simulations = {
        path: f"Working of {path}.\n\n{simulated(outcome, 0.99)}"
        for path, outcome in outcomes.items()
    }
    first = listed(*"abcde")
    return Thinker(hypothesise=[first, *later], simulate=simulations, synthesise=synthesise)


def test_the_synthesis_reads_the_working_and_is_the_result():
    model = thinker(dict.fromkeys(["direct", "a", "b"], "Proved by contradiction"))
    model.replies["simulate"]["b"] = "Result: p is even.\n" + simulated("Proved", 0.9, "q is vague")
    outcome = iterant.explore(TASK, model=model)
    assert outcome.result == PROOF
    for shown in ("Working of direct.", "Working of a.", "Result: p is even.", "q is vague"):
        assert shown in model.asked("synthesise")[0]


def test_a_proof_need_not_repeat_the_verdict_or_lose_a_line_to_the_comparison():
    model = thinker(WORDINGS, synthesise=f"Same:\n{PROOF}")
    model.replies["simulate"] |= {"direct": f"So it is true.\n{simulated('True')}"}
    model.replies["simulate"] |= {"a": model.replies["simulate"]["direct"]}
    assert iterant.explore(TASK, model=model, max_iterations=1).result == f"Same:\n{PROOF}"


@pytest.mark.parametrize("synthesis", ["", "Lyon", "All things considered " * 9 + "it is Lyon."])
def test_with_no_synthesis_that_stands_the_result_is_a_paths_working(synthesis):
    working = "The government sits in Paris."
    model = Thinker(
        hypothesise=listed("a"), simulate=f"{working}\n{simulated('Paris')}", synthesise=synthesis
    )
    assert iterant.explore("Which is the capital?", model=model).result == f"{working}\n\nParis"


def test_six_wordings_agree_in_the_first_round():
    model, seen = thinker(WORDINGS, "**Same:** A1, A2, A3, A4, A5 and A6\n\n1. f"), []
    outcome = iterant.explore(TASK, model=model, max_paths=6, on_event=seen.append)
    assert (outcome.result, outcome.iterations) == (PROOF, 1)
    assert model.steps == ["hypothesise", *6 * ["simulate"], "hypothesise", "synthesise"]
    assert "A3. No such fraction exists" in model.asked("hypothesise")[1]
    assert min(e.score for e in seen if isinstance(e, events.PathScored)) == 0.99
    assert outcome.decisions == ["6 independent paths agreed on the answer; nothing checked it."]


def test_after_the_last_round_the_synthesis_compares_them():
    model = thinker(WORDINGS, synthesise=f"Same: A1, A2, A3\n\n{PROOF}")
    outcome = iterant.explore(TASK, model=model, max_iterations=1)
    assert (outcome.result, outcome.usage.calls) == (PROOF, 5)
    assert "3 independent paths agreed" in outcome.decisions[0] and "0.49" not in outcome.log[0]


@pytest.mark.parametrize("said", ["", "Same: A1, A2, A3\n", "Same: A2, A9\n", "Same: none\n"])
def test_answers_that_differ_stay_rivals_and_cost_no_more_calls(said):
    first = {"direct": "It is prime", "a": "It is not prime", "b": "Unknown"}
    model = thinker(first | dict.fromkeys("xyz", "It is not prime"), said + listed(*"xyz"))
    outcome = iterant.explore("Is 91 prime?", model=model)
    assert model.steps == [*2 * ["hypothesise", *3 * ["simulate"]], "synthesise"]
    assert "4 independent paths agreed on the answer, against 2 other" in outcome.decisions[-1]


def test_the_questions_own_words_can_tell_answers_apart():
    model = thinker({"direct": "Use Redis", "a": "Use Postgres", "b": "Use it"})
    outcome = iterant.explore("Redis or Postgres?", model=model, max_iterations=1)
    assert "against 1 other answer" in outcome.decisions[-1]


def test_hypotheses_that_came_early_outlast_a_resume():
    model = thinker(WORDINGS | {"x": "True"}, listed("x"))
    working, model.replies["simulate"]["x"] = model.replies["simulate"]["x"], OSError("down")
    assert iterant.explore(TASK, model=model, max_iterations=2).status == "error"
    model = Thinker(simulate=working, synthesise=PROOF)
    assert iterant.resume("last", model=model).result == PROOF
    assert model.steps == ["simulate", "synthesise"]


@pytest.mark.parametrize(
    ("one", "other", "differs"),
    [
        ("about 12 days", "roughly 13 days", True),
        ("2", "3", True),
        ("-4", "4", True),
        ("1/3", "2/3", True),
        ("yes", "No.", True),
        ("true", "false", True),
        ("It converges", "It never converges", True),
        ("It is safe", "It isn't safe", True),
        ("1/2", "a 50% chance", False),
        ("1,200", "1200.0 m", False),
        ("√2 is irrational", "No solution exists modulo 3", False),
    ],
)
def test_what_no_model_can_call_the_same(one, other, differs):
    assert differ(one, other, TASK) == differ(other, one, TASK) == differs
