"""A file of requests for OpenAI's batch service is a sheet."""

import json

import pytest
from support.batches import run_batch
from support.chat_server import ChatServer

import iterant

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
NAMED = {"name": "place", "strict": True, "schema": CITY}


def turn(role, content):
    return {"role": role, "content": content}


def sheet(folder, *bodies, url="/v1/chat/completions"):
    lines = (
        {"custom_id": f"r{n}", "method": "POST", "url": url, "body": body}
        for n, body in enumerate(bodies)
    )
    (folder / "in.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder / "in.jsonl"


def test_a_request_reaches_the_model_with_its_turns_and_settings(tmp_path, caplog):
    messages = [
        turn("system", "Be brief."),
        turn("user", "Colour of grass?"),
        turn("assistant", "Green"),
        turn("user", [{"type": "text", "text": "And a | b"}, {"type": "text", "text": "or sky?"}]),
    ]
    body = {"model": "theirs", "messages": messages, "temperature": 0.3, "top_p": 1, "stop": None}
    with ChatServer(["Blue"]) as server:
        outcome = iterant.batch(
            sheet(tmp_path, body | {"seed": 1}),
            tmp_path / "out.jsonl",
            model="openai:ours",
            base_url=server.url,
            system="Use English.",
            seed=7,
        )
    [row], [sent] = outcome.rows(), server.requests
    assert (row["id"], row["strategy"], row["result"], row["verified"]) == (
        "r0",
        "ask",
        "Blue",
        False,
    )
    assert (sent["model"], sent["temperature"], sent["seed"]) == ("ours", 0.3, 7)
    system, user = (message["content"] for message in sent["messages"])
    assert system == "Use English.\n\nBe brief."
    assert "<user>\nColour of grass?\n</user>\n<assistant>\nGreen\n</assistant>" in user
    assert user.endswith("And a | b\nor sky?")
    assert "ignored: model, top_p; --model" in caplog.text


@pytest.mark.parametrize(
    "body",
    [
        {
            "messages": [turn("developer", "Extract."), turn("user", "I live in Oslo")],
            "response_format": {"type": "json_schema", "json_schema": NAMED},
        },
        {
            "instructions": "Extract.",
            "input": "I live in Oslo",
            "text": {"format": {"type": "json_schema", **NAMED}},
        },
        {
            "input": [
                turn("system", "Extract."),
                {"type": "message"}
                | turn("user", [{"type": "input_text", "text": "I live in Oslo"}]),
            ],
            "text": {"format": {"type": "json_object"}},
        },
    ],
)
def test_a_response_format_is_a_criterion(tmp_path, body):
    replies = iter(['["Oslo"]', '{"city": "Oslo"}'])
    outcome, prompts = run_batch(sheet(tmp_path, body), tmp_path / "o", lambda _: next(replies))
    [row] = outcome.rows()
    assert (row["verified"], row["iterations"], row["data"]) == (True, 2, {"city": "Oslo"})
    assert "Extract." in prompts[0] and "I live in Oslo" in prompts[0]


def test_a_system_prompt_that_stands_alone_is_the_task(tmp_path):
    path = sheet(tmp_path, {"messages": [turn("system", "Classify: cat")]})
    outcome, prompts = run_batch(path, tmp_path / "out.jsonl", lambda _: "animal")
    assert [row["result"] for row in outcome.rows()] == ["animal"]
    assert prompts[0].count("Classify: cat") == 1


def test_a_request_that_cannot_be_honoured_fails_alone(tmp_path):
    hello = [turn("user", "Hello")]
    faults = {
        "'image_url'": {"messages": [turn("user", [{"type": "image_url", "image_url": {}}])]},
        "'tool'": {"messages": [*hello, turn("tool", "3")]},
        "does not end on": {"messages": [*hello, turn("assistant", "Hi")]},
        "no list of messages": {"messages": {"role": "user"}},
        "previous_response_id": {"input": "More", "previous_response_id": "resp_1"},
        "temperature": {"messages": hello, "temperature": 9},
        "Its response_format": {"messages": hello, "response_format": {"type": "json_schema"}},
    }
    path = sheet(tmp_path, *faults.values(), {"messages": hello})
    outcome, prompts = run_batch(path, tmp_path / "out.jsonl", criteria=["under 3 words"])
    *bad, good = outcome.rows()
    for number, (cause, row) in enumerate(zip(faults, bad, strict=True)):
        assert (row["id"], row["status"]) == (f"r{number}", "error")
        assert cause in row["reason"]
    assert (good["strategy"], good["verified"], len(prompts)) == ("iterate", True, 1)
    with pytest.raises(iterant.UsageError, match="'/v1/embeddings'"):
        run_batch(sheet(tmp_path, {"input": "Hello"}, url="/v1/embeddings"), tmp_path / "other")


def test_only_a_request_that_means_something_else_runs_again(tmp_path):
    first, second = ({"input": "Hello", "instructions": each} for each in ("Be brief.", "Be kind."))
    run_batch(sheet(tmp_path, first, first), tmp_path / "out.jsonl")
    _, prompts = run_batch(sheet(tmp_path, first | {"seed": 2}, second), tmp_path / "out.jsonl")
    assert len(prompts) == 1 and "Be kind." in prompts[0]
