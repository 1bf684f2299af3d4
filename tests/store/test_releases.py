"""What each release stored still opens, resumes and can be undone.

`PYTHONPATH=tests python tests/store/test_releases.py` adds this version's store to `releases`.
"""

import importlib
import json
import os
import shutil
import tarfile
from importlib.metadata import version
from pathlib import Path

import pytest
from filelock import FileLock
from support import killing
from support.command import run_iterant

import iterant
from iterant.testing import ScriptedModel

RELEASES = Path(__file__).with_name("releases")
# A run knows its workspace by path, so an archive is made and unpacked at the same one.
PLACE = Path("/tmp/iterant-release")
SCENARIOS = sorted(path.stem for path in Path(killing.__file__).with_name("scenarios").glob("*.py"))


def scenario(name):
    return importlib.import_module(f"support.scenarios.{name}")


def options(name, reply):
    model = ScriptedModel(reply, small=getattr(scenario(name), "SMALL", False))
    return scenario(name).options(lambda effect: None) | {"model": model}


@pytest.fixture(params=sorted(RELEASES.glob("*.tar.gz")), ids=lambda path: path.name)
def stored(request, monkeypatch):
    """The outcomes that the release gave: for each scenario, one finished and one cut short."""
    with FileLock(PLACE.with_suffix(".lock")):
        shutil.rmtree(PLACE, ignore_errors=True)
        with tarfile.open(request.param) as archive:
            archive.extractall(PLACE, filter="data")
        monkeypatch.setenv("ITERANT_HOME", str(PLACE / "home"))
        yield json.loads((PLACE / "outcomes.json").read_text())
        shutil.rmtree(PLACE)


def test_there_is_a_release_to_test():
    assert list(RELEASES.glob("*.tar.gz"))


def test_finished_runs_read_as_they_did_and_can_be_undone(stored):
    assert len(run_iterant("runs", "--json", cwd=PLACE).json) == 2 * len(stored)
    for outcomes in stored.values():
        before = outcomes["finished"]
        now = run_iterant("show", before["run"], "--json", cwd=PLACE).json
        assert {key: now[key] for key in before} == before
        assert now["events"][-1]["event"] == "RunEnded"
    work = PLACE / "iterate_files-finished"
    assert (work / "a.cfg").read_text() == "right\n"
    assert run_iterant("undo", stored["iterate_files"]["finished"]["run"], cwd=work).code == 0
    assert (work / "a.cfg").read_text() == "wrong\n"


def test_runs_that_were_cut_short_end_as_the_finished_ones_did(stored):
    for name, outcomes in stored.items():
        assert outcomes["cut"]["status"] == "error"
        now = iterant.resume(outcomes["cut"]["run"], **options(name, scenario(name).reply))
        assert (now.status, now.result) == ("done", outcomes["finished"]["result"]), name


def run(name, ending, calls):
    """With a service that fails after so many calls."""
    left = iter(range(calls))

    def reply(prompt):
        return OSError("away") if next(left, None) is None else scenario(name).reply(prompt)

    given, work = options(name, reply), PLACE / f"{name}-{ending}"
    if (files := scenario(name).FILES) is not None:
        work.mkdir()
        for path, text in files.items():
            (work / path).write_text(text)
        given["dir"] = work
    return getattr(iterant, scenario(name).STRATEGY)(scenario(name).TASK, **given).to_dict()


def add_release():
    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    shutil.rmtree(PLACE, ignore_errors=True)
    PLACE.mkdir()
    os.environ["ITERANT_HOME"] = str(PLACE / "home")
    outcomes = {}
    for name in SCENARIOS:
        finished = run(name, "finished", 1000)
        cut = run(name, "cut", finished["usage"]["calls"] - 1)
        outcomes[name] = {"finished": finished, "cut": cut}
    (PLACE / "outcomes.json").write_text(json.dumps(outcomes))
    RELEASES.mkdir(exist_ok=True)
    with tarfile.open(RELEASES / f"{version('iterant')}.tar.gz", "x:gz") as archive:
        archive.add(PLACE, ".", filter=anonymous)
    shutil.rmtree(PLACE)


if __name__ == "__main__":
    add_release()
