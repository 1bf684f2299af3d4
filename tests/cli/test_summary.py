"""The block that ends a run says what happened."""

import pytest
from support.goals import Agent, claim, looks, pursue

import iterant
from iterant.cli.summary import block
from iterant.testing import ScriptedModel, tool_call


@pytest.mark.parametrize(
    ("turn", "heading", "status"),
    [
        (claim(result="7"), "GOAL COMPLETE", "ALL CRITERIA MET"),
        (tool_call("give_up", reason="No ladder"), "GOAL STOPPED", "GAVE UP"),
        (looks(1), "GOAL STOPPED", "MAX ITERATIONS REACHED"),
        (OSError("down"), "GOAL STOPPED", "PARTIAL — 0/1 criteria met"),
    ],
)
def test_only_a_goal_that_is_done_is_complete(turn, heading, status):
    outcome, _ = pursue(Agent(turn), criteria=['contains "7"'], max_iterations=1)
    assert block(outcome).splitlines()[:2] == [f"═══ {heading} ═══", f"Status: {status}"]


def test_a_goal_lists_what_was_done_and_what_remains():
    said = {"tasks_completed": ["Counted\nthe hall"], "remaining_issues": ["The \x1b[2Jattic"]}
    text = block(pursue(Agent(claim(**said)))[0])
    assert "Tasks Completed:\n  - Counted the hall\n\nRemaining Issues:\n  - The " in text
    assert "\x1b" not in text
    assert "Remaining Issues" not in block(pursue(Agent(claim()))[0])


def test_criteria_that_wait_to_be_confirmed_have_not_failed():
    model = ScriptedModel([{"criteria": ["1 word", "no commas", "names a food"]}])
    waiting = iterant.iterate("Write a tagline", model=model)
    declined = iterant.resume("last", model=model, answer="no")
    assert block(waiting).startswith("═══ ITERATE PAUSED ═══\nStatus: NEEDS INPUT\n")
    assert block(declined).startswith("═══ ITERATE STOPPED ═══\nStatus: CANCELLED\n")
    for text in map(block, (waiting, declined)):
        assert "Proposed Criteria:\n  - 1 word\n" in text and "FAIL" not in text
