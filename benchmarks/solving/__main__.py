"""Tasks solved against tokens spent. See docs/benchmarks.md."""

import argparse
import asyncio
import sys
from itertools import islice, zip_longest
from pathlib import Path

from iterant import IterantError

from . import report, running
from .replies import Log
from .suites import PEERS, SUITES


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.solving", description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, required=True, help="the folder for results and cached replies")
    add("--data", type=Path, help="the folder of task sets; without it, only report")
    add("--model", default="local")
    add("--base-url")
    add("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    every_arm = sorted({arm for suite in SUITES.values() for arm in suite.arms})
    add("--arms", nargs="+", choices=every_arm, help="default: all but the peers")
    add("--split", choices=("tuning", "reporting"), default="reporting")
    add("--tasks", type=positive, help="only the first so many of each suite")
    add("--budget", type=positive, help="tokens for each task; default: the suite's own")
    add("--seed", type=positive, default=1)
    add("--jobs", type=positive, default=1, help="tasks at once")
    add("--again", action="store_true", help="replace saved results, as after a change to iterant")
    add("--plot", type=Path, help="an image file to write; needs matplotlib")
    return parser.parse_args()


def plan(options: argparse.Namespace) -> list[tuple]:
    """The suites take turns, so that a run that is stopped early has some of each."""
    queues = []
    for name in options.suites:
        suite = SUITES[name]
        wanted = options.arms or suite.arms.keys() - PEERS
        arms = [arm for arm in suite.arms if arm in wanted]
        tasks = (task for task in suite.load(options.data) if task.split == options.split)
        queues.append([(name, task, arms) for task in islice(tasks, options.tasks)])
    return [work for turn in zip_longest(*queues) for work in turn if work]


def main() -> None:
    options = read_options()
    options.out.mkdir(parents=True, exist_ok=True)
    results = Log(options.out / "results.jsonl")
    if options.data:
        asyncio.run(running.run(options, plan(options), results))
    groups = report.grouped(results.rows, options.split)
    in_order = [key for name in options.suites for key in sorted(groups) if key[1] == name]
    groups = {key: groups[key] for key in in_order}
    if not groups:
        sys.exit(f"{options.out} has no results on the {options.split} split; give --data to run.")
    for (model, suite, budget), arms in groups.items():
        print(f"\n{suite}, {options.split} split, {model}, {budget:,} tokens a task\n")
        print(report.table(arms))
    if options.plot:
        from . import plot

        plot.draw(groups, options.plot)


if __name__ == "__main__":
    try:
        main()
    except (IterantError, OSError, ModuleNotFoundError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command goes on from here.")
