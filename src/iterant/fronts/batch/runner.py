"""Running a batch: from its tasks and any earlier results to the results file."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AsyncExitStack, closing
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iterant import events
from iterant.api import arguments, history
from iterant.api.agents import require_reported
from iterant.api.launch import Job, LocalRunner, Runner
from iterant.api.workspaces import make_workspace, original_of, workspace_of
from iterant.errors import UsageError
from iterant.fronts.batch.defaults import TaskDefaults, digest
from iterant.fronts.batch.dispatch import ConcurrencyLimit, Dispatcher, Listener
from iterant.fronts.batch.manifest import Item, Manifest, Result, read_into, yield_to_loop
from iterant.fronts.batch.progress import Progress
from iterant.fronts.batch.results import ResultsFile
from iterant.fronts.batch.sheets import Tasks, read_rows
from iterant.fronts.batch.tasks import Task, Template, read_task, strategy_named, with_warnings
from iterant.options import limits_behind, options_of
from iterant.outcome import Outcome, Usage
from iterant.store.opening import open_store
from iterant.store.runs import Record, Store
from iterant.threads import in_thread
from iterant.wording import one_line

if TYPE_CHECKING:
    from iterant.workspace.copies import Original

JOBS = 4
SHOWN_TRANSLATIONS = 20  # each row may have its own, and its run records them
_RESUMED = ("error", "cancelled", "needs_input", *history.UNDER_WAY)


@dataclass(frozen=True, kw_only=True)
class BatchSpec:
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


@dataclass(frozen=True, kw_only=True)
class BatchOutcome:
    out: Path
    ok: bool  # every task is done, and verified too if that was required
    total: int
    statuses: dict[str, int]  # how many tasks have each; "pending" for those never begun
    verified: int
    failed_criteria: dict[str, int]  # the ten that fail most, and in how many tasks
    usage: Usage
    stopped: str | None  # "budget", "error" or "cancelled", if the batch ended early
    reason: str
    warned: int = 0  # how many tasks have warnings
    _read: Callable[[], Iterator[dict[str, Any]]] = field(repr=False, compare=False)

    def rows(self) -> Iterator[dict[str, Any]]:
        """The results, in the order of the tasks, read from the file one at a time."""
        return self._read()

    def to_dict(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        public = {name: value for name, value in vars(self).items() if name != "_read"}
        return public | {"out": str(self.out), "usage": asdict(self.usage)}


class Reporter:
    """What the command line shows of a batch."""

    def note(self, sentence: str) -> None: ...

    def warn(self, sentence: str) -> None:
        logging.getLogger("iterant").warning("%s", sentence)

    def started(self, progress: Progress, limit: ConcurrencyLimit) -> None: ...

    def ended(self, result: Result) -> None: ...


class BatchRunner:
    _store: Store
    _runner: Runner
    _tag: str

    def __init__(self, spec: BatchSpec, reporter: Reporter | None = None) -> None:
        self.outcome: BatchOutcome | None = None  # also set when the batch is cancelled
        self._spec = spec
        self._reporter = reporter or Reporter()
        self._options = {n: v for n, v in spec.options.items() if v is not None}
        local = {n: self._options.pop(n, None) for n in ("store", "on_event")}
        self._local = arguments.normalize("ask", local)
        self._limit = ConcurrencyLimit(spec.jobs)
        self._progress = Progress(spec.total_tokens, spec.total_cost)
        self._file = ResultsFile(spec.out)
        self._name = "The batch"
        self._not_copied = set(self._file.own_files)
        if isinstance(spec.tasks, str | os.PathLike):
            self._file.refuse_as_input(Path(spec.tasks).expanduser())
            self._name = os.path.basename(spec.tasks)
            self._not_copied.add(Path(os.path.abspath(os.path.expanduser(spec.tasks))))
        self._defaults = cache(lambda strategy: TaskDefaults(strategy, self._options, spec.folder))
        self._original: Original | None = None
        self._shown: set[str] = set()

    async def run(self) -> BatchOutcome:
        async with AsyncExitStack() as stack:
            self._manifest = stack.enter_context(closing(Manifest()))
            samples = await self._read_tasks()
            self._store = stack.enter_context(closing(open_store(self._local.get("store"))))
            stack.enter_context(self._file.locked())
            self._tag = self._file.tag(lambda tag: bool(self._store.newest(1, tag=tag)))
            defaults = [self._defaults(task.strategy) for task in samples]
            self._snapshot_source(defaults)
            self._runner = await self._connect()
            stack.push_async_callback(self._runner.close)
            await self._load_earlier_results()
            self._file.rewrite(self._manifest.results(settled_only=True))
            dispatcher = Dispatcher(
                self._limit,
                self._progress,
                self._store,
                self._run_task,
                self._result_of,
                self._record,
            )
            self._reporter.started(self._progress, self._limit)
            try:
                await dispatcher.run(self._manifest.waiting())
            finally:
                self._file.rewrite(self._manifest.results())
                self._file.write_table()
                strict = any(each.options.get("require_verified") for each in defaults)
                self.outcome = self._summarize(dispatcher.stop, strict=strict)
            return self.outcome

    async def _read_tasks(self) -> list[Task]:
        spec = self._spec
        template = None if spec.template is None else Template(spec.template)
        strategy = strategy_named(spec.strategy)
        used = template.columns if template else ("task",)
        rows = with_warnings(
            read_rows(spec.tasks, used),
            used,
            lambda warning: self._reporter.warn(f"{self._name}, {warning}"),
        )
        tasks = (read_task(row, template, strategy) for row in rows)
        samples = await read_into(self._manifest, tasks, self._defaults, self._name)
        for name in self._options.keys() - {"criteria"}:
            taken = any(name in options_of(task.strategy) for task in samples)
            # It may be meant for a bad row, which must not stop the rest.
            if not taken and not any(item.task.problem for item in self._manifest.items()):
                raise UsageError(f"No task here has a strategy that takes {name}; remove it.")
        for task in samples:
            require_reported(
                self._defaults(task.strategy).options.get("agent"),
                tokens=bool(spec.total_tokens),
                cost=bool(spec.total_cost),
                flags=("--total-tokens", "--total-cost"),
            )
        for task in () if spec.temporal else samples:  # the workers have the models and keys
            await self._defaults(task.strategy).try_out(task, priced=bool(spec.total_cost))
        return samples

    def _snapshot_source(self, defaults: list[TaskDefaults]) -> None:
        if source := next((each.source for each in defaults if each.source), None):
            configs = {
                Path(each.options["config"]) for each in defaults if "config" in each.options
            }
            self._original = original_of(self._store, Path(source), self._not_copied | configs)
            self._reporter.note(f"Each task works on its own copy of {source}.")

    async def _connect(self) -> Runner:
        if not self._spec.temporal:
            return LocalRunner(self._store)
        from iterant.fronts import fleet

        runner: Runner = await fleet.connect(self._spec.temporal, self._store)
        return runner

    async def _load_earlier_results(self) -> None:
        progress = self._progress
        if unwanted := self._file.load_earlier(self._manifest.adopt):
            self._reporter.note(
                f"{unwanted:,} earlier result{'s' * (unwanted > 1)}, of rows since edited or "
                f"removed, went to {self._file.old.name}."
            )
        for item in self._manifest.items():
            await yield_to_loop(item.position)
            waits = self._refresh(item)
            progress.total += 1
            if item.result:
                item.result["id"] = item.id  # a row without one may have moved
                progress.charge({}, item.result["usage"])
                self._manifest.save(item)
            if waits:
                progress.waiting += 1
                self._manifest.mark_waiting(item)
            elif item.result:
                progress.done += item.result["status"] == "done"
                progress.ran += bool(item.result["run"])
        if kept := progress.ran:
            self._reporter.note(
                f"Keeping {kept:,} result{'s' * (kept > 1)} from before; "
                f"to start afresh, remove {' and '.join(self._file.names)} or give another --out."
            )

    def _refresh(self, item: Item) -> bool:
        """Give the item its latest result, and say whether it has work left."""
        task = item.task
        if task.problem:
            item.result = _refusal(item, f"{self._name}, {task.place}: {task.problem}")
            self._reporter.ended(item.result)
            return False
        if item.result and item.result["status"] == "done":
            return False
        # The store is ahead of the file after a crash, and after `iterant resume`.
        if record := self._store.get(self._run_id(item)):
            entries = self._store.entries(record.id) if record.status in history.UNDER_WAY else ()
            item.result = self._result_of(item, history.outcome_of(record, entries))
        waits = _has_work_left(item, record, self._defaults(task.strategy).limits_for(task))
        if waits and record is None and item.result:
            item.result["usage"] = vars(Usage())  # a new run counts from nothing
        return waits

    def _run_id(self, item: Item) -> str:
        return digest(self._tag, item.fingerprint)

    def _workspace(self, item: Item) -> Path | None:
        needed = self._defaults(item.task.strategy).needs_workspace(item.task)
        return workspace_of(self._store, self._run_id(item)) if needed else None

    def _result_of(self, item: Item, outcome: Outcome) -> Result:
        return _result(item, outcome, self._workspace(item))

    async def _run_task(self, item: Item, listener: Listener) -> Result:
        def on_event(event: events.Event) -> None:
            listener(event)
            if isinstance(event, events.CriteriaStated):
                self._show_translations(event)
            if callback := self._local.get("on_event"):
                callback(event)

        task, defaults = item.task, self._defaults(item.task.strategy)
        options = defaults.options_for(task)
        if item.result:  # a resumed run keeps its old limits unless it is told otherwise
            options |= defaults.limits_for(task)
        run = self._run_id(item)
        if defaults.needs_workspace(task):
            original = self._original if defaults.source else None
            options["dir"] = str(
                await in_thread(lambda: make_workspace(self._store, run, original))
            )
        label = None if task.id is None else str(task.id)
        job = Job(run, task.strategy, task.text, options, tag=self._tag, in_batch=True, label=label)
        try:
            return self._result_of(item, await self._runner.run(job, on_event))
        except UsageError as error:
            return _refusal(item, f"{self._name}, {task.place}: {error}")

    def _show_translations(self, event: events.CriteriaStated) -> None:
        for each in event.criteria:
            if each.translated and len(self._shown) < SHOWN_TRANSLATIONS:
                words = one_line(each.origin or each.text, 200)
                sentence = f'The model read "{words}" as the rule: {one_line(each.meaning, 300)}'
                sentence += "; the rest is judged." if each.origin else "."
                if sentence not in self._shown:
                    self._shown.add(sentence)
                    self._reporter.note(sentence)

    def _record(self, item: Item) -> None:
        assert item.result is not None
        self._manifest.save(item)
        self._file.append(item.result)
        self._progress.waiting -= 1
        self._progress.ran += bool(item.result["run"])
        self._progress.done += item.result["status"] == "done"
        self._reporter.ended(item.result)

    def _summarize(self, stop: tuple[str, str] | None, *, strict: bool) -> BatchOutcome:
        statuses: Counter[str] = Counter()
        verified, warned, total = 0, 0, self._progress.total
        for result in self._manifest.results():
            statuses[result["status"]] += 1
            verified += result["verified"]
            warned += bool(result.get("warnings"))
            for text in {c["text"]: None for c in result["criteria"] if not c["passed"]}:
                self._manifest.count_failure(text)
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
            failed_criteria=self._manifest.commonest_failures(10),
            usage=self._progress.usage,
            stopped=stopped,
            reason=reason,
            warned=warned,
            _read=self._file.read,
        )


def _has_work_left(item: Item, record: Record | None, limits: Mapping[str, float]) -> bool:
    """An ending short of done stands, until the limit that bears on it is raised."""
    if record is None and item.result is None:
        return True
    # A run that was pruned has left only its result, which holds one of its limits.
    old: Mapping[str, Any] = record.settings if record else item.result or {}
    status = record.status if record else old["status"]
    reached = limits_behind("max_iterations" if status in ("stuck", "gave_up") else status)
    raised = (limits.get(name, 0) > old[name] for name in reached if old.get(name))
    return status in _RESUMED or any(raised)


def _result(item: Item, outcome: Outcome, workspace: object = None) -> Result:
    place = {"workspace": str(workspace)} if workspace else {}
    return {"id": item.id, **outcome.to_dict(), **place, "fingerprint": item.fingerprint}


def _refusal(item: Item, problem: str) -> Result:
    """The result of a task that could not be started. It has no run."""
    outcome = Outcome(
        run="",
        strategy=item.task.strategy,
        status="error",
        verified=False,
        result="",
        iterations=0,
        criteria=[],
        usage=Usage(),
        reason=problem,
    )
    return _result(item, outcome) | {"run": None}
