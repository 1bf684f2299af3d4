"""Runs through one healthy worker: results, events, questions, cancelling, and what is kept."""

import asyncio
import os
from dataclasses import replace

import pytest
from support.chat_server import ChatServer, Turn, call
from support.command import run_iterant
from support.fleet import Fleet, everything_in, job, until, workflows
from temporalio.client import Client

import iterant.fronts.fleet
from iterant import checks, events
from iterant.api.undoing import RunFiles
from iterant.errors import UsageError

KEY = "sk-only-the-worker-has-this-key"
SHORT = ["under 3 words"]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet")) as made:
        made.only = made.worker(OPENAI_API_KEY=KEY).ready()
        yield made


def waiting(store):
    return store.database.query("SELECT run FROM submissions")


async def test_a_run_is_done_once_and_its_events_come_back_in_order(runner, store):
    heard = []
    with ChatServer(["far too many words", "a pear"], key=KEY) as server:
        asked = job(server, criteria=[*SHORT, checks.contains("pear")])
        outcome, twin = await asyncio.gather(runner.run(asked, heard.append), runner.run(asked))
        assert outcome == twin == await runner.run(asked)
    assert (outcome.status, outcome.result, len(server.requests)) == ("done", "a pear", 2)
    stored = [entry.data["event"] for entry in store.entries(asked.run, kind="event")]
    assert [type(event).__name__ for event in heard] == stored
    assert heard[-1] == events.RunEnded(run=asked.run, outcome=outcome)
    assert waiting(store) == []


async def test_temporal_learns_only_ids_and_the_store_no_key(fleet, runner, store, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", ours := "sk-only-the-submitter-has-this")
    text = f"Use {ours} on marmalade. " + "Long. " * 5000
    with ChatServer([Turn(hang=True), f"marmalade {KEY}"], key=KEY) as server:
        asked = job(server, text, criteria=SHORT)
        first = asyncio.create_task(runner.run(asked))
        await until(lambda: server.requests)
        submitted = everything_in(store)
        first.cancel()
        await asyncio.wait([first])
        assert (await runner.run(asked)).status == "done"
    assert "marmalade" in submitted
    assert not any(key in submitted + everything_in(store) for key in (KEY, ours))
    client = await Client.connect(fleet.address)
    histories = [h async for h in workflows(client, store).map_histories()]
    assert any(asked.run in history.workflow_id for history in histories)
    for history in histories:
        whole = b"".join(event.SerializeToString() for event in history.events)
        assert len(history.events) <= 25
        assert len(whole) < 6000
        assert not any(word.encode() in whole for word in ("marmalade", "sk-", "postgresql"))


async def test_a_question_is_answered_and_each_answer_used_once(runner, tmp_path):
    steps = [call("shell", command="touch one"), call("shell", command="touch two"), "Made both."]
    with ChatServer(steps) as server:
        asked = job(server, dir=str(tmp_path), approve=True, criteria=['contains "both"'])
        first = await runner.run(asked)
        second = await runner.run(replace(asked, answer="yes"))
        third = await runner.run(replace(asked, answer="yes", options={}))
    assert [o.status for o in (first, second, third)] == ["needs_input", "needs_input", "done"]
    assert ("touch one" in first.reason, "touch two" in second.reason) == (True, True)
    assert (len(server.requests), sorted(os.listdir(tmp_path))) == (3, ["one", "two"])


async def test_files_go_out_and_come_back(fleet, runner, store, tmp_path):
    project, packages = tmp_path / "project", tmp_path / "packages"
    for folder in (project / "empty", packages):
        folder.mkdir(parents=True)
    (packages / "tool").write_text("")
    (project / "node_modules").symlink_to(packages)
    files = {"old": "x", "mine": "x", ".env": "A=hunter2", ".gitignore": "big\n", "big": "x"}
    for name, text in files.items():
        (project / name).write_text(text)
    look = "test -d empty -a -f node_modules/tool -a ! -e .env -a ! -e big"
    work = f"{look} && rm old && printf '\\377\\0' > 'né w' && chmod 700 'né w' && ln -s mine link"

    def script(body):
        (project / "mine").write_text("edited meanwhile")
        return "Done." if body["messages"][-1]["role"] == "tool" else call("shell", command=work)

    with ChatServer(script) as server:
        asked = job(server, dir=str(project), checks=["test -L link"], no_sandbox=True)
        outcome = await runner.run(asked)
    assert (outcome.status, outcome.changed_files) == ("done", ["link", "né w", "old"])
    made = project / "né w"
    assert (made.read_bytes(), made.stat().st_mode & 0o777) == (b"\xff\0", 0o700)
    assert (project / "link").read_text() == "edited meanwhile"
    assert not (project / "old").exists()
    files = RunFiles(store, store.get(asked.run))
    assert "deleted file" in files.diff()
    files.undo(lambda _: False)
    assert ((project / "old").exists(), made.exists()) == (True, False)
    assert list(fleet.only.home.glob("workers/*/*")) == list(fleet.only.home.glob("snap*/*")) == []


async def test_edits_made_between_two_turns_reach_the_worker(runner, tmp_path):
    with ChatServer([call("write_file", path="a", content="1"), "Done.", "Done again."]) as server:
        asked = job(server, dir=str(tmp_path), checks=["cat a b"], max_iterations=1)
        assert (await runner.run(asked)).status == "max_iterations"
        (tmp_path / "b").write_text("2")
        with pytest.raises(UsageError, match="reached its limit"):
            await runner.run(asked)
        outcome = await runner.run(replace(asked, options={"max_iterations": 2}))
    assert (outcome.status, (tmp_path / "b").read_text()) == ("done", "2")


@pytest.mark.parametrize("by", ["submitter", "command", "temporal", "terminating"])
async def test_a_cancelled_run_keeps_its_calls(fleet, runner, store, tmp_path, by):
    heard = []
    with ChatServer(["far too many words", Turn(hang=True), "a pear"]) as server:
        asked = job(server, criteria=SHORT)
        task = asyncio.create_task(runner.run(asked, heard.append))
        await until(lambda: len(server.requests) == 2)
        if by == "submitter":
            task.cancel()
        elif by == "command":
            ran = run_iterant("cancel", asked.run, cwd=tmp_path, ITERANT_STORE=fleet.store)
            assert ran.code == 0
        else:
            client, ticket = await Client.connect(fleet.address), "SELECT ticket FROM submissions"
            name = f"iterant-{asked.run}-{store.database.query(ticket)[0]['ticket']}"
            handle = client.get_workflow_handle(name)
            await (handle.cancel() if by == "temporal" else handle.terminate())
        await asyncio.wait([task])
        assert task.cancelled() == (by == "submitter")
        assert (heard[-1].outcome.status, store.get(asked.run).status) == ("cancelled",) * 2
        outcome = await runner.run(asked)
    assert (outcome.status, outcome.usage.calls, len(server.requests)) == ("done", 3, 3)


@pytest.mark.parametrize("returns", ["in time", "late"])
async def test_a_run_outlives_its_submitter(fleet, runner, store, tmp_path, returns):
    gate = tmp_path / "gate"
    (project := tmp_path / "project").mkdir()
    command = f"until test -e {gate}; do sleep 0.05; done; touch made"
    with ChatServer([call("shell", command=command), "Done."]) as server:
        asked = job(server, dir=str(project), checks=["test -e made"], no_sandbox=True)
        task = asyncio.create_task(runner.run(asked))
        await until(lambda: server.requests)
        task.cancel("leave")
        await asyncio.wait([task])
        with pytest.raises(UsageError, match="is running"):
            await runner.run(replace(asked, answer="Go faster"))
        if returns == "late":
            gate.touch()
            await until(lambda: store.get(asked.run).status == "done")
            await iterant.fronts.fleet.connect(fleet.address, store)
        else:
            asyncio.get_running_loop().call_soon(gate.touch)
            assert (await runner.run(asked)).status == "done"
    assert ((project / "made").exists(), len(server.requests), waiting(store)) == (True, 2, [])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"model": "opnai:x"}, "did you mean openai:x"),
        ({"model": "anthropic:x", "base_url": None}, "needs a key"),
        ({"config": "/no/such/iterant.yml"}, "start the worker with --config"),
        ({"api_key": "sk-a-key-in-an-argument"}, "never sent to workers"),
        ({"criteria": [str.islower]}, "criteria holds Python code"),
        ({"schema": "no-such.json"}, "no-such.json"),
    ],
)
async def test_a_job_that_cannot_run_is_refused_and_leaves_nothing(
    runner, store, tmp_path, options, said
):
    (tmp_path / "file").write_text("x")
    with ChatServer() as server, pytest.raises(UsageError, match=said):
        await runner.run(asked := job(server, dir=str(tmp_path), **{"criteria": SHORT} | options))
    assert asked.run not in everything_in(store)
