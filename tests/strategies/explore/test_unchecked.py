"""A search with no criteria, in which independent paths vote."""

import pytest
from support.chat_server import ChatServer, Turn
from support.thinker import Thinker, listed, simulated

import iterant
from iterant import events
from iterant.strategies.explore.voting import gist

TASK = "What is the 40th prime number?"


def thinker(small=False, synthesise="It is 173.", **simulations):
    return Thinker(
        small,
        hypothesise=[listed("a", "b"), listed("c", "d", "e")],
        simulate=simulations,
        answer=simulations,
        synthesise=synthesise,
    )


def test_agreement_beats_confidence_and_is_not_verified():
    model = thinker(direct=simulated(179, 1.0), a=simulated(173, 0.8), b=simulated("It's 173", 0.8))
    outcome = iterant.explore(TASK, model=model)
    assert (outcome.status, outcome.verified, outcome.result) == ("done", False, "It is 173.")
    assert "agree on this answer: 173" in model.prompts[-1]
    assert "2 independent paths agreed" in outcome.decisions[0]


@pytest.mark.parametrize("synthesis", ["It is 179.", "It is 1730.", ""])
def test_a_synthesis_cannot_replace_the_agreed_answer(synthesis):
    model = thinker(synthesise=synthesis, **dict.fromkeys(["direct", "a", "b"], simulated(173)))
    assert iterant.explore(TASK, model=model).result == "173"


def test_disagreement_alone_buys_new_paths_and_no_reflection():
    first = {"direct": simulated(1), "a": simulated(2), "b": simulated(173)}
    model = thinker(**first, c=simulated(173), d=simulated(4), e=simulated(5))
    outcome = iterant.explore(TASK, model=model)
    assert (outcome.result, outcome.iterations) == ("It is 173.", 2)
    assert "reflect" not in model.steps


def test_revisions_of_one_path_do_not_count_as_agreement():
    model = thinker(direct=simulated(1, 0.2, "a slip"), x=simulated(1), y=simulated(1))
    model.replies |= {"hypothesise": listed("a"), "revise": listed("x", "y")}
    model.replies["simulate"]["a"] = simulated(2)
    outcome = iterant.explore(TASK, model=model, max_iterations=2)
    assert model.paths("simulate") == ["a", "direct", "x", "y"]
    assert "No two independent paths agreed" in outcome.decisions[-1]


def test_a_small_model_stops_at_two_that_agree():
    working = "There are 25 below 100.\nSo we get 100 + 73 = 173."
    model = Thinker(True, answer=["Counting on.\nThe answer is: 173", working])
    outcome = iterant.explore(TASK, model=model)
    assert (outcome.result, model.steps) == ("173", ["answer", "answer"])


def test_a_small_model_is_asked_for_hypotheses_once_plain_tries_have_not_agreed():
    answers = [f"Final answer: {number}" for number in (1, 2, 3, 4, 5, 6, 173, 173, 173)]
    model = Thinker(True, hypothesise=listed("a", "b", "c"), answer=answers)
    assert iterant.explore(TASK, model=model).result == "173"
    assert model.steps == [*6 * ["answer"], "hypothesise", *3 * ["answer"]]


def test_a_small_model_that_answers_in_prose_is_asked_for_hypotheses_at_once():
    essay = "a long account of the matter that no other path could well repeat"
    model = thinker(True, direct=essay, a=essay, b=essay)
    iterant.explore(TASK, model=model)
    assert model.steps == ["answer", "hypothesise", "answer", "answer", "synthesise"]


def test_an_unscored_path_is_kept_where_a_bad_one_is_revised():
    essay = "a long account of the matter that no other path could well repeat"
    model, seen = thinker(direct=simulated(essay, "high"), a=simulated(essay, 0.69)), []
    model.replies["simulate"] |= {"b": simulated(essay, 0.7), "x": simulated(essay)}
    model.replies["revise"] = listed("x")
    iterant.explore(TASK, model=model, on_event=seen.append)
    assert model.paths("reflect") == ["a"]
    assert model.paths("simulate") == ["a", "b", "direct", "x"]
    assert [e.score for e in seen if isinstance(e, events.PathScored) and e.path == "1"] == [None]


def test_a_budget_ends_the_run_on_the_best_answer_so_far():
    model = thinker(direct=simulated(173), a="words " * 900)
    outcome = iterant.explore(TASK, model=model, token_budget=500)
    assert (outcome.status, outcome.result) == ("budget", "173")


def test_a_model_that_says_nothing_is_not_done():
    model = Thinker(hypothesise="", simulate="", synthesise="")
    assert iterant.explore(TASK, model=model).status == "stuck"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("173", "The 40th prime number is **173**."),
        ("$1,200.50", "1200.5 dollars"),
        ("40", "40 primes"),
        ("18", "1. She has 16 - 7 = 9.\n2. So she makes 9 * 2 = $18 a day."),
        ("x = 5", "5"),
        ("Paris", "It is paris."),
    ],
)
def test_the_same_answer_in_other_words_agrees(one, other):
    assert gist(one, TASK) == gist(other, TASK) is not None


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("173", "-173"),
        ("173", "It is not 173"),
        ("173", "It isn't 173"),
        ("more than 5", "less than 5"),
        ("1/3", "2/3"),
        ("2, 3, 5", "2, 4, 5"),
        ("2\n3\n5", "2\n4\n5"),
        ("x = 1, y = 2", "x = 3, y = 2"),
        ("(1 + 2) * 8 = 24", "(1 + 2) * 8 = 25"),
        ("yes", "no"),
    ],
)
def test_different_answers_do_not(one, other):
    assert gist(one, TASK) != gist(other, TASK)


def test_a_small_models_reply_that_was_cut_off_is_not_taken_for_prose():
    replies = [Turn("First we count, and", finish_reason="length"), *2 * ["Final answer: 173"]]
    with ChatServer(replies) as server:
        outcome = iterant.explore(TASK, model="openai:tiny-1b", base_url=server.url)
    assert (outcome.result, outcome.usage.calls) == ("173", 3)
