"""Running a scenario in a process that is killed at a chosen point, and resuming it.

A scenario is a module in support/scenarios with:

    STRATEGY, TASK            what to start
    FILES                     the workspace's files, or None for no workspace
    reply(prompt)             the model; the same prompt must always get the same reply
    options(effect)           further keywords; `effect(name)` records a side effect
    STATUS                    how it ends when nothing disturbs it
    SMALL                     optional: True to have the model treated as a small one
"""

import importlib
import itertools
import json
import os
import signal
import sys
import threading

import iterant
from iterant.testing import ScriptedModel

SOURCE = os.path.dirname(iterant.__file__)
# Calls in these are points. The rest is mostly parsing, which would crowd the points that matter.
PLACES = tuple(f"{SOURCE}/{part}" for part in ("engine", "store", "strategies", "tools", "shell"))
PLACES += (f"{SOURCE}/workspace/rewrite", f"{SOURCE}/workspace/snapshots")
CROWDS = ("blobs.py", "codec.py")


def note(path, line):
    with open(path, "a") as file:
        file.write(json.dumps(line) + "\n")


def noted(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def sit(name, folder, kill_at=None):
    """Start the scenario in `folder`, or resume it if it was started there."""
    scenario = importlib.import_module(f"support.scenarios.{name}")
    os.environ["ITERANT_HOME"] = str(folder / "home")
    os.environ["TMPDIR"] = str(folder)  # a killed process cannot tidy up

    def model(prompt):
        note(folder / "calls", prompt)
        return scenario.reply(prompt)

    options = scenario.options(lambda effect: note(folder / "effects", effect))
    options |= {"model": ScriptedModel(model, small=getattr(scenario, "SMALL", False))}
    if scenario.FILES is not None:
        options["dir"] = folder / "work"
    points = itertools.count(1)

    def count(frame, event, _):
        place = frame.f_code.co_filename
        is_point = event == "call" and place.startswith(PLACES) and not place.endswith(CROWDS)
        if is_point and next(points) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    resuming = has_run(folder)
    threading.setprofile(count)
    sys.setprofile(count)
    if resuming:
        outcome = iterant.resume("last", **options)
    else:
        outcome = getattr(iterant, scenario.STRATEGY)(scenario.TASK, **options)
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
