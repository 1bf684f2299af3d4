"""A search whose answers are scored by criteria."""

import itertools
import threading

import pytest
from support.chat_server import ChatServer, Turn
from support.thinker import Thinker, listed, simulated, step_of

import iterant
from iterant import events

TASK = "Which number is it?"


def is_seven(text):
    return text == "7", f"{text} is not it"


def answers(**by_path):
    return {path: f"Some working.\nFinal answer: {answer}" for path, answer in by_path.items()}


def endless(prefix="path"):
    numbers = itertools.count()
    return lambda _: listed(*(f"{prefix} {next(numbers)}" for _ in range(9)))


def test_a_plain_answer_that_passes_costs_one_call():
    model = Thinker(answer=answers(direct=7))
    outcome = iterant.explore(TASK, [is_seven], model=model)
    assert (outcome.status, outcome.verified, outcome.result) == ("done", True, "7")
    assert model.steps == ["answer"]


def test_the_check_decides_and_no_synthesis_follows():
    replies = {"direct": simulated(1, 1.0), "a": simulated(2, 1.0), "b": simulated(7, 0.0)}
    model = Thinker(hypothesise=listed("a", "b"), answer=replies)
    outcome = iterant.explore(TASK, [is_seven], model=model)
    assert (outcome.verified, outcome.result, outcome.iterations) == (True, "7", 1)
    assert "synthesise" not in model.steps


def test_a_failure_is_reflected_on_and_revised():
    model, seen = (
        Thinker(
            hypothesise=listed("a", "b"),
            answer=answers(direct=1, a=2, b=2, direct2=3, a2=7, direct3=4),
            revise=lambda path: listed(f"{path}2", f"{path}3"),
        ),
        [],
    )
    outcome = iterant.explore(TASK, [is_seven], model=model, on_event=seen.append)
    assert (outcome.verified, outcome.iterations) == (True, 2)
    assert model.paths("reflect") == ["a", "direct"]
    assert any("2 is not it" in prompt for prompt in model.asked("reflect"))
    assert all("Be more careful." in prompt for prompt in model.asked("revise"))
    assert all(f"Task: {TASK}" in prompt for prompt in model.prompts)
    parents = {e.path: e.parent for e in seen if isinstance(e, events.PathProposed)}
    assert (parents["2"], parents["2.1"]) == (None, "2")
    dropped = {e.path: e.reason for e in seen if isinstance(e, events.PathDropped)}
    assert dropped == {"3": "the same answer as path 2", "2.2": "not selected"}


def test_a_rounds_paths_are_simulated_at_once():
    together = threading.Barrier(3, timeout=60)

    def answer(path):
        if path != "direct":
            together.wait()
        return "7" if path == "c" else "1"

    model = Thinker(hypothesise=listed(*"abc"), answer=answer)
    assert iterant.explore(TASK, [is_seven], model=model, max_paths=4).verified


def test_a_budget_stops_at_the_first_pass():
    model = Thinker(hypothesise=listed("a", "b"), answer=answers(direct=1, a=7))
    assert iterant.explore(TASK, [is_seven], model=model, token_budget=9000).verified
    assert model.paths("answer") == ["a", "direct"]


def test_a_small_model_tries_again_before_it_searches():
    model = Thinker(True, answer=["Final answer: 1", "Final answer: 7"])
    assert iterant.explore(TASK, [is_seven], model=model).verified
    assert model.paths("answer") == ["direct", "direct"]


def test_a_small_model_reflects_only_on_its_nearest_miss():
    far = Thinker(True, hypothesise=endless(), answer="Final answer: 1")
    iterant.explore(TASK, [is_seven], model=far, max_iterations=3)
    assert set(far.steps) == {"answer", "hypothesise"}
    near = Thinker(
        True,
        hypothesise=[listed("a", "b"), listed("c")],
        answer=answers(direct="x", a=8, b=9, a2=7),
        revise=listed("a2"),
    )
    assert iterant.explore(TASK, [is_seven, lambda text: text.isdigit()], model=near).verified
    assert near.paths("reflect") == ["a"]


@pytest.mark.parametrize(("loops", "width"), [(1, 1), (1, 3), (2, 3), (4, 2), (5, 3)])
@pytest.mark.parametrize("checked", [True, False])
def test_the_worst_case_meets_the_documented_formula(loops, width, checked):
    """Every path fails in its own way and no revision is new, so each round makes every call."""
    numbers = itertools.count(100)

    def wrong(_):
        return simulated(next(numbers), 0.1, "it slipped")

    model = Thinker(hypothesise=endless(), revise="", simulate=wrong, answer=wrong)
    criteria = [is_seven] if checked else None
    iterant.explore(TASK, criteria, model=model, max_iterations=loops, max_paths=width)
    most = loops * (3 * width + 1) - 2 * width + 1
    unasked = checked + (width == 1)  # the synthesis, and the first hypotheses
    assert len(model.prompts) == most - unasked


def test_it_ends_on_its_best_answer_and_resumes():
    criteria = [is_seven, lambda text: text.isdigit()]
    model = Thinker(hypothesise=listed("a", "b"), answer=answers(direct="x", a=8, b="y"))
    outcome = iterant.explore(TASK, criteria, model=model, max_iterations=1)
    assert (outcome.status, outcome.verified, outcome.result) == ("max_iterations", False, "8")
    later = Thinker(revise=lambda path: listed(f"{path}2"), answer="Final answer: 7")
    assert iterant.resume(outcome.run, criteria, model=later, max_iterations=2).verified
    assert later.paths("answer") == ["a2", "b2", "direct2"]


def test_a_model_with_nothing_new_is_stuck_until_guided():
    model = Thinker(hypothesise=listed("a", "A.", "**a**"), revise=listed("a"), answer="1")
    outcome = iterant.explore(TASK, [is_seven], model=model)
    assert (outcome.status, model.paths("answer")) == ("stuck", ["a", "direct"])
    guided = Thinker(hypothesise=listed("b"), answer="7")
    assert iterant.resume(outcome.run, [is_seven], model=guided, answer="Try odd ones").verified
    assert all("Try odd ones" in prompt for prompt in guided.prompts)


def test_a_stronger_model_takes_over():
    weak = Thinker(hypothesise=endless(), revise=endless("again"), answer="1")
    strong = Thinker(hypothesise=endless("new"), revise=endless("better"), answer="7")
    outcome = iterant.explore(TASK, [is_seven], model=weak, escalate=strong)
    assert (outcome.verified, outcome.iterations) == (True, 4)


def test_a_resume_in_another_order_keeps_each_verdict_with_its_answer():
    replies = answers(direct=1, a=2) | {"b": ConnectionError("down")}
    model = Thinker(hypothesise=listed("a", "b"), answer=replies)
    outcome = iterant.explore(TASK, [is_seven], model=model, token_budget=9000)
    assert outcome.status == "error"
    later = Thinker(answer=answers(b=7))
    resumed = iterant.resume(outcome.run, [is_seven], model=later)
    assert (resumed.result, resumed.verified, later.paths("answer")) == ("7", True, ["b"])


def test_criteria_added_on_resume_are_applied_to_the_paths_so_far():
    model = Thinker(hypothesise=[listed("a", "b"), ConnectionError("down")])
    model.replies["simulate"] = {"direct": simulated(1), "a": simulated(2), "b": simulated(3)}
    outcome = iterant.explore(TASK, model=model)
    assert outcome.status == "error"
    later = Thinker(answer=answers(direct=1, a=2, b=7))
    assert iterant.resume(outcome.run, ['contains "7"'], model=later).verified


def test_an_answer_that_was_cut_off_does_not_pass():
    with ChatServer(lambda _: Turn("Final answer: 7", finish_reason="length")) as server:
        outcome = iterant.explore(
            TASK, [is_seven], model="openai:x", base_url=server.url, max_iterations=1
        )
    assert outcome.status == "max_iterations"


def test_a_schema_is_shown_and_its_data_returned():
    schema = {"type": "object", "properties": {"n": {"const": 7}}, "required": ["n"]}
    model = Thinker(answer='```json\n{"n": 7}\n```')
    outcome = iterant.explore(TASK, schema=schema, model=model)
    assert outcome.data == {"n": 7} and '"const": 7' in model.prompts[0]


def test_a_small_models_paths_have_their_own_seeds_and_warm_retries_and_hypotheses():
    def reply(body):
        return listed("a", "b") if step_of(body["messages"][-1]["content"]) != "answer" else "1"

    with ChatServer(reply) as server:
        options = {"model": "openai:tiny-1b", "base_url": server.url, "seed": 1}
        iterant.explore(TASK, [is_seven], max_iterations=3, max_paths=2, **options)
    assert len({body["seed"] for body in server.requests}) == 7
    warmth = [body.get("temperature") for body in server.requests]
    assert warmth == [None, 0.7, 0.7, 0.7, 0.8, None, None]
