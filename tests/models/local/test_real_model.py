import asyncio

import pytest
from support.hub import Heard

from iterant.models.base import Message, Request, ToolCall, ToolSpec
from iterant.models.local import LocalModel

pytestmark = pytest.mark.real_model

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
WEATHER = ToolSpec(
    "weather",
    "Get the weather in a city.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)


async def test_the_converted_model_still_knows_things():
    question = [Message("user", "What is the capital of France?")]
    reply = await LocalModel(NAME).complete(
        Request(question, temperature=0, max_tokens=12), Heard()
    )
    assert "Paris" in reply.message.text
    assert reply.model == f"local:{NAME}"


async def test_a_tool_is_called_and_its_history_comes_from_the_prefix_cache():
    model, history = LocalModel(NAME), [Message("user", "Get the weather in Oslo.")]
    first = await model.complete(Request(history, [WEATHER], True, temperature=0), Heard())
    call = first.message.tool_calls[0]
    assert call == ToolCall(call.id, "weather", {"city": "Oslo"})
    history += [first.message, Message("tool", "Sunny", call_id=call.id)]
    second = await model.complete(Request(history, [WEATHER], max_tokens=1), Heard())
    assert second.tokens.cache_read >= first.tokens.input


async def test_with_its_tools_withdrawn_the_model_answers_in_words():
    history = []
    for city in ("Oslo", "Lima"):
        call = ToolCall(city, "weather", {"city": city})
        history += [
            Message("user", f"Weather in {city}?"),
            Message("assistant", tool_calls=(call,)),
        ]
        history += [Message("tool", "Sunny", call_id=city)]
    reply = await LocalModel(NAME).complete(Request(history, temperature=0, max_tokens=8), Heard())
    assert reply.message.text[0] != "<"


@pytest.mark.parametrize("how", [asyncio.CancelledError, ZeroDivisionError])
async def test_leaving_a_call_stops_the_generation(how):
    class Leaver(Heard):
        def text(self, piece):
            if how is ZeroDivisionError:
                raise how
            task.cancel()

    model = LocalModel(NAME)
    endless = {"type": "array", "items": {"const": 1}, "minItems": 3000}
    request = Request([Message("user", "Count")], schema=endless, max_tokens=4000)
    task = asyncio.create_task(model.complete(request, Leaver()))
    with pytest.raises(how):
        await task
    async with model._server.client() as client:
        while (slot := (await client.get("/slots")).json()[0])["is_processing"]:
            assert slot["next_token"][0]["n_decoded"] < 500
            await asyncio.sleep(0.05)


@pytest.mark.parametrize("schema", [None, {"type": "integer"}])
async def test_a_grammar_lets_the_model_end_an_open_ended_reply(schema):
    call = ToolCall("1", "weather", {"city": "Oslo"})
    history = [Message("user", "Weather in Oslo?"), Message("assistant", tool_calls=(call,))]
    history += [Message("tool", "Sunny", call_id="1"), Message("assistant", "It is sunny.")]
    history += [Message("user", "What is 2 + 2?")]
    request = Request(history, schema=schema, temperature=0, max_tokens=60)
    assert not (await LocalModel(NAME).complete(request, Heard())).cut_off
