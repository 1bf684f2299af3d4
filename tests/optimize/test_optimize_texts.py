"""The loop's rules, on texts that are numbers, with a function as the metric."""

import asyncio
import itertools
import random
import re

import pytest
from support.agents import warnings

import iterant
from iterant import events
from iterant.testing import ScriptedModel


def optimize(replies, start="20", **options):
    model = replies if isinstance(replies, ScriptedModel) else ScriptedModel(replies)
    options = {"minimize": float, "max_iterations": 3} | options
    return iterant.optimize("Lower it", start=start, model=model, **options)


def noisy(seed):
    chance = random.Random(seed)
    return lambda text: float(text) + chance.gauss(0, 1)


def test_a_loss_that_goes_9_2_50_ends_on_2():
    model = ScriptedModel(["9", "2", "50"])
    outcome = optimize(model)
    assert (outcome.status, outcome.verified, outcome.result) == ("done", True, "2")
    metric = outcome.to_dict()["metric"]
    assert (metric["goal"], metric["start"], metric["best"]) == ("minimize", 20, 2)
    assert (metric["gain"], metric["interval"]) == (18, [18, 18])
    assert "#1 | 9 | kept" in model.prompts[2] and "<text>\n2\n</text>" in model.prompts[2]


def test_an_async_metric_and_a_target_end_the_run_early():
    async def score(text):
        return {"score": float(text), "other": 0}

    model = ScriptedModel(["21", "<text>\n30\n</text>", "99"])
    run = iterant.aio.optimize("Raise it", start="20", maximize=score, target=25, model=model)
    outcome = asyncio.run(run)
    assert (outcome.status, outcome.iterations, outcome.metric.best) == ("done", 2, 30)


def test_a_missed_target_is_not_done_and_resumes():
    outcome = optimize(["9", "12", "11"], target=5)
    assert (outcome.status, outcome.metric.gain) == ("max_iterations", 11)
    with pytest.raises(iterant.UsageError, match="pass that again as minimize="):
        iterant.resume(outcome.run, max_iterations=5, model=ScriptedModel([]))
    again = iterant.resume(outcome.run, max_iterations=5, model=ScriptedModel("4"), minimize=float)
    assert (again.status, again.metric.start, again.metric.best) == ("done", 20, 4)


def test_a_start_at_the_target_is_done_but_not_verified():
    outcome = optimize([], target=20)
    assert (outcome.status, outcome.verified, outcome.usage.calls) == ("done", False, 0)


def test_no_number_is_a_failed_attempt_and_before_the_work_an_error():
    outcome = optimize(["nan", "-inf", "oops"])
    assert (outcome.status, outcome.result, outcome.metric.gain) == ("max_iterations", "20", None)
    assert all("the benchmark failed" in line for line in outcome.log)
    broken = optimize(["1"], start="oops")
    assert (broken.status, broken.usage.calls, broken.metric) == ("error", 0, None)
    assert "raised ValueError" in broken.reason


def test_an_attempt_that_fails_a_criterion_is_not_measured():
    measured = []

    def metric(text):
        measured.append(text)
        return float(text)

    outcome = optimize(["-5", "7", "-9"], minimize=metric, criteria=[lambda text: "-" not in text])
    assert (outcome.status, outcome.result, set(measured)) == ("done", "7", {"20", "7"})


def test_noise_is_no_gain_and_a_gain_comes_with_its_interval():
    nothing = optimize(["20.0", "20.00", "20.000"], minimize=noisy(1))
    assert (nothing.status, nothing.result, nothing.metric.gain) == ("max_iterations", "20", None)
    low, high = optimize(["20.0", "15", "16"], minimize=noisy(1)).metric.interval
    assert 0 < low < 5 < high


def test_a_gain_that_does_not_come_again_is_not_claimed():
    luck = iter([1.0])
    outcome = optimize(["a", "b", "c"], minimize=lambda t: next(luck, 5.0) if t == "a" else 5.0)
    assert (outcome.status, outcome.metric.gain, outcome.metric.best) == ("max_iterations", None, 5)
    assert "the text of #1" in warnings(outcome)["unconfirmed"]


def test_patience_asks_for_another_approach_and_then_ends_the_run():
    model = ScriptedModel(["30", "31", "32", "1"])
    outcome = optimize(model, patience=2, max_iterations=9)
    assert (outcome.status, outcome.iterations) == ("stuck", 3)
    assert ["Change approach" in prompt for prompt in model.prompts] == [False, False, True]
    again = iterant.resume(
        outcome.run, answer="try one", model=model, minimize=float, max_iterations=4
    )
    assert (again.status, again.result) == ("done", "1") and "try one" in model.prompts[-1]


def test_the_table_is_bounded_and_remembers_what_was_kept():
    model = ScriptedModel(["10", *map(str, range(100, 140))])
    optimize(model, max_iterations=41, patience=50)
    rows = [line for line in model.prompts[-1].splitlines() if line.startswith("#")]
    assert len(rows) == 21 and rows[0].startswith("#1 | 10 | kept")


def test_a_gain_is_confirmed_when_the_budget_ends_the_search():
    spent = optimize(["9"], max_iterations=1).usage
    outcome = optimize(["9", "2"], token_budget=spent.input_tokens + spent.output_tokens + 20)
    assert (outcome.status, outcome.iterations, outcome.metric.gain) == ("done", 1, 11)
    assert "budget" in outcome.decisions[0]


def test_a_slow_worker_is_stopped_in_time_to_confirm():
    async def reply(prompt):
        return await asyncio.Event().wait() if "#1" in prompt else "9"

    outcome = optimize(ScriptedModel(reply), timeout=6)
    assert (outcome.status, outcome.metric.gain) == ("done", 11)


def test_independent_starts_come_first_and_the_best_is_refined():
    seen = []
    outcome = optimize(["9", "3", "7", "2"], parallel=3, max_iterations=2, on_event=seen.append)
    rows = [each for each in seen if isinstance(each, events.Measured) and each.iteration]
    assert [row.value for row in rows if row.kept] == [3, 2] and len(rows) == 4
    assert outcome.result == "2"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"minimize": None}, "one of --minimize and --maximize"),
        ({"maximize": float}, "one of --minimize and --maximize"),
        ({"start": None}, "one of dir="),
        ({"minimize": " "}, "is empty"),
        ({"target": float("nan")}, "finite"),
    ],
)
def test_misuse_is_named(options, words):
    with pytest.raises(iterant.UsageError, match=words):
        optimize([], **options)


async def test_a_cancelled_confirmation_claims_nothing_and_is_not_taken_for_an_attempt():
    measured = []

    async def metric(text):
        measured.append(text)
        if measured.count("9") == 3 and not run.done():
            run.cancel()
            await asyncio.Event().wait()
        return float(text)

    ended = []
    options = {"minimize": metric, "model": ScriptedModel(["9", "2"]), "on_event": ended.append}
    run = asyncio.create_task(
        iterant.aio.optimize("Lower", start="20", max_iterations=1, **options)
    )
    await asyncio.wait([run])
    cut = ended[-1].outcome
    assert (cut.status, cut.metric.best, cut.metric.gain) == ("cancelled", 9, None)
    outcome = await iterant.aio.resume(cut.run, max_iterations=2, **options)
    assert (outcome.status, outcome.metric.best, outcome.metric.gain) == ("done", 2, 18)


def test_large_noise_is_told_in_plain_digits():
    model, numbers = ScriptedModel(["b"]), itertools.cycle([10_000, 14_000])
    iterant.optimize(
        "Lower it", start="a", minimize=lambda _: next(numbers), model=model, max_iterations=1
    )
    assert re.search(r"varies by about [\d,]+ from", model.prompts[0])
