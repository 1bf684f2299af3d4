"""Tasks solved against tokens spent: iterant and its alternatives, on one model and one budget.

Results are saved as they come, and the same command resumes. Replies are cached by request and
seed, so arms that make the same request get the same reply. Every third task is for tuning, and
the rest are for reporting.

--data is a folder of public sets, each in its publisher's format and the work of its authors:

  humanevalfix.jsonl  HumanEvalPack, bigcode-project/octopack (MIT); Python and JavaScript, even ids
  ifeval.jsonl        IFEval, google-research/google-research (CC BY 4.0); rows with an even key
  mbpp.jsonl          Sanitized MBPP, the same repository (CC BY 4.0); rows with an even task_id
  gsm8k.jsonl         GSM8K's test set, openai/grade-school-math (MIT)
  game24.csv          princeton-nlp/tree-of-thought-llm (MIT); the first rows are the easiest

  Suite   Runs     An arm may check                       Graded by              Budget  A reply
  bugs    iterate  the examples, or one test that fails   all of the tests        3,000    1,000
  ifeval  iterate  the task's two or more constraints     checkers of our own     1,200      800
  mbpp    iterate  valid Python, and two asserts          all asserts             1,000      400
  gsm8k   explore  nothing                                the final number        1,500      400
  game24  explore  the expression                         the same check          1,500      400
  goals   goal     which file is wrong (model-written)    the same check         16,000      250

A budget is tokens for each task: prompt and reply of every call, with no discount for a prefix
cache. An arm that stops a stream pays for what it read, and a reply that is cut off is no result.

  once        One attempt, with iterant's first prompt; for goals, a plain tool loop
  resample    The same prompt again at temperature 1, until the check passes
  vote        The commonest answer of samples at temperature 0.7
  literal     The published loop that the strategy comes from, step for step
  iterant     The defaults, but with 50 iterations, so that the budget is the limit
  tools       iterant as a larger model gets it, with the plain tool loop
  no-fixes    iterant with --no-exact-fixes
  compute     iterant with --compute
  aider       aider with --auto-test, told the failure; needs it and bwrap on the PATH
  dspy        DSPy's Refine around Predict, rewarded with the share of criteria passed
  smolagents  Its CodeAgent, with iterant's file tools and the check on its final answer

A lead is the mean of the differences on each task, with a 95% bootstrap interval, which is too
narrow on few tasks. No grader says whether a text is any good.
"""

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
    parser = argparse.ArgumentParser(
        "python -m benchmarks.solving",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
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
