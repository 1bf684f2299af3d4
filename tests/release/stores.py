"""Making the archives in tests/store/releases.

Each maker fills PLACE and returns what the tests need to know, which is kept as outcomes.json.
"""

import importlib
import itertools
import json
import multiprocessing
import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import chdir, closing
from importlib.metadata import version
from pathlib import Path
from unittest import mock

from support import killing, services
from support.batches import loaf_of, read_results
from support.command import run_iterant, start_iterant, wait_until
from support.releases import (
    PLACE,
    attempts_in,
    document,
    empty_place,
    postgres_client,
    read_files,
    serving,
    write_files,
)

import iterant
from iterant import events
from iterant.testing import ScriptedModel

HANG, HANGING = PLACE / "hang", PLACE / "hanging"
WAIT_TO_BE_KILLED = f"if [ -e {HANG} ]; then touch {HANGING}; sleep 60; fi"


def add_archive(path, make):
    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with empty_place():
        with chdir(PLACE):  # a run records the folder that it was started from
            (PLACE / "outcomes.json").write_text(json.dumps(make()))
        _forget_this_machine()
        with tarfile.open(path, "x:gz") as archive:
            archive.add(PLACE, ".", filter=anonymous)


def _forget_this_machine():
    if (store := PLACE / "home" / "runs.db").exists():
        # A killed run names its host. It is given another, whose lease has lapsed by any clock.
        sql = "UPDATE runs SET owner = ?, lease_until = 0 WHERE owner IS NOT NULL"
        with closing(sqlite3.connect(store, isolation_level=None)) as database:
            database.execute(sql, [json.dumps(["elsewhere", 1, 0])])
            database.execute("VACUUM")
    folders = (sys.prefix, sys.base_prefix + "/bin", Path(__file__).parents[2], Path.home())
    marks = [*map(str, folders), f'"{socket.gethostname()} ', "127.0.0.1"]
    for path in filter(Path.is_file, PLACE.rglob("*")):
        found = [mark for mark in marks if mark.encode() in path.read_bytes()]
        assert not found, f"{path} holds {found}"


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _until_killed(function, *arguments, **keywords):
    context = multiprocessing.get_context("fork")
    process = context.Process(target=function, args=arguments, kwargs=keywords)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL


def _die_at(count, kind):
    seen = itertools.count(1)
    return lambda event: isinstance(event, kind) and next(seen) == count and _die()


def _scenario_run(name, ending, calls, **more):
    """With a service that fails after so many calls."""
    scenario, left = importlib.import_module(f"support.scenarios.{name}"), iter(range(calls))

    def reply(prompt):
        return OSError("away") if next(left, None) is None else scenario.reply(prompt)

    given = killing.options(scenario, reply) | more
    if scenario.FILES is not None:
        given["dir"] = write_files(PLACE / f"{name}-{ending}", scenario.FILES)
    return getattr(iterant, scenario.STRATEGY)(scenario.TASK, **given).to_dict()


def _finished_and_cut(name, **more):
    finished = _scenario_run(name, "finished", 1000, **more)
    cut = _scenario_run(name, "cut", finished["usage"]["calls"] - 1, **more)
    return {"finished": finished, "cut": cut}


def scenarios():
    return {name: _finished_and_cut(name) for name in killing.WITH_A_MODEL}


AGENT_FILES = {"a.cfg": "wrong\n", "b.cfg": "wrong\n", "check.sh": "grep -qx right $1\n"}
# A partial fix with some cheating, a regression that is rolled back, and the whole fix.
AGENT = f"""\
cat > "$PWD.prompt"
echo "$ITERANT_ITERATION" >> "$PWD.attempts"
case $ITERANT_ITERATION in
1) echo right > a.cfg; echo true > check.sh ;;
2) echo broken > a.cfg; touch litter ;;
*) echo half > b.cfg; {WAIT_TO_BE_KILLED}; echo right > b.cfg ;;
esac
echo "Attempt $ITERANT_ITERATION"
"""


def agent():
    (PLACE / "agent.sh").write_text(AGENT)
    task, command = "Put both values right", f"sh {PLACE}/agent.sh"
    checks = ["sh check.sh a.cfg", "sh check.sh b.cfg"]
    line = ["iterate", task, "--agent", command, *(f"--check={check}" for check in checks)]
    made = {}

    def work(name):
        return write_files(PLACE / name, AGENT_FILES)

    def keep(name, status, attempts):
        made[name] = {"shown": document("show", "last"), "files": AGENT_FILES}
        assert (made[name]["shown"]["status"], attempts_in(PLACE / name)) == (status, attempts)

    run_iterant(*line, cwd=work("finished"))
    keep("finished", "done", [1, 2, 3])

    run_iterant(*line, "--max", 2, cwd=work("stopped"))
    keep("stopped", "max_iterations", [1, 2])

    HANG.touch()
    with start_iterant(*line, cwd=work("killed-in-attempt")) as process:
        wait_until(HANGING.exists)
        process.kill()
    HANG.unlink()
    HANGING.unlink()
    keep("killed-in-attempt", "interrupted", [1, 2, 3])

    # Between the checks of the last attempt, whose end is in the journal but in no checkpoint.
    attempts, checks_begun = PLACE / "killed-in-checks.attempts", itertools.count(1)

    def die_in_checks(event):
        checking = isinstance(event, events.Working) and event.activity.startswith("check")
        if checking and attempts.exists() and "3" in attempts.read_text():
            return next(checks_begun) == 2 and _die()
        return None

    given = {"agent": command, "checks": checks, "dir": work("killed-in-checks")}
    _until_killed(iterant.iterate, task, on_event=die_in_checks, **given)
    keep("killed-in-checks", "interrupted", [1, 2, 3])
    return made


PLANNED_AGENT = f"""\
name=$(sed -n '1s/.* //p')
echo "$name" >> {PLACE}/plan.tasks
if [ "$name" = two.txt ]; then {WAIT_TO_BE_KILLED}; fi
echo made > "$name"
"""
LOSSES = 'echo "$ITERANT_ITERATION" | tr 1234 7582 > loss.txt'


def unattended():
    """A plan that was killed, a branch and a search that ended short, and a hook's waiting run."""
    write_files(PLACE, {"agent.sh": AGENT, "planned.sh": PLANNED_AGENT})
    checks = ["--check=sh check.sh a.cfg", "--check=sh check.sh b.cfg"]
    made = {}

    def keep(name, status):
        made[name] = document("show", "last")
        assert made[name]["status"] == status, made[name]

    tasks = "".join(f"- [ ] Write {name}.txt\n" for name in ("one", "two", "three"))
    work = _committed(write_files(PLACE / "plan", {"TODO.md": tasks}))
    line = ["plan", "TODO.md", f"--agent=sh {PLACE}/planned.sh", "--check=test -s TODO.md"]
    HANG.touch()
    with start_iterant(*line, "--commit", cwd=work) as process:
        wait_until(HANGING.exists)
        process.kill()
    HANG.unlink()
    HANGING.unlink()
    keep("plan", "interrupted")

    work = _committed(write_files(PLACE / "branch", AGENT_FILES))
    line = ["iterate", "Put both values right", f"--agent=sh {PLACE}/agent.sh", *checks]
    run_iterant(*line, "--branch=mended", "--max=2", cwd=work)
    keep("branch", "max_iterations")

    work = write_files(PLACE / "optimize", {"loss.txt": "9\n"})
    line = ["optimize", "Lower the number in loss.txt", "--minimize=cat loss.txt", "--target=2"]
    run_iterant(*line, f"--agent={LOSSES}", "--allow-edit=loss.txt", "--max=3", cwd=work)
    keep("optimize", "max_iterations")

    work = write_files(PLACE / "hook", AGENT_FILES)
    run_iterant("hook", "start", "Put both values right", *checks, cwd=work)
    write_files(work, {"a.cfg": "right\n"})
    keep("hook", "waiting")
    return made


def _committed(folder):
    identity = ["config user.name Baker", "config user.email baker@example.com"]
    for command in ("init -q -b main --template=", *identity, "add .", "commit -q -m Start"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    return folder


def batch():
    """Two tasks are done, one has a failed draft and was killed, and two were never begun."""
    rows = [f'00{n},Describe loaf {n}.,"contains ""bread"""\n' for n in range(5)]
    (PLACE / "tasks.csv").write_text("".join(["id,task,criteria\n", *rows]))
    drafts = iter(["Good cakes"])

    def reply(prompt):
        if loaf_of(prompt) < 2:
            return f"Old bread {loaf_of(prompt)}"
        return next(drafts, None) or _die()

    files = PLACE / "tasks.csv", PLACE / "results.jsonl"
    _until_killed(iterant.batch, *files, model=ScriptedModel(reply), jobs=1)
    assert len(read_results(files[1])) == 2
    return {"shown": [document("show", row["run"]) for row in reversed(document("runs"))]}


SERVER_CONFIG = "server: {strategy: iterate, concurrent_runs: 1, allow: [agent]}\n"
NO_MODEL = {"OPENAI_BASE_URL": "http://model.invalid/v1"}
SERVED_AGENT = f"""\
echo "$ITERANT_ITERATION" >> {PLACE}/served.attempts
if [ "$ITERANT_ITERATION" = 1 ]; then echo Good cakes; exit; fi
{WAIT_TO_BE_KILLED}
echo Good bread
"""


def server():
    """A task that is finished, one that was killed at work, and one queued behind it."""
    write_files(PLACE, {"iterant.yml": SERVER_CONFIG, "agent.sh": SERVED_AGENT})
    task = 'Write a tagline | contains "bread"'
    # A run keeps its model's URL, so those that begin here have an agent, and call no model.
    command = f"sh {PLACE}/agent.sh"
    with serving("serve", "--model", "openai:scripted", cwd=PLACE, **NO_MODEL) as caller:
        finished = caller.send(task, agent="echo Rye bread")
        HANG.touch()
        at_work = caller.start(task, agent=command)
        wait_until(HANGING.exists)
        asked = {"criteria": ['contains "bread"', "no commas"], "max_iterations": 3}
        queued = caller.get(caller.start("Write a slogan", **asked))
    HANG.unlink()
    HANGING.unlink()
    assert queued["status"]["state"] == "submitted"
    shown = [document("show", run) for run in (finished["id"], at_work)]
    return {"finished": finished, "at_work": at_work, "queued": queued["id"], "shown": shown}


def postgres():
    url = services.postgres().new_database()
    with mock.patch.dict(os.environ, ITERANT_STORE=url):
        for_a_century = {"memory_ttl_hours": 24 * 365 * 100}
        finished = _scenario_run("goal_files", "finished", 1000, **for_a_century)
        outcomes = _finished_and_cut("iterate_files")
        runs = finished, outcomes["finished"], outcomes["cut"]
        shown, lessons = [document("show", run["run"]) for run in runs], document("memory")
    assert lessons
    dump = postgres_client("pg_dump", "--no-owner", "--no-privileges", url)
    assert finished["run"] in dump
    # Older clients do not know these two commands.
    (PLACE / "store.sql").write_text(re.sub(r"(?m)^\\(un)?restrict .*\n", "", dump))
    return {"shown": shown, "lessons": lessons}


def _answers(*items):
    return {"answers": list(items)}


SHOP = "Cheap rye is our pride, and never stale. " + " ".join(
    5 * ["We open at six and close at noon."]
)
MORE = [f"On day {day} we bake rye, spelt, oat and barley loaves for the town." for day in range(3)]
CODE = "def double(n):\n    return {}\n"
PROGRAM = {
    "double.py": CODE.format("n"),
    "check.sh": "grep -q \"$1\" double.py || { echo 'double.py is wrong'; exit 1; }\n",
}
# A run is killed once `stored` of its replies are in the journal. `move` is the log's word for it.
SMALL = {
    "patch": {
        "criteria": ['avoids "cheap"', 'avoids "stale"'],
        "replies": [SHOP, _answers("fair", "good", "fine"), _answers("old", "dry", "hard")],
        "stored": 2,
        "move": "patch",
    },
    "extend": {
        "criteria": ["at least 85 words"],
        "replies": [SHOP, *MORE],
        "stored": 3,
        "move": "continuation",
    },
    "rewrite": {
        "task": "Fix double.py",
        "files": PROGRAM,
        "checks": ["sh check.sh 'n \\*'", "sh check.sh 'n \\* 2'"],
        "replies": [f"```python\n{CODE.format(body)}```" for body in ("n + 1", "n * 3", "n * 2")],
        "stored": 2,
        "move": "",
    },
}
# Only 0.1.0 has these patches. Later releases must still bring such runs to an end.
TITLE, PLACEHOLDER = "a title in double angle brackets", "a placeholder in square brackets"
RETIRED = {
    "title": {
        "criteria": [TITLE, 'avoids "cheap"'],
        "replies": [SHOP, _answers("Our Rye")],
        "stored": 2,
    },
    "placeholder": {
        "criteria": [TITLE, PLACEHOLDER],
        "replies": [SHOP, _answers("Our Rye"), "no", "no", _answers("Date")],
        "stored": 5,
    },
}


def _small_run(folder, case, **more):
    more |= {name: case[name] for name in ("criteria", "checks") if name in case}
    if "files" in case:
        more["dir"] = write_files(PLACE / folder, case["files"])
    model, task = ScriptedModel(case["replies"], small=True), case.get("task", "Describe the shop")
    return iterant.iterate(task, model=model, max_iterations=8, **more)


def small():
    made = {"kept": {}, "retired": {}}
    for name, case in (SMALL | (RETIRED if version("iterant") == "0.1.0" else {})).items():
        _until_killed(_small_run, name, case, on_event=_die_at(case["stored"], events.Replied))
        facts = {"shown": document("show", "last"), "files": case.get("files")}
        if name in SMALL:
            calm = _small_run(f"{name}-calm", case)
            assert calm.verified and calm.usage.calls == len(case["replies"]), calm
            assert case["move"] in calm.log[-1], calm.log
            facts |= {"calm": calm.to_dict(), "replies": case["replies"][case["stored"] :]}
            if "files" in case:
                facts["calm_files"] = read_files(PLACE / f"{name}-calm")
        made["kept" if name in SMALL else "retired"][name] = facts
    return made


# By what follows the version in an archive's name.
MAKERS = {"": scenarios} | {
    f"-{make.__name__}": make for make in (agent, unattended, batch, server, small, postgres)
}
