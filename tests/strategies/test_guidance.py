"""Guidance for a run that is at work."""

import json
import sqlite3
from contextlib import closing

import pytest
from support import services
from support.agents import Project, warnings
from support.command import BIN, finish, run_iterant, start_iterant

import iterant
from iterant.api import history
from iterant.store.opening import open_store
from iterant.testing import ScriptedModel

CHECK = "grep -qx 2 n.txt"
LOAF = 'Name a loaf | contains "rye"'


def steer(text, address=None):
    with closing(open_store(address)) as store:
        history.steer(store, store.find("last"), text)


def steering(*replies, text="Think of Finland.", at=1, address=None):
    """A model that is steered while it writes one of its replies."""

    def reply(prompt):
        if len(model.prompts) == at:
            steer(text, address)
        return replies[min(len(model.prompts), len(replies)) - 1]

    model = ScriptedModel(reply)
    return model


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_it_reaches_each_later_iteration_once(kind, tmp_path):
    address = str(tmp_path / "runs.db") if kind == "sqlite" else services.postgres().new_database()
    text = "Think of 'Finland'; \0 100% ?"
    model, heard = steering("Wheat", "Spelt", "rye", text=text, address=address), []
    outcome = iterant.iterate(LOAF, model=model, store=address, on_event=heard.append)
    assert [prompt.count(text) for prompt in model.prompts] == [0, 1, 1]
    assert (outcome.status, outcome.warnings) == ("done", [])
    assert f"#2 was given guidance: {text}" in outcome.decisions
    assert sum(text in getattr(event, "text", "") for event in heard) == 1
    with pytest.raises(iterant.UsageError, match=r"ended as done.*start a new run"):
        steer("More.", address)


@pytest.mark.parametrize("strategy", [iterant.ask, iterant.goal, iterant.explore])
def test_every_strategy_takes_it(strategy):
    model = steering("1. Wheat\n2. Spelt")
    strategy("Name a loaf", criteria='contains "rye"', model=model, max_iterations=2)
    assert "Finland" not in model.prompts[0]
    assert "Guidance from the user: Think of Finland." in "".join(model.prompts)


def test_a_run_that_would_be_stuck_goes_on_with_it():
    assert iterant.iterate(LOAF, model=ScriptedModel(["Wheat"] * 3)).status == "stuck"
    model = steering("Wheat", "Wheat", "Wheat", "rye", at=3)
    assert iterant.iterate(LOAF, model=model).status == "done"


def test_what_comes_too_late_is_reported_and_a_resume_takes_it(tmp_path):
    done = iterant.iterate(LOAF, model=steering("rye"))
    assert warnings(done) == {
        "unused_guidance": "Guidance came too late to be used: Think of Finland."
    }
    short = iterant.iterate(LOAF, model=steering("Wheat"), max_iterations=1)
    assert "waits for a resume" in warnings(short)["unused_guidance"]
    assert "not been taken: Think of Finland." in run_iterant("show", "last", cwd=tmp_path).out
    refused = run_iterant("steer", "last", "More.", cwd=tmp_path)
    assert (refused.code, f"iterant resume {short.run} --answer" in refused.err) == (2, True)
    model = ScriptedModel(["rye"])
    assert iterant.resume(short.run, model=model, max_iterations=2).warnings == []
    assert "Think of Finland." in model.prompts[0]


def test_it_survives_a_crash_and_an_attempt_that_is_replayed_does_not_take_it(tmp_path):
    project = Project(tmp_path, {"n.txt": "0\n"})
    out = project.outside
    (out / "agent.sh").write_text(
        f"cat > {out}/prompt$ITERANT_ITERATION; {project.counter()}\n"
        f"case $n in 1) {BIN}/iterant steer last First.;; 2) kill -9 $(cat {out}/pid); exit;;\n"
        "4) echo 2 > n.txt;; esac; echo Done.\n"
    )
    flags = ["--agent", f"sh {out}/agent.sh", "--check", CHECK]
    process = start_iterant("iterate", "Set it", *flags, cwd=project.root)
    (out / "pid").write_text(str(process.pid))
    first = finish(process)
    assert (first.code, "Iteration 2 takes your guidance: First." in first.err) == (-9, True)
    sent = run_iterant("steer", "last", "-", cwd=project.root, stdin=b"Second.\n")
    assert (sent.code, "iterant resume" in sent.out) == (0, True)
    assert iterant.resume("last").verified
    said = [[project.prompt(n).count(text) for text in ("First.", "Second.")] for n in (1, 2, 3)]
    assert said == [[0, 0], [1, 0], [1, 1]]


def test_keys_are_masked(monkeypatch, tmp_path):
    keys = "in-the-environment-1", "sk-" + "a1" * 12, "known-to-the-run-1"
    monkeypatch.setenv("SOME_TOKEN", keys[0])
    for replies in (["Wheat", "rye"], ["rye"]):
        model = steering(
            *replies, text="Use {}, ({}) or {}.".format(*keys), address=tmp_path / "db"
        )
        outcome = iterant.iterate(LOAF, model=model, api_key=keys[2], store=tmp_path / "db")
        assert "Use [redacted], ([redacted]) or [redacted]." in json.dumps(outcome.to_dict())
        with closing(sqlite3.connect(tmp_path / "db/runs.db")) as database:
            stored = "\n".join([*database.iterdump(), *model.prompts])
        assert not [key for key in keys if key in stored]


def test_bad_guidance_is_refused_and_the_run_goes_on():
    def reply(prompt):
        for text, words in ((" \n", "empty"), ("x" * 10_001, "over 10,000"), ("\ud800", "UTF-8")):
            with pytest.raises(iterant.UsageError, match=words):
                steer(text)
        for number in range(20):
            steer(f"Note {number}")
        with pytest.raises(iterant.UsageError, match="has yet to take 20"):
            steer("One more")
        return "rye"

    outcome = iterant.iterate(LOAF, model=ScriptedModel(reply))
    assert [each.text.split()[-1] for each in outcome.warnings] == [str(n) for n in range(20)]
