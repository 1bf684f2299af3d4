"""Paths look things up with the tools that change nothing."""

import pytest
from support.goals import Heard
from support.thinker import Thinker, listed, simulated, step_of
from support.web_site import WebSite

import iterant
from iterant.strategies.explore.lookup import MOST_TURNS
from iterant.testing import ScriptedModel, tool_call

TASK = "How many lamps are in stock?"


@pytest.fixture
def stock():
    def stock(item: str) -> str:
        """Say how many are in stock."""
        stock.asked.append(item)
        return f"7 of {item}"

    stock.read_only, stock.asked = True, []
    return stock


def order(item: str) -> str:
    """Order more."""
    raise AssertionError("explore called a tool with an effect")


def researcher(prompt):
    if step_of(prompt) != "simulate":
        return listed("a", "b") if step_of(prompt) == "hypothesise" else "There are 7."
    return simulated(7) if "7 of lamp" in prompt else tool_call("stock", item="lamp")


def test_each_path_looks_up_what_it_needs(stock):
    model, heard = ScriptedModel(researcher), Heard()
    outcome = iterant.explore(TASK, model=model, tools=[stock, order], on_event=heard)
    assert (outcome.result, outcome.usage.calls, stock.asked) == ("There are 7.", 8, 3 * ["lamp"])
    assert "look things up with stock." in model.prompts[0]
    assert any("leaves out order;" in notice.text for notice in heard.of("Notice"))


def test_it_reads_the_workspace_and_cannot_write(tmp_path):
    (tmp_path / "stock.txt").write_text("lamps: 7\n")
    calls = [
        tool_call("write_file", path="stock.txt", content="none"),
        tool_call("shell", command="rm stock.txt"),
        tool_call("order", item="lamp"),
        tool_call("read_file", path="stock.txt"),
    ]
    model = ScriptedModel([calls, "Final answer: 7"])
    outcome = iterant.explore(TASK, ['contains "7"'], model=model, dir=tmp_path, tools=[order])
    assert (outcome.verified, (tmp_path / "stock.txt").read_text()) == (True, "lamps: 7\n")
    assert "lamps: 7" in model.prompts[1] and model.prompts[1].count("no such tool") == 3


def test_with_web_it_reads_a_page_and_may_cite_it(tmp_path):
    with WebSite() as site:
        page = f"{site.url}/long-tasks"
        turns = [tool_call("web_search", query="agents"), tool_call("fetch_url", url=page)]
        model = ScriptedModel([*turns, f"Final answer: Runs grow: {page}"])
        options = site.options(tmp_path)
        outcome = iterant.explore("What is new?", ["cites its sources"], model=model, **options)
    assert outcome.verified and "from 12 to 55 minutes" in model.prompts[-1]


def test_a_path_that_never_stops_looking_must_answer(stock):
    calls = [tool_call("stock", item=f"lamp {n}") for n in range(MOST_TURNS)]
    model = ScriptedModel([*calls, "Final answer: 7"])
    assert iterant.explore(TASK, ['contains "7"'], model=model, tools=[stock]).verified
    assert all(text in model.prompts[-1] for text in ("7 of lamp 0", "7 of lamp 5", "No more can"))


def test_a_resume_repeats_no_lookup(stock):
    def failing(prompt):
        return OSError("down") if "7 of lamp" in prompt else researcher(prompt)

    assert iterant.explore(TASK, model=ScriptedModel(failing), tools=[stock], max_paths=1).reason
    model = ScriptedModel(researcher)
    assert iterant.resume("last", model=model, tools=[stock]).result == "There are 7."
    assert (stock.asked, len(model.prompts)) == (["lamp"], 2)


@pytest.mark.parametrize("small", [False, True])
def test_a_model_that_calls_no_tool_is_asked_no_more_often(stock, small):
    def steps(**options):
        model = Thinker(small, hypothesise=listed("a", "b"), simulate="", answer="Final answer: 7")
        iterant.explore(TASK, model=model, **options)
        return model.steps

    assert steps(tools=[stock]) == steps()
