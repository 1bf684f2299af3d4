"""The API's functions, in their async form."""

from typing import Unpack

from iterant.api import launch
from iterant.api.keywords import (
    AnyPath,
    Criteria,
    ExploreOptions,
    GoalOptions,
    IterateOptions,
    OptimizeOptions,
    Options,
    ResumeOptions,
)
from iterant.outcome import Outcome


async def iterate(
    task: str, criteria: Criteria | None = None, **options: Unpack[IterateOptions]
) -> Outcome:
    """Work on the task until every criterion passes, and end on the best attempt."""
    return await launch.start("iterate", task, {"criteria": criteria, **options})


async def optimize(
    task: str, criteria: Criteria | None = None, **options: Unpack[OptimizeOptions]
) -> Outcome:
    """Improve the number of `minimize` or `maximize`, and keep only gains that pass the checks."""
    return await launch.start("optimize", task, {"criteria": criteria, **options})


async def goal(
    goal: str,
    criteria: Criteria | None = None,
    *,
    agent: str | None = None,
    commit: bool | None = None,
    report: AnyPath | None = None,
    **options: Unpack[GoalOptions],
) -> Outcome:
    """Plan, act and reflect until a completion is accepted.

    With `agent`, that writes a plan, which is worked through as by `plan`.
    """
    planned = {"agent": agent, "commit": commit, "report": report}
    return await launch.start("goal", goal, {"criteria": criteria, **planned, **options})


async def explore(
    question: str, criteria: Criteria | None = None, **options: Unpack[ExploreOptions]
) -> Outcome:
    """Try several lines of reasoning, revise the weak ones, and answer from the best."""
    return await launch.start("explore", question, {"criteria": criteria, **options})


async def ask(
    request: str, criteria: Criteria | None = None, **options: Unpack[Options]
) -> Outcome:
    """Answer one request, with tools if it needs them."""
    return await launch.start("ask", request, {"criteria": criteria, **options})


async def resume(
    run: str,
    criteria: Criteria | None = None,
    *,
    answer: str | None = None,
    **options: Unpack[ResumeOptions],
) -> Outcome:
    """Go on with a run that is not done. Its callables and tools must be given again."""
    return await launch.resume(run, answer, {"criteria": criteria, **options})
