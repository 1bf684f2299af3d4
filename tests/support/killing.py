"""Running a scenario in a process that is killed at a chosen point, and resuming it.

A scenario is a module in support/scenarios with:

    STRATEGY, TASK            what to start
    FILES                     the workspace's files, or None for no workspace
    reply(prompt)             the model; the same prompt must always get the same reply
    options(effect)           further keywords; `effect(name)` records a side effect
    STATUS                    how it ends when nothing disturbs it
    SMALL                     optional: True to have the model treated as a small one

One that has AGENT, a shell command, has no `reply`. It adds a line to $ATTEMPTS for each attempt.
"""

import functools
import importlib
import itertools
import json
import os
import signal
import sys
import threading
from pathlib import Path

import iterant
from iterant.testing import ScriptedModel

SOURCE = Path(iterant.__file__).parent
# Calls in iterant are points, but for those in packages and modules of these names. They mostly
# parse, which would crowd the points that matter.
CROWDS = {"checks", "cli", "config", "models", "blobs", "codec", "globs", "ignore", "keys"}
SCENARIOS = {
    path.stem: importlib.import_module(f"support.scenarios.{path.stem}")
    for path in sorted(Path(__file__).with_name("scenarios").glob("*.py"))
}
WITH_A_MODEL = [name for name, scenario in SCENARIOS.items() if not hasattr(scenario, "AGENT")]


@functools.cache
def has_points(file):
    path = Path(file).with_suffix("")
    return path.is_relative_to(SOURCE) and CROWDS.isdisjoint(path.relative_to(SOURCE).parts)


def options(scenario, reply, effect=lambda name: None):
    """The keywords that start or resume a scenario, but for its workspace."""
    if hasattr(scenario, "AGENT"):
        return scenario.options(effect) | {"agent": scenario.AGENT}
    model = ScriptedModel(reply, small=getattr(scenario, "SMALL", False))
    return scenario.options(effect) | {"model": model}


def note(path, line):
    with open(path, "a") as file:
        file.write(json.dumps(line) + "\n")


def noted(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def count_points(kill_at):
    """From now on. The process is killed at that one."""
    points = itertools.count(1)

    def count(frame, event, _):
        if event == "call" and has_points(frame.f_code.co_filename) and next(points) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    threading.setprofile(count)
    sys.setprofile(count)
    return points


def sit_plan(project, options, kill_at=None):
    """Start the plan of a `PlanProject`, or go on with it by the same call."""
    folder = project.outside
    os.environ.update(ITERANT_HOME=str(folder / "home"), TMPDIR=str(folder))
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    points = count_points(kill_at)
    outcome = project.plan(**options)
    sys.setprofile(None)
    note(folder / "ends", {"outcome": outcome.to_dict(), "points": next(points)})


def sit(name, folder, kill_at=None):
    """Start the scenario in `folder`, or resume it if it was started there."""
    scenario = SCENARIOS[name]
    os.environ["ITERANT_HOME"] = str(folder / "home")
    os.environ["TMPDIR"] = str(folder)  # a killed process cannot tidy up

    def model(prompt):
        note(folder / "calls", prompt)
        return scenario.reply(prompt)

    given = options(scenario, model, lambda effect: note(folder / "effects", effect))
    if scenario.FILES is not None:
        given["dir"] = folder / "work"
    resuming = has_run(folder)
    # Two files, since an agent can outlive the kill for long enough to write a line.
    os.environ["ATTEMPTS"] = str(folder / ("later-attempts" if resuming else "attempts"))
    points = count_points(kill_at)
    if resuming:
        outcome = iterant.resume("last", **given)
    else:
        outcome = getattr(iterant, scenario.STRATEGY)(scenario.TASK, **given)
    sys.setprofile(None)
    note(folder / "ends", {"outcome": outcome.to_dict(), "points": next(points)})


def stored(folder):
    """The run's record and journal, as the killed process left them."""
    from iterant.store.opening import open_store

    store = open_store(folder / "home")
    try:
        return next(((r, store.entries(r.id)) for r in store.newest(1)), (None, []))
    finally:
        store.close()


def has_run(folder):
    return stored(folder)[0] is not None
