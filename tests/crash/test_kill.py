"""SIGKILL at seeded points, then resume. `make test-crash` runs 200 points for each scenario."""

import importlib
import multiprocessing
import os
import random
import signal
from collections import Counter
from pathlib import Path

import pytest
from support import killing

POINTS = int(os.environ.get("ITERANT_KILL_POINTS", "4"))
SCENARIOS = sorted(path.stem for path in Path(killing.__file__).with_name("scenarios").glob("*.py"))
COMPARED = ("status", "verified", "result", "iterations", "criteria", "log", "changed_files")

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["iterant.api.sync", "iterant.testing", "pytest"])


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


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_killed_run_resumes_without_repeating_itself(name, tmp_path):
    scenario = importlib.import_module(f"support.scenarios.{name}")
    calm = lay_out(scenario, tmp_path / "calm")
    assert sit(name, calm) == 0
    (expected,) = killing.noted(calm / "ends")
    assert expected["outcome"]["status"] == scenario.STATUS, expected
    kills = 0
    for index, point in enumerate(
        random.Random(name).choices(range(1, expected["points"]), k=POINTS)
    ):
        folder = lay_out(scenario, tmp_path / f"{index}-at-{point}")
        kills += sit(name, folder, point) == -signal.SIGKILL
        check_resumed(name, folder, calm, expected["outcome"])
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
