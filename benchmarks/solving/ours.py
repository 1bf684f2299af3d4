"""iterant, through its public functions. Only the budget limits it, as it does the other arms."""

from iterant import Outcome, aio
from iterant.engine.objective import NOT_JUDGED

from . import goals
from .plain import Ending, Job

CUT_OFF = "cut off"


def _options(job: Job) -> dict:
    return {
        "model": job.model,
        "seed": job.seed,
        "token_budget": job.model.budget,
        "timeout": "24h",
        "store": ":memory:",
    }


def _ending(outcome: Outcome, result: str | None = None) -> Ending:
    result = outcome.result if result is None else result
    return Ending(result, outcome.status == "done", outcome.verified)


async def iterate(job: Job, **options: object) -> Ending:
    task = job.task
    outcome = await aio.iterate(
        task.prompt, task.criteria, max_iterations=50, **_options(job), **options
    )
    # A run ends on a reply that was cut off only if it has no other, and that is no result.
    has_whole = any(CUT_OFF not in line for line in outcome.log)
    # One that was with the judge when the budget ran out has no line in the log.
    has_whole = has_whole or any(c.evidence == NOT_JUDGED.evidence for c in outcome.criteria)
    return _ending(outcome, None if has_whole else "")


async def explore(job: Job, **options: object) -> Ending:
    task = job.task
    return _ending(await aio.explore(task.prompt, task.criteria, **_options(job), **options))


async def goal(job: Job) -> Ending:
    with goals.fresh(job.task) as folder:
        outcome = await aio.goal(
            job.task.prompt, [folder.check], dir=folder.path, max_iterations=50, **_options(job)
        )
        return _ending(outcome, folder.result())
