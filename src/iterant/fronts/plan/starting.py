"""From a caller's arguments to a plan's stored run: a new one, or the one to go on with."""

import math
import os
from collections.abc import Mapping
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from iterant import events, keys, plans
from iterant.api import history
from iterant.api.arguments import normalize, text_of
from iterant.api.launch import TITLE_LENGTH
from iterant.api.models import ROLES, ModelPool, close_models
from iterant.api.request import (
    Caller,
    Request,
    criteria_of,
    new_request,
    require_provable,
    require_resumable,
    require_task,
    resumed_request,
)
from iterant.checks.translation import Translations
from iterant.config import load_config
from iterant.engine import codec
from iterant.engine.driver import Driver
from iterant.engine.run import Dependencies, Run
from iterant.errors import IterantError, UsageError
from iterant.fronts import report
from iterant.fronts.plan import assignment, preview, report_file
from iterant.fronts.plan.goal import GoalRunner
from iterant.fronts.plan.runner import PlanRunner
from iterant.fronts.plan.state import PlanOptions, PlanState, digest
from iterant.fronts.plan.task_runs import TaskRuns
from iterant.options import OPTIONS, RunOptions
from iterant.outcome import Outcome
from iterant.store.blobs import map_strings
from iterant.store.opening import open_store
from iterant.store.runs import Record, Store
from iterant.strategies.goal import agent_plan
from iterant.workspace.branches import Branch
from iterant.workspace.commits import require_committable
from iterant.workspace.lock import FolderLock

_OWN = ("commit", "total_tokens", "total_cost", "report")
_LIVE = ("criteria", "schema", "tools", "api_key")
_FOR_A_DRY_RUN = {"dir", "checks", "criteria", "holdout", "final_check"}
_STAND_IN = "plan"  # for the task, while options are read: a plan's words are never a task line


async def start(
    file: object,
    options: Mapping[str, Any],
    caller: Caller,
    *,
    answer: str | None = None,
    dry_run: bool = False,
) -> Outcome:
    if not isinstance(file, str | os.PathLike):
        raise UsageError(f"The plan must be the path of a file, not {type(file).__name__}.")
    path = Path(file).expanduser()
    plan, path = plans.read_plan(path), path.resolve()
    own, given = _split(options, str(path))
    written = _from_config(given, caller)
    if not (caller.folder or (written | given).get("dir") or path.is_relative_to(Path.cwd())):
        raise UsageError(f"{path} is outside the current folder; say where to work with dir=.")
    given["dir"] = (written | given).get("dir") or str((caller.folder or Path.cwd()).resolve())
    if dry_run:
        chosen = RunOptions.of("iterate", {"allow_commands": True} | written | given)
        return preview.dry_run(plan, criteria_of(chosen)[0], Path(given["dir"]))
    request = await _request(given, written, caller)
    settings = request.settings
    with closing(open_store(request.store)) as store:
        tag = f"plan:{digest(str(path), settings.dir, settings.branch)}"
        record = next(iter(store.newest(1, tag=tag)), None)
        if record and _lost_its_branch(store, record):
            record = None
        if record and record.status == "done" and _has_nothing_new(record, plan):
            if "report" in own:
                report_file.write(store, record.id, own["report"])
            return history.outcome_of(record, ())
        runs = TaskRuns(store, settings, PlanOptions(str(path), **own), _live(given), caller)
        return await _drive(runs, plan, record, tag, given, request.notices, answer)


async def start_goal(goal: str, options: Mapping[str, Any], caller: Caller) -> Outcome:
    """Its budgets are for the whole goal, as those of any goal are."""
    require_task(text_of(goal, "goal"))
    for name, option in OPTIONS.items():
        if options.get(name) not in (None, ()) and option.strategies == ("goal",):
            raise UsageError(
                f"{option.flag or name} is for a goal that a model works on; remove it."
            )
    own, given = _split({n: v for n, v in options.items() if v != ()}, "")
    written = _from_config(given, caller)
    given["dir"] = (written | given).get("dir") or str((caller.folder or Path.cwd()).resolve())
    request = await _request(given, written, caller)
    with closing(open_store(request.store)) as store:
        run = store.new_id()
        file = str(history.plan_folder(store, run) / agent_plan.FILE)
        chosen = PlanOptions(file, for_goal=True, **own)
        runs = _as_totals(TaskRuns(store, request.settings, chosen, _live(given), caller))
        if not (runs.settings.criteria or runs.has_judge):
            raise UsageError(
                "Nothing could tell when the goal is reached; give --check or --judge."
            )
        plan = _unwritten(goal, file)
        return await _drive(runs, plan, None, None, given, request.notices, None, new_id=run)


def _unwritten(goal: str, file: str) -> plans.Plan:
    return plans.Plan(file=file, title=goal, context="", commands=(), tasks=())


def _as_totals(runs: TaskRuns) -> TaskRuns:
    settings, options = runs.settings, runs.options
    tokens, cost = settings.token_budget, settings.max_cost
    return replace(
        runs,
        settings=replace(settings, token_budget=None, max_cost=None),
        options=replace(
            options,
            total_tokens=tokens or options.total_tokens,
            total_cost=cost or options.total_cost,
        ),
    )


async def _request(given: dict[str, Any], written: Mapping[str, Any], caller: Caller) -> Request:
    """As for `iterate`, but that what `prove` needs may come from the plan."""
    request = new_request("iterate", _STAND_IN, given | {"prove": False}, caller)
    for model in request.owned:
        await model.close()
    prove = given.get("prove", written.get("prove", False))
    return replace(request, settings=replace(request.settings, prove=prove))


async def resume(
    store: Store, record: Record, answer: str | None, options: Mapping[str, Any], caller: Caller
) -> Outcome:
    """`record` is the plan's, or that of one of its tasks, which then gets the answer."""
    addressee = record.id if record.settings.get("part_of") else None
    if addressee:
        asked, record = record, store.find(record.settings["part_of"])
        # A task can fail though its run is done, as when its commit is refused.
        tasks = history.outcome_of(record, store.entries(record.id, kind="checkpoint")).tasks
        if not any(task.run == addressee and task.status == "failed" for task in tasks):
            require_resumable(asked)
    own, given = _split(options, PlanOptions.of(record).file)
    chosen = replace(PlanOptions.of(record), **own)
    as_iterate = record.settings | {"strategy": "iterate", "task": _STAND_IN, "prove": False}
    require_resumable(record)
    # No limit of iterate's has to be raised: the plan itself says if it is still out of money.
    stored = replace(record, strategy="iterate", status="error", settings=as_iterate)
    request = resumed_request(stored, given | {"prove": False}, caller)
    for model in request.owned:
        await model.close()
    settings = replace(request.settings, prove=given.get("prove", record.settings["prove"]))
    runs = TaskRuns(store, settings, chosen, _live(given), caller)
    if chosen.for_goal:
        runs, plan = _as_totals(runs), _unwritten(record.settings["task"], chosen.file)
    else:
        plan = plans.read_plan(Path(chosen.file))
    return await _drive(runs, plan, record, record.tag, given, request.notices, answer, addressee)


def _split(options: Mapping[str, Any], file: str) -> tuple[dict[str, Any], dict[str, Any]]:
    own = {name: options[name] for name in _OWN if options.get(name) is not None}
    if not isinstance(own.get("commit", False), bool):
        raise UsageError(f"commit must be True or False, not {own['commit']!r}.")
    if "report" in own:
        own["report"] = report_file.checked(own["report"], file)
    return own, normalize("iterate", {n: v for n, v in options.items() if n not in _OWN})


def _live(given: Mapping[str, Any]) -> dict[str, Any]:
    objects = (role for role in ROLES if not isinstance(given.get(role), str))
    return {name: given[name] for name in (*_LIVE, *objects) if name in given}


def _from_config(given: Mapping[str, Any], caller: Caller) -> dict[str, Any]:
    """What is needed before there is a request, and none of which needs a model or a key."""
    named = Path(given["config"]) if "config" in given else None
    config = load_config(named, caller.folder or Path.cwd()) if named or caller.folder else None
    others = OPTIONS.keys() - _FOR_A_DRY_RUN - {"prove"}
    found = config and config.run_options("iterate", model_overridden=True, overridden=others)
    return normalize("iterate", found or {})


def _lost_its_branch(store: Store, record: Record) -> bool:
    """The user has deleted it, and with it all that the plan had done."""
    branch = Branch.stored(store.folder, record.id)
    if not (branch and branch.published) or record.status in history.UNDER_WAY:
        return False
    return branch.repository.commit_at(f"refs/heads/{branch.name}") is None


def _has_nothing_new(record: Record, plan: plans.Plan) -> bool:
    """A plan on a branch leaves the user's file unticked."""
    known = {task.id for task in history.outcome_of(record, ()).tasks}
    tasks = [task for task in plan.tasks if not task.skip]
    ticked = bool(record.settings.get("branch")) or all(task.done for task in tasks)
    return ticked and known == {task.id for task in tasks}


async def _drive(
    runs: TaskRuns,
    plan: plans.Plan,
    record: Record | None,
    tag: str | None,
    given: Mapping[str, Any],
    notices: list[str],
    answer: str | None,
    addressee: str | None = None,
    *,
    new_id: str | None = None,
) -> Outcome:
    store, settings = runs.store, runs.settings
    folder = Path(settings.dir or "")
    answer = None if answer is None else text_of(answer, "answer").strip()
    state = PlanState.stored(store, record.id) if record else None
    if record and record.status == "running":
        require_resumable(record)
    if record and state and record.status == "done":
        # New work has totals, a diff and an undo of its own. Only a branch goes on in its run.
        state = PlanState(state.tasks, confirmed=state.confirmed)
        record = record if settings.branch is not None else None
    run_id = record.id if record else new_id or store.new_id()
    pool: ModelPool = {}
    runs = replace(runs, caller=replace(runs.caller, pool=pool, translations=Translations()))
    async with AsyncExitStack() as last, AsyncExitStack() as stack:
        stack.push_async_callback(close_models, pool)
        notices = list(dict.fromkeys([*notices, *_try_out(runs, plan, begun=record is not None)]))
        branch = None
        if settings.branch is not None:
            branch = Branch.stored(store.folder, run_id)
            branch = branch or Branch.new(store.folder, run_id, folder, settings.branch)
        else:
            _require_free(runs, folder, run_id)
        copy = None
        if branch:
            place = branch.folder.relative_to(branch.repository.top)
            copy = str(branch.copy.top / place)
        spec = replace(settings, strategy="plan", task=plan.title, copy=copy)
        secrets = runs.request([]).dependencies.secrets
        stored = codec.dump(spec) | {PlanOptions.KEY: codec.dump(runs.options)}
        stored = map_strings(stored, lambda text: keys.redact(text, secrets))
        if record:
            lease = store.claim(record, stored)
        else:
            lease = store.create(
                run_id, " ".join(stored["task"].split())[:TITLE_LENGTH], stored, tag
            )
        dependencies = Dependencies(
            {}, secrets=secrets, on_event=given.get("on_event"), person=runs.caller.person
        )
        # The time limit is each task's.
        run = Run(
            store, lease, store.entries(run_id), replace(spec, timeout=math.inf), dependencies
        )
        if record and (stale := runs.options.report) and stale == PlanOptions.of(record).report:
            report_file.remove(stale)
        runner = (GoalRunner if runs.options.for_goal else PlanRunner)(
            run, runs, plan, state, branch
        )
        runner.begin(
            after_a_kill=record is not None and record.status == "interrupted",
            confirmed=bool(given.get("yes") or given.get("allow_commands")),
            answer=answer,
            addressee=addressee,
        )
        started = events.RunStarted(
            strategy="plan",
            task=plan.title,
            worker=settings.agent or settings.model or "",
            workspace=copy or settings.dir,
            resumed=record is not None,
        )
        driver = Driver(run, lease, None)
        last.push_async_callback(driver.notify, lambda end: report.as_json(end, store.find(run_id)))
        last.callback(_write_report, run, runs.options.report)  # so that --notify finds it
        opening = [started, *(events.Notice(text=text) for text in notices)]
        return await driver.drive(lambda _run, _workspace: runner.work(), opening)


def _write_report(run: Run, target: str | None) -> None:
    try:
        if target:
            report_file.write(run.store, run.id, target)
    except IterantError as error:  # the outcome matters more
        run.deliver(events.Notice(text=str(error)))


def _try_out(runs: TaskRuns, plan: plans.Plan, *, begun: bool) -> list[str]:
    settings = runs.settings
    shared = assignment.shared_criteria(settings.criteria, plan)
    waiting = [task for task in plan.tasks if not (task.done or task.skip)]
    root = Path(settings.dir or "")
    # A new project's tasks may be the ones to write its commands.
    if not (runs.options.for_goal or begun or assignment.is_empty(root, Path(runs.options.file))):
        assignment.require_commands(waiting, shared, root)
    own = (each for task in waiting for each in assignment.own_criteria(task, shared, root))
    kinds = list({each.kind: each for each in (*shared, *own) if each.kind != "function"}.values())
    require_provable(settings.prove, kinds)
    return runs.try_out(kinds)


def _require_free(runs: TaskRuns, folder: Path, run: str) -> None:
    if not (runs.options.for_goal or os.access(runs.options.file, os.W_OK)):
        raise UsageError(f"{runs.options.file} is read-only, so no task could be ticked in it.")
    if runs.options.commit:
        require_committable(folder)
    lock = FolderLock(folder, run)
    lock.acquire()
    lock.release()
