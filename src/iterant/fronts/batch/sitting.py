"""One sitting of a batch: from the tasks and the results so far to the results now."""

import logging
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from iterant import events
from iterant.api import arguments, history
from iterant.api.launch import Job, LocalRunner, Runner
from iterant.api.strategies import STRATEGIES
from iterant.api.workspaces import Original, make_workspace, workspace_of
from iterant.errors import UsageError
from iterant.fronts.batch import planning
from iterant.fronts.batch.defaults import TaskDefaults, digest
from iterant.fronts.batch.dispatch import Dispatcher, Listener
from iterant.fronts.batch.doubts import with_doubts
from iterant.fronts.batch.pace import Pace
from iterant.fronts.batch.plan import Item, Plan, Result
from iterant.fronts.batch.results import ResultsFile
from iterant.fronts.batch.sheets import Tasks, read_rows
from iterant.fronts.batch.tally import BatchOutcome, Tally
from iterant.fronts.batch.tasks import Task, read_task, strategy_named
from iterant.fronts.batch.template import Template
from iterant.outcome import Outcome, Usage
from iterant.store.opening import open_store
from iterant.store.runs import Store
from iterant.threads import in_thread

JOBS = 4


@dataclass(frozen=True, kw_only=True)
class Order:
    tasks: Tasks
    out: str | os.PathLike[str]
    jobs: int = JOBS
    template: str | None = None
    strategy: str = "iterate"
    total_tokens: int | None = None
    total_cost: float | None = None
    temporal: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    folder: Path | None = None  # on the command line, the current one


class Watcher:
    """What the command line shows of a batch."""

    def note(self, sentence: str) -> None: ...

    def warn(self, sentence: str) -> None:
        logging.getLogger("iterant").warning("%s", sentence)

    def began(self, tally: Tally, pace: Pace) -> None: ...

    def ended(self, result: Result) -> None: ...


class Sitting:
    _store: Store
    _runner: Runner
    _tag: str

    def __init__(self, order: Order, watcher: Watcher | None = None) -> None:
        self.outcome: BatchOutcome | None = None  # also set when the sitting is cancelled
        self._order = order
        self._watcher = watcher or Watcher()
        self._options = {n: v for n, v in order.options.items() if v is not None}
        own = {n: self._options.pop(n, None) for n in ("store", "on_event")}
        self._own = arguments.normalize("ask", own)
        self._pace = Pace(order.jobs)
        self._tally = Tally(order.total_tokens, order.total_cost)
        self._file = ResultsFile(order.out)
        self._name = "The batch"
        self._not_copied = set(self._file.own_files)
        if isinstance(order.tasks, str | os.PathLike):
            self._file.refuse_as_input(Path(order.tasks).expanduser())
            self._name = os.path.basename(order.tasks)
            self._not_copied.add(Path(os.path.abspath(os.path.expanduser(order.tasks))))
        self._shared = cache(lambda strategy: TaskDefaults(strategy, self._options, order.folder))
        self._original: Original | None = None

    async def run(self) -> BatchOutcome:
        async with AsyncExitStack() as stack:
            self._plan = stack.enter_context(closing(Plan()))
            samples = await self._read_tasks()
            self._store = stack.enter_context(closing(open_store(self._own.get("store"))))
            stack.enter_context(self._file.held())
            self._tag = self._file.tag(lambda tag: bool(self._store.newest(1, tag=tag)))
            shared = [self._shared(task.strategy) for task in samples]
            self._survey(shared)
            self._runner = await self._connect()
            stack.push_async_callback(self._runner.close)
            await self._take_stock()
            self._file.rewrite(self._plan.results(settled_only=True))
            dispatcher = Dispatcher(self._pace, self._tally, self._do, self._result_of, self._keep)
            self._watcher.began(self._tally, self._pace)
            try:
                await dispatcher.run(self._plan.waiting())
            finally:
                self._file.rewrite(self._plan.results())
                self._file.write_table()
                strict = any(each.options.get("require_verified") for each in shared)
                self.outcome = self._sum_up(dispatcher.stop, strict=strict)
            return self.outcome

    async def _read_tasks(self) -> list[Task]:
        order = self._order
        template = None if order.template is None else Template(order.template)
        strategy = strategy_named(order.strategy)
        used = template.columns if template else ("task",)
        rows = with_doubts(
            read_rows(order.tasks, used),
            used,
            lambda doubt: self._watcher.warn(f"{self._name}, {doubt}"),
        )
        tasks = (read_task(row, template, strategy) for row in rows)
        samples = await planning.fill(self._plan, tasks, self._shared, self._name)
        for name in self._options.keys() - {"criteria"}:
            taken = any(name in STRATEGIES[task.strategy].keywords for task in samples)
            # It may be meant for a bad row, which must not stop the rest.
            if not taken and not any(item.task.problem for item in self._plan.items()):
                raise UsageError(f"No task here has a strategy that takes {name}; remove it.")
        if self._options.get("agent") and (order.total_tokens or order.total_cost):
            raise UsageError("A total cannot see what an --agent command spends; use --max.")
        for task in () if order.temporal else samples:  # the workers have the models and keys
            await self._shared(task.strategy).try_out(task, priced=bool(order.total_cost))
        return samples

    def _survey(self, shared: list[TaskDefaults]) -> None:
        if source := next((each.source for each in shared if each.source), None):
            configs = {Path(each.options["config"]) for each in shared if "config" in each.options}
            self._original = Original(self._store, Path(source), self._not_copied | configs)
            self._watcher.note(f"Each task works on its own copy of {source}.")

    async def _connect(self) -> Runner:
        if not self._order.temporal:
            return LocalRunner(self._store)
        from iterant.fronts import fleet

        runner: Runner = await fleet.connect(self._order.temporal, self._store)
        return runner

    async def _take_stock(self) -> None:
        tally = self._tally
        if unwanted := self._file.take_up(self._plan.adopt):
            self._watcher.note(
                f"{unwanted:,} earlier result{'s' * (unwanted > 1)}, of rows since edited or "
                f"removed, went to {self._file.old.name}."
            )
        for item in self._plan.items():
            await planning.breathe(item.position)
            waits = self._catch_up(item)
            tally.total += 1
            if item.result:
                item.result["id"] = item.id  # a row without one may have moved
                tally.charge({}, item.result["usage"])
                self._plan.save(item)
            if waits:
                tally.waiting += 1
                self._plan.mark_waiting(item)
            elif item.result:
                tally.done += item.result["status"] == "done"
                tally.ran += bool(item.result["run"])
        if kept := tally.ran:
            self._watcher.note(
                f"Keeping {kept:,} result{'s' * (kept > 1)} from before; "
                f"to start afresh, remove {' and '.join(self._file.names)} or give another --out."
            )

    def _catch_up(self, item: Item) -> bool:
        """Give the item its latest result, and say whether it has work left."""
        task = item.task
        if task.problem:
            item.result = planning.refusal(item, f"{self._name}, {task.place}: {task.problem}")
            self._watcher.ended(item.result)
            return False
        if item.result and item.result["status"] == "done":
            return False
        # The store is ahead of the file after a crash, and after `iterant resume`.
        if record := self._store.get(self._run_id(item)):
            entries = self._store.entries(record.id) if record.status in history.UNDER_WAY else ()
            item.result = self._result_of(item, history.outcome_of(record, entries))
        waits = planning.has_work_left(item, record, self._shared(task.strategy).limits_for(task))
        if waits and record is None and item.result:
            item.result["usage"] = vars(Usage())  # a new run counts from nothing
        return waits

    def _run_id(self, item: Item) -> str:
        return digest(self._tag, item.fingerprint)

    def _workspace(self, item: Item) -> Path | None:
        needed = self._shared(item.task.strategy).needs_workspace(item.task)
        return workspace_of(self._store, self._run_id(item)) if needed else None

    def _result_of(self, item: Item, outcome: Outcome) -> Result:
        return planning.result_of(item, outcome, self._workspace(item))

    async def _do(self, item: Item, listener: Listener) -> Result:
        def on_event(event: events.Event) -> None:
            listener(event)
            if hear := self._own.get("on_event"):
                hear(event)

        task, shared = item.task, self._shared(item.task.strategy)
        options = shared.options_for(task)
        if item.result:  # a resumed run keeps its old limits unless it is told otherwise
            options |= shared.limits_for(task)
        run = self._run_id(item)
        if shared.needs_workspace(task):
            original = self._original if shared.source else None
            options["dir"] = str(
                await in_thread(lambda: make_workspace(self._store, run, original))
            )
        job = Job(run, task.strategy, task.text, options, tag=self._tag)
        try:
            return self._result_of(item, await self._runner.run(job, on_event))
        except UsageError as error:
            return planning.refusal(item, f"{self._name}, {task.place}: {error}")

    def _keep(self, item: Item) -> None:
        assert item.result is not None
        self._plan.save(item)
        self._file.append(item.result)
        self._tally.waiting -= 1
        self._tally.ran += bool(item.result["run"])
        self._tally.done += item.result["status"] == "done"
        self._watcher.ended(item.result)

    def _sum_up(self, stop: tuple[str, str] | None, *, strict: bool) -> BatchOutcome:
        statuses: Counter[str] = Counter()
        verified, total = 0, self._tally.total
        for result in self._plan.results():
            statuses[result["status"]] += 1
            verified += result["verified"]
            for text in {c["text"]: None for c in result["criteria"] if not c["passed"]}:
                self._plan.count_failure(text)
        statuses += Counter(pending=total - statuses.total())
        stopped, reason = stop or (None, "")
        if statuses["done"] == total:
            unverified = strict and verified < total
            stopped, reason = None, "Done, but not verified by executed checks alone." * unverified
        return BatchOutcome(
            out=self._file.path,
            ok=(verified if strict else statuses["done"]) == total,
            total=total,
            statuses=dict(statuses.most_common()),
            verified=verified,
            failed_criteria=self._plan.commonest_failures(10),
            usage=self._tally.usage,
            stopped=stopped,
            reason=reason,
            _read=self._file.read,
        )
