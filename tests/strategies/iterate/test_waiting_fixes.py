"""A capable model's text is not damaged by an exact fix."""

import pytest
from support.agents import warnings

import iterant
from iterant.testing import ScriptedModel

BODY = "I am applying for the post.\n\nI have baked for ten years.\n\nI hope to hear from you."
INVITATION = "Dear Ann, Bob and Carol, come in. Let's eat, Grandma."


def run(replies, criteria, *, small=False, **options):
    model = ScriptedModel(replies, small=small)
    return iterant.iterate("Write it", criteria, model=model, **options)


def passes(text, criterion):
    return run([text], [criterion], exact_fixes=False, max_iterations=1).verified


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("Dear Hiring Manager,", "Sincerely,\nJane Doe"),
        ("Dear Ms. Lee:", "Yours faithfully,\n\nJane McDonald\njane@example.org | 555 0100"),
        ("Jane Doe\n1 Mill St.\n\nMay 5, 2031\n\nAcme Inc.\n\nDear Sir,", "Best,\n[Your Name]"),
        ("**Subject:** The post of head baker at your shop in Leeds\n\nHi Ann!", "Thanks,\nJo"),
        ("Subject: Baking\nHello team,", "Thanks!"),
        ("Sehr geehrte Frau Lee,", "Mit freundlichen Grüßen\nJana Roth"),
        ("Hi all,", ""),
        ("", "Regards,\nJane Doe"),
    ],
)
def test_a_letter_has_the_paragraphs_of_its_body(opening, closing):
    letter = f"{opening}\n\n{BODY}\n\n{closing}".strip()
    outcome = run([letter], ["3 paragraphs"])
    assert (outcome.verified, outcome.result, outcome.usage.calls) == (True, letter, 1)
    assert not passes(letter, "at least 4 paragraphs")


@pytest.mark.parametrize(
    "text",
    [
        "Roses are red,\nviolets are blue,\n\nsugar is sweet\nand so\n\nI say,\nAre you",
        "We need:\n\n- rye\n- oats\n\nThat is all",
        "It rained.\n\nShe said,\n\nGo home.",
        "Wow!\n\nWhat a day it was.\n\nThe end",
    ],
)
def test_other_texts_keep_every_paragraph(text):
    assert passes(text, "3 paragraphs")


@pytest.mark.parametrize(
    ("criterion", "draft", "retry"),
    [
        ("no commas", INVITATION, "Come in. It is time to eat."),
        ("no commas", "Let's eat, Grandma\nand then rest", "Time to eat\nand then rest"),
        ("all lowercase", "The US won.\nWe lost.", "america won.\nwe lost."),
        ("no exclamation marks", "Yahoo! is up.\nBuy.", "Yahoo is up.\nBuy."),
        ("2 paragraphs", BODY, "I apply.\n\nI bake."),
        ("exactly 2 bullets", "1. Mix\n2. Bake", "- First mix\n- Then bake"),
        ('ends with "Come again."', "Come again. We bake.\nDaily.", "We bake.\nCome again."),
        ("wrapped in double quotes", 'A 9" tin.\nGreased.', '"A tin.\nGreased."'),
    ],
)
def test_the_model_mends_its_text_itself_and_a_small_one_is_helped(criterion, draft, retry):
    outcome = run([draft, retry], [criterion])
    assert (outcome.verified, outcome.result, outcome.warnings) == (True, retry, [])
    helped = run([draft], [criterion], small=True)
    assert helped.verified and "without the model" in helped.log[0]


def test_after_a_failed_retry_the_fix_is_made_with_a_warning_and_spares_the_greeting():
    letter = f"Dear Ann,\n\n{BODY}\n\nYours,\nJo"
    outcome = run([letter, letter], ["2 paragraphs"])
    assert (outcome.verified, outcome.iterations) == (True, 2)
    assert outcome.result == letter.replace("years.\n\n", "years. ")
    assert "2 paragraphs" in warnings(outcome)["exact_fix"]


def test_a_retry_for_another_rule_is_no_retry_for_this_one():
    replies = ["Come in. Eat.", f"{INVITATION} Have bread.", "Come in. Have bread."]
    assert run(replies, ["no commas", 'contains "bread"']).result == replies[2]


def test_sentences_keep_their_commas_where_there_is_no_retry():
    outcome = run([INVITATION], ["no commas"], max_iterations=1)
    assert (outcome.verified, outcome.result) == (False, INVITATION)


@pytest.mark.parametrize(
    ("criterion", "draft", "fixed"),
    [
        ("no commas", "Warm, fresh bread", "Warm fresh bread"),
        ("valid JSON", 'Here:\n{"a": 1}\nEnjoy.', '{"a": 1}'),
        ('starts with "Dear"', "Here it is:\nDear Ana,\nHi.", "Dear Ana,\nHi."),
    ],
)
def test_one_line_and_a_safe_fix_need_no_retry(criterion, draft, fixed):
    outcome = run([draft], [criterion])
    assert (outcome.verified, outcome.result, outcome.warnings) == (True, fixed, [])


@pytest.mark.parametrize(
    ("criterion", "draft"),
    [
        ("no commas", "Fixed `max(a, b)`, at last"),
        ("no commas", "Fixed max(a, b), at last"),
        ("no exclamation marks", "Call `save!` or `reload! now` today!"),
        ("starts with a capital letter", "setup.py is gone"),
        ("starts with a capital letter", "tableize() is new"),
        ("starts with a capital letter", "`pip` is needed"),
        ("all lowercase", "Call toString() or see README.md"),
        ("wrapped in double quotes", 'Run `echo "$HOME"` first'),
    ],
)
def test_code_inside_a_sentence_is_never_fixed(criterion, draft):
    outcome = run([draft], [criterion], max_iterations=1)
    assert (outcome.verified, outcome.result) == (False, draft)


def test_a_first_line_that_says_something_is_not_dropped_unseen():
    draft = "Warning, this release drops Python 2:\n\n# Notes\n\n- Faster"
    retry = "# Notes\n\n- Drops Python 2\n- Faster"
    assert run([draft, retry], ['starts with "# Notes"']).result == retry
    assert "lead-in" in warnings(run([draft, draft], ['starts with "# Notes"']))["exact_fix"]


def test_a_repair_of_a_fixed_text_keeps_the_warning():
    draft, repaired = "Come in.\nLet's eat, Grandma.", "Come in.\nLet's eat Grandma. Have bread."
    outcome = run([draft, draft, repaired], ["no commas", 'contains "bread"'], retry="repair")
    assert (outcome.verified, outcome.result) == (True, repaired)
    assert "commas" in warnings(outcome)["exact_fix"]
