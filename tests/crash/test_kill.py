"""SIGKILL at seeded points, then resume. `make test-crash` runs 200 points for each scenario."""

import multiprocessing
import os
import random
import re
import signal
from collections import Counter

import pytest
from support import killing
from support.command import wait_until

POINTS = int(os.environ.get("ITERANT_KILL_POINTS", "4"))
COMPARED = ("status", "verified", "result", "iterations", "criteria", "log", "changed_files")

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["iterant.aio", "iterant.testing", "pytest"])


def sit(name, folder, kill_at=None):
    process = processes.Process(target=killing.sit, args=(name, folder, kill_at))
    process.start()
    process.join(300)
    process.kill()
    return process.exitcode


def lay_out(scenario, folder):
    for path, text in (scenario.FILES or {}).items():
        (folder / "work" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "work" / path).write_text(text)
    (folder / "work").mkdir(parents=True, exist_ok=True)
    return folder


def files_in(folder):
    found = (path for path in (folder / "work").rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


@pytest.mark.parametrize("name", killing.SCENARIOS)
def test_a_killed_run_resumes_without_repeating_itself(name, tmp_path):
    scenario = killing.SCENARIOS[name]
    calm = lay_out(scenario, tmp_path / "calm")
    assert sit(name, calm) == 0
    (expected,) = killing.noted(calm / "ends")
    assert expected["outcome"]["status"] == scenario.STATUS, expected
    check = check_resumed if name in killing.WITH_A_MODEL else check_agent_resumed
    check = check_drafts_resumed if "parallel" in scenario.options(None) else check
    kills = 0
    for index, point in enumerate(
        random.Random(name).choices(range(1, expected["points"]), k=POINTS)
    ):
        folder = lay_out(scenario, tmp_path / f"{index}-at-{point}")
        kills += sit(name, folder, point) == -signal.SIGKILL
        check(name, folder, calm, expected["outcome"])
    # Polling makes the count vary, so a point near the end is sometimes never reached.
    assert kills >= POINTS * 3 // 4


def check_resumed(name, folder, calm, expected):
    record, entries = killing.stored(folder)
    finished = sum(entry.kind == "call" for entry in entries)
    before = len(killing.noted(folder / "calls"))
    if record is None or record.status == "interrupted":
        assert sit(name, folder) == 0, folder.name
    outcome = killing.stored(folder)[0].outcome
    calls, effects = killing.noted(folder / "calls"), killing.noted(folder / "effects")
    assert not Counter(effects) - Counter(killing.noted(calm / "effects")), folder.name
    assert files_in(folder).keys() <= files_in(calm).keys(), folder.name
    if any("its outcome is unknown" in prompt for prompt in calls):
        assert outcome["status"] != "error", folder.name
        return
    assert finished + len(calls) - before == len(killing.noted(calm / "calls")), folder.name
    assert [outcome[key] for key in COMPARED] == [expected[key] for key in COMPARED], folder.name
    assert outcome["usage"]["calls"] == expected["usage"]["calls"], folder.name
    assert effects == killing.noted(calm / "effects"), folder.name
    assert files_in(folder) == files_in(calm), folder.name


def check_drafts_resumed(name, folder, calm, expected):
    record, entries = killing.stored(folder)
    iteration, finished = 0, []
    for entry in entries:
        if entry.kind == "event" and entry.data["event"] == "IterationStarted":
            iteration = entry.data["iteration"]
        elif found := re.fullmatch(r"draft (\d)/.*agent#1", entry.key or ""):
            finished.append({"number": iteration, "draft": int(found[1])})
    if record is None or record.status == "interrupted":
        assert sit(name, folder) == 0, folder.name
    assert not [each for each in killing.noted(folder / "later-attempts") if each in finished]
    outcome = killing.stored(folder)[0].outcome
    assert [outcome[key] for key in COMPARED] == [expected[key] for key in COMPARED], folder.name
    assert files_in(folder) == files_in(calm), folder.name
    wait_until(lambda: not list(folder.glob("home/workspaces/*")))


def check_agent_resumed(name, folder, calm, expected):
    record, entries = killing.stored(folder)
    finished = sum(entry.kind == "call" for entry in entries)
    if record is None or record.status == "interrupted":
        assert sit(name, folder) == 0, folder.name
    before, after = killing.noted(folder / "attempts"), killing.noted(folder / "later-attempts")
    numbers = [attempt["number"] for attempt in killing.noted(calm / "attempts")]
    assert numbers == [1, 2, 3]
    if record is not None:
        assert len(before) - finished in (0, 1), folder.name
        assert [attempt["number"] for attempt in after] == numbers[finished:], folder.name
        # The attempt that was cut off is told so, and no later one is.
        assert len(before) == finished or after[0]["warned"], folder.name
        assert not any(attempt["warned"] for attempt in before + after[1:]), folder.name
    outcome = killing.stored(folder)[0].outcome
    assert [outcome[key] for key in COMPARED] == [expected[key] for key in COMPARED], folder.name
    assert files_in(folder) == files_in(calm), folder.name
    assert outcome.get("metric") == expected.get("metric"), folder.name
    assert measurements(folder) == measurements(calm), folder.name


def measurements(folder):
    """Each is written as it ends, so one that was taken again would be here twice."""
    steps = ((entry.key or "").rpartition("/")[2] for entry in killing.stored(folder)[1])
    return sum(step.startswith(("survey#", "measure#")) for step in steps)
