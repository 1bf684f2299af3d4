"""Many tasks, each a run of its own, with one file of results."""

import os
from typing import Unpack

from iterant.api.keywords import Criteria, ResumeOptions
from iterant.api.sync import blocking
from iterant.fronts.batch.runner import JOBS, BatchOutcome, BatchRunner, BatchSpec
from iterant.fronts.batch.sheets import Tasks

__all__ = ["BatchOutcome", "batch", "batch_async"]


async def batch_async(
    tasks: Tasks,
    out: str | os.PathLike[str],
    *,
    criteria: Criteria | None = None,
    template: str | None = None,
    strategy: str = "iterate",
    jobs: int = JOBS,
    total_tokens: int | None = None,
    total_cost: float | None = None,
    temporal: str | None = None,
    **options: Unpack[ResumeOptions],
) -> BatchOutcome:
    """Run the tasks of a sheet, or of an iterable of dicts, and write one result for each to `out`.

    The same call goes on where an earlier one stopped, and repeats no finished work.
    """
    spec = BatchSpec(
        tasks=tasks,
        out=out,
        jobs=jobs,
        template=template,
        strategy=strategy,
        total_tokens=total_tokens,
        total_cost=total_cost,
        temporal=temporal,
        options={"criteria": criteria, **options},
    )
    return await BatchRunner(spec).run()


batch = blocking(batch_async)
batch.__name__ = batch.__qualname__ = "batch"
