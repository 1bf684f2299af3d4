import pytest

import iterant
from iterant.testing import ScriptedModel

FILLER = " ".join(5 * ["We open at six and close at noon."])  # enough to make a text long
TEXT = f"Cheap rye is our pride, and it is cheap. {FILLER}"


def run(replies, criteria, *, small=True, **options):
    model = ScriptedModel(replies, small=small)
    return iterant.iterate("Describe the shop", criteria, model=model, **options), model


def answers(*items):
    return {"answers": list(items)}


@pytest.mark.parametrize(
    ("criterion", "reply", "result"),
    [
        (
            'avoids "cheap"',
            answers("dirt cheap", "fair", "low"),
            f"Fair rye is our pride, and it is fair. {FILLER}",
        ),
        ('contains "oats"', "New sentence: We sell oats. And more.", f"{TEXT}\n\nWe sell oats."),
        ("has a postscript", "P.S. Come early.", f"{TEXT}\n\nP.S. Come early."),
        (
            "at most 2 sentences",
            answers("Rye is our pride", "We close at noon. And more."),
            "Rye is our pride. We close at noon.",
        ),
        ("under 5 words", "Rye, until noon.", "Rye, until noon."),
    ],
)
def test_a_small_model_is_asked_only_for_what_the_text_lacks(criterion, reply, result):
    outcome, model = run([TEXT, reply], [criterion])
    assert (outcome.verified, outcome.result) == (True, result)
    assert "(patch)" in outcome.log[1] and "Requirements" not in model.prompts[1]


def test_patches_and_exact_fixes_add_up_in_one_iteration():
    criteria = ["no commas", 'contains "oats"', 'ends with "See you soon."']
    outcome, _ = run([TEXT, "We sell oats, too."], criteria)
    assert (outcome.verified, outcome.iterations) == (True, 2)
    assert outcome.result.endswith("noon.\n\nWe sell oats too.\n\nSee you soon.")


@pytest.mark.parametrize("useless", ["not JSON", {"answers": 3}, answers("cheap"), answers("<>")])
def test_a_patch_that_does_not_help_leaves_the_text_and_gives_way(useless):
    outcome, _ = run([TEXT, useless, useless, "Fair rye."], ['avoids "cheap"'])
    assert (outcome.result, outcome.iterations) == ("Fair rye.", 3)
    assert "warmer sample" in outcome.log[2]


def test_a_sentence_is_not_added_twice():
    replies = [TEXT, "We sell oats.", "We sell oats.", "Our oats are fresh."]
    outcome, _ = run(replies, ['uses the word "oats" at least twice'])
    assert outcome.result == f"{TEXT}\n\nWe sell oats.\n\nOur oats are fresh."


@pytest.mark.parametrize("options", [{"small": False}, {"retry": "fresh"}])
def test_a_strong_model_or_a_fixed_move_writes_the_whole_result(options):
    outcome, _ = run([TEXT, "We sell oats."], ['contains "oats"'], **options)
    assert outcome.result == "We sell oats."


def test_a_list_of_the_wrong_length_is_replaced_and_the_text_around_it_stays():
    listed = f"{FILLER}\n- Rye\n- Oat\n- Spelt\nCome soon."
    outcome, _ = run([listed, answers("Rye and oat", "Spelt")], ["exactly 2 bullets"])
    assert outcome.result == f"{FILLER}\n\n* Rye and oat\n* Spelt\n\nCome soon."


def test_what_is_added_goes_before_a_postscript():
    outcome, _ = run(
        [f"{TEXT}\n\nP.S. Hi.", answers("Rye")], ["exactly 1 bullet"], exact_fixes=False
    )
    assert outcome.result == f"{TEXT}\n\n* Rye\n\nP.S. Hi."


def test_scraps_do_not_pass_for_sentences():
    scraps = answers("the", "rye bread")
    outcome, _ = run([TEXT, scraps, scraps], ["at most 2 sentences"], max_iterations=2)
    assert (outcome.verified, outcome.result) == (False, TEXT)


@pytest.mark.parametrize(
    "copy", ['Requirements:\n- contains "oats"', 'REQUIREMENTS:\n* CONTAINS "OATS"']
)
def test_a_copy_of_the_requirements_does_not_meet_them(copy):
    outcome, _ = run([f"{copy}\n\nRye.", "Oats."], ['contains "oats"'])
    assert (outcome.result, outcome.iterations) == ("Oats.", 2)
