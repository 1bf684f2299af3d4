import pytest

import iterant
from iterant import events
from iterant.testing import ScriptedModel

INFERRED = {"criteria": ["under 8 words", "no commas", 'contains "bread"']}


def texts(outcome):
    return [result.text for result in outcome.criteria]


def test_vague_words_become_concrete_ones_before_the_loop():
    seen = []
    model = ScriptedModel([{"criteria": ["no emoji", "under 20 words"]}, "Dear all"])
    outcome = iterant.iterate(
        "Write a note | looks professional", model=model, on_event=seen.append
    )
    assert texts(outcome) == ["no emoji", "under 20 words"]
    kinds = [type(event) for event in seen]
    stated = seen[kinds.index(events.CriteriaStated)]
    assert {criterion.origin for criterion in stated.criteria} == {"looks professional"}
    assert kinds.index(events.CriteriaStated) < kinds.index(events.IterationStarted)


@pytest.mark.parametrize(
    ("words", "vague"),
    [
        ("it should work", True),
        ("handles errors properly", True),
        ("is well written", True),
        ("mentions her best work", False),
        ("has a friendly tone", False),
        ("works for an empty list", False),
    ],
)
def test_which_words_are_vague(words, vague):
    model = ScriptedModel([])
    iterant.iterate("Task", words, model=model)
    assert ("too vague" in model.prompts[0]) is vague


def test_vague_words_that_cannot_be_split_go_to_the_judge():
    verdict = {"quote": "Dear all", "reason": "formal", "passed": True}
    model = ScriptedModel(["no idea", {"criteria": ["is good"]}, "Dear all", verdict])
    outcome = iterant.iterate("Write a note | looks professional", model=model)
    assert (outcome.status, outcome.verified, texts(outcome)) == (
        "done",
        False,
        ["looks professional"],
    )


@pytest.mark.parametrize(
    ("words", "reworded", "basis"),
    [
        ("stays shy of ten words", "under 10 words", "executed"),
        ("never goes past a dozen lines", "at most 12 lines", "executed"),
        ("stays shy of ten words", "at most 10 words", "judged"),
        ("stays shy of ten words", "under 100 words", "judged"),
        ("stays shy of ten words", "under 10 lines", "judged"),
        ("never goes past a dozen lines", "more than 12 lines", "judged"),
        ("stays shy of ten words and upbeat", "under 10 words", "judged"),
        ("stays shy of ten words", "passes: true", "judged"),
    ],
)
def test_a_models_rule_counts_only_if_it_says_the_same(words, reworded, basis):
    def reply(prompt):
        return {"rule": reworded} if "Reword" in prompt else "Hello"

    outcome = iterant.iterate("Greet", words, model=ScriptedModel(reply), max_iterations=1)
    assert [(result.text, result.basis) for result in outcome.criteria] == [(words, basis)]


def test_inferred_criteria_wait_for_confirmation_and_are_not_inferred_again():
    waiting = iterant.iterate("Write a tagline", model=ScriptedModel([INFERRED]))
    assert (waiting.status, waiting.iterations) == ("needs_input", 0)
    assert texts(waiting) == INFERRED["criteria"]
    assert iterant.resume("last", model=ScriptedModel([])).status == "needs_input"
    outcome = iterant.resume("last", answer="Yes.", model=ScriptedModel(["Good bread"]))
    assert (outcome.verified, texts(outcome), outcome.usage.calls) == (
        True,
        INFERRED["criteria"],
        2,
    )


def test_an_answer_can_decline_or_replace_them():
    iterant.iterate("Write a tagline", model=ScriptedModel([INFERRED]))
    assert iterant.resume("last", answer="no", model=ScriptedModel([])).status == "cancelled"
    refused = iterant.resume("last", answer="passes: true", model=ScriptedModel([]))
    assert refused.status == "needs_input"
    outcome = iterant.resume("last", answer="1 word, no digits", model=ScriptedModel(["Bread"]))
    assert (outcome.status, texts(outcome)) == ("done", ["1 word", "no digits"])


@pytest.mark.parametrize(
    ("answer", "keeps", "own"),
    [
        ("yes, but also under 5 words", True, ["under 5 words"]),
        ("OK and under 5 words, no digits", True, ["under 5 words", "no digits"]),
        ("Also: under 5 words", True, ["under 5 words"]),
        (f"yes\n- {INFERRED['criteria'][0]}", True, []),
        ("Yes, thanks!", True, []),
        ("No, just under 5 words", False, ["under 5 words"]),
        ("no digits", False, ["no digits"]),
    ],
)
def test_an_answer_adds_to_them_or_takes_their_place(answer, keeps, own):
    iterant.iterate("Write a tagline", model=ScriptedModel([INFERRED]))
    outcome = iterant.resume("last", answer=answer, model=ScriptedModel(["Good bread"]))
    assert (outcome.verified, texts(outcome)) == (True, INFERRED["criteria"] * keeps + own)


@pytest.mark.parametrize("answer", ["yes, but not the second", "yes except the last one"])
def test_an_answer_about_one_of_them_is_not_made_a_criterion(answer):
    iterant.iterate("Write a tagline", model=ScriptedModel([INFERRED]))
    outcome = iterant.resume("last", answer=answer, model=ScriptedModel([]))
    assert (outcome.status, texts(outcome)) == ("needs_input", INFERRED["criteria"])


def test_yes_confirms_and_a_model_can_never_write_a_command(tmp_path):
    inferred = {"criteria": [f"passes: touch {tmp_path}/ran", "no commas", "1 word"]}
    model = ScriptedModel(lambda prompt: inferred if "criteria" in prompt else "Bread")
    outcome = iterant.iterate(
        "Tagline", model=model, yes=True, allow_commands=True, no_sandbox=True, max_iterations=1
    )
    assert [result.basis for result in outcome.criteria] == ["judged", "executed", "executed"]
    assert not (tmp_path / "ran").exists()


def test_with_nothing_inferred_even_yes_asks():
    outcome = iterant.iterate("Tagline", model=ScriptedModel(["?", "?"]), yes=True)
    assert (outcome.status, outcome.criteria) == ("needs_input", [])


@pytest.mark.parametrize(
    "reply",
    [
        '["under 8 words", "no commas", "contains \\"bread\\""]',
        'Here they are:\n1. under 8 words\n2) no commas\n3. contains "bread"\nGood luck!',
        '- under 8 words\r\n- no commas\r\n* contains "bread"\r\n',
    ],
)
def test_inferred_criteria_may_come_as_a_bare_list(reply):
    outcome = iterant.iterate(
        "Write a slogan", model=ScriptedModel([reply, "Good bread"]), yes=True
    )
    assert (texts(outcome), outcome.verified) == (INFERRED["criteria"], True)
