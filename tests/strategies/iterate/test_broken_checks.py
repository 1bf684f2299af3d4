"""A Python check that raises: the user's mistake, or its way of rejecting a text?"""

import json
import os
import re

import pytest

import iterant
from iterant import events
from iterant.testing import ScriptedModel

LIMITS = {}


def run(check, replies=("one", "two", "three", "four", "five"), **options):
    return iterant.iterate("Write it", [check], model=ScriptedModel(replies), **options)


def always(text):
    raise ValueError("not written yet")


def imports(text):
    text = text.strip()
    import no_such_module

    return no_such_module.check(text)


async def misspelt(text):
    return text.is_upper()


def asserts(text):
    assert "bread" in text
    return True


def refuses(text):
    if "cake" in text:
        raise RuntimeError("no cake")
    return True


def defines_area(text):
    scope = {}
    exec(text, scope)
    return scope["area"](2) == 4


@pytest.mark.parametrize(
    ("check", "error"),
    [
        (lambda text: len(text) < LIMIT, "NameError"),  # noqa: F821
        (lambda text: 1 / 0, "ZeroDivisionError"),
        (lambda text: os.environ["NO_SUCH_WORD"] in text, "KeyError"),
        (lambda text, limit: len(text) < limit, "TypeError"),
        (always, "ValueError"),
        (imports, "ModuleNotFoundError"),
        (misspelt, "AttributeError"),
    ],
)
def test_an_error_that_no_text_could_cause_ends_the_run_at_once(check, error):
    outcome = run(check)
    assert (outcome.status, outcome.usage.calls, outcome.result) == ("error", 1, "one")
    assert "is broken" in outcome.reason and error in outcome.reason
    assert ("test_broken_checks.py:" in outcome.reason) == (error != "TypeError")


def test_an_error_that_a_text_might_cause_is_told_at_once_and_ends_the_second_attempt():
    seen = []
    outcome = run(lambda text: len(text) < LIMITS["words"], on_event=seen.append)
    assert (outcome.status, outcome.usage.calls) == ("error", 2)
    told = next(at for at, e in enumerate(seen) if "seems to be broken" in getattr(e, "text", ""))
    assert sum(isinstance(each, events.IterationStarted) for each in seen[:told]) == 1


@pytest.mark.parametrize(
    ("check", "replies"),
    [
        (lambda text: json.loads(text)["n"] == 1, ["no", "nor this", '{"n": 1}']),
        (lambda text: json.loads(text)["n"] == 1, ["{}", '{"m": 1}', '{"n": 1}']),
        (lambda text: re.search(r"(\d) EUR", text).group(1) == "2", ["no", "free", "2 EUR"]),
        (lambda text: text.split("|")[1] == "b", ["a", "b", "a|b"]),
        (asserts, ["cake", "pie", "bread"]),
        (refuses, ["cake", "more cake", "bread"]),
        (defines_area, ["a = 1", "b = c", "def area(n): return n * n"]),
    ],
)
def test_a_check_that_raises_only_on_some_texts_goes_on(check, replies):
    outcome = run(check, replies)
    assert (outcome.verified, outcome.iterations, outcome.warnings) == (True, 3, [])


def test_a_check_may_raise_over_a_file_that_the_work_is_to_make(tmp_path):
    agent = "echo $ITERANT_ITERATION > file$ITERANT_ITERATION"
    check = [lambda text: bool((tmp_path / "file3").read_text())]
    assert iterant.iterate("Create the files", check, agent=agent, dir=tmp_path).verified


def test_a_mended_check_passes_the_same_attempt_with_no_call():
    first, model = run(lambda text: 1 / 0), ScriptedModel([])
    assert iterant.resume(first.run, [lambda text: 1 / 0], model=model).status == "error"
    mended = iterant.resume(first.run, [lambda text: text == "one"], model=model)
    assert (mended.verified, mended.result, model.prompts) == (True, "one", [])
