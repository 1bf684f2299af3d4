"""Rules that code finds inside longer words, and how a small model's run uses them."""

import pytest
from support.chat_server import ChatServer

import iterant
from iterant.checks.phrases import read_rule
from iterant.checks.phrases.within import rules_within
from iterant.testing import ScriptedModel


@pytest.mark.parametrize(
    ("words", "rules"),
    [
        ("upbeat and under 50 words", ["under 50 words"]),
        ("under 50 words and friendly", ["under 50 words"]),
        ("Be polite, and do not use emoji", ["no emoji"]),
        ("Your reply must be in French and in lowercase", ["lowercase"]),
        ("Your answer should cite a source and be valid JSON", ["valid JSON"]),
        ("Thank the team and keep your reply under 9 words", ["under 9 words"]),
        ("No hashtags. Sound like a pirate.", ["no hashtags"]),
        ('End with "Bye." and nothing should follow it', ['ends with "Bye."']),
        ("Use exactly 2 bullets, like this:\n- one\n- two", ["2 bullets"]),
        # Of what may be a part, only what the whole must then have too
        ('The poem must rhyme and include the word "tide"', ['includes the word "tide"']),
        ("The summary must have exactly 3 sentences", ["at least 3 sentences"]),
        ("Give 3 bullet points about pricing", ["at least 3 bullets"]),
        ("Add an appendix and make sure it has 2 to 4 paragraphs", ["at least 2 paragraphs"]),
    ],
)
def test_a_demand_is_found_among_other_words(words, rules):
    assert [rule.spec for rule in rules_within(words)] == [read_rule(r).spec for r in rules]


@pytest.mark.parametrize(
    "words",
    [
        "Add a headline and use title case",
        "Add a headline. Use title case.",
        "Add a title. It must be under 8 words.",
        "Your reply must have a title and it must be in all caps",
        "Your reply must have a title in red and in all caps",
        "The summary must be under 50 words",
        "The title is catchy and under 8 words",
        "no commas and no jargon in the title",
        "no commas, and no jargon in the title",
        "no commas, at least in the title",
        "no commas, but the title is exempt",
        "No commas. This applies to the title only.",
        "No commas. The title is an exception.",
        "No commas. Numbers keep theirs.",
        "No commas. Use them in numbers.",
        "No commas, but keep one after the greeting",
        "For the title, use title case",
        "In the title, be brief and use no commas",
        "If it is bad news, be kind and use no emoji",
        "Use no emoji, unless the user does",
        "Be funny or be brief and use no commas",
        "under 50 words, not counting the title",
        "Ideally, be warm and use 3 bullets",
        "Never be rude and use emoji",
        "Do not be formal and use 3 bullets",
        'Explain that passwords must be long and contain "!"',
        "Tell them to be brief and use at least 3 bullets",
        'Use "they" for a person of unknown gender',
        "Use 3 bullets and a table for each region",
        "Write 100 words about the sea",
        "Do not use 3 bullets about pricing",
        "3 paragraphs of jargon is too much",
        "The password must be strong and have at least 2 digits",
        "Avoid questions such as:\n- Why?\n- How?",
        "Use at least 5 and at most 2 bullets, and be kind",
    ],
)
def test_what_may_not_be_asked_of_the_whole_result_is_left_to_the_judge(words):
    assert rules_within(words) == []


WORDS = "upbeat and under 5 words"
LONG, SHORT = "What a very fine day it is today", "What a fine day"
PASS = {"quote": "fine day", "reason": "It is cheerful.", "passed": True}


def run_with(replies, **options):
    with ChatServer(replies) as server:
        model = {"model": "openai:qwen2.5-1.5b", "base_url": server.url}
        return iterant.iterate("Greet the day", WORDS, **model, **options), server.requests


def test_a_weak_judge_sees_only_what_passes_the_rules_and_still_decides_the_rest():
    outcome, requests = run_with([LONG, SHORT, PASS])
    assert (outcome.status, outcome.result, outcome.verified) == ("done", SHORT, False)
    assert [(c.text, c.basis) for c in outcome.criteria] == [
        ("at most 4 words", "executed"),
        (WORDS, "judged"),
    ]
    assert requests[0]["messages"][-1]["content"].endswith(f"Requirements:\n- {WORDS}")


def test_a_criterion_that_waited_is_not_passed():
    outcome, requests = run_with([LONG], max_iterations=1)
    assert (outcome.status, len(requests)) == ("max_iterations", 1)
    assert [c.passed for c in outcome.criteria] == [False, False]
    assert outcome.criteria[1].evidence == "not run until the other criteria pass"


def test_a_script_is_still_asked_for_every_ruling():
    model = ScriptedModel([LONG, PASS, SHORT, PASS], small=True)
    outcome = iterant.iterate("Greet the day", [WORDS, "under 6 words"], model=model)
    assert (outcome.status, len(outcome.criteria), len(model.prompts)) == ("done", 2, 4)
