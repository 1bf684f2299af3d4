"""Working through a plan file. The plan is a stored run, and each task is a run of `iterate`."""

import os
from typing import Unpack

from iterant.api.keywords import Criteria, IterateOptions
from iterant.api.launch import PROGRAM
from iterant.api.sync import blocking
from iterant.fronts.plan.starting import start
from iterant.outcome import Outcome

__all__ = ["plan", "plan_async"]


async def plan_async(
    file: str | os.PathLike[str],
    *,
    criteria: Criteria | None = None,
    commit: bool = False,
    dry_run: bool = False,
    answer: str | None = None,
    report: str | os.PathLike[str] | None = None,
    total_tokens: int | None = None,
    total_cost: float | None = None,
    **options: Unpack[IterateOptions],
) -> Outcome:
    """Work through the tasks of a Markdown, JSON or YAML file, and tick those shown to be done.

    The same call goes on where an earlier one stopped. Commands that the file names need `yes`.
    """
    own = {"commit": commit, "total_tokens": total_tokens, "total_cost": total_cost}
    given = {"criteria": criteria, "report": report, **own, **options}
    return await start(file, given, PROGRAM, answer=answer, dry_run=dry_run)


plan = blocking(plan_async)
plan.__name__ = plan.__qualname__ = "plan"
