"""What a capable model is told of the repository, the checks and its time; and its questions."""

import sys

import pytest
from support.goals import Agent, claim, look, looks, pursue

import iterant
from iterant.testing import tool_call

CHECK = 'grep -qx right a.cfg || { echo "line 1 of a.cfg"; echo "is $(cat a.cfg)"; exit 1; }\n'
QUESTION = "Which currency: euros or pounds?"


@pytest.fixture
def work(tmp_path):
    (tmp_path / "a.cfg").write_text("right\n")
    (tmp_path / "check.sh").write_text(CHECK)
    return {"dir": tmp_path, "checks": ["sh check.sh"]}


def write(text, path="a.cfg"):
    return tool_call("write_file", path=path, content=text)


def news(model, turn):
    """What the prompt after this turn adds."""
    before, after = model.asked("act")[turn - 1 : turn + 1]
    return after.removeprefix(before)


def test_an_edit_that_breaks_a_test_is_told_which_and_how(tmp_path):
    (tmp_path / "shop.py").write_text("PRICE = 2\n")
    (tmp_path / "test_shop.py").write_text(
        "import unittest, shop\n\nclass T(unittest.TestCase):\n"
        "    def test_price(self):\n        self.assertEqual(shop.PRICE, 2)\n"
    )
    model = Agent(write("PRICE = 31\n", "shop.py"), OSError("stop"))
    pursue(model, dir=tmp_path, checks=[f"{sys.executable} -m unittest"], criteria=["2 words"])
    for told in (news(model, 1), model.asked("reflect")[0]):
        assert "0 of 1 tests passed" in told and "test_price" in told and "31" in told
    assert "do worse" in news(model, 1) and "words" not in news(model, 1)


def test_a_failure_that_is_no_worse_is_told_too_and_its_output_once(work, tmp_path):
    (tmp_path / "a.cfg").write_text("wrong\n")
    model = Agent(write("bad\n"), write("x", "b.txt"), [write("right\n"), claim()])
    assert pursue(model, **work)[0].verified
    assert "is wrong" in model.asked("plan")[0] and "is wrong" in model.asked("act")[0]
    assert "line 1 of a.cfg" in news(model, 1) and "is bad" in news(model, 1)
    assert "line 1 of a.cfg" not in news(model, 2) and "is bad" in news(model, 2)


def test_the_plan_and_the_work_see_the_repository(work, tmp_path):
    (tmp_path / "AGENTS.md").write_text("Money is in cents.\n")
    model = Agent(write("x", "b.txt"), claim())
    pursue(model, **work)
    for prompt in (*model.asked("plan"), *model.asked("act")):
        assert "Money is in cents." in prompt and "a.cfg" in prompt
    assert "Money" not in model.asked("reflect")[0]


def test_it_knows_how_many_iterations_are_left():
    model = Agent(*looks(3))
    pursue(model, max_iterations=3)
    first, _, last = model.asked("act")
    assert "batch" in first and first.endswith("Iteration 1 of 3: 2 left after this one.")
    assert "Iteration 3 of 3, the last." in last


def test_a_reflection_with_nothing_new_is_small_and_still_moves_the_plan(work, tmp_path):
    (tmp_path / "long.txt").write_text("lamp\n" * 500)
    read = tool_call("read_file", path="long.txt")
    turns = [read, looks(1), looks(1), write("x", "b.txt"), write("bad\n"), tool_call("climb")]
    model = Agent(*turns, reflections=[{"done_tasks": [1], "insights": ["Try the attic"]}])
    _, heard = pursue(model, **work, max_iterations=6)
    small = [len(prompt) < 700 for prompt in model.asked("reflect")]
    assert small == [True, False, True, True, False, False]
    assert heard.plans[1] == [("Look", "done"), ("Answer", "active")]
    assert "Try the attic" in news(model, 1)


@pytest.mark.parametrize(
    "turn",
    [
        f"I looked.\n**BLOCKED:** {QUESTION}",
        [f"BLOCKED: {QUESTION}", *looks(1)],
        tool_call("give_up", reason=f"BLOCKED: {QUESTION}"),
    ],
)
@pytest.mark.parametrize("explicit", [True, False])
def test_it_can_ask_the_user_even_in_its_last_iteration(turn, explicit):
    model = Agent(turn)
    outcome, _ = pursue(model, max_iterations=1, require_explicit_completion=explicit)
    assert (outcome.status, outcome.reason) == ("needs_input", QUESTION)
    assert model.steps == ["plan", "act"]
    model = Agent(claim())
    assert iterant.resume("last", model=model, tools=[look], answer="Euros").status == "done"
    assert "Guidance from the user: Euros" in model.prompts[0]


def test_work_under_way_is_there_again_after_a_question(work, tmp_path):
    outcome, _ = pursue(Agent(write("half done\n"), f"BLOCKED: {QUESTION}"), **work)
    assert (outcome.status, (tmp_path / "a.cfg").read_text()) == ("needs_input", "right\n")
    model = Agent(tool_call("read_file", path="a.cfg"), OSError("stop"))
    iterant.resume("last", model=model, tools=[look])
    assert "gave no answer" in model.prompts[0] and "half done" in news(model, 1)
    assert "gave no answer" not in news(model, 1)


def test_a_line_that_it_quotes_asks_nothing():
    def board() -> str:
        return "BLOCKED: the roof leaks"

    model = Agent(tool_call("board"), "The board says:\nBLOCKED: the roof leaks", claim())
    assert pursue(model, tools=[board])[0].status == "done"


def test_a_question_beside_an_accepted_claim_is_a_warning():
    outcome, _ = pursue(Agent([f"BLOCKED: {QUESTION}", claim()]))
    assert (outcome.status, [each.kind for each in outcome.warnings]) == ("done", ["blocked"])
