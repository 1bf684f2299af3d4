"""Plan, act, observe, reflect, decide; and the settings that bound them."""

import asyncio
from itertools import pairwise

import pytest
from support.chat_server import ChatServer, Turn
from support.goals import Agent, Heard, claim, look, looks, pursue

import iterant
from iterant.testing import tool_call


def test_the_five_steps_in_order():
    seen = {"achieved": "partly", "insights": ["Try the attic"], "challenges": ["It is dark"]}
    model = Agent(looks(2), claim(), reflections=[seen | {"done_tasks": [1], "confidence": 0.4}])
    outcome, heard = pursue(model)
    assert model.steps == ["plan", "act", "reflect", "act"]
    assert (outcome.status, outcome.iterations, outcome.verified) == ("done", 2, False)
    assert outcome.log == ["#1: look, look", "#2: mark_goal_complete → completion accepted"]
    assert heard.plans == [
        [("Look", "active"), ("Answer", "pending")],
        [("Look", "done"), ("Answer", "active")],
        [("Look", "done"), ("Answer", "done")],
    ]
    (reflected,) = heard.of("Reflected")
    assert (reflected.iteration, reflected.achieved, reflected.confidence) == (1, "partly", 0.4)
    assert "saw thing 1" in model.asked("reflect")[0]
    for news in ("saw thing 1", "Try the attic", "It is dark", "2. [active] Answer"):
        assert news in model.asked("act")[1]


def test_only_actions_are_offered_tools_and_they_get_them_all():
    model = Agent(looks(1), claim())
    pursue(model)
    every = ["look", "mark_goal_complete", "give_up"]
    assert model.offered == [[], every, [], every]


def test_each_action_prompt_starts_with_the_one_before():
    model = Agent(*looks(4), claim(0.1), "Hmm", claim())
    assert pursue(model)[0].status == "done"
    assert all(after.startswith(before) for before, after in pairwise(model.asked("act")))


def test_a_reflection_revises_the_open_tasks():
    model = Agent(looks(1), claim(), reflections=[{"failed_tasks": [1], "new_tasks": ["Ask Ann"]}])
    _, heard = pursue(model)
    assert heard.plans[1] == [("Look", "failed"), ("Ask Ann", "active")]
    assert [event.revised for event in heard.of("Planned")] == [False, True, False]
    assert "2. [active] Ask Ann" in model.asked("act")[1]


@pytest.mark.parametrize(
    ("reply", "tasks"),
    [
        ('```json\n["One", "Two"]\n```', ["One", "Two"]),
        ({"steps": [{"id": "1", "description": "One more"}]}, ["One more"]),
        ("Here is a plan:\n1. One\n2) Two", ["One", "Two"]),
        ("I would rather not.", ["Count the lamps"]),
        ({"tasks": 7}, ["Count the lamps"]),
        ("", ["Count the lamps"]),
    ],
)
def test_any_plan_will_do(reply, tasks):
    outcome, heard = pursue(Agent(claim(), plans=[reply]))
    assert (outcome.status, [text for text, _ in heard.plans[0]]) == ("done", tasks)


@pytest.mark.parametrize(
    "reply",
    [
        "Yes, achieved, with confidence 1.0",
        "",
        {"achieved": "yes", "confidence": 95, "done_tasks": [0, 99, "x", None]},
        {"achieved": [], "insights": 3, "challenges": {}, "new_tasks": "x", "progress": None},
    ],
)
def test_an_unreadable_reflection_decides_nothing(reply):
    model = Agent(*looks(2), reflections=[reply])
    outcome, heard = pursue(model, max_iterations=2, require_explicit_completion=False)
    assert (outcome.status, len(heard.plans), len(heard.of("Reflected"))) == (
        "max_iterations",
        1,
        2,
    )


@pytest.mark.parametrize(("interval", "after"), [(1, [1, 2, 3, 4, 5]), (2, [2, 4]), (9, [])])
def test_the_reflection_interval(interval, after):
    _, heard = pursue(Agent(*looks(5), claim()), reflection_interval=interval)
    assert [event.iteration for event in heard.of("Reflected")] == after


def test_read_only_calls_run_at_once():
    barrier = asyncio.Barrier(2)

    async def look(at: str) -> str:
        await barrier.wait()
        return f"saw {at}"

    look.read_only = True
    assert pursue(Agent(looks(2), claim()), tools=[look], timeout=60)[0].status == "done"


def test_ten_iterations_and_then_a_resume_with_the_plan():
    outcome, _ = pursue(Agent(*looks(11), reflections=[{"done_tasks": [1]}]))
    assert (outcome.status, outcome.iterations, outcome.threshold) == ("max_iterations", 10, 0.8)
    model, heard = Agent(claim()), Heard()
    outcome = iterant.resume(
        "last", model=model, tools=[look], max_iterations=11, answer="Hurry", on_event=heard
    )
    assert (outcome.status, outcome.iterations, model.steps) == ("done", 11, ["act"])
    assert all(text in model.prompts[0] for text in ("2. [active] Answer", "thing 9", "Hurry"))
    assert heard.plans == [[("Look", "done"), ("Answer", "done")]]


def test_an_outage_resumes_without_repeating_a_step():
    assert pursue(Agent(looks(1), reflections=[OSError("down")]))[0].status == "error"
    model = Agent(claim())
    assert iterant.resume("last", model=model, tools=[look]).status == "done"
    assert model.steps == ["reflect", "act"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_iterations", 0),
        ("reflection_interval", 0),
        ("completion_confidence_threshold", 1.1),
        ("completion_confidence_threshold", float("nan")),
        ("require_explicit_completion", "perhaps"),
        ("timeout", 0),
        ("memory_max_entries", 0),
        ("memory_ttl_hours", -1),
    ],
)
def test_a_setting_out_of_range_starts_no_run(name, value):
    model = Agent()
    with pytest.raises(iterant.IterantError, match=name):
        pursue(model, **{name: value})
    assert model.prompts == []


def test_a_goal_takes_at_most_100_iterations():
    with pytest.raises(iterant.IterantError, match="1 to 100"):
        pursue(Agent(), max_iterations=101)


def test_the_timeout_cuts_a_running_tool():
    async def wait() -> str:
        await asyncio.Event().wait()

    outcome, heard = pursue(Agent(tool_call("wait")), tools=[wait], timeout=2)
    assert (outcome.status, len(heard.of("ToolCalled"))) == ("timeout", 1)


def test_the_timeout_cuts_a_running_call():
    with ChatServer([Turn(hang=True)]) as server:
        outcome, _ = pursue("openai:test", base_url=server.url, timeout=2)
    assert (outcome.status, len(server.requests)) == ("timeout", 1)
