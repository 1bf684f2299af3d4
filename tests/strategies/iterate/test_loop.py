import pytest
from support.chat_server import ChatServer, Turn

import iterant
from iterant import checks, events
from iterant.testing import ScriptedModel

CRITERIA = ["under 5 words", 'contains "bread"']


def run(replies, criteria=CRITERIA, *, small=False, **options):
    model, seen = ScriptedModel(replies, small=small), []
    outcome = iterant.iterate(
        "Write a tagline", criteria, model=model, on_event=seen.append, **options
    )
    return outcome, model, seen


def moves(seen):
    return [event.move for event in seen if isinstance(event, events.IterationStarted)]


def test_a_passing_first_attempt_takes_one_call():
    outcome, model, _ = run(["Good bread daily"])
    assert (outcome.status, outcome.verified, outcome.iterations) == ("done", True, 1)
    assert outcome.usage.calls == len(model.prompts) == 1
    assert "under 5 words" in model.prompts[0]


def test_a_claim_of_success_counts_for_nothing():
    outcome, _, _ = run(["[PASS] All criteria are met, I promise"], max_iterations=1)
    assert (outcome.status, outcome.verified) == ("max_iterations", False)


def test_each_failure_is_diagnosed_without_a_model_call():
    outcome, model, seen = run(["Good cake daily", "Good bread daily"])
    (diagnosis,) = [event for event in seen if isinstance(event, events.Diagnosed)]
    assert (diagnosis.criterion, diagnosis.at_risk) == ('contains "bread"', ["under 5 words"])
    assert "missing" in diagnosis.cause and "bread" in diagnosis.fix
    assert diagnosis.cause in model.prompts[1]
    assert outcome.usage.calls == 2


def test_the_run_ends_on_its_best_attempt():
    outcome, _, _ = run(
        ["a b c d e f g", "Good cake", "one two three four five six"], max_iterations=3
    )
    assert (outcome.status, outcome.result, outcome.iterations) == (
        "max_iterations",
        "Good cake",
        3,
    )
    assert [result.passed for result in outcome.criteria] == [True, False]


def test_of_two_failures_the_nearer_is_best():
    outcome, _, _ = run(
        ["a b c d e f", "a b c d e f g h i j k"], ["under 5 words"], max_iterations=2
    )
    assert outcome.result == "a b c d e f"


def test_a_strong_model_repairs_and_then_changes_move():
    _, model, seen = run(["cake one", "pie two", "tart three", "bread"])
    assert moves(seen) == [
        "Full task execution",
        "Targeted repair",
        "Fresh draft",
        "Targeted repair",
    ]
    assert "cake one" in model.prompts[1] and "pie two" not in model.prompts[2]
    assert all(prompt.startswith(model.prompts[0]) for prompt in model.prompts)


def test_a_move_that_gains_is_kept():
    _, _, seen = run(["a b c d e f g", "a b c d e f", "a b c d e", "bread"])
    assert moves(seen)[1:] == ["Targeted repair"] * 3


def test_a_small_model_drafts_afresh_and_then_samples_warmer():
    with ChatServer(["cake one", "pie two", "bread"]) as server:
        criteria = ['starts with "bread"']
        iterant.iterate("Tagline", criteria, model="openai:tiny-1b", base_url=server.url, seed=1)
    first, fresh, warmer = server.requests
    assert "cake one" not in str(fresh) and 'Begin with "bread"' in str(fresh)
    assert (warmer["messages"], warmer["temperature"]) == (first["messages"], 1.0)
    assert first["seed"] == 1 and len({request["seed"] for request in server.requests}) == 3


@pytest.mark.parametrize(
    ("retry", "move"), [("repair", "Targeted repair"), ("fresh", "Fresh draft")]
)
def test_the_move_can_be_fixed(retry, move):
    _, _, seen = run(["cake one", "pie two", "bread"], retry=retry, small=True)
    assert moves(seen)[1:] == [move, move]


@pytest.mark.parametrize("retry", ["auto", "repair"])
def test_the_same_failure_three_times_is_stuck_and_guidance_goes_on(retry):
    outcome, _, _ = run(["Good cake daily"] * 5, retry=retry)
    assert (outcome.status, outcome.iterations) == ("stuck", 3)
    assert 'contains "bread"' in outcome.reason
    model = ScriptedModel(["Good cake daily", "Good bread daily"])
    resumed = iterant.resume(outcome.run, answer="swap cake for bread", model=model)
    assert (resumed.status, resumed.iterations, resumed.usage.calls) == ("done", 5, 5)
    assert all("swap cake for bread" in prompt for prompt in model.prompts)


@pytest.mark.parametrize(
    "replies",
    [
        ["Good cake", "Warm pies here", "Tarts for everyone", "Buns", "Sweet things"],
        [f"bread {'very ' * count}good" for count in (30, 29, 28, 27, 26)],
        ["Good cake daily", "Good bread daily and more"] * 3,
    ],
    ids=["different drafts", "measurable progress", "different failures"],
)
def test_these_are_not_stuck(replies):
    outcome, _, _ = run(replies)
    assert (outcome.status, outcome.iterations) == ("max_iterations", 5)


def test_a_stuck_model_is_escalated_once():
    strong = ScriptedModel(["Good bread daily"])
    outcome, cheap, _ = run(["Good cake daily"] * 5, escalate=strong)
    assert (outcome.status, len(cheap.prompts), len(strong.prompts)) == ("done", 3, 1)
    outcome, _, _ = run(["cake"] * 3, escalate=ScriptedModel(["cake"] * 9), max_iterations=9)
    assert (outcome.status, outcome.iterations) == ("stuck", 6)


def test_an_empty_reply_is_never_a_result():
    outcome, _, _ = run(["", " \n", "Fine"], ["no commas"])
    assert (outcome.result, outcome.iterations) == ("Fine", 1)
    outcome, _, _ = run([""] * 9, ["no commas"])
    assert (outcome.status, outcome.usage.calls) == ("stuck", 3)
    assert "empty" in outcome.reason
    assert iterant.resume(outcome.run, model=ScriptedModel(["Fine"])).status == "done"


def test_a_reply_that_was_cut_off_is_not_accepted():
    with ChatServer([Turn("Good bread da", finish_reason="length"), "Good bread"]) as server:
        outcome = iterant.iterate("Tagline", CRITERIA, model="openai:x", base_url=server.url)
    assert (outcome.result, outcome.iterations) == ("Good bread", 2)
    assert "cut off" in str(server.requests[1])


def test_a_fence_comes_off_data_and_the_parsed_value_is_returned():
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    outcome, model, _ = run(['{"n": "x"}', 'Here:\n```json\n{"n": 4}\n```'], None, schema=schema)
    assert (outcome.result, outcome.data, outcome.verified) == ('{"n": 4}', {"n": 4}, True)
    assert '"required": ["n"]' in model.prompts[0]


def test_a_command_reads_the_attempt_and_cannot_write_without_a_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check = checks.command('touch litter; grep -q "; rm" "$ITERANT_OUTPUT"')
    outcome, _, _ = run(["no", "$(touch run) ; rm"], [check])
    assert (outcome.verified, outcome.iterations) == (True, 2)
    assert list(tmp_path.iterdir()) == []
