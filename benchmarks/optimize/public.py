"""Runs of the benchmark through `iterant.optimize`, which must end as the simulated loop does."""

import argparse
import os
import re
import sys
import tempfile

import iterant
from iterant.testing import ScriptedModel

from . import arms
from .world import ATTEMPTS, MACHINES, REPORTING_SEED, START, Machine, World


def time_in(text: str) -> float:
    """A prompt ends with the best text so far."""
    return float(re.findall(r"time=(\S+)", text)[-1])


def public(world: World, attempts: int) -> tuple:
    outcome = iterant.optimize(
        "Make it faster",
        start=f"time={START}",
        minimize=lambda text: world.measure(time_in(text)),
        # The attempt's number makes a change that does nothing another text.
        model=ScriptedModel(lambda asked: f"time={world.attempt(time_in(asked))} {world.attempts}"),
        max_iterations=attempts,
        patience=attempts,
    )
    return time_in(outcome.result), outcome.status == "done", outcome.metric.relative_interval


def simulated(world: World, attempts: int) -> tuple:
    result = arms.iterant(world, arms.attempts(attempts))
    share = result.confirmation and result.confirmation.relative
    return result.time, result.claimed, share and [share.low, share.high]


def agrees(machine: Machine, seed: int, gains: bool, attempts: int) -> bool:
    """On the result, the claim and its interval, and the attempts and measurements used."""
    ends = []
    for run in (public, simulated):
        world = World(machine, seed, gains=gains)
        ends.append((*run(world, attempts), world.attempts, world.measurements))
    if ends[0] != ends[1]:
        print(f"{machine}, seed {seed}: iterant.optimize gave {ends[0]}, the simulation {ends[1]}")
    return ends[0] == ends[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=ATTEMPTS)
    attempts = parser.parse_args().attempts
    with tempfile.TemporaryDirectory() as home:
        os.environ["ITERANT_HOME"] = home
        same = [
            agrees(machine, seed, gains, attempts)
            for seed, machine in enumerate(MACHINES, REPORTING_SEED)
            for gains in (True, False)
        ]
    print(f"{sum(same)} of {len(same)} runs agree")
    sys.exit(not all(same))


if __name__ == "__main__":
    main()
