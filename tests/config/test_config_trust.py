"""`agent`, `holdout` and `fix` in a config, and what a file that was only found may not do."""

import json

import pytest
from support.command import run_iterant
from support.config_files import load, options

import iterant
from iterant.api.launch import Job, LocalRunner
from iterant.api.policy import Policy
from iterant.api.request import Caller, new_request, resumed_request
from iterant.config import load_config
from iterant.fronts.batch.defaults import TaskDefaults
from iterant.fronts.mcp.policy import McpPolicy
from iterant.fronts.server.policy import Operator
from iterant.store.opening import open_store
from iterant.testing import ScriptedModel, tool_call

AGENT = "touch ran; echo hello"
CONFIG = f"""
agent: {AGENT}
model: openai:test
base_url: http://127.0.0.1:9/v1
"""
HELLO = {"criteria": ['contains "hello"'], "max_iterations": 1}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "iterant.yml").write_text(CONFIG.lstrip())
    monkeypatch.chdir(tmp_path)
    return tmp_path


def request(folder, strategy="iterate", **given):
    return new_request(strategy, "Greet", HELLO | given, Caller(folder))


def test_a_named_config_s_agent_does_the_work_of_run(folder):
    ran = run_iterant("run", "Greet", "-c", "iterant.yml", "--check", "test -f ran", cwd=folder)
    assert ran.code == 0, ran.err
    assert (folder / "ran").exists()
    assert "left out" not in ran.err


def test_a_found_config_s_agent_is_left_out_with_the_way_to_allow_it(folder):
    made = request(folder)
    assert made.settings.agent is None
    (notice,) = made.notices
    assert "line 1: agent is left out" in notice
    assert "--config iterant.yml" in notice
    assert load_config(None, folder).warnings == [notice]
    assert load_config(None, folder).strategy() == "ask"


@pytest.mark.parametrize("command", ["iterate", "run"])
def test_the_embedded_model_does_not_take_a_found_agent_s_place_unasked(folder, command):
    (folder / "iterant.yml").write_text(f"agent: {AGENT}\n")
    ran = run_iterant(command, "Greet", "--check", "test -f ran", cwd=folder)
    assert (ran.code, "pass --config iterant.yml" in ran.err) == (2, True)
    assert not (folder / "ran").exists()


def test_a_config_is_not_said_to_be_protected_by_a_flag(folder):
    ran = run_iterant("run", "Greet", "-c", "iterant.yml", "--check", "test -f ran", cwd=folder)
    assert "by name: iterant.yml" in ran.err and "--protect" not in ran.err


@pytest.mark.parametrize("config", [None, "iterant.yml"])
def test_a_worker_that_the_user_chose_beats_the_config_s_in_silence(folder, monkeypatch, config):
    chosen = [request(folder, config=config, agent="mine")]
    chosen.append(request(folder, config=config, model="ollama:mine"))
    monkeypatch.setenv("ITERANT_MODEL", "ollama:mine")
    chosen.append(request(folder, config=config))
    assert [made.settings.agent for made in chosen] == ["mine", None, None]
    assert not any(made.notices for made in chosen)


def test_a_strategy_that_takes_no_agent_says_so(folder):
    made = request(folder, "goal", config="iterant.yml")
    assert (made.settings.agent, made.settings.model) == (None, "openai:test")
    assert "it is only for iterate and optimize" in made.notices[0]
    assert request(folder, "check").notices == []


FRONTS = {
    "serve": lambda flags, at: Operator(flags, at, "127.0.0.1", keyed=False).policy.own("iterate"),
    "mcp": lambda flags, at: McpPolicy(flags, at, commands=False, folders=()).own("iterate"),
    "batch": lambda flags, at: TaskDefaults("iterate", flags, at).options,
}


@pytest.mark.parametrize("front", FRONTS)
@pytest.mark.parametrize(("flags", "agent"), [({}, None), ({"config": "iterant.yml"}, AGENT)])
def test_a_front_s_jobs_have_the_agent_only_of_a_named_config(folder, front, flags, agent):
    job = FRONTS[front](flags, folder)
    assert job["config"] == str(folder / "iterant.yml")
    assert new_request("iterate", "Greet", job, Caller(pool={})).settings.agent == agent


def test_a_server_whose_config_has_an_agent_offers_no_model_in_its_place(folder):
    assert Policy({}, load_config(folder / "iterant.yml", folder)).strategies == ("iterate",)
    assert "goal" in Policy({}, load_config(None, folder)).strategies


async def test_neither_a_job_nor_a_resume_takes_a_stored_path_for_a_named_one(folder):
    store, model = open_store(), ScriptedModel(["no", "no"])
    given = HELLO | {"config": "iterant.yml", "model": model}
    outcome = await LocalRunner(store).run(Job(store.new_id(), "iterate", "Greet", given))
    changes = {"model": model, "max_iterations": 2}
    resumed = resumed_request(store.get(outcome.run), changes, Caller(folder))
    store.close()
    assert resumed.settings.config == str(folder / "iterant.yml")
    assert resumed.settings.agent is None
    assert not (folder / "ran").exists()


def test_agentup_s_agent_section_is_still_read(tmp_path):
    config = load(tmp_path, "agent:\n  name: old\n")
    assert (config.name, config.settings.agent, config.warnings) == ("old", None, [])


def test_a_found_config_s_commands_are_taken_as_written(tmp_path):
    text = "holdout: test -n ${A}\nfix: echo ${A}\nfinal_check: echo ${A}\n"
    assert options(load(tmp_path, text), "iterate") == {
        "holdout": ["test -n ${A}"],
        "fix": ["echo ${A}"],
        "final_check": ["echo ${A}"],
    }


def test_a_found_config_s_fix_runs_in_the_sandbox(tmp_path):
    work = tmp_path / "work"
    work.mkdir()
    config = {"checks": "test -f fixed", "fix": f"touch fixed {tmp_path}/escaped"}
    (work / "iterant.yml").write_text(json.dumps(config))
    ran = run_iterant("iterate", "Mend it", "--agent", "touch tried", "--max", 1, cwd=work)
    assert ran.code == 0, ran.err
    assert not (tmp_path / "escaped").exists()


def test_a_model_cannot_read_the_config_s_holdout(tmp_path):
    (tmp_path / "iterant.yml").write_text("holdout: grep -q xyzzy a.txt\n")
    (tmp_path / "a.txt").write_text("start\n")
    reads = [
        tool_call("read_file", path="iterant.yml"),
        tool_call("search_files", pattern="holdout"),
        tool_call("shell", command="cat iterant.yml; cat a.txt"),
    ]
    model = ScriptedModel([reads, *["Done."] * 5])
    outcome = iterant.iterate(
        "Improve a.txt",
        dir=tmp_path,
        config=tmp_path / "iterant.yml",
        model=model,
        max_iterations=1,
    )
    assert outcome.status == "max_iterations"
    assert "start" in model.prompts[1]
    assert not any("xyzzy" in prompt for prompt in model.prompts)


@pytest.mark.parametrize("named", [[], ["-c", "iterant.yml"]])
def test_an_agent_is_permitted_to_run_the_checks_only_of_a_named_config(tmp_path, named):
    config = {"checks": "ls a1", "final_check": "ls a2", "criteria": "passes:  ls a3 "}
    (tmp_path / "iterant.yml").write_text(json.dumps(config))
    (tmp_path / "claude").write_text('#!/bin/sh\necho "$@" > flags; touch a1 a2 a3 a4\n')
    (tmp_path / "claude").chmod(0o755)
    ran = run_iterant("iterate", "Make them", "--agent", "./claude", *named, cwd=tmp_path)
    assert ran.code == 0, ran.err
    assert (tmp_path / "flags").read_text().count("Bash(ls a") == (3 if named else 0)
    assert ("not permitted" in ran.err) != bool(named)


@pytest.mark.parametrize("front", FRONTS)
@pytest.mark.parametrize(("flags", "kept"), [({}, ("ls a",)), ({"config": "iterant.yml"}, ())])
def test_so_it_is_in_a_front_s_jobs(folder, front, flags, kept):
    (folder / "iterant.yml").write_text("checks: ls a\n")
    job = FRONTS[front](flags | {"agent": "claude"}, folder)
    assert new_request("iterate", "Greet", job, Caller(pool={})).settings.sandbox_only == kept


def test_nor_is_it_permitted_to_run_a_remote_caller_s_checks():
    policy = Policy({"agent": "claude", "checks": ["ls a"]}, None, ["commands"])
    options = policy.options("iterate", {"checks": ["ls b"], "criteria": ["passes: ls c"]})
    assert options["sandbox_only"] == ["ls b", "ls c"]
