"""Starting and resuming runs, one at a time or as the jobs of a runner.

Misuse raises before a run exists; later trouble is an outcome.
"""

import pkgutil
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

from iterant import events, keys
from iterant.api import history
from iterant.api.agents import require_installed
from iterant.api.arguments import text_of
from iterant.api.models import ModelPool, close_models
from iterant.api.request import Caller, Request, new_request, resumed_request
from iterant.api.workspaces import reads_result
from iterant.checks.translation import Translations
from iterant.engine import codec, notify
from iterant.engine.driver import Driver, Strategy
from iterant.engine.run import Run
from iterant.errors import UsageError
from iterant.options import STRATEGIES
from iterant.outcome import Outcome, StopDetail
from iterant.store.blobs import map_strings
from iterant.store.opening import open_store
from iterant.store.runs import Record, Store
from iterant.threads import in_thread

PROGRAM = Caller()
TITLE_LENGTH = 200
Listener = Callable[[events.Event], object]


async def start(
    strategy: str, text: str, options: Mapping[str, Any], caller: Caller = PROGRAM
) -> Outcome:
    # Only where the caller names it: a config's `agent` is for `iterate`, as released.
    if strategy == "goal" and options.get("agent") is not None:
        start_goal = pkgutil.resolve_name("iterant.fronts.plan.starting:start_goal")
        outcome: Outcome = await start_goal(text, options, caller)
        return outcome
    for name in ("commit", "report", "total_tokens", "total_cost") if strategy == "goal" else ():
        if options.get(name) is not None:
            raise UsageError(f"A goal takes --{name.replace('_', '-')} only with --agent.")
    request = new_request(strategy, text, options, caller)
    with closing(open_store(request.store)) as store:
        return await launch(store, request)


async def resume(
    reference: str, answer: str | None, options: Mapping[str, Any], caller: Caller = PROGRAM
) -> Outcome:
    with closing(open_store(options.get("store"))) as store:
        record = store.find(text_of(reference, "run's id"))
        if record.plan:
            resume_plan = pkgutil.resolve_name("iterant.fronts.plan.starting:resume")
            outcome: Outcome = await resume_plan(store, record, answer, options, caller)
            return outcome
        request = resumed_request(record, options, caller)
        return await launch(store, request, record=record, answer=answer)


async def check(
    text: str | None, options: Mapping[str, Any], caller: Caller, read_text: Callable[[], str]
) -> Outcome:
    """Evaluate once, and store nothing. `read_text` is called if a text is needed and not given."""
    request = new_request("check", text or "", options, caller)
    criteria = request.settings.criteria
    if not criteria:
        remedy = "--check, --criterion or --schema" if caller.folder else "criteria"
        raise UsageError(f"There is nothing to check; give {remedy}.")
    if text is None and any(map(reads_result, criteria)):
        request = new_request("check", read_text(), options, caller)
    memory, run_id = open_store(":memory:"), Store.new_id()
    try:
        return await launch(memory, request, run_id=run_id)
    finally:
        memory.delete(run_id)


def load_strategy(name: str) -> Strategy:
    strategy: Strategy = pkgutil.resolve_name(f"iterant.strategies.{name}:{name}")
    return strategy


async def launch(
    store: Store,
    request: Request,
    strategy: Strategy | None = None,
    *,
    run_id: str | None = None,
    tag: str | None = None,
    label: str | None = None,
    record: Record | None = None,
    answer: str | None = None,
    guidance: bool = False,
) -> Outcome:
    """Start a run, or with `record` go on with one. With `guidance`, `answer` is for the work."""
    settings, dependencies = request.settings, request.dependencies
    programs = [*dependencies.programs, *notify.scripts(settings.notify)]
    dependencies = replace(dependencies, programs=programs)
    strategy = strategy or load_strategy(settings.strategy)
    said = "" if answer is None else text_of(answer, "answer").strip()
    run_id = record.id if record else run_id or store.new_id()
    # --notify is run last, with the folder free, so that it may itself resume the run.
    async with AsyncExitStack() as last, AsyncExitStack() as stack:
        for model in request.owned:
            stack.push_async_callback(model.close)
        require_installed(settings.agent, settings.dir)
        snapshots, branch, given = None, None, settings
        if settings.branch is not None:
            from iterant.api.branching import BranchRun

            branch = BranchRun(store, run_id, settings, record, dependencies.secrets)
            settings = await branch.open(stack)
            given = replace(given, copy=settings.copy)
        # A check only looks, and is often called by an agent inside a run that holds the folder.
        if settings.dir and STRATEGIES[settings.strategy].works:
            from iterant.workspace.copies import sweep
            from iterant.workspace.globs import typed_patterns
            from iterant.workspace.lock import FolderLock
            from iterant.workspace.snapshots import Snapshots

            typed_patterns(
                settings.keep, Path(settings.dir), "--keep"
            )  # refused before a run exists
            lock = FolderLock(Path(settings.dir), run_id)
            lock.acquire()
            stack.callback(lock.release)
            snapshots = Snapshots(Path(settings.dir), store.folder, run_id)
            await in_thread(snapshots.check_size)
            await in_thread(lambda: sweep(store.folder))
        stored = map_strings(
            codec.dump(given), lambda text: keys.redact(text, dependencies.secrets)
        )
        if record:
            lease = store.claim(record, stored)
        else:
            title = " ".join(settings.task.split())[:TITLE_LENGTH]
            lease = store.create(run_id, title, stored, tag, label)
        run = Run(store, lease, store.entries(run_id) if record else [], settings, dependencies)
        if record:
            _take_changes(run, record, said, guidance=guidance)
        started = events.RunStarted(
            strategy=settings.strategy,
            task=settings.task,
            worker=settings.agent or settings.model or "",
            workspace=settings.dir,
            resumed=record is not None,
        )
        notices = filter(
            None, [*request.notices, *(branch.notices if branch else ()), run.trace.problem]
        )
        opening = [started, *(events.Notice(text=text) for text in notices)]
        driver = Driver(run, lease, snapshots, branch.finish if branch else None)
        last.push_async_callback(driver.notify)
        return await driver.drive(strategy, opening)


def _take_changes(run: Run, record: Record, answer: str, *, guidance: bool) -> None:
    """Give a resumed run its answer, and start its iteration over if criteria were added."""
    # With no criteria of its own and none settled, a run is still asking about inferred ones.
    unsettled = not record.settings["criteria"] and not run.journal.past("checkpoint")
    waiting = record.status == "needs_input" and not StopDetail.of(record.outcome).from_worker
    if waiting or (unsettled and record.strategy == "iterate" and not guidance):
        run.answer = answer or None
    elif answer:
        run.guidance.append(run.journal.redacted(answer))
        run.journal.add("guidance", answer)
    if len(run.settings.criteria) > len(record.settings["criteria"]):
        run.journal.abandon_iteration()


@dataclass(frozen=True)
class Job:
    run: str  # chosen by whoever submits it, so that submitting it twice makes one run
    strategy: str
    text: str
    options: dict[str, Any] = field(default_factory=dict)  # keywords of the Python API
    answer: str | None = None  # for a run that exists: an answer, or guidance
    caller: str = ""
    scopes: tuple[str, ...] = ("*",)
    tag: str | None = None
    in_batch: bool = False  # with the other jobs of its tag
    label: str | None = None  # the caller's own name for it, such as the id of a sheet's row


class Runner(Protocol):
    """Runs many jobs, in this process or on other machines."""

    async def run(self, job: Job, on_event: Listener | None = None) -> Outcome:
        """Start the job's run, or go on with it if it exists. A run that is done is not repeated.

        Misuse raises `UsageError`. `on_event` may hear only the events that are stored.
        """

    async def rejoin(self, run: str, on_event: Listener | None = None) -> None:
        """If an earlier process left a job with another machine, wait for it and for its files."""

    async def close(self) -> None: ...


class LocalRunner:
    """Its runs share one store and one set of model connections."""

    def __init__(self, store: Store, pool: ModelPool | None = None) -> None:
        self.store = store
        self.pool: ModelPool = {} if pool is None else pool
        self._translations = lru_cache(maxsize=16)(lambda tag: Translations())

    async def run(self, job: Job, on_event: Listener | None = None) -> Outcome:
        caller = Caller(name=job.caller, scopes=frozenset(job.scopes), pool=self.pool)
        if job.in_batch:
            caller = replace(caller, translations=self._translations(job.tag))
        options = job.options | {"on_event": on_event}
        record = self.store.get(job.run)
        if record is None:
            request = new_request(job.strategy, job.text, options, caller)
            return await launch(self.store, request, run_id=job.run, tag=job.tag, label=job.label)
        if record.status == "done":
            return history.outcome_of(record, ())
        request = resumed_request(record, options, caller)
        # By its last ending, since the run may have been interrupted as it took the answer.
        asked = (record.outcome or {}).get("status") == "needs_input"
        return await launch(
            self.store, request, record=record, answer=job.answer, guidance=not asked
        )

    async def rejoin(self, run: str, on_event: Listener | None = None) -> None:
        """Its runs end with their process."""

    async def close(self) -> None:
        await close_models(self.pool)
