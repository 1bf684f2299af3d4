"""A model knows how many turns it has, and what it has learned outlasts them."""

import pytest

import iterant
from iterant import events
from iterant.testing import ScriptedModel, tool_call

NOTES = f"HANDOVER: {'The parser is half done. ' * 25}The bug is in line 88. {'Go on. ' * 60}"
FINISH = [tool_call("write_file", path="done", content="x"), "Done."]


def looks(count):
    return [tool_call("search_files", pattern=f"word{n}") for n in range(count)]


def work(folder, replies, *, small=False, **options):
    model, seen = ScriptedModel(replies, small=small), []
    options = {"checks": "test -e done", "on_event": seen.append} | options
    outcome = iterant.iterate("Finish it", dir=folder, model=model, **options)
    return outcome, model.prompts, [e.text for e in seen if isinstance(e, events.Notice)]


def test_the_worker_is_warned_and_hands_over(tmp_path):
    outcome, prompts, notices = work(tmp_path, [*looks(24), NOTES, *FINISH])
    assert (outcome.verified, outcome.iterations) == (True, 2)
    assert "attempt 1 of at most 5. It has 25 turns" in prompts[0]
    assert prompts[20].endswith("You have 5 turns left.") and "HANDOVER:" in prompts[24]
    assert all(prompts[at + 1].startswith(prompts[at]) for at in range(24))
    assert "attempt 2 of" in prompts[25] and prompts[25].count("The bug is in line 88.") == 1
    assert "This attempt ends, as the model used all 25 turns." in notices


@pytest.mark.parametrize(
    ("calls", "cause"), [(looks(24), "used all 25 turns"), (5 * looks(1), "got the same result")]
)
def test_a_worker_that_leaves_no_notes_has_its_last_steps_handed_over(tmp_path, calls, cause):
    first = ["I suspect the lexer.", tool_call("list_files")]
    outcome, prompts, _ = work(tmp_path, [first, *calls, *FINISH])
    assert (outcome.verified, outcome.iterations) == (True, 2)
    last = f"search_files({calls[-1].arguments['pattern']})"
    assert all(each in prompts[-2] for each in (cause, last, "I suspect the lexer."))


@pytest.mark.parametrize("parallel", [1, 2])
def test_checks_that_passed_all_along_do_not_finish_work_that_is_handed_over(
    tmp_path, monkeypatch, parallel
):
    monkeypatch.setattr("iterant.workers.tool_worker.MOST_TURNS", 2)

    def reply(prompt):
        name = "half" if "attempt 1 of" in prompt else "whole"
        if "Wrote" not in prompt:
            return tool_call("write_file", path=name, content="x")
        return NOTES if name == "half" else "All done."

    outcome, prompts, _ = work(tmp_path, reply, checks="true", parallel=parallel)
    assert (outcome.verified, outcome.changed_files) == (True, ["half", "whole"])
    assert "line 88" in prompts[-1] and "cut_short" not in [w.kind for w in outcome.warnings]


def test_work_that_is_handed_over_in_the_last_attempt_is_not_verified(tmp_path, monkeypatch):
    monkeypatch.setattr("iterant.workers.tool_worker.MOST_TURNS", 2)
    outcome, _, _ = work(tmp_path, [FINISH[0], NOTES], checks="true", max_iterations=1)
    assert (outcome.status, outcome.changed_files) == ("max_iterations", ["done"])


@pytest.mark.parametrize("small", [False, True])
def test_ask_says_when_its_last_turn_has_come_but_not_to_a_small_model(tmp_path, small):
    (tmp_path / "a.txt").write_text("text\n")
    model = ScriptedModel([tool_call("read_file", path="a.txt"), "It says text."], small=small)
    assert iterant.ask("Read it", dir=tmp_path, model=model, max_iterations=2).status == "done"
    ending = "\n\ntext\n" if small else "answer with what you have."
    assert model.prompts[1].endswith(ending)
