"""The tools of `iterant mcp`, over real standard input and output."""

import asyncio
import json
import signal

import pytest
from mcp.shared.exceptions import MCPError
from support.chat_server import ChatServer, Failure, Turn, call
from support.collector import Collector
from support.command import finish, model_flags, run_iterant, start_iterant, wait_until
from support.loopback_server import check_tool
from support.mcp_client import connect, outcome_of, refused, text_of

from iterant.store.opening import open_store

LONG = "This tagline has far too many words in it"


def statuses():
    store = open_store()
    try:
        return [record.status for record in store.newest()]
    finally:
        store.close()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_iterate_reports_progress_and_ends_verified(tmp_path, mode):
    heard = []

    async def on_progress(progress, total, message):
        heard.append((progress, message))

    asked = {"task": "Write a tagline | with a bar", "criteria": ["under 4 words"], "schema": None}
    with ChatServer([LONG, "Good bread daily"]) as model:
        async with connect(*model_flags(model), cwd=tmp_path, mode=mode) as client:
            tools = (await client.list_tools()).tools
            result = await client.call_tool("iterate", asked, progress_callback=on_progress)
    assert [tool.name for tool in tools] == ["iterate", "goal", "explore", "check", "resume"]
    for tool in tools:  # a client hands these on to its own provider
        check_tool(tool.name, tool.input_schema)
    outcome = result.structured_content
    assert (outcome["verified"], outcome["iterations"], result.is_error) == (True, 2, False)
    assert text_of(result).startswith(f"Run {outcome['run']} is done, verified")
    assert text_of(result).endswith("Result:\nGood bread daily")
    assert "Write a tagline | with a bar" in json.dumps(model.requests[0])
    counts, messages = zip(*heard, strict=True)
    assert list(counts) == sorted(set(counts))
    assert f"Run {outcome['run']}: iterate" in messages
    assert "0 of 1 criteria pass; failing: under 4 words" in messages
    assert statuses() == ["done"]


def solver(body):
    prompt = json.dumps(body["messages"])
    if "You plan the work" in prompt:
        return {"tasks": ["Add them"]}
    if body.get("tools"):
        return call("mark_goal_complete", summary="Added", result_content="42", confidence=0.9)
    if "numbered list" in prompt:
        return "1. Add the tens first\n2. Count up from forty\n3. Use a table"
    return "Final answer: 42"


async def test_goal_explore_and_check_at_once_in_the_callers_trace(tmp_path):
    asked = {"criteria": ['contains "42"']}
    meta = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}
    with ChatServer(solver) as model, Collector() as collector:
        variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
        async with connect(*model_flags(model), cwd=tmp_path, **variables) as client:
            goal, explore, check = await asyncio.gather(
                outcome_of(client, "goal", goal="Add 40 and 2", **asked),
                outcome_of(client, "explore", question="What is 40 + 2?", **asked),
                client.call_tool("check", {"text": "41", **asked}, meta=meta),
            )
            await asyncio.to_thread(wait_until, lambda: "invoke_agent check" in collector.tree())
    assert (goal["verified"], goal["completion"]["confidence"]) == (True, 0.9)
    assert (explore["verified"], explore["result"]) == (True, "42")
    assert text_of(check).startswith('Not passed: 1 of 1 criteria failed.\n[FAIL] contains "42"')
    assert not check.is_error
    assert statuses() == ["done", "done"]  # a check is not stored
    traces = {span.name: span.trace for span in collector.spans}
    assert traces["invoke_agent check"] == "ab" * 16 != traces["invoke_agent goal"]


async def test_a_run_that_ends_short_says_how_to_go_on(tmp_path):
    proposed = {"criteria": ["under 4 words", 'contains "bread"', "no commas"]}
    with ChatServer([proposed, LONG, Failure(401), "Good bread daily"]) as model:
        async with connect(*model_flags(model), "--max", 3, cwd=tmp_path) as client:
            waiting = await outcome_of(client, "iterate", task="Write a tagline", max_iterations=1)
            assert waiting["status"] == "needs_input"
            short = await client.call_tool("resume", {"run": waiting["run"], "answer": "yes"})
            assert text_of(short).startswith("Not done (max_iterations)")
            assert f'resume with run "{waiting["run"]}" and a higher max_it' in text_of(short)
            assert "is 3; ask for less" in await refused(
                client, "resume", run="last", max_iterations=4
            )
            broken = await client.call_tool("resume", {"run": "last", "max_iterations": 3})
            assert (broken.is_error, broken.structured_content["status"]) == (True, "error")
            assert (await outcome_of(client, "resume", run="last"))["verified"]


async def test_bad_arguments_get_one_sentence_each(tmp_path):
    cases = [
        ("iterate", {}, "needs task"),
        ("iterate", {"task": " "}, "task is empty"),
        ("iterate", {"task": 5}, "task must be of type string"),
        ("iterate", {"task": "x" * 2_000_001}, "at most 2,000,000 characters"),
        ("iterate", {"task": "x", "criterion": ["a"]}, "did you mean criteria?"),
        ("iterate", {"task": "x", "criteria": [1]}, "an item of criteria must be of type string"),
        ("iterate", {"task": "x", "criteria": ["a"] * 101}, "at most 100 items"),
        ("goal", {"goal": "x", "max_iterations": 0}, "at least 1"),
        ("goal", {"goal": "x", "token_budget": 501}, "at most 500 on this server"),
        ("explore", {"question": "x", "schema": {"type": 3}}, "schema"),
        ("check", {"text": "x"}, "nothing to check"),
        ("check", {"criteria": ["under 4 words"]}, "give it as text"),
        ("resume", {"run": "last"}, "No run 'last'"),
        ("resume", {"run": "\0'"}, "No run"),
    ]
    with ChatServer() as model:
        async with connect(*model_flags(model), "--token-budget", 500, cwd=tmp_path) as client:
            for tool, arguments, words in cases:
                sentence = await refused(client, tool, **arguments)
                assert words in sentence
                assert len(sentence) < 300
            with pytest.raises(MCPError, match="There is no tool 'shell'"):
                await client.call_tool("shell", {})
    assert (model.requests, statuses()) == ([], [])


async def test_a_silent_run_sends_heartbeats_and_cancelling_it_puts_the_files_back(tmp_path):
    (tmp_path / "a.txt").write_text("mine")
    heard, repeated = [], asyncio.Event()

    async def on_progress(progress, total, message):
        if heard[-1:] == [message] == ["Calling write_file"]:
            repeated.set()
        heard.append(message)

    script = [call("write_file", path="a.txt", content="half"), Turn(hang=True)]
    with ChatServer(script) as model:
        flags = (*model_flags(model), "--dir", ".", "--check", "test -e b.txt")
        async with connect(*flags, cwd=tmp_path) as client:
            calling = asyncio.create_task(
                client.call_tool("iterate", {"task": "Do it"}, progress_callback=on_progress)
            )
            await asyncio.wait_for(repeated.wait(), 120)
            await asyncio.to_thread(model.wait_for, 2)
            assert (tmp_path / "a.txt").read_text() == "half"
            calling.cancel()
            await asyncio.to_thread(wait_until, lambda: statuses() == ["cancelled"])
            assert (tmp_path / "a.txt").read_text() == "mine"
            model.script += [call("write_file", path="b.txt", content=""), "Made."]
            assert (await outcome_of(client, "resume", run="last"))["verified"]


@pytest.mark.parametrize("how", ["input closes", "SIGTERM"])
def test_stopping_the_server_cancels_its_runs_in_order(tmp_path, how):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    asked = {"name": "iterate", "arguments": {"task": "Wait", "criteria": ["under 4 words"]}}
    with ChatServer([Turn(hang=True)]) as model:
        server = start_iterant("mcp", *model_flags(model), cwd=tmp_path)

        def send(**message):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()

        send(id=1, method="initialize", params=hello)
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "iterant"
        server.stdin.write(b"not json \xff\n")
        send(method="notifications/initialized")
        send(id=2, method="tools/call", params=asked)
        model.wait_for(1)
        if how == "SIGTERM":
            server.send_signal(signal.SIGTERM)
            server.wait(120)
        ran = finish(server)
    assert (ran.code, statuses()) == (0, ["cancelled"])
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in ran.out.splitlines())


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--approve"], "leave --approve out"),
        (["--allow-dir", "absent"], "correct --allow-dir"),
        (["--dir", "absent"], "correct --dir"),
        (["--max", "0"], "(--max)"),
    ],
)
def test_the_owners_mistakes_stop_it_at_the_start(tmp_path, flags, words):
    ran = run_iterant("mcp", *flags, cwd=tmp_path)
    assert (ran.code, ran.out) == (2, "")
    assert words in ran.err
