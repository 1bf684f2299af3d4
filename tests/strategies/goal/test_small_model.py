"""A small model is led: a task at a time, with only the arguments left for it to give."""

import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from support.goals import Agent, claim, look, pursue

from iterant.testing import ScriptedModel

EXAMPLE = Path(__file__).parents[3] / "examples/goal-lookup"
LOOKUP = (
    "Find the Oslo manager in offices.txt and their number in phones.txt. Save it to answer.txt."
)
DONE = {"result_content": "7", "summary": "Did it", "confidence": 0.9}


class Small(ScriptedModel):
    """Has a list of replies for plans and one for actions, and keeps the schemas of both."""

    def __init__(self, plans, actions):
        self.replies = {"plan": list(plans), "act": list(actions)}
        self.schemas = {"plan": [], "act": []}
        super().__init__(lambda _: self.next, small=True)

    async def complete(self, request, listener):
        assert not request.tools
        self.next = "It shows a lamp."
        if "in one code block" in request.messages[-1].text:
            self.next = self.replies["act"].pop(0)
        elif request.schema:
            step = "plan" if "steps" in request.schema["properties"] else "act"
            self.schemas[step].append(request.schema["properties"])
            self.next = self.replies[step].pop(0) if self.replies[step] else None
        return await super().complete(request, listener)

    @property
    def tools(self):
        return [fields["final_tool"]["enum"] for fields in self.schemas["plan"]]

    @property
    def paths(self):
        return [fields["path"].get("enum") for fields in self.schemas["act"] if "path" in fields]


def plan(*steps, final=None):
    listed = [{"task": task, "tool": tool} for task, tool in steps]
    return {"final_tool": final or steps[-1][1], "steps": listed}


def answer(number):
    reads = [{"path": "offices.txt"}, {"path": "phones.txt"}]
    return [*reads, {"path": "answer.txt", "content": number}, DONE]


@pytest.fixture
def example(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "work")
    return {"config": tmp_path / "work/iterant.yml", "tools": []}


def test_inputs_are_read_first_and_only_the_product_is_written(example):
    model = Small([plan(("Save the number", "write_file"))], answer("555-0142"))
    outcome, heard = pursue(model, LOOKUP, **example)
    assert (outcome.verified, outcome.changed_files) == (True, ["answer.txt"])
    assert model.tools == [["read_file", "write_file"]]
    assert model.paths == [["offices.txt"], ["phones.txt"], ["answer.txt"]]
    assert ["confidence" in fields for fields in model.schemas["act"]] == [False] * 3 + [True]
    assert [event.achieved for event in heard.of("Reflected")] == ["partly", "partly", "yes"]
    assert all(after.startswith(before) for before, after in pairwise(model.prompts[1:]))


def test_after_a_rejection_the_wrong_answer_is_out_of_sight(example):
    steps = plan(("Save the number", "write_file"))
    model = Small([steps, steps], [*answer("555-0000"), *answer("555-0142")])
    outcome, _ = pursue(model, LOOKUP, **example)
    assert (outcome.verified, outcome.iterations) == (True, 8)
    assert "555-0000" not in model.prompts[-1] and "and no other" in model.prompts[-1]
    assert "shell" in model.tools[1]


@pytest.mark.parametrize(("first", "kept"), [("port = 1\n", False), ("port = 81\n", True)])
def test_the_next_try_starts_from_the_original_files_unless_one_gained(tmp_path, first, kept):
    (tmp_path / "a.ini").write_text("host = shop\nport = 80\n")
    read, write = {"path": "a.ini"}, f"```\n{first}```"
    model = Small([plan(("Set the port", "write_file"))] * 2, [read, write, DONE, read])
    options = {"checks": ["grep -q 81 a.ini", "grep -q 'shop' a.ini && grep -q 81 a.ini"]}
    _, heard = pursue(model, "Change the port in a.ini", dir=tmp_path, max_iterations=4, **options)
    assert ("host = shop" in heard.of("ToolReturned")[-1].text) != kept


def test_a_file_is_read_once_and_written_once(example):
    reads = ["Read offices.txt", "Find the manager in offices.txt", "Find the number", "Check it"]
    writes = [("Put the number in answer.txt", "write_file"), ("Save it", "write_file")]
    model = Small([plan(*((task, "read_file") for task in reads), *writes)], answer("555-0142"))
    outcome, _ = pursue(model, LOOKUP, **example)
    assert (outcome.verified, outcome.iterations) == (True, 4)
    assert "Next step: Put the number in answer.txt. Save it" in model.prompts[-1]


@pytest.mark.parametrize("first", ["I changed it.", "```\nhost = shop\nport = 80\n```"])
def test_a_short_file_is_rewritten_from_a_code_block_that_changes_it(tmp_path, first):
    (tmp_path / "a.ini").write_text("host = shop\nport = 80\n")
    replies = [first, "Here:\n```ini\nhost = shop\nport = 81\n```\nEnjoy!"]
    model = Small([plan(("Set the port", "write_file"))], [{"path": "a.ini"}, *replies, DONE])
    outcome, _ = pursue(model, "Change the port in a.ini to 81", dir=tmp_path)
    assert outcome.log[1:3] == ["#2: write_file (failed)", "#3: write_file"]
    assert (tmp_path / "a.ini").read_text() == "host = shop\nport = 81\n"


def test_a_long_file_is_edited_and_not_rewritten(tmp_path):
    (tmp_path / "a.ini").write_text("x = 1\n" * 500 + "port = 80\n")
    edit = {"path": "a.ini", "old": "port = 80", "new": "port = 81"}
    model = Small([plan(("Set the port", "write_file"))], [{"path": "a.ini"}, edit, DONE])
    outcome, _ = pursue(model, "Change the port in a.ini to 81", dir=tmp_path)
    assert (outcome.status, outcome.log[1]) == ("done", "#2: edit_file")
    assert (tmp_path / "a.ini").read_text() == "x = 1\n" * 500 + "port = 81\n"


def test_steps_after_the_final_tool_are_dropped():
    def smash() -> str:
        raise AssertionError

    model = Small([plan(("Look", "look"), ("Smash", "smash"), final="look")], [{"at": "a"}, DONE])
    outcome, heard = pursue(model, tools=[look, smash])
    assert (outcome.status, heard.of("ToolCalled")[1].name) == ("done", "mark_goal_complete")


def test_giving_up_is_offered_once_a_task_has_failed_twice():
    plans = [plan(("Look", "look")), plan(("Stop", "give_up"))]
    model = Small(plans, ["no JSON", {"at": ["a"]}, {"reason": "It is dark"}])
    outcome, heard = pursue(model)
    assert (outcome.status, model.tools) == ("gave_up", [["look"], ["look", "give_up"]])
    assert heard.plans[1][0] == ("Look", "failed")


def test_an_effect_is_remembered_when_the_plan_is_made_again():
    model = Small([plan(("Ring the bell", "look"))] * 2, [{"at": "a"}, DONE])
    pursue(model, criteria=['contains "8"'], max_iterations=3)
    assert any("Done already:\n- Ring the bell" in prompt for prompt in model.prompts)


@pytest.mark.parametrize("reply", ["No.", {"steps": [3, {"tool": "fly"}]}])
def test_with_no_usable_plan_it_gives_the_result(reply):
    assert pursue(Small([reply], [DONE]))[0].result == "7"


def test_a_task_may_be_worded_like_the_last_step():
    model = Small([plan(("Give the result", "look"))], [{"at": "a"}, DONE])
    assert pursue(model)[0].status == "done"


def test_a_schema_holds_the_result():
    schema = {"type": "object", "properties": {"lamps": {"type": "integer"}}}
    model = Small([], [DONE | {"result_content": {"lamps": 7}}])
    outcome, _ = pursue(model, tools=[], schema=schema)
    assert (outcome.data, model.schemas["act"][0]["result_content"]) == ({"lamps": 7}, schema)


def test_a_stronger_model_takes_over_with_every_tool():
    strong = Agent(claim())
    model = Small([plan(("Look", "look"))] * 9, [{"at": 3, "extra": 1}] * 9)
    assert pursue(model, escalate=strong)[0].status == "done"
    assert strong.offered[-1] == ["look", "mark_goal_complete", "give_up"]
