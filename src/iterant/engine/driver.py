"""Driving a strategy from the start of a run, or from where it stopped, to an outcome."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from iterant import events
from iterant.checks.functions import is_model_class
from iterant.checks.rules.schemas import schema_warnings
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.errors import IterantError, MachineError
from iterant.models.base import ModelError
from iterant.outcome import Outcome, RunWarning, StopDetail
from iterant.store.runs import Lease, LeaseLostError
from iterant.threads import in_thread
from iterant.wording import one_line

if TYPE_CHECKING:  # a run with no files or commands starts without these
    from iterant.engine.agent_model import AgentModel
    from iterant.engine.files import Files
    from iterant.workspace.snapshots import Snapshots

Strategy = Callable[[Run, Workspace], Awaitable[None]]
Finish = Callable[[Outcome, "Files"], Outcome]  # blocks; the last word on a run's files
logger = logging.getLogger("iterant")

WATCH_SECONDS = 0.25


class Pause(Stop):
    """It is the turn of a worker that iterant does not start. The run is stored as waiting."""

    def __init__(self, brief: str) -> None:
        super().__init__("needs_input", brief)


class Driver:
    """A strategy returns when the work is done, and raises `Stop` to end any other way."""

    def __init__(
        self, run: Run, lease: Lease, snapshots: Snapshots | None, finish: Finish | None = None
    ) -> None:
        self._finish = finish
        self._run = run
        self._lease = lease
        self._snapshots = snapshots
        self._files: Files | None = None
        self._ended: Outcome | None = None

    async def drive(self, strategy: Strategy, opening: list[events.Event]) -> Outcome:
        work = asyncio.create_task(self._work(strategy, opening))
        try:
            stop = await self._watch(work)
        except asyncio.CancelledError:
            # Record the end, then let the caller's cancellation go on.
            await self._end(work, Stop("cancelled", "The run was cancelled."))
            raise
        return await self._end(work, stop)

    async def notify(self, more: Callable[[Outcome], dict[str, Any]] = lambda _: {}) -> None:
        """Tell the user of the run's end, unless another process has taken the run over."""
        if self._ended:
            await self._run.notify(self._ended, **more(self._ended))

    async def _work(self, strategy: Strategy, opening: list[events.Event]) -> None:
        run = self._run
        for event in opening:
            run.tell(event)
        for text in schema_warnings(run.settings.criteria):
            run.warn("schema", text)
        async with AsyncExitStack() as stack:
            if self._snapshots and run.settings.dir:
                from iterant.engine.files import Files

                self._files = await Files.open(run, self._snapshots, Path(run.settings.dir))
            if run.unfinished_stop:
                raise run.unfinished_stop
            tools = list(run.dependencies.tools)
            if run.dependencies.open_tools:
                opened = run.dependencies.open_tools(
                    lambda text: run.tell(events.Notice(text=text))
                )
                tools += await stack.enter_async_context(opened)
            workspace = Workspace(run, self._files, tools)
            stack.callback(workspace.commands.close)
            if (judge := run.dependencies.models.get("judge")) and judge.traits.agent:
                cast("AgentModel", judge).join(run, workspace)
            await strategy(run, workspace)

    async def _watch(self, work: asyncio.Task[None]) -> Stop | None:
        """Wait for the work to end, or for a reason to end it. None means that it is done."""
        run, renewed = self._run, time.monotonic()
        try:
            while not work.done():
                left = run.budget.seconds_left()
                if left is not None and left <= 0:
                    return run.budget.out_of_time()
                if run.store.cancel_requested(self._lease):
                    return Stop("cancelled", "The run was cancelled.")
                if time.monotonic() - renewed > run.store.lease_seconds / 6:
                    run.store.renew(self._lease)
                    renewed = time.monotonic()
                await asyncio.wait([work], timeout=min(WATCH_SECONDS, left or WATCH_SECONDS))
            work.result()
        except Exception as error:
            return _as_stop(error)
        if not all(result.passed for result in run.state.criteria):
            return Stop(
                "error", "The work ended with a criterion failing; this is iterant's fault."
            )
        return None

    async def _end(self, work: asyncio.Task[None], stop: Stop | None) -> Outcome:
        run = self._run
        work.cancel()
        await asyncio.gather(work, return_exceptions=True)
        changed: list[str] = []
        finished = None
        try:
            if isinstance(stop, Pause):
                return self._pause(stop)
            if self._files:
                run.store.renew(self._lease)  # the folder is no longer ours if the run is not
                changed = await self._files.close()
            run.state.warnings += _unused_guidance(run, resumable=stop is not None)
            finished = await self._finished(self._outcome(stop, changed))
        except Exception as error:
            stop = _as_stop(error)
        finally:
            if self._snapshots:
                self._snapshots.pulse.stop()
        outcome = self._ended = finished or self._outcome(stop, changed)
        cause = run.journal.redacted(stop.detail.cause) if stop and stop.detail else ""
        try:
            run.record(events.RunEnded(outcome=outcome, cause=cause))
            detail = stop.detail.stored() if stop and stop.detail else {}
            run.journal.close(outcome.status, outcome.to_dict() | detail)
        except MachineError as error:
            outcome, cause = self._outcome(_as_stop(error), changed), ""
            self._ended = None if isinstance(error, LeaseLostError) else outcome
            if self._ended:
                run.store.disown(self._lease)
        run.deliver(events.RunEnded(outcome=outcome, cause=cause))
        return _with_typed_data(run, outcome)

    async def _finished(self, outcome: Outcome) -> Outcome:
        finish, files, store = self._finish, self._files, self._run.store
        if not (finish and files):
            return outcome
        work = asyncio.create_task(in_thread(lambda: finish(outcome, files)))
        while not (await asyncio.wait([work], timeout=store.lease_seconds / 6))[0]:
            store.renew(self._lease)  # a hook may take minutes
        return work.result()

    def _pause(self, stop: Pause) -> Outcome:
        """The run has not ended, so its files stay as they are and only its trace is closed."""
        outcome = self._outcome(stop, [])
        self._run.journal.close("waiting", replace(outcome, reason="").to_dict())
        self._run.trace.event(events.RunEnded(outcome=outcome))
        return outcome

    def _outcome(self, stop: Stop | None, changed: list[str]) -> Outcome:
        run = self._run
        status, reason = (stop.status, stop.reason) if stop else ("done", "")
        reason = run.journal.redacted(reason)
        return run.state.outcome(run.id, run.settings, status, reason, run.budget.usage, changed)


def _unused_guidance(run: Run, *, resumable: bool) -> list[RunWarning]:
    """Not journaled, since a resumed run takes it."""
    late = "Guidance came too late to be used" + ", and waits for a resume" * resumable
    texts = run.waiting_guidance().values()
    return [RunWarning("unused_guidance", f"{late}: {one_line(text)}") for text in texts]


def _as_stop(error: Exception) -> Stop:
    if isinstance(error, Stop):
        return error
    if isinstance(error, IterantError):
        throttled = isinstance(error, ModelError) and error.throttled
        return Stop("error", str(error), detail=StopDetail(error.plain, throttled=throttled))
    if isinstance(error, OSError):
        return Stop("error", f"The machine failed ({error}); put that right and resume the run.")
    logger.debug("unexpected error", exc_info=error)
    return Stop("error", f"Unexpected {type(error).__name__}: {error}")


def _with_typed_data(run: Run, outcome: Outcome) -> Outcome:
    """The journal holds plain JSON; a caller who gave a Pydantic model gets an instance of it."""
    if outcome.data is None:
        return outcome
    for model in filter(is_model_class, run.dependencies.functions):
        try:
            return replace(outcome, data=model.model_validate_json(outcome.result))
        except ValueError:
            continue
    return outcome
