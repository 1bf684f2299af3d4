"""Running many jobs from one process, here or on other machines."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from iterant.api import history, launch
from iterant.api.model_choice import ModelPool
from iterant.api.request import Caller, new_request
from iterant.api.strategies import load_strategy
from iterant.events import Event
from iterant.outcome import Outcome
from iterant.store.runs import Store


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
            return await launch.launch(self._store, request, strategy, run_id=job.run, tag=job.tag)
        if record.status == "done":
            return history.outcome_of(record, ())
        return await launch.carry_on(self._store, record, job.answer, options, caller)

    async def rejoin(self, run: str, on_event: Callable[[Event], object] | None = None) -> None:
        """Its runs end with their process."""

    async def close(self) -> None:
        for model in self._pool.values():
            await model.close()
        self._pool.clear()
