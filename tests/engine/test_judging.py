import base64
import shutil
import threading

import pydantic
import pytest
from support.chat_server import ChatServer

import iterant
from iterant.testing import ScriptedModel, tool_call

TEXT = "Warm  loaves, baked “daily”."


def verdict(quote, passed=True):
    return {"quote": quote, "reason": "so it is", "passed": passed, "fix": "Add warmth."}


def judged(*verdicts, **options):
    judge = ScriptedModel(verdicts)
    options = {"model": ScriptedModel([TEXT] * 5), "max_iterations": 1} | options
    return iterant.iterate("Write a tagline", "has a warm tone", judge=judge, **options), judge


def test_a_judged_pass_is_done_but_never_verified():
    outcome, judge = judged(verdict('warm loaves, baked "daily"'), system="Be terse.")
    assert (outcome.status, outcome.verified, outcome.criteria[0].basis) == (
        "done",
        False,
        "judged",
    )
    assert TEXT in judge.prompts[0] and "Be terse." not in judge.prompts[0]


@pytest.mark.parametrize(
    "quote", ["cosy and kind", "", "a", "…", "Warm … hearts", "has a warm tone"]
)
def test_a_quote_that_is_not_in_the_result_does_not_count(quote):
    outcome, judge = judged(verdict(quote), verdict(quote))
    assert (outcome.status, outcome.criteria[0].passed) == ("max_iterations", False)
    assert "not in the work" in judge.prompts[1]


def test_an_unreadable_verdict_is_asked_for_again_and_then_fails():
    assert judged("PASS!", verdict("Warm loaves"))[0].status == "done"
    assert judged("PASS!", "PASS!")[0].status == "max_iterations"


def test_the_judge_is_not_asked_twice_about_the_same_work():
    outcome, judge = judged(verdict("", passed=False), verdict("Warm loaves"), max_iterations=5)
    assert (outcome.status, len(judge.prompts)) == ("stuck", 1)


def test_an_outage_of_the_judge_is_not_a_failed_attempt():
    outcome, _ = judged(ConnectionError("down"))
    assert (outcome.status, outcome.iterations) == ("error", 0)
    judge = ScriptedModel([verdict("Warm loaves")])
    assert iterant.resume("last", model=ScriptedModel([]), judge=judge).status == "done"


def test_the_judge_reads_the_files_and_not_the_account(tmp_path):
    work = [tool_call("write_file", path="page.txt", content="Cold buns"), "I wrote warm words."]
    said = verdict("I wrote warm words")
    outcome, judge = judged(said, said, model=ScriptedModel(work), dir=tmp_path)
    assert "Cold buns" in judge.prompts[0] and "I wrote" not in judge.prompts[0]
    assert outcome.status == "max_iterations"


def test_an_account_of_a_file_that_was_never_written_is_not_judged(tmp_path):
    model = ScriptedModel(["I wrote a warm page.txt"])
    outcome = iterant.iterate(
        "Write page.txt", "is warm", model=model, dir=tmp_path, max_iterations=1
    )
    assert "no file was changed" in outcome.criteria[0].evidence


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the path")
def test_a_page_is_rendered_for_a_judge_that_takes_images(tmp_path):
    with ChatServer([verdict("")]) as server:
        outcome = iterant.iterate(
            "Make a page",
            "has a red heading",
            agent="echo '<h1 style=color:red>Hi</h1>' > index.html",
            judge="openai:gpt-4o",
            base_url=server.url,
            dir=tmp_path,
            max_iterations=1,
        )
    parts = server.requests[0]["messages"][-1]["content"]
    (url,) = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    assert base64.b64decode(url.partition(",")[2]).startswith(b"\x89PNG")
    assert (outcome.status, outcome.changed_files) == ("done", ["index.html"])


def first_result(criterion, **options):
    model = ScriptedModel(["text"])
    return iterant.iterate("Task", [criterion], model=model, max_iterations=1, **options).criteria[
        0
    ]


async def is_short(text):
    """is short"""
    return len(text) < 9, f"{len(text)} characters"


@pytest.mark.parametrize(
    ("criterion", "passed", "evidence"),
    [
        (lambda text: "x" in text, True, "True"),
        (lambda text: (False, "too\nplain"), False, "too plain"),
        (is_short, True, "4 characters"),
        (lambda text: 1 / 0, False, "ZeroDivisionError"),
        (lambda text: exit(0), False, "SystemExit"),
        (lambda text: "too long", False, "returned a str"),
        (lambda text: None, False, "None"),
    ],
)
def test_callable_criteria(criterion, passed, evidence):
    result = first_result(criterion)
    assert (result.passed, result.basis) == (passed, "executed")
    assert evidence in result.evidence


def test_a_check_that_hangs_fails_with_its_reason():
    release = threading.Event()
    result = first_result(lambda text: release.wait(), check_timeout=0.1)
    release.set()
    assert not result.passed and "timed out" in result.evidence
    assert (
        "timed out" in first_result(iterant.checks.command("sleep 60"), check_timeout=0.3).evidence
    )


def test_a_pydantic_model_gives_an_instance():
    class Person(pydantic.BaseModel):
        age: int = pydantic.Field(ge=0)

    model = ScriptedModel([{"age": -1}, {"age": 3}])
    outcome = iterant.iterate("Describe a child", schema=Person, model=model)
    assert (outcome.data, outcome.to_dict()["data"]) == (Person(age=3), {"age": 3})
    assert "age: Input should be greater" in model.prompts[1]
