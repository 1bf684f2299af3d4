"""Waiting for a usage limit to reset."""

from __future__ import annotations

import asyncio
import os
import time
from contextlib import nullcontext
from typing import TYPE_CHECKING

from iterant import events
from iterant.agents.base import Failure
from iterant.durations import local_time
from iterant.engine.run import Run
from iterant.engine.state import Stop

if TYPE_CHECKING:
    from iterant.engine.files import Files

DEFAULT_MAX_WAIT = 6 * 3600.0
FIRST_PAUSE, LONGEST_PAUSE = 5.0, 900.0  # where no reset is stated, or the stated one has passed
TICK_SECONDS = 1.0


def cannot_wait(run: Run, limit: Failure, cause: str) -> Stop | None:
    """Why the run must end, if waiting would take longer than --max-wait allows."""
    if run.budget.waiting_until > time.time():  # another draft's wait serves this one too
        return None
    left = _allowance(run)
    if left > 0 and (limit.resets_at or 0) - time.time() <= left:
        return None
    if limit.resets_at and limit.resets_at > time.time():
        when = f"It resets at {local_time(limit.resets_at)}"
        return Stop("error", f"{cause}. {when}", "resume then, or raise --max-wait")
    return Stop("error", f"{cause}. Its reset is not known", "resume later, or raise --max-wait")


async def wait_out(run: Run, files: Files | None, limit: Failure, cause: str) -> None:
    now, budget = time.time(), run.budget
    if is_first := budget.waiting_until <= now:
        pause = (limit.resets_at or now) - now
        if pause <= 0:
            backed_off = FIRST_PAUSE * 2 ** min(len(budget.waits), 10)
            pause = min(backed_off, LONGEST_PAUSE, _allowance(run))
        # A limit that is always about to reset must still use up the allowance.
        budget.waits.append(max(pause, FIRST_PAUSE))
        budget.waiting_until = now + pause
    until = budget.waiting_until
    with budget.paused():
        async with files.left_to_the_user() if files else nullcontext():
            if is_first:
                run.tell(events.Waiting(reason=run.journal.redacted(cause), until=until))
            # By the wall clock, since the event loop's stands still while the machine sleeps.
            while (left := until - time.time()) > 0:
                await asyncio.sleep(min(left, TICK_SECONDS))


def _allowance(run: Run) -> float:
    most = run.settings.max_wait
    if most is None:
        in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
        most = 0.0 if in_ci else DEFAULT_MAX_WAIT
    return most - sum(run.budget.waits)
