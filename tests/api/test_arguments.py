import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.chat_server import ChatServer

import iterant
from iterant.testing import ScriptedModel, tool_call


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("", {}, "empty"),
        (None, {}, "must be text"),
        ("a \udc80", {}, "UTF-8"),
        ("x" * 2_000_001, {}, "over 2,000,000"),
        ("a | 1 word | max:lots", {}, "max"),
        ("a", {"max_iterations": 0}, r"\(--max\) must be greater"),
        ("a", {"max_iterations": True}, "cannot be True"),
        ("a", {"max": 3}, "did you mean max_iterations"),
        ("a", {"temprature": 1}, "did you mean temperature"),
        ("a", {"timeout": "soon"}, "like 90s"),
        ("a", {"timeout": float("nan")}, "timeout"),
        ("a", {"retry": "harder"}, "repair"),
        ("a", {"dir": "/no/such/place"}, "not a folder"),
        ("a", {"criteria": [3]}, "not 3"),
        ("a", {"criteria": [" "]}, "empty"),
        ("a", {"criteria": ["passes: true"]}, "allow_commands"),
        ("a | passes: true", {}, "allow_commands"),
        ("a", {"criteria": ["all tests pass"]}, "no workspace"),
        ("a", {"model": 3}, "must be a name"),
        ("a", {"model": "opnai:x"}, "did you mean openai:x"),
        ("a", {"agent": "cat", "token_budget": 9}, "cannot see"),
        ("a", {"agent": "cat", "max_cost": 9}, "cannot see"),
        ("a", {"tools": [len, len]}, "len"),
        ("a", {"on_event": 3}, "on_event"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_misuse_raises_before_any_run_or_call(task, options, message):
    model = ScriptedModel(["never"])
    with pytest.raises(iterant.IterantError, match=message):
        iterant.iterate(task, **{"model": model} | options)
    assert model.prompts == []
    with pytest.raises(iterant.UsageError, match="No run matches"):
        iterant.resume("last")


def test_a_tasks_wording_grants_no_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("private")
    model = ScriptedModel([tool_call("read_file", path="notes.txt"), "I cannot."])
    iterant.ask("Read notes.txt in this folder", model=model)
    assert "There is no tool" in model.prompts[1] and "private" not in model.prompts[1]


def test_with_criteria_given_a_bar_in_the_task_is_text():
    model = ScriptedModel(["ok"])
    assert iterant.iterate("Explain a | b", "1 word", model=model).verified
    assert "Explain a | b" in model.prompts[0]


@pytest.mark.parametrize("store", [":memory:", "{}/folder", "{}/runs.sqlite", "sqlite:///{}/a.db"])
def test_a_store_of_ones_own_leaves_the_default_alone(store, tmp_path, iterant_home):
    store = store.format(tmp_path)
    first = iterant.iterate("a | 1 word | max:1", model=ScriptedModel(["a b"]), store=store)
    second = iterant.resume(
        first.run[:8], model=ScriptedModel(["a"]), max_iterations=2, store=store
    )
    assert (second.status, second.iterations) == ("done", 2)
    assert list(iterant_home.iterdir()) == []


def test_resume_needs_the_callables_and_tools_again():
    def is_one(text):
        return text == "one"

    def clock() -> str:
        return "noon"

    iterant.iterate("a", [is_one], tools=[clock], model=ScriptedModel(["two"]), max_iterations=1)
    again = {
        "criteria": [is_one],
        "tools": [clock],
        "model": ScriptedModel(["one"]),
        "max_iterations": 2,
    }
    for left_out, message in [
        ("criteria", "is one"),
        ("tools", "clock"),
        ("model", "model="),
        ("max_iterations", "--max above 1"),
    ]:
        with pytest.raises(iterant.UsageError, match=message):
            iterant.resume("last", **{name: again[name] for name in again.keys() - {left_out}})
    assert iterant.resume("last", **again).verified
    with pytest.raises(iterant.UsageError, match="is done"):
        iterant.resume("last", **again)


def test_resume_adds_criteria_and_never_drops_one():
    iterant.iterate('a | contains "x" | max:1', model=ScriptedModel(["y"]))
    model = ScriptedModel(["x z", "x"])
    outcome = iterant.resume("last", ['contains "x"', "1 word"], model=model, max_iterations=5)
    assert [result.text for result in outcome.criteria] == ['contains "x"', "1 word"]
    assert (outcome.result, outcome.iterations) == ("x", 3)


def test_flags_beat_the_environment_which_beats_the_config(tmp_path, monkeypatch):
    with ChatServer(lambda body: body["model"]) as server:
        config = tmp_path / "iterant.yml"
        config.write_text(f"model: openai:config\nbase_url: {server.url}\n")
        assert iterant.ask("a", config=config).result == "config"
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("ITERANT_MODEL", "openai:environment")
        assert iterant.ask("a", config=config).result == "environment"
        assert iterant.ask("a", config=config, model="openai:flag").result == "flag"


def test_a_resumed_run_takes_its_key_from_the_config_again(tmp_path):
    with ChatServer(["a b", "a"], key="key-of-the-file") as server:
        config = tmp_path / "iterant.yml"
        config.write_text(f"model: openai:x\nbase_url: {server.url}\napi_key: key-of-the-file\n")
        iterant.iterate("a | 1 word | max:1", config=config)
        assert iterant.resume("last", max_iterations=2).status == "done"


async def test_the_sync_functions_work_inside_a_running_loop():
    assert iterant.iterate("a | 1 word", model=ScriptedModel(["a"])).verified


async def test_runs_at_once_do_not_mix():
    model = ScriptedModel(lambda prompt: prompt)
    outcomes = await asyncio.gather(*(iterant.aio.ask(f"n{i}", model=model) for i in range(20)))
    assert [outcome.result for outcome in outcomes] == [f"n{i}" for i in range(20)]


def test_threads_share_a_store():
    with ThreadPoolExecutor(4) as pool:
        outcomes = pool.map(lambda n: iterant.ask("a", model=ScriptedModel([n])), "abcdefgh")
    assert "".join(outcome.result for outcome in outcomes) == "abcdefgh"


def test_a_listener_that_raises_does_not_cost_the_run(caplog):
    outcome = iterant.ask("a", model=ScriptedModel(["b"]), on_event=lambda event: 1 / 0)
    assert outcome.status == "done" and "on_event raised" in caplog.text


@pytest.mark.parametrize("name", iterant.aio.__all__)
def test_each_function_has_an_async_twin(name):
    blocking, twin = getattr(iterant, name), getattr(iterant.aio, name)
    assert inspect.iscoroutinefunction(twin) and not inspect.iscoroutinefunction(blocking)
    assert (
        inspect.signature(blocking).parameters.keys() == inspect.signature(twin).parameters.keys()
    )
