"""SIGKILL at seeded points of a plan, and then the same call again."""

import multiprocessing
import os
import random
import signal
from collections import Counter

import pytest
from support import killing
from support.plan_project import PlanProject, checklist

from iterant.store.opening import open_store

POINTS = int(os.environ.get("ITERANT_KILL_POINTS", "2"))
TICK = "sed -i 's/\\[ \\]/[x]/' PLAN.md"

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["iterant.aio", "iterant.testing", "pytest"])


def lay_out(folder, monkeypatch):
    folder.mkdir()
    project = PlanProject(folder, {"PLAN.md": checklist("alpha", "beta", "gamma")}, monkeypatch)
    project.does(alpha=f"echo a > a; {TICK}", beta=f"touch broken; {TICK}")
    return project


def sit(project, options, kill_at=None):
    process = processes.Process(target=killing.sit_plan, args=(project, options, kill_at))
    process.start()
    process.join(300)
    process.kill()
    return process.exitcode


def stored_plan(project):
    store = open_store(project.outside / "home")
    try:
        return next((r for r in store.newest() if r.strategy == "plan"), None), store.newest()
    finally:
        store.close()


def what_is_left(project, tip):
    plan, runs = stored_plan(project)
    tasks = plan.outcome["tasks"]
    commits = [task["commit"] for task in tasks if task["commit"]]
    assert project.git("rev-list", "--reverse", tip).split()[1:] == commits
    return {
        "statuses": [task["status"] for task in tasks],
        "restorable": [bool(task["restore"]) for task in tasks],
        "commits": project.git("log", "--format=%s %T", tip),
        "uncommitted": project.git("status", "--porcelain"),
        "runs": len(runs),
    }


@pytest.mark.parametrize("options", [{"commit": True}, {"branch": "night"}], ids=str)
def test_a_killed_plan_repeats_no_task_and_no_commit(options, tmp_path, monkeypatch):
    calm, tip = lay_out(tmp_path / "calm", monkeypatch), options.get("branch", "HEAD")
    assert sit(calm, options) == 0
    expected = what_is_left(calm, tip)
    assert (expected["statuses"], expected["uncommitted"]) == (["done", "failed", "done"], "")
    points, kills = range(1, killing.noted(calm.outside / "ends")[0]["points"]), 0
    for index, point in enumerate(random.Random(tip).choices(points, k=POINTS)):
        project = lay_out(tmp_path / f"{index}-at-{point}", monkeypatch)
        kills += sit(project, options, point) == -signal.SIGKILL
        record = stored_plan(project)[0]
        if record is None or record.status == "interrupted":
            assert sit(project, options) == 0, point
        assert what_is_left(project, tip) == expected, point
        # Only the call that the kill cut off is made again.
        assert (Counter(project.calls) - Counter(calm.calls)).total() <= 1, point
    assert kills >= POINTS * 3 // 4
