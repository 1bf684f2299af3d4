"""Plans that are killed at a chosen moment, kept out of git, or given hidden checks."""

import asyncio
import json
import subprocess
import sys

import pytest
from support.plan_project import CHECK, PlanProject, checklist, statuses

import iterant

TICK = "sed -i 's/\\[ \\]/[x]/' PLAN.md"
# Dies as the function of that name is called or returns.
KILLER = """
import iterant, json, os, sys, threading
when, name, file, options = *sys.argv[1:4], json.loads(sys.argv[4])
def watch(frame, event, _):
    if event == when and frame.f_code.co_qualname == name:
        os._exit(9)
threading.setprofile(watch)
sys.setprofile(watch)
iterant.plan(file, **options)
"""


def kill(project, moment, **options):
    options |= {"agent": project.agent, "checks": CHECK, "max_iterations": 1}
    command = [sys.executable, "-c", KILLER, *moment.split(), project.file, json.dumps(options)]
    assert subprocess.run(command, cwd=project.root).returncode == 9


@pytest.mark.parametrize("moment", ["return apply_undo", "return commit_change"])
def test_a_kill_between_an_effect_and_its_record_repeats_nothing(moment, tmp_path, monkeypatch):
    project = PlanProject(tmp_path, {"PLAN.md": checklist("beta", "alpha")}, monkeypatch)
    project.does(beta="touch half; echo BLOCKED: How?")
    kill(project, moment, commit=True)
    outcome = project.plan(commit=True)
    assert statuses(outcome) == ["blocked", "done"] and outcome.tasks[0].restore
    assert project.git("rev-list", "HEAD").split()[:-1] == [outcome.tasks[1].commit]
    assert project.calls == ["beta", "alpha"] and not project.git("status", "--porcelain")
    assert not outcome.warnings


def test_a_tick_that_a_kill_left_behind_is_not_believed(tmp_path):
    project = PlanProject(tmp_path, {"PLAN.md": checklist("alpha")})
    project.does(alpha=f"touch broken; {TICK}")
    kill(project, "call PlanFile.put_back")
    assert "[x]" in project.file.read_text()
    assert "is cancelled" in project.iterant("cancel", "last").out
    assert statuses(project.plan()) == ["failed"] and "[ ]" in project.file.read_text()


def test_an_ignored_plan_is_ticked_and_no_worker_learns_a_hidden_check(tmp_path, monkeypatch):
    files = {"PLAN.md": checklist("alpha", "beta"), ".gitignore": "PLAN.md\n"}
    project = PlanProject(tmp_path, files, monkeypatch)
    project.does(alpha="rm PLAN.md; touch a", beta="touch secret")
    for _ in range(2):
        outcome = project.plan(commit=True, holdout="test ! -e secret")
    assert statuses(outcome) == ["done", "failed"]
    assert project.file.read_text() == "- [x] alpha\n- [ ] beta\n"
    assert project.git("show", "--format=", "--name-only") == "a"
    assert "hidden check" in project.prompt("beta")
    assert "-e secret" not in project.prompt("beta") + project.git("log")


def test_bad_arguments_are_refused_before_any_run(tmp_path, iterant_home):
    project = PlanProject(tmp_path, {"PLAN.md": checklist("alpha")})
    refusals = {
        "not in a git repository": {"commit": True},
        "--total-tokens must be": {"total_tokens": 0},
        "--prove needs": {"prove": True, "checks": None, "judge": "claude"},
        "no option max_paths": {"max_paths": 2},
    }
    for message, options in refusals.items():
        with pytest.raises(iterant.UsageError, match=message):
            project.plan(**options)
    with pytest.raises(iterant.UsageError, match="say where to work"):
        asyncio.run(iterant.aio.plan(project.file))
    assert project.iterant("runs", "--json").json == []
