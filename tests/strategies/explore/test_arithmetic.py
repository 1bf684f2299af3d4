"""A small model's sums are done again, where they can be read in only one way."""

import pytest

import iterant
from iterant import events
from iterant.testing import ScriptedModel


def explore(working, answer, task="How many?", small=True, **options):
    model, seen = ScriptedModel(lambda _: f"{working}\nFinal answer: {answer}", small=small), []
    outcome = iterant.explore(task, model=model, on_event=seen.append, **options)
    return outcome, [event.text for event in seen if isinstance(event, events.Notice)]


@pytest.mark.parametrize(
    ("working", "said", "right"),
    [
        ("12 + 30 = 52", "52", "42"),
        ("Cost = $204 + $160 + $330\nCost = $794", "It costs $794.", "It costs $694."),
        ("3 boxes × 14 eggs/box = 52 eggs\nThen 52 - 2 = 50 are left.", "50", "40"),
        ("n = 2 * 3 + 4 = 6 + 4 = 11", "11", "10"),
        ("So 15% of $1,200 = $190", "190", "180"),
        ("A total of (8 + 4) / 5 = 2.8", "2.8", "2.4"),
        ("$\\frac{3}{4} \\times 20 = 16$", "16", "15"),
    ],
)
def test_a_slip_is_carried_through_to_the_answer(working, said, right):
    outcome, notices = explore(working, said)
    assert outcome.result == right
    assert notices[0].startswith("Fixed without the model") and ", not " in notices[0]


@pytest.mark.parametrize(
    ("working", "said"),
    [
        ("10 / 3 = 3.33", "3.33"),
        ("10 / 3 = 4 buses", "4"),
        ("17 / 5 = 2 remainder 7", "2"),
        ("x + 3 + 4 = 10", "10"),
        ("2x + 3 = 11", "11"),
        ("2^3 + 1 = 9", "9"),
        ("2 hours + 30 minutes = 150 minutes", "150"),
        ("4 * 50 cents = $2", "2"),
        ("20 / 80 = 25%", "25%"),
        ("80 + 5% = 84", "84"),
        ("Half of 10 + 4 = 7", "7"),
        ("1 1/2 + 2 = 3.5", "3.5"),
        ("Working mod 12, 7 + 8 = 3", "3"),
        ("3:30 + 2 = 5:30", "5"),
        ("1 / 0 = 9", "9"),
        pytest.param(500 * "9 * 9 = 9\n", "9", id="squared again and again"),
        pytest.param(900 * "99999999 * " + "9 = 9", "9", id="a long product"),
        ("12 + 30 = 52, which is not needed.", "7"),
    ],
)
def test_what_may_be_right_is_left_alone(working, said):
    outcome, notices = explore(working, said)
    assert (outcome.result, notices) == (said, [])


def test_a_number_that_the_task_gives_is_not_taken_for_a_wrong_result():
    outcome, _ = explore("12 + 30 = 52\n52 * 2 = 104", "104", task="Two years of 52 weeks?")
    assert outcome.result == "104"


def test_the_corrected_answer_is_the_one_that_is_checked():
    outcome, _ = explore("12 + 30 = 52", "52", criteria=['is exactly "42"'])
    assert (outcome.verified, outcome.usage.calls) == (True, 1)


def test_it_can_be_switched_off():
    assert explore("12 + 30 = 52", "52", exact_fixes=False)[0].result == "52"
