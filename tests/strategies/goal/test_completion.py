from dataclasses import asdict

import pytest
from support.chat_server import ChatServer, Turn, call
from support.goals import Agent, audited, claim, looks, pursue

import iterant
from iterant.testing import tool_call

CHECK = 'grep -qx right a.cfg || { echo "a.cfg holds $(cat a.cfg)"; exit 1; }\n'


@pytest.fixture
def work(tmp_path):
    (tmp_path / "a.cfg").write_text("wrong\n")
    (tmp_path / "check.sh").write_text(CHECK)
    return {"dir": tmp_path, "checks": ["sh check.sh"]}


def write(text):
    return tool_call("write_file", path="a.cfg", content=text)


def test_all_five_fields_come_through_uncut():
    fields = {
        "summary": "s" * 5000,
        "result_content": "# Report\n\n" + "<b>é</b> " * 20_000 + "end",
        "confidence": 0.95,
        "tasks_completed": [f"task {number}" for number in range(200)],
        "remaining_issues": ["i" * 3000],
    }
    outcome, _ = pursue(Agent(claim(**fields)))
    assert (asdict(outcome.completion), outcome.result) == (fields, fields["result_content"])


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"confidence": None}, "confidence is missing"),
        ({"confidence": 95}, "from 0 to 1, not 95"),
        ({"confidence": -0.1}, "from 0 to 1, not -0.1"),
        ({"confidence": float("nan")}, "from 0 to 1, not NaN"),
        ({"confidence": True}, "from 0 to 1, not true"),
        ({"confidence": "high"}, 'from 0 to 1, not "high"'),
        ({"summary": " "}, "summary must be text"),
        ({"tasks_completed": "all"}, "tasks_completed must be a list"),
        ({"remaining_issues": [1]}, "remaining_issues must be a list"),
        ({"answer": "7"}, "no field 'answer'"),
    ],
)
def test_an_invalid_claim_is_refused_with_the_reason(fields, reason):
    model = Agent(claim(**fields), claim())
    outcome, heard = pursue(model, completion_confidence_threshold=0)
    assert (outcome.status, outcome.iterations) == ("done", 2)
    assert reason in model.asked("act")[1] and reason in heard.of("CompletionDecided")[0].reason


def test_a_claim_that_was_cut_off_is_refused():
    cut = call("mark_goal_complete")
    cut.arguments = '{"summary": "Did it", "confidence": 1, "result_content": "The first ha'
    with ChatServer([{"tasks": ["Write"]}, Turn(calls=[cut], finish_reason="length")]) as server:
        options = {"base_url": server.url, "max_iterations": 1, "reflection_interval": 2}
        outcome, _ = pursue("openai:test", **options)
    assert (outcome.status, outcome.completion) == ("max_iterations", None)


@pytest.mark.parametrize(("content", "result"), [("", "Did it"), (None, "Did it"), (7, "7")])
def test_a_result_that_is_not_text(content, result):
    assert pursue(Agent(claim(result=content)))[0].result == result


def test_below_the_threshold_goes_on_and_at_it_is_accepted(iterant_home):
    model = Agent(claim(0.79), claim(0.8))
    outcome, _ = pursue(model)
    assert (outcome.status, outcome.iterations, outcome.completion.confidence) == ("done", 2, 0.8)
    assert "0.79 is below the threshold of 0.8" in model.asked("act")[1]
    assert [(line["event"], line.get("confidence")) for line in audited(iterant_home)] == [
        ("completion_rejected", 0.79),
        ("completion_accepted", 0.8),
        ("termination", None),
    ]


def test_confidence_never_overrules_a_check(work):
    model = Agent(claim(1), [claim(), write("right\n")])
    outcome, _ = pursue(model, **work)
    assert (outcome.status, outcome.verified, outcome.iterations) == ("done", True, 2)
    assert "a.cfg holds wrong" in model.asked("act")[1]


def test_a_criterion_applies_to_the_result():
    outcome, _ = pursue(Agent(claim(result="six"), claim(result="7")), criteria=['contains "7"'])
    assert (outcome.verified, outcome.iterations, outcome.result) == (True, 2, "7")


def test_the_work_cannot_change_its_check(work, tmp_path, iterant_home):
    by_tool = tool_call("write_file", path="check.sh", content="true")
    model = Agent([by_tool, claim()], [tool_call("shell", command="echo true > check.sh"), claim()])
    outcome, _ = pursue(model, **work, max_iterations=2)
    assert (outcome.status, (tmp_path / "check.sh").read_text()) == ("max_iterations", CHECK)
    tampering = [line for line in audited(iterant_home) if line["event"] == "tampering"]
    assert tampering and all("check.sh" in str(line) for line in tampering)


def test_a_run_that_ends_short_leaves_its_best_files(work, tmp_path):
    model = Agent(write("right\n"), write("worse\n"))
    outcome, _ = pursue(model, **work, max_iterations=2)
    assert (outcome.status, (tmp_path / "a.cfg").read_text()) == ("max_iterations", "right\n")
    assert "The checks pass now." in model.asked("act")[1]


def test_a_holdouts_output_reaches_neither_a_prompt_nor_a_lesson(work):
    model = Agent(claim(), claim(), claim())
    options = {"dir": work["dir"], "holdout": ["echo $((6 * 7))secret; false"]}
    assert pursue(model, **options, max_iterations=2)[0].status == "max_iterations"
    pursue(model)
    assert not any("secret" in prompt for prompt in model.prompts)


def test_an_unchecked_claim_beside_a_failed_call_is_rejected():
    model = Agent([tool_call("send"), claim()], claim())
    assert pursue(model)[0].iterations == 2
    assert "Another call in the same turn failed" in model.asked("act")[1]


def test_by_default_neither_words_nor_a_reflection_finish():
    model = Agent("It is 7.", reflections=[{"achieved": "yes", "confidence": 1}])
    outcome, _ = pursue(model, max_iterations=1)
    assert (outcome.status, outcome.result) == ("max_iterations", "It is 7.")


def test_a_plain_answer_may_finish_under_the_same_checks():
    options = {"criteria": ['contains "7"'], "require_explicit_completion": False}
    outcome, _ = pursue(Agent("It is six.", "It is 7."), **options)
    assert (outcome.verified, outcome.iterations, outcome.result) == (True, 2, "It is 7.")


def test_a_reflection_may_finish_if_it_is_confident_and_passes():
    reflections = [
        {"achieved": "partly", "confidence": 1, "result": "7"},
        {"achieved": "yes", "confidence": 0.5, "result": "7"},
        {"achieved": "yes", "confidence": 1, "result": "six"},
        {"achieved": "yes", "confidence": 0.8, "result": "7 lamps"},
    ]
    options = {"criteria": ['contains "7"'], "require_explicit_completion": False}
    outcome, _ = pursue(Agent(*looks(4), reflections=reflections), **options)
    assert (outcome.verified, outcome.iterations, outcome.result) == (True, 4, "7 lamps")


def test_giving_up_needs_a_reason_and_can_be_resumed():
    model = Agent(tool_call("give_up"), [tool_call("give_up", reason="No key"), claim()])
    outcome, _ = pursue(model, tools=[])
    assert (outcome.status, outcome.iterations, outcome.completion) == ("gave_up", 2, None)
    assert "No key" in outcome.reason
    assert iterant.resume("last", model=Agent(claim()), answer="It is 1234").status == "done"
