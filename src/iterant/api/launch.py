"""Starting and resuming runs. Misuse raises before a run exists; later trouble is an outcome."""

from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from iterant import events, keys
from iterant.api import arguments, history
from iterant.api.models import ModelPool
from iterant.api.request import Caller, Request, new_request, resumed_request
from iterant.api.strategies import load_strategy
from iterant.engine import codec
from iterant.engine.driver import Driver, Strategy
from iterant.engine.run import Run
from iterant.events import Event
from iterant.outcome import Outcome
from iterant.store.blobs import map_strings
from iterant.store.opening import open_store
from iterant.store.runs import Record, Store
from iterant.threads import in_thread
from iterant.workspace.lock import FolderLock
from iterant.workspace.snapshots import Snapshots

PROGRAM = Caller()
TITLE_LENGTH = 200


async def start(
    strategy: str, text: str, options: Mapping[str, Any], caller: Caller = PROGRAM
) -> Outcome:
    request = new_request(strategy, text, options, caller)
    with closing(open_store(request.store)) as store:
        return await launch(store, request, load_strategy(strategy))


async def resume(
    reference: str, answer: str | None, options: Mapping[str, Any], caller: Caller = PROGRAM
) -> Outcome:
    with closing(open_store(options.get("store"))) as store:
        record = store.find(arguments.text_of(reference, "run's id"))
        return await carry_on(store, record, answer, options, caller)


async def carry_on(
    store: Store, record: Record, answer: str | None, options: Mapping[str, Any], caller: Caller
) -> Outcome:
    request = resumed_request(record, options, caller)
    said = arguments.text_of(answer, "answer").strip() if answer is not None else ""
    return await launch(store, request, load_strategy(record.strategy), record=record, answer=said)


async def launch(
    store: Store,
    request: Request,
    strategy: Strategy,
    *,
    run_id: str | None = None,
    tag: str | None = None,
    record: Record | None = None,
    answer: str = "",
) -> Outcome:
    """Start a run, or with `record` go on with one."""
    settings, dependencies = request.settings, request.dependencies
    run_id = record.id if record else run_id or store.new_id()
    async with AsyncExitStack() as stack:
        for model in request.owned:
            stack.push_async_callback(model.close)
        snapshots = None
        # A check only looks, and is often called by an agent inside a run that holds the folder.
        if settings.dir and settings.strategy != "check":
            lock = FolderLock(Path(settings.dir), run_id)
            lock.acquire()
            stack.callback(lock.release)
            snapshots = Snapshots(Path(settings.dir), store.folder, run_id)
            await in_thread(snapshots.check_size)
        stored = map_strings(
            codec.dump(settings), lambda text: keys.redact(text, dependencies.secrets)
        )
        if record:
            lease = store.claim(record, stored)
        else:
            title = " ".join(settings.task.split())[:TITLE_LENGTH]
            lease = store.create(run_id, title, stored, tag)
        run = Run(store, lease, store.entries(run_id) if record else [], settings, dependencies)
        if record:
            _take_news(run, record, answer)
        started = events.RunStarted(
            strategy=settings.strategy,
            task=settings.task,
            worker=settings.agent or settings.model or "",
            workspace=settings.dir,
            resumed=record is not None,
        )
        notices = filter(None, [*request.notices, run.trace.problem])
        opening = [started, *(events.Notice(text=text) for text in notices)]
        return await Driver(run, lease, snapshots).drive(strategy, opening)


def _take_news(run: Run, record: Record, answer: str) -> None:
    # With no criteria of its own and none settled, a run is still asking about inferred ones.
    unsettled = not record.settings["criteria"] and not run.journal.past("checkpoint")
    if record.status == "needs_input" or (unsettled and record.strategy == "iterate"):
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


class Runner(Protocol):
    async def run(self, job: Job, on_event: Callable[[Event], object] | None = None) -> Outcome:
        """Start the job's run, or go on with it if it exists. A run that is done is not repeated.

        Misuse raises `UsageError`. `on_event` may hear only the events that are stored.
        """

    async def rejoin(self, run: str, on_event: Callable[[Event], object] | None = None) -> None:
        """If an earlier process left a job with another machine, wait for it and for its files."""

    async def close(self) -> None: ...


class LocalRunner:
    """Its runs share one store and one set of model connections."""

    def __init__(self, store: Store, pool: ModelPool | None = None) -> None:
        self._store = store
        self._pool: ModelPool = {} if pool is None else pool

    async def run(self, job: Job, on_event: Callable[[Event], object] | None = None) -> Outcome:
        caller = Caller(name=job.caller, scopes=frozenset(job.scopes), pool=self._pool)
        options = job.options | {"on_event": on_event}
        record = self._store.get(job.run)
        if record is None:
            request = new_request(job.strategy, job.text, options, caller)
            strategy = load_strategy(job.strategy)
            return await launch(self._store, request, strategy, run_id=job.run, tag=job.tag)
        if record.status == "done":
            return history.outcome_of(record, ())
        return await carry_on(self._store, record, job.answer, options, caller)

    async def rejoin(self, run: str, on_event: Callable[[Event], object] | None = None) -> None:
        """Its runs end with their process."""

    async def close(self) -> None:
        for model in self._pool.values():
            await model.close()
        self._pool.clear()
