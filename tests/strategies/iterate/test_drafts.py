import asyncio

import pytest
from support.chat_server import ChatServer

import iterant
from iterant import events
from iterant.models.registry import open_model
from iterant.testing import ScriptedModel

LONG = " ".join(f"Loaf {number} is baked at dawn." for number in range(8))  # 48 words


def run(replies, criteria, **options):
    model, seen = ScriptedModel(replies, small=True), []
    outcome = iterant.iterate("Write it", criteria, model=model, on_event=seen.append, **options)
    moves = [event.move for event in seen if isinstance(event, events.IterationStarted)]
    return outcome, model, moves[1:]


def streamed(replies, criteria, *, small):
    """What was read of each reply, from a server that sends them in pieces."""
    seen = []
    with ChatServer(replies) as server:
        name = "openai:scripted-1b" if small else "openai:scripted"
        model = open_model(name, base_url=server.url)
        outcome = iterant.iterate("Write it", criteria, model=model, on_event=seen.append)
    return outcome, [event.text for event in seen if isinstance(event, events.Replied)]


def doubles(code):
    scope = {}
    exec(code, scope)
    return scope["double"](3) == 6


def test_parallel_drafts_are_in_flight_together_and_a_passing_one_goes_on():
    drafts, together = ["Good cake", "Good bread", "Good pie"], asyncio.Barrier(3)

    async def draft(_prompt):
        return drafts[await together.wait()]

    outcome, _, _ = run(draft, ['contains "bread"'], parallel=3, timeout=60)
    assert (outcome.result, outcome.iterations, outcome.usage.calls) == ("Good bread", 1, 3)


def test_parallel_drafts_have_their_own_seeds():
    with ChatServer(lambda body: "Good cake") as server:
        options = {"model": "openai:scripted", "base_url": server.url, "seed": 1, "parallel": 3}
        iterant.iterate('Write it | contains "bread" | max:2', **options)
    assert len({body["seed"] for body in server.requests}) == 6


def test_a_draft_that_passed_survives_the_budget_running_out_for_the_others():
    outcome, _, _ = run(lambda _: "Good bread", ['contains "bread"'], parallel=8, token_budget=100)
    assert outcome.verified and outcome.usage.calls < 8


@pytest.mark.parametrize("count", [0, 33])
def test_parallel_has_limits(count):
    with pytest.raises(iterant.UsageError, match="parallel"):
        run([], ["2 words"], parallel=count)


def test_text_that_is_only_too_short_is_continued():
    outcome, _, moves = run([f"{LONG}\nWe sell.", "We sell.\nThen we rest."], ["over 52 words"])
    assert moves == ["Continuation"]
    assert (outcome.verified, outcome.result) == (True, f"{LONG}\nWe sell.\n\nThen we rest.")


def test_a_long_text_is_continued_from_its_ending_and_kept_whole():
    text = f"We open. {LONG} {LONG} {LONG} We sell."
    outcome, model, _ = run([text, "Then we rest."], ["over 150 words"])
    assert (outcome.verified, outcome.result) == (True, f"{text}\n\nThen we rest.")
    assert "We sell." in model.prompts[1] and "We open." not in model.prompts[1]


def test_a_slip_in_code_is_repaired_and_wrong_logic_is_drawn_again():
    drafts = [f"def double(n):\n    return {body}" for body in ("m", "n", "2 * n")]
    outcome, model, moves = run(drafts, ["valid Python", doubles])
    assert outcome.verified and moves == ["Targeted repair", "Warmer sample"]
    assert model.prompts[2] == model.prompts[0]


@pytest.mark.parametrize("form", ["```python\n{}\n```\n", "{}\n\nThis function doubles. "])
def test_a_small_model_is_stopped_at_the_end_of_its_code(form):
    reply = form.format('def double(n):\n    """Twice.\n\nIt is so."""\n    return 2 * n') + LONG
    outcome, (heard,) = streamed([reply], ["valid Python", doubles], small=True)
    assert outcome.verified and len(heard) < len(reply) / 2


@pytest.mark.parametrize("small", [True, False])
def test_only_a_small_models_retry_is_stopped_once_it_cannot_pass(small):
    replies = [LONG, LONG, "Good bread"]
    outcome, heard = streamed(replies, ["no digits"], small=small)
    assert outcome.verified and heard[0] == LONG
    assert (heard[1] != LONG) == small


@pytest.mark.parametrize("small", [True, False])
def test_a_small_models_draft_is_stopped_when_it_goes_round_in_a_loop(small):
    looping = "Good cake. " + 100 * "It is so good. "
    outcome, heard = streamed([looping, "Good bread"], ['contains "bread"'], small=small)
    assert (outcome.result, len(heard[0]) < 400) == ("Good bread", small)


def test_a_second_draft_may_repeat_itself_as_the_task_may_want_that():
    lines = "\n".join(30 * ["I will not waste chalk."])
    outcome, heard = streamed([lines, lines], ["exactly 30 lines"], small=True)
    assert outcome.verified and len(heard[0]) < len(heard[1]) == len(lines)


@pytest.mark.parametrize(("bad", "kind"), [("{a: 1}", "object"), ("```json\n[a]\n```", "array")])
def test_after_bad_json_a_small_model_is_held_to_the_kind_that_it_began(bad, kind):
    schemas = []

    class Watched(ScriptedModel):
        async def complete(self, request, listener):
            schemas.append(request.schema)
            return await super().complete(request, listener)

    assert iterant.iterate("Write it | valid JSON", model=Watched([bad, "{}"], small=True)).verified
    assert schemas == [None, {"type": kind}]
