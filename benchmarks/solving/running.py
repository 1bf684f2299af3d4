"""Running a suite's arms on its tasks, saving each result as it comes."""

import asyncio
from argparse import Namespace

from iterant.models.base import Listener
from iterant.models.registry import open_model

from .plain import Ending, Job
from .replies import Cache, Log, Metered, OutOfTokens
from .suites import SUITES
from .tasks import Task

IDENTITY = ("model", "suite", "budget", "seed", "arm", "rank")


async def run(options: Namespace, work: list[tuple[str, Task, list[str]]], results: Log) -> str:
    """`work` names a suite, a task and the arms for it. Returns the model's full name."""
    model = open_model(options.model, base_url=options.base_url)
    try:
        await model.prepare(Listener())
        cache, waiting = Cache(model, options.out / "replies.jsonl"), iter(work)
        had = set() if options.again else {tuple(map(r.get, IDENTITY)) for r in results.rows}

        async def worker() -> None:
            # A task's arms go one after another, so that the later find the earlier's replies.
            for suite, task, arms in waiting:
                budget = options.budget or SUITES[suite].budget
                for arm in arms:
                    identity = (model.name, suite, budget, options.seed, arm, task.rank)
                    if identity not in had:
                        row = dict(zip(IDENTITY, identity, strict=True))
                        results.add(row | await _attempt(cache, task, row))

        await asyncio.gather(*(worker() for _ in range(options.jobs)))
    finally:
        await model.close()
    return model.name


async def _attempt(cache: Cache, task: Task, row: dict) -> dict:
    suite = SUITES[row["suite"]]
    # A larger budget is for a model that says more, or thinks first.
    model = Metered(cache, row["budget"], suite.longest * max(row["budget"] // suite.budget, 1))
    try:
        ending = await suite.arms[row["arm"]](Job(task, model, row["seed"]))
    except OutOfTokens:
        ending = Ending("", False)
    if model.failure:
        raise model.failure
    solved = await task.grade(ending.result)
    meets_given = await task.grade_given(ending.result) if task.grade_given else solved
    print(f"{row['suite']} {task.rank} {row['arm']}: {solved}, {model.spent} tokens", flush=True)
    return {
        "split": task.split,
        "name": task.name,
        "solved": solved,
        "done": ending.done,
        "falsely_verified": ending.verified and not meets_given,
        "tokens": model.spent,
        "result": ending.result,
        "calls": model.calls,
    }
