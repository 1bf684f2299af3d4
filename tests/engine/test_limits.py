import asyncio

import pytest
from support.chat_server import ChatServer, Failure, Turn

import iterant
from iterant.testing import ScriptedModel, tool_call

LINE = 'Write a tagline | under 5 words, contains "bread"'


def served(server, **options):
    return iterant.iterate(LINE, **{"model": "openai:gpt-4o", "base_url": server.url} | options)


def test_no_call_is_made_that_the_token_budget_cannot_pay_for():
    with ChatServer([Turn("Good cake", usage=(90, 20)), "Good bread"]) as server:
        outcome = served(server, token_budget=150)
        assert (outcome.status, outcome.result, len(server.requests)) == ("budget", "Good cake", 1)
        assert server.requests[0]["max_completion_tokens"] < 150
        with pytest.raises(iterant.UsageError, match="--token-budget above 150"):
            iterant.resume("last")
        assert iterant.resume("last", token_budget=5000).status == "done"


@pytest.mark.parametrize("limit", [{"token_budget": 300}, {"max_cost": 0.003}])
def test_a_stream_that_ignores_its_cap_is_cut(limit):
    with ChatServer([Turn("word " * 4000, stall_after=25)]) as server:
        outcome = served(server, **limit)
    assert (outcome.status, outcome.iterations, outcome.usage.estimated) == ("budget", 0, True)
    assert 200 < outcome.usage.output_tokens < 700


def test_a_reply_that_the_budget_cut_is_asked_for_again():
    cut = Turn("Good bread da", finish_reason="length", usage=(50, 50))
    with ChatServer([cut, "Good bread daily"]) as server:
        assert served(server, token_budget=100).status == "budget"
        outcome = iterant.resume("last", token_budget=1000)
    assert (outcome.result, outcome.iterations, outcome.usage.calls) == ("Good bread daily", 1, 2)


def test_cost_is_summed_and_an_unknown_price_is_refused():
    with ChatServer([Turn("cake", usage=(1000, 100))] * 2) as server:
        outcome = served(server, max_cost=0.005, max_iterations=9)
        assert (outcome.status, outcome.usage.cost) == ("budget", pytest.approx(0.007))
        with pytest.raises(iterant.UsageError, match=r"price of openai:homemade is unknown"):
            served(server, max_cost=1, model="openai:homemade")


def test_the_timeout_cuts_a_call_in_flight_and_keeps_the_best_attempt():
    async def reply(prompt):
        return await asyncio.Event().wait() if "That fails" in prompt else "Good cake"

    outcome = iterant.iterate(LINE, model=ScriptedModel(reply), timeout="2s")
    assert (outcome.status, outcome.result) == ("timeout", "Good cake")
    assert iterant.resume("last", model=ScriptedModel(["bread"]), timeout="5m").status == "done"


async def test_cancelling_the_task_cancels_the_run_and_a_cut_off_tool_is_not_run_again():
    started, calls = asyncio.Event(), []

    async def pay() -> str:
        calls.append("pay")
        started.set()
        await asyncio.Event().wait()

    work = iterant.aio.ask("Pay", tools=[pay], model=ScriptedModel([tool_call("pay")]))
    task = asyncio.create_task(work)
    await started.wait()
    with pytest.raises(iterant.UsageError, match="is running"):
        await iterant.aio.resume("last")
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    model = ScriptedModel(["I cannot tell."])
    outcome = await iterant.aio.resume("last", tools=[pay], model=model)
    assert (outcome.status, calls) == ("done", ["pay"])
    assert "outcome is unknown" in model.prompts[0]


def test_a_wrong_key_is_an_error_that_resumes_and_is_never_stored(iterant_home):
    wrong, right = "sk-wrong-0123456789abcdef", "sk-right-0123456789abcdef"
    with ChatServer([f"bread {right}"], key=right) as server:
        outcome = served(server, api_key=wrong)
        assert (outcome.status, outcome.iterations, len(server.requests)) == ("error", 0, 1)
        assert wrong not in outcome.reason
        assert iterant.resume("last", api_key=right).status == "done"
    stored = b"".join(path.read_bytes() for path in iterant_home.rglob("*") if path.is_file())
    assert b"Write a tagline" in stored and b"0123456789abcdef" not in stored


def test_a_fallback_takes_over_in_an_outage():
    def reply(body):
        return "Good bread" if body["model"] == "spare" else Failure(503)

    with ChatServer(reply) as server:
        outcome = served(server, fallback="openai:spare")
    assert (outcome.status, outcome.iterations, outcome.usage.calls) == ("done", 1, 1)
