"""A small model is led: a task at a time, with only the arguments left for it to give."""

import re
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
        if re.search("in one code block|afterwards", request.messages[-1].text):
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


def block(path, text):
    return f"I looked.\n\n{path}:\n```\n{text}\n```"


def numbers(*each):
    return [block("answer.txt", number) for number in each]


@pytest.fixture
def example(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "work")
    return {"config": tmp_path / "work/iterant.yml", "tools": []}


def test_inputs_are_read_first_and_only_the_product_is_written(example):
    model = Small([plan(("Save the number", "write_file"))], [*numbers("555-0142"), DONE])
    outcome, heard = pursue(model, LOOKUP, **example)
    assert (outcome.verified, outcome.changed_files) == (True, ["answer.txt"])
    assert model.tools == [["read_file", "write_file"]]
    paths = [event.arguments.get("path") for event in heard.of("ToolCalled")]
    assert paths == ["offices.txt", "phones.txt", "answer.txt", None]
    assert [event.achieved for event in heard.of("Reflected")] == ["partly", "partly", "yes"]
    assert outcome.usage.calls == 3 and "555-0142" in model.prompts[1]


def test_the_model_chooses_among_files_that_the_goal_does_not_name(tmp_path):
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text("lamp")
    steps = plan(("Find the lamp", "read_file"), ("Look", "look"))
    model = Small([steps], [{"path": "b.txt"}, {"at": "a"}, DONE])
    assert pursue(model, dir=tmp_path)[0].status == "done"
    assert model.paths == [["a.txt", "b.txt"]]
    assert all(after.startswith(before) for before, after in pairwise(model.prompts[1:]))


def test_a_write_that_fails_its_check_is_done_again_with_no_claim_and_no_plan(example):
    replies = numbers("555-0000", "555-0000", "555-0142")
    model = Small([plan(("Save the number", "write_file"))], [*replies, DONE])
    outcome, heard = pursue(model, LOOKUP, **example)
    assert (outcome.verified, outcome.iterations) == (True, 5)
    written = [e.arguments["content"] for e in heard.of("ToolCalled") if e.name == "write_file"]
    assert written == ["555-0000\n", "555-0142\n"]
    assert not any("555-0000" in prompt for prompt in model.prompts[:-1])


def test_after_a_rejection_the_wrong_answers_are_out_of_sight(example):
    steps, wrong = plan(("Save the number", "write_file")), [f"555-000{n}" for n in range(5)]
    model = Small([steps, steps], [*numbers(*wrong), DONE, *numbers("555-0142"), DONE])
    outcome, _ = pursue(model, LOOKUP, max_iterations=12, **example)
    assert outcome.verified and model.tools == 2 * [["read_file", "write_file"]]
    assert "555-000" not in model.prompts[-1] and "and no other" in model.prompts[-1]


def test_a_file_that_a_check_misses_is_written_but_never_an_input_that_it_names(tmp_path):
    def check(_reply):
        return (tmp_path / "c.txt").exists(), "a.txt of example.org is not in c.txt"

    (tmp_path / "a.txt").write_text("rye\n")
    replies = [block("b.txt", "rye"), block("c.txt", "rye"), DONE]
    model = Small([plan(("Write b.txt", "write_file"))], replies)
    goal = "Copy a.txt, from example.org, to b.txt and c.txt"
    outcome, _ = pursue(model, goal, dir=tmp_path, criteria=[check])
    assert (outcome.verified, outcome.changed_files) == (True, ["b.txt", "c.txt"])


@pytest.mark.parametrize(
    "goal",
    [
        "Add the name in a.txt at the end of b.txt",
        "Add the name in a.txt as a last line of b.txt",
        "Copy a.txt to both b.txt and the screen",
    ],
)
def test_the_file_that_is_written_is_the_one_that_the_text_goes_to(tmp_path, goal):
    (tmp_path / "a.txt").write_text("Ida\n")
    model = Small([plan(("Read it", "read_file"))], [block("b.txt", "Ida"), DONE])
    assert pursue(model, goal, dir=tmp_path)[0].changed_files == ["b.txt"]


def test_a_write_whose_task_names_two_files_is_held_to_those(tmp_path):
    goal = "Raise the number in a.txt by that in b.txt"
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text("1\n")
    model = Small([plan((goal, "write_file"))], [{"path": "a.txt", "content": "2\n"}, DONE])
    assert pursue(model, goal, dir=tmp_path)[0].changed_files == ["a.txt"]
    assert model.paths == [["a.txt", "b.txt"]]


def test_a_failure_of_the_answer_alone_has_no_file_written_again(example):
    def check(reply):
        return reply == "7"

    model = Small([plan(("Save the number", "write_file"))], [*numbers("555-0142"), DONE])
    assert pursue(model, LOOKUP, criteria=[check], **example)[0].iterations == 4


@pytest.mark.parametrize(
    "reply", ["It is 555-0142.", "```python\nprint(1)\n```", "answer.txt:\n```\n555"]
)
def test_a_reply_without_the_file_writes_nothing(example, reply):
    model = Small([plan(("Save the number", "write_file"))], 3 * [reply])
    outcome, _ = pursue(model, LOOKUP, max_iterations=3, **example)
    assert (outcome.log[2], outcome.changed_files) == ("#3: write_file (failed)", [])


def test_the_block_under_the_files_name_is_taken_and_not_a_copy_of_an_input(example):
    reply = f"{block('answer.txt', '555-0142')}\n{block('phones.txt', 'Ida 555-0000')}"
    model = Small([plan(("Save the number", "write_file"))], [reply, DONE])
    assert pursue(model, LOOKUP, **example)[0].verified


@pytest.mark.parametrize(("first", "kept"), [("port = 1\n", False), ("port = 81\n", True)])
def test_the_next_try_starts_from_the_original_files_unless_one_gained(tmp_path, first, kept):
    (tmp_path / "a.py").write_text("host = shop\nport = 80\n")
    model = Small([plan(("Set it in a.py", "write_file"))] * 2, [f"```\n{first}```", DONE])
    options = {"checks": ["grep -q 81 a.py", "grep -q 'shop' a.py && grep -q 81 a.py"]}
    _, heard = pursue(model, "Change the port in a.py", dir=tmp_path, max_iterations=4, **options)
    assert ("host = shop" in heard.of("ToolReturned")[-1].text) != kept


def test_a_rewrite_that_fails_its_check_is_done_again_from_the_old_file(tmp_path):
    (tmp_path / "a.ini").write_text("host = shop\nport = 80\n")
    replies = ["```\nport = 1\n```", block("a.ini", "port = 2"), "```\nport = 81\n```", DONE]
    model = Small([plan(("Set the port", "write_file"))], replies)
    outcome, _ = pursue(model, "Change the port in a.ini", dir=tmp_path, checks="grep -q 81 a.ini")
    assert outcome.verified and "host = shop" in model.prompts[2]
    assert model.prompts[3].count("The old a.ini:\n```\nhost = shop") == 2


def test_a_file_is_read_once_and_written_once(example):
    reads = ["Read offices.txt", "Find the manager in offices.txt", "Find the number", "Check it"]
    writes = [("Put the number in answer.txt", "write_file"), ("Save it", "write_file")]
    steps = plan(*((task, "read_file") for task in reads), *writes)
    outcome, _ = pursue(Small([steps], [*numbers("555-0142"), DONE]), LOOKUP, **example)
    assert (outcome.verified, outcome.iterations) == (True, 4)


@pytest.mark.parametrize("first", ["I changed it.", "```\nhost = shop\nport = 80\n```"])
def test_a_short_file_is_rewritten_from_a_code_block_that_changes_it(tmp_path, first):
    (tmp_path / "a.ini").write_text("host = shop\nport = 80\n")
    replies = [first, "Here:\n```ini\nhost = shop\nport = 81\n```\nEnjoy!"]
    model = Small([plan(("Set the port", "write_file"))], [*replies, DONE])
    outcome, _ = pursue(model, "Change the port in a.ini to 81", dir=tmp_path)
    assert outcome.log[1:3] == ["#2: write_file (failed)", "#3: write_file"]
    assert (tmp_path / "a.ini").read_text() == "host = shop\nport = 81\n"


def test_a_long_file_is_edited_and_not_rewritten(tmp_path):
    (tmp_path / "a.ini").write_text("x = 1\n" * 500 + "port = 80\n")
    edit = {"path": "a.ini", "old": "port = 80", "new": "port = 81"}
    model = Small([plan(("Set the port", "write_file"))], [edit, DONE])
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
