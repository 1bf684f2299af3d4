"""Making several attempts on files at once, each in a copy. Ranking them is left to the caller.

    async with Drafts(worker, brief, warmer) as drafts:
        while draft := await drafts.next():     # or gather them all first, for a quiet machine
            await drafts.check_out(draft)
            attempt = await ratchet.measure(draft.text)
            await drafts.put_away(draft, attempt.snapshot)
        await drafts.adopt(best)

A draft is measured in the workspace itself, one at a time. So it meets the same protection and
evidence as a lone attempt, and what passed has passed in the user's folder. Every method is
journaled, so a resumed run meets the drafts in the same order.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Self

from iterant import events
from iterant.engine.state import Stop
from iterant.outcome import Status, StopDetail
from iterant.workers.base import Brief, Worker, WorkResult
from iterant.workers.handover import Handover

if TYPE_CHECKING:  # a run with no files or commands starts without these
    from iterant.engine.fork import Fork

_LONE_STEPS = ("agent#1", "agent#1/begun#1", "model:work#1")


def are_wanted(worker: Worker, brief: Brief) -> bool:
    """An iteration that is resumed goes on as it began, whatever --parallel is now."""
    run, settings = worker.run, worker.run.settings
    if run.journal.has("drafts#1"):
        return True
    if settings.parallel == 1 or not brief.edits_files or any(map(run.journal.has, _LONE_STEPS)):
        return False
    # One answer could not be told from another, where several drafts ask to run a command.
    return settings.worker.external or not worker.workspace.commands.need_consent


@dataclass(frozen=True)
class Draft:
    number: int  # from 1
    snapshot: str  # its files as the worker left them
    text: str
    flaw: str = ""
    refused: list[str] = field(default_factory=list)  # protected paths that it asked to write
    stop: tuple[Status, str, StopDetail | None] | None = None
    cut_short: str = ""
    handover: Handover | None = None
    # Not 0 where a usage limit held it up: its worker goes on, and the draft will come again.
    interim: int = 0

    @property
    def result(self) -> WorkResult:
        stop = Stop(self.stop[0], self.stop[1], detail=self.stop[2]) if self.stop else None
        return WorkResult(
            self.text, self.flaw, stop=stop, cut_short=self.cut_short, handover=self.handover
        )


class Drafts:
    """All but the first have the temperature `warmer`."""

    def __init__(self, worker: Worker, brief: Brief, warmer: float | None) -> None:
        workspace = self._workspace = worker.workspace
        assert workspace.files and workspace.guard
        self._run, self._files, self._guard = worker.run, workspace.files, workspace.guard
        self._worker, self._brief, self._warmer = worker, brief, warmer
        self._forks: dict[int, Fork] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._at_work: set[int] = set()
        self._ready: list[Draft] = []
        self._given: list[Draft] = []
        self._errors: list[Exception] = []
        self._waiting = 0  # drafts that wait for a usage limit
        self._news = asyncio.Event()
        self._left_to_the_user = asyncio.Event()
        self._around: dict[int, str] = {}  # the workspace as it was when each was checked out
        self._offered: dict[int, str] = {}
        self.alone = True  # no worker was at work when `next` last gave a draft

    async def __aenter__(self) -> Self:
        from iterant.engine.fork import Fork

        run, files = self._run, self._files

        async def begin() -> tuple[int, str]:
            return run.settings.parallel, await files.with_kept()

        self.count, self.base = await run.once("drafts", tuple[int, str], begin)
        numbers = range(1, self.count + 1)
        self._forks = {n: Fork(run, self._workspace, self.base, n) for n in numbers}
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._end()

    async def next(self) -> Draft | None:
        """The next to finish, or None after the last. If none could be made, this raises why."""
        draft, self.alone = await self._run.once(
            "next draft", tuple[Draft | None, bool], self._next
        )
        self._given += [draft] if draft else []
        return draft

    async def stop(self) -> list[Draft]:
        """End the workers. Returns the drafts that had finished, and that `next` has not given."""

        async def stop() -> list[Draft]:
            await self._end()
            return [draft for draft in self._new() if not draft.interim]

        return await self._run.once("stop drafts", list[Draft], stop)

    async def check_out(self, draft: Draft) -> None:
        """Make its changes in the workspace, beside any that the user has made meanwhile."""
        now, files = await self._merged(draft)
        self._around[draft.number], self._offered[draft.number] = now, files
        await self._files.switch(now, files)
        self._guard.refused = list(draft.refused)

    async def put_away(self, draft: Draft, measured: str | None) -> None:
        """Take the checked-out draft out again. Measuring it left the files as `measured`."""
        assert measured
        self._forks[draft.number].set_aside(measured)
        await self._files.switch(measured, self._around[draft.number])

    async def is_outdated(self, draft: Draft) -> bool:
        """Whether the user has edited files since it was checked out."""
        return (await self._merged(draft))[1] != self._offered[draft.number]

    async def adopt(self, draft: Draft, measured: str | None) -> None:
        """Leave the workspace on a draft that was put away as `measured`."""
        assert measured
        await self._files.switch(self._around[draft.number], measured)
        await self._files.bring_kept(self.base, draft.snapshot)
        self._forks[draft.number].take_up(measured)

    async def _merged(self, draft: Draft) -> tuple[str, str]:
        merge = partial(self._files.merged, self.base, draft.snapshot)
        return await self._run.once("merge", tuple[str, str], merge)

    async def _next(self) -> tuple[Draft | None, bool]:
        # Not before now, so that a replay which ends on a finished draft starts no worker.
        if not self._tasks:
            self._at_work = set(self._forks)
            self._run.budget.drafts = len(self._at_work)
            self._tasks = [asyncio.create_task(self._make(number)) for number in self._forks]
        while not self._new():
            if not self._at_work:
                if all(draft.interim for draft in self._given):
                    raise self._errors[0]
                return None, True
            await (self._wait_out() if self._waiting else self._next_news())
        return self._new()[0], not self._at_work

    def _new(self) -> list[Draft]:
        return [draft for draft in self._ready if draft not in self._given]

    async def _next_news(self) -> None:
        self._news.clear()
        await self._news.wait()

    async def _wait_out(self) -> None:
        """Edits in the workspace during a usage limit are the user's, as with a lone attempt."""
        async with self._files.left_to_the_user():
            self._left_to_the_user.set()
            while self._waiting and not self._new():
                await self._next_news()
            self._left_to_the_user.clear()

    async def _make(self, number: int) -> None:
        run = self._run
        with run.journal.branch(f"draft {number}"), run.about_draft(number):
            try:
                self._ready.append(await run.once("draft", Draft, partial(self._work, number)))
            except Exception as error:  # the others may still do
                self._errors.append(error)
                run.tell(events.Notice(text=run.journal.redacted(f"Not finished: {error}")))
            finally:
                self._at_work.discard(number)
                run.budget.drafts = len(self._at_work)
                self._news.set()

    async def _work(self, number: int) -> Draft:
        run, fork = self._run, self._forks[number]
        brief = replace(self._brief, draft=number - 1, drafts=self.count)
        if number > 1:
            brief = replace(brief, temperature=self._warmer)
        async with fork.opened(self._wait) as workspace:

            async def as_it_is(result: WorkResult, interim: int = 0) -> Draft:
                assert workspace.guard
                await workspace.persist()
                end = result.stop
                return Draft(
                    number,
                    fork.snapshot,
                    result.text,
                    result.flaw,
                    refused=list(workspace.guard.refused),
                    stop=(end.status, end.reason, end.detail) if end else None,
                    cut_short=result.cut_short,
                    handover=result.handover,
                    interim=interim,
                )

            result, holds = await replace(self._worker, workspace=workspace).attempt(brief), 0
            while result.go_on:
                holds += 1
                self._ready.append(await run.once("held", Draft, partial(as_it_is, result, holds)))
                self._news.set()
                result = await result.go_on()
            return await as_it_is(result)

    @asynccontextmanager
    async def _wait(self) -> AsyncIterator[None]:
        self._waiting += 1
        self._news.set()
        try:
            await self._left_to_the_user.wait()
            yield
        finally:
            self._waiting -= 1
            self._news.set()

    async def _end(self) -> None:
        for task in self._tasks:
            if not task.cancelling():  # a second one would cut its tidying short
                task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)
        self._run.budget.drafts = 0
        await asyncio.gather(*(fork.close() for fork in self._forks.values()))
