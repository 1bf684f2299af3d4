"""From a caller's arguments to a plan's stored run: a new one, or the one to go on with."""

import math
import os
from collections.abc import Mapping
from contextlib import AsyncExitStack, closing
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from iterant import events, keys, plans
from iterant.api import history
from iterant.api.arguments import normalize, text_of
from iterant.api.launch import TITLE_LENGTH
from iterant.api.models import ROLES, ModelPool, close_models
from iterant.api.request import (
    Caller,
    criteria_of,
    new_request,
    require_provable,
    require_resumable,
    resumed_request,
)
from iterant.config import load_config
from iterant.engine import codec
from iterant.engine.driver import Driver
from iterant.engine.run import Dependencies, Run
from iterant.errors import UsageError
from iterant.fronts.plan import assignment, preview
from iterant.fronts.plan.runner import PlanRunner
from iterant.fronts.plan.state import PlanOptions, PlanState, digest
from iterant.fronts.plan.task_runs import TaskRuns
from iterant.options import OPTIONS, RunOptions
from iterant.outcome import Outcome
from iterant.store.blobs import map_strings
from iterant.store.opening import open_store
from iterant.store.runs import Record, Store
from iterant.workspace.branches import Branch
from iterant.workspace.commits import require_committable
from iterant.workspace.lock import FolderLock

_OWN = [each.name for each in fields(PlanOptions)]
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
    own, given = _split(options)
    written = _from_config(given, caller)
    if not (caller.folder or (written | given).get("dir") or path.is_relative_to(Path.cwd())):
        raise UsageError(f"{path} is outside the current folder; say where to work with dir=.")
    given["dir"] = (written | given).get("dir") or str((caller.folder or Path.cwd()).resolve())
    if dry_run:
        chosen = RunOptions.of("iterate", {"allow_commands": True} | written | given)
        return preview.dry_run(plan, criteria_of(chosen)[0], Path(given["dir"]))
    prove = given.get("prove", written.get("prove", False))
    request = new_request("iterate", _STAND_IN, given | {"prove": False}, caller)
    for model in request.owned:
        await model.close()
    settings = replace(request.settings, prove=prove)
    with closing(open_store(request.store)) as store:
        tag = f"plan:{digest(str(path), settings.dir, settings.branch)}"
        record = next(iter(store.newest(1, tag=tag)), None)
        if record and _lost_its_branch(store, record):
            record = None
        if record and record.status == "done" and _has_nothing_new(record, plan):
            return history.outcome_of(record, ())
        runs = TaskRuns(store, settings, PlanOptions(str(path), **own), _live(given), caller)
        return await _drive(runs, plan, record, tag, given, request.notices, answer)


async def resume(
    store: Store, record: Record, answer: str | None, options: Mapping[str, Any], caller: Caller
) -> Outcome:
    """`record` is the plan's, or that of one of its tasks, which then gets the answer."""
    addressee = record.id if record.settings.get("part_of") else None
    if addressee:
        require_resumable(record)
        record = store.find(record.settings["part_of"])
    own, given = _split(options)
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
    plan = plans.read_plan(Path(chosen.file))
    return await _drive(runs, plan, record, record.tag, given, request.notices, answer, addressee)


def _split(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    own = {name: options[name] for name in _OWN if options.get(name) is not None}
    if not isinstance(own.get("commit", False), bool):
        raise UsageError(f"commit must be True or False, not {own['commit']!r}.")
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
    run_id = record.id if record else store.new_id()
    pool: ModelPool = {}
    runs = replace(runs, caller=replace(runs.caller, pool=pool))
    async with AsyncExitStack() as last, AsyncExitStack() as stack:
        stack.push_async_callback(close_models, pool)
        notices = list(dict.fromkeys([*notices, *_try_out(runs, plan)]))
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
        runner = PlanRunner(run, runs, plan, state, branch)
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
        last.push_async_callback(driver.notify)
        opening = [started, *(events.Notice(text=text) for text in notices)]
        return await driver.drive(lambda _run, _workspace: runner.work(), opening)


def _try_out(runs: TaskRuns, plan: plans.Plan) -> list[str]:
    settings = runs.settings
    shared = assignment.shared_criteria(settings.criteria, plan)
    waiting = (task for task in plan.tasks if not (task.done or task.skip))
    root = Path(settings.dir or "")
    own = (each for task in waiting for each in assignment.own_criteria(task, shared, root))
    kinds = list({each.kind: each for each in (*shared, *own) if each.kind != "function"}.values())
    require_provable(settings.prove, kinds)
    return runs.try_out(kinds)


def _require_free(runs: TaskRuns, folder: Path, run: str) -> None:
    if not os.access(runs.options.file, os.W_OK):
        raise UsageError(f"{runs.options.file} is read-only, so no task could be ticked in it.")
    if runs.options.commit:
        require_committable(folder)
    lock = FolderLock(folder, run)
    lock.acquire()
    lock.release()
