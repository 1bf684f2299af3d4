"""True gains and false claims under noise.

    pip install -r benchmarks/optimize/requirements.txt
    python -m benchmarks.optimize

A program takes 100 units of time, of which 50 can be removed. Of the simulated worker's changes,
35% do nothing, 40% add 5% on average, and 25% remove 15% on average of what can still be removed.
The worker was fixed before any result was seen, and learns nothing from feedback. Noise is normal
or log-normal, and drift is a wave of 5% either way that lasts 200 measurements.

iterant's arm calls the product's own decisions, with no --patience. gepa is made for prompts that
are scored on many examples, so only its selection is compared, with one timing as an example.
Neither rival claims a gain in words, so ending on a changed program with a better recorded number
counts as a claim. A rival's figure is from 100 runs, and iterant's error rates from 500. Rows
share their seeds, so they are not independent.
"""

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from statistics import fmean, stdev

from . import arms
from .arms import Result, attempts, measurements
from .world import ATTEMPTS, MACHINES, REPORTING_SEED, START, Machine, World

# iterant is cheap to simulate, and its error rates are the figures that need the most runs.
MORE_RUNS = 5

Arm = Callable[[World, arms.Spent], Result]
RIVALS: dict[str, Arm] = {
    "keep-any-gain": arms.keep_any_gain,
    **{f"gepa ×{repeats}": partial(arms.gepa, repeats=repeats) for repeats in (1, 3, 5)},
}


def table(title: str, heads: list[str], row: Callable[[Machine], list[str]]) -> None:
    print(f"\n{title}\n\n| Noise | {' | '.join(heads)} |\n|---|{'--:|' * len(heads)}")
    for machine in MACHINES:
        print(f"| {machine} | {' | '.join(row(machine))} |", flush=True)


def share(flags: Iterable[bool]) -> str:
    flags = list(flags)
    return f"{fmean(flags):.1%}" if flags else "no runs"


def run(arm: Arm, machine: Machine, seeds: range, *, gains: bool = True) -> list[Result]:
    return [arm(World(machine, seed, gains=gains), attempts(ATTEMPTS)) for seed in seeds]


def false_claims(rivals: dict[str, Arm], seeds: range, more: range, machine: Machine) -> list[str]:
    ours = run(arms.iterant, machine, more, gains=False)
    theirs = [run(arm, machine, seeds, gains=False) for arm in rivals.values()]
    return [
        share(result.confirmation is not None for result in ours),
        *(share(result.claimed for result in results) for results in [ours, *theirs]),
    ]


def coverage(seeds: range, machine: Machine) -> list[str]:
    results = run(arms.iterant, machine, seeds)
    finals = [(result.gain, result.confirmation) for result in results if result.confirmation]
    return [
        share(final.relative.low <= gain / START <= final.relative.high for gain, final in finals),
        share(final.low <= gain <= final.high for gain, final in finals),
        f"{fmean(final.relative.high - final.relative.low for _, final in finals) * 100:.1f}",
        share(result.claimed for result in results),
    ]


def true_gains(rivals: dict[str, Arm], seeds: range, equal: str, machine: Machine) -> list[str]:
    """Each cell also has what the arm spent of the resource that is not held equal."""
    other = "attempts" if equal == "measurements" else "measurements"
    budget = measurements if equal == "measurements" else attempts
    spent = [World(machine, seed) for seed in seeds]
    ours = [arms.iterant(world, attempts(ATTEMPTS)).gain for world in spent]
    cells = [f"{fmean(ours):.1f} ({fmean(getattr(world, other) for world in spent):.0f})"]
    leads = []
    for arm in rivals.values():
        worlds = [World(machine, seed) for seed in seeds]
        theirs = [
            arm(world, budget(getattr(same, equal))).gain
            for world, same in zip(worlds, spent, strict=True)
        ]
        cells.append(f"{fmean(theirs):.1f} ({fmean(getattr(w, other) for w in worlds):.0f})")
        leads.append([a - b for a, b in zip(ours, theirs, strict=True)])
    lead = min(leads, key=fmean)
    return [*cells, f"{fmean(lead):+.1f} ± {1.96 * stdev(lead) / len(lead) ** 0.5:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="for each arm and machine")
    parser.add_argument("--seed", type=int, default=REPORTING_SEED, help="of the first run")
    parser.add_argument("--rival", action="append", choices=RIVALS, help="default: all")
    args = parser.parse_args()
    if args.runs < 2:
        parser.error("--runs must be at least 2")
    seeds = range(args.seed, args.seed + args.runs)
    more = range(args.seed, args.seed + args.runs * MORE_RUNS)
    rivals = {name: RIVALS[name] for name in args.rival or RIVALS}

    table(
        "Runs that claim a gain where there is none",
        ["iterant kept a change", "iterant", *rivals],
        partial(false_claims, rivals, seeds, more),
    )
    table(
        "Intervals that cover the true gain",
        ["In percent", "In the metric's unit", "Width in points", "Gain confirmed"],
        partial(coverage, more),
    )
    for equal, other in [("measurements", "attempts"), ("attempts", "measurements")]:
        table(
            f"True gain in percent at equal {equal} (and {other} used)",
            ["iterant", *rivals, "Lead over the best rival"],
            partial(true_gains, rivals, seeds, equal),
        )


if __name__ == "__main__":
    main()
