from itertools import count

import pytest
from support.goals import Agent, audited, claim, look, looks, pursue

import iterant
from iterant.testing import tool_call

SAME, OTHER, THIRD = looks(3)


def fetch(name: str) -> str:
    raise ValueError(f"the archive has no entry called {name}")


@pytest.mark.parametrize(
    ("turns", "words", "warned", "ended"),
    [
        ([[f"Try number {n}.", SAME] for n in range(9)], "same result from the same action", 3, 5),
        ([SAME, OTHER] * 5, "the same 2 actions", 4, 6),
        ([SAME, OTHER, THIRD] * 3, "the same 3 actions", 6, 8),
        ([[SAME, OTHER], [OTHER, SAME]] * 5, "same result from the same action", 3, 5),
        ([tool_call("fetch", name=f"n{n}") for n in range(9)], "the same error", 3, 5),
        ([f"Thought number {n}." for n in range(9)], "took no action", 3, 5),
        ([claim(0.1, f"Guess {n}") for n in range(9)], "the same error", 3, 7),
    ],
)
def test_told_once_and_then_stuck(turns, words, warned, ended):
    model = Agent(*turns)
    outcome, heard = pursue(model, tools=[look, fetch])
    assert (outcome.status, outcome.iterations) == ("stuck", ended)
    assert words in outcome.reason
    assert ["You are stuck" in prompt for prompt in model.asked("act")].index(True) == warned
    assert (outcome.threshold, outcome.threshold_lowered) == (0.64, True)
    assert (len(heard.of("ThresholdLowered")), len(model.asked("plan"))) == (1, 2)


def test_circles_that_are_far_apart_do_not_add_up():
    model = Agent(*[SAME, SAME, SAME, *looks(12)[1:]] * 3, claim(0.6), claim(0.64))
    outcome, _ = pursue(model, max_iterations=50)
    assert (outcome.status, outcome.iterations, len(model.asked("plan"))) == ("done", 44, 4)


def test_a_poll_whose_result_changes_is_not_stuck():
    percent = count(10, 10)

    def poll() -> str:
        return f"{next(percent)}% done"

    outcome, _ = pursue(Agent(*[tool_call("poll")] * 9, claim()), tools=[poll])
    assert (outcome.status, outcome.threshold) == ("done", 0.8)


def test_the_same_command_is_not_stuck_while_the_checks_gain(tmp_path):
    (tmp_path / "log").touch()
    checks = [f"test $(wc -l < log) -ge {lines}" for lines in (1, 2, 3, 4)]
    model = Agent(*[tool_call("shell", command="echo x >> log")] * 4, claim())
    outcome, _ = pursue(model, dir=tmp_path, checks=checks, allow_edit=["log"])
    assert (outcome.verified, outcome.threshold) == (True, 0.8)


@pytest.mark.parametrize(("confidence", "marked"), [(0.64, True), (0.8, False)])
def test_a_completion_that_needed_the_lower_threshold_is_marked(confidence, marked, iterant_home):
    plans = [{"tasks": ["Look"]}, {"tasks": ["Guess"]}]
    model = Agent(SAME, SAME, SAME, claim(0.63), claim(confidence), plans=plans)
    outcome, _ = pursue(model)
    assert (outcome.status, outcome.iterations) == ("done", 5)
    assert "[active] Guess" in model.asked("act")[3]
    assert ("only because" in outcome.decisions[-1]) == marked
    lowered, rejected, accepted, _ = audited(iterant_home)
    assert (lowered["event"], lowered["before"], lowered["after"]) == (
        "threshold_lowered",
        0.8,
        0.64,
    )
    assert (rejected["lowered"], accepted["lowered"]) == (False, marked)


def test_a_lower_threshold_does_not_lower_the_checks():
    model = Agent(SAME, SAME, SAME, claim(1, "six"))
    assert pursue(model, criteria=['contains "7"'], max_iterations=4)[0].status == "max_iterations"


def test_a_stuck_run_resumes_and_is_not_lowered_again():
    pursue(Agent(*[SAME] * 5))
    model = Agent(SAME, SAME, SAME, claim(0.6), claim(0.64))
    outcome = iterant.resume("last", model=model, tools=[look], answer="Try the attic")
    assert (outcome.status, outcome.iterations, outcome.threshold) == ("done", 10, 0.64)
    assert "Try the attic" in model.prompts[0]


def test_a_stronger_model_takes_over():
    strong = Agent(claim())
    outcome, _ = pursue(Agent(*[SAME] * 5), escalate=strong)
    assert (outcome.status, strong.steps) == ("done", ["plan", "act"])
