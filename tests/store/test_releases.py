"""What each release stored still opens, resumes and can be undone.

tests/release/freeze.py adds this version's archives to `releases`.
"""

import json
import re
import subprocess
import tarfile

import pytest
from support import killing, services
from support.a2a_caller import said, state
from support.batches import loaf_of, read_results
from support.chat_server import ChatServer
from support.command import run_iterant
from support.releases import (
    ARCHIVES,
    PLACE,
    attempts_in,
    document,
    empty_place,
    postgres_client,
    printed,
    read_files,
    serving,
    trimmed,
)

import iterant
from iterant.testing import ScriptedModel

VERSIONS = sorted(
    {re.match(r"[^-]+", path.name.removesuffix(".tar.gz"))[0] for path in ARCHIVES.iterdir()}
)
COMPARED = ("status", "verified", "result", "iterations", "criteria", "changed_files")


@pytest.fixture(params=VERSIONS)
def unpack(request):
    """Unpacks one of a release's archives, and gives what its maker noted."""

    def unpacked(ending=""):
        with tarfile.open(ARCHIVES / f"{request.param}{ending}.tar.gz") as archive:
            archive.extractall(PLACE, filter="data")
        # Unpacking changes every file after the last sign of life, which looks like a user's edit.
        for pulse in PLACE.rglob("*.pulse"):
            pulse.touch()
        return json.loads((PLACE / "outcomes.json").read_text())

    with empty_place():
        yield unpacked


def assert_opens(shown):
    """The JSON is the journal as it was stored; the text and the page have to load it."""
    run = shown["run"]
    assert trimmed(document("show", run), shown) == shown
    assert shown["task"] in printed("show", run)
    assert run in printed("show", run, "--html")


def assert_ends_as(now, released):
    released = {key: released[key] for key in COMPARED}
    assert trimmed(now, released) == released


def assert_undone(run, work, files):
    assert read_files(work) != files
    printed("undo", run, "--yes")
    assert read_files(work) == files


def resume_scenario(name, cut, finished):
    given = killing.options(killing.SCENARIOS[name], killing.SCENARIOS[name].reply)
    assert cut["status"] == "error"
    now = iterant.resume(cut["run"], **given)
    assert (now.status, now.result) == ("done", finished["result"]), name
    assert len(given["model"].prompts) == finished["usage"]["calls"] - cut["usage"]["calls"], name


def test_there_is_a_release_to_test():
    assert "0.1.0" in VERSIONS


def test_finished_runs_read_as_they_did_and_can_be_undone(unpack):
    stored = unpack()
    assert len(run_iterant("runs", "--json", cwd=PLACE).json) == 2 * len(stored)
    for outcomes in stored.values():
        before = outcomes["finished"]
        now = document("show", before["run"])
        assert trimmed(now, before) == before
        assert now["events"][-1]["event"] == "RunEnded"
        assert now["task"] in printed("show", before["run"])
    work = PLACE / "iterate_files-finished"
    assert (work / "a.cfg").read_text() == "right\n"
    assert run_iterant("undo", stored["iterate_files"]["finished"]["run"], cwd=work).code == 0
    assert (work / "a.cfg").read_text() == "wrong\n"


def test_runs_that_were_cut_short_end_as_the_finished_ones_did(unpack):
    for name, outcomes in unpack().items():
        resume_scenario(name, **outcomes)


def test_agent_runs_open_and_can_be_undone_as_they_were_left(unpack):
    for name, stored in unpack("-agent").items():
        assert_opens(stored["shown"])
        assert "+right" in printed("diff", stored["shown"]["run"])
        assert_undone(stored["shown"]["run"], PLACE / name, stored["files"])


@pytest.mark.parametrize(
    ("name", "flags", "attempts"),
    [
        ("stopped", ["--max", 5], [1, 2, 3]),
        ("killed-in-attempt", [], [1, 2, 3, 3]),
        ("killed-in-checks", [], [1, 2, 3]),
    ],
)
def test_an_agent_run_resumes_without_repeating_a_finished_attempt(unpack, name, flags, attempts):
    stored, work = unpack("-agent"), PLACE / name
    run = stored[name]["shown"]["run"]
    ran = run_iterant("resume", run, *flags, "--json", cwd=work)
    assert_ends_as(ran.json, stored["finished"]["shown"])
    assert (attempts_in(work), read_files(work)) == (attempts, read_files(PLACE / "finished"))
    prompt = work.with_suffix(".prompt").read_text()
    assert ("its outcome is unknown" in prompt) == (name == "killed-in-attempt")
    assert_undone(run, work, stored[name]["files"])


@pytest.mark.parametrize("unpack", VERSIONS[1:], indirect=True)  # 0.1.0 had none of these
def test_a_plan_a_branch_a_search_and_a_hooks_run_go_on(monkeypatch, unpack):
    def resume(name, *flags):
        return run_iterant("resume", stored[name]["run"], *flags, "--json", cwd=PLACE / name).json

    def git(name, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=PLACE / name, text=True)

    stored = unpack("-unattended")
    for shown in stored.values():
        assert trimmed(document("show", shown["run"]), shown) == shown
        assert shown["run"] in printed("show", shown["run"], "--html")

    assert [task["status"] for task in resume("plan")["tasks"]] == ["done"] * 3
    assert (PLACE / "plan.tasks").read_text().split() == ["one.txt", *["two.txt"] * 2, "three.txt"]
    assert git("plan", "rev-list", "--count", "HEAD") == "4\n"

    assert resume("branch", "--max", 3)["verified"]
    assert git("branch", "show", "mended:a.cfg", "mended:b.cfg") == "right\nright\n"

    metric = resume("optimize", "--max", 4)["metric"]
    assert (metric["start"], metric["best"]) == (9, 2)

    monkeypatch.setattr("iterant.api.attended.ABANDONED_AFTER", float("inf"))  # fixtures age
    printed("undo", stored["hook"]["run"], "--yes")
    assert (PLACE / "hook" / "a.cfg").read_text() == "wrong\n"


def test_a_half_done_batch_goes_on(unpack):
    shown, results = unpack("-batch")["shown"], PLACE / "results.jsonl"
    for run in shown:
        assert_opens(run)
    before = read_results(results)
    model = ScriptedModel(lambda prompt: f"New bread {loaf_of(prompt)}")
    assert iterant.batch(PLACE / "tasks.csv", results, model=model).ok
    rows = read_results(results)
    assert sorted(map(loaf_of, model.prompts)) == [2, 3, 4]
    assert trimmed(rows[:2], before) == before
    assert [(row["id"], row["result"], row["iterations"]) for row in rows[2:]] == [
        ("002", "New bread 2", 2),
        ("003", "New bread 3", 1),
        ("004", "New bread 4", 1),
    ]
    assert [row["run"] for row in rows[:3]] == [run["run"] for run in shown]


def test_a_server_takes_up_the_tasks_that_it_had_accepted(unpack):
    stored = unpack("-server")
    for run in stored["shown"]:
        assert_opens(run)
    with (
        ChatServer(["Warm bread"]) as model,
        serving(
            "serve", "--model", "openai:scripted", cwd=PLACE, OPENAI_BASE_URL=model.url
        ) as caller,
    ):
        at_work, queued = caller.wait(stored["at_work"]), caller.wait(stored["queued"])
        finished = caller.get(stored["finished"]["id"])
    assert trimmed(finished, stored["finished"]) == stored["finished"]
    assert (state(at_work), said(at_work)) == ("completed", "Good bread")
    assert attempts_in(PLACE / "served") == [1, 2, 2]
    assert (state(queued), said(queued), len(model.requests)) == ("completed", "Warm bread", 1)
    outcome = queued["metadata"]["iterant"]  # with what the caller had asked for
    assert {each["text"] for each in outcome["criteria"]} == {'contains "bread"', "no commas"}
    assert outcome["maxIterations"] == 3


@pytest.mark.parametrize("move", ["patch", "extend", "rewrite"])
def test_a_small_models_run_resumes_in_the_middle_of_a_move(unpack, move):
    stored = unpack("-small")["kept"][move]
    assert_opens(stored["shown"])
    model = ScriptedModel(stored["replies"], small=True)
    now = iterant.resume(stored["shown"]["run"], model=model)
    assert_ends_as(now.to_dict(), stored["calm"])
    assert len(model.prompts) == len(stored["replies"])
    if stored["files"]:
        assert read_files(PLACE / move) == stored["calm_files"]
        assert_undone(now.run, PLACE / move, stored["files"])


@pytest.mark.parametrize("unpack", ["0.1.0"], indirect=True)
@pytest.mark.parametrize("patch", ["title", "placeholder"])
def test_a_run_that_used_a_patch_of_the_first_release_comes_to_an_end(unpack, patch):
    shown = unpack("-small")["retired"][patch]["shown"]
    assert_opens(shown)
    model = ScriptedModel(lambda prompt: "<<Our Rye>>\n\nFair rye, baked on [day].", small=True)
    now = iterant.resume(shown["run"], model=model)
    assert (now.status, now.verified) == ("done", True)
    assert now.log[: len(shown["log"])] == shown["log"]


def test_a_postgresql_store_keeps_its_runs_and_lessons(unpack, monkeypatch):
    url, stored = services.postgres().new_database(), unpack("-postgres")
    postgres_client("psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", PLACE / "store.sql", url)
    monkeypatch.setenv("ITERANT_STORE", url)
    for run in stored["shown"]:
        assert_opens(run)
    assert trimmed(document("memory"), stored["lessons"]) == stored["lessons"]

    goal, finished, cut = stored["shown"]
    resume_scenario("iterate_files", cut, finished)
    assert_undone(cut["run"], PLACE / "iterate_files-cut", killing.SCENARIOS["iterate_files"].FILES)
    assert_undone(goal["run"], PLACE / "goal_files-finished", killing.SCENARIOS["goal_files"].FILES)

    heard = []
    model, since_the_release = ScriptedModel([OSError("away")]), 24 * 365 * 100
    iterant.goal(
        goal["task"], model=model, on_event=heard.append, memory_ttl_hours=since_the_release
    )
    (recalled,) = [event for event in heard if isinstance(event, iterant.events.LessonsRecalled)]
    assert recalled.lessons and set(recalled.lessons) <= {
        each["text"] for each in stored["lessons"]
    }
