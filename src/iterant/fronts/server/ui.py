"""The page and the JSON behind it, all under /ui."""

import functools
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from iterant.api import history
from iterant.api.launch import TITLE_LENGTH, Job
from iterant.api.request import criteria_of, with_task_line
from iterant.durations import parse_duration
from iterant.errors import IterantError, UsageError
from iterant.fronts.page import feed
from iterant.fronts.page.assets import LOCKED_DOWN, assets, media_type
from iterant.fronts.page.diffs import Against, Comparisons
from iterant.fronts.server.auth import OWNER
from iterant.fronts.server.job_store import StoredJob
from iterant.fronts.server.middleware import principal_of
from iterant.fronts.server.next_steps import CANCELLABLE, NextSteps, next_steps
from iterant.fronts.server.policy import Operator, new_job, resumed_job
from iterant.fronts.server.scheduler import Scheduler
from iterant.options import RunOptions
from iterant.outcome import Status
from iterant.store.runs import Record, is_found
from iterant.strategies.infer_criteria import stated
from iterant.task.parse import parse_task_line, split_criteria

RUNS_AT_ONCE = 50
RUN_ID = "[!-~]{1,200}"
NO_SUCH_RUN = "There is no such run; it may have been pruned."
SHOWN = {
    "all": (),
    "open": ("running", "needs_input", "waiting"),
    "done": ("done",),
    "short": tuple(status for status in get_args(Status) if status not in ("done", "needs_input")),
}
HEADERS = {
    "Content-Security-Policy": f"{LOCKED_DOWN}; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
Count = Annotated[int, Field(ge=1, lt=2**53)]
Form = TypeVar("Form", bound=BaseModel)


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Start(_Form):
    strategy: Literal["iterate", "goal", "explore", "ask"]
    text: str
    criteria: list[str] = []
    max_iterations: Count | None = None


class _Resume(_Form):
    answer: str | None = None
    max_iterations: Count | None = None
    token_budget: Count | None = None
    max_cost: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    timeout: str | None = None


class _Steer(_Form):
    text: str = ""


class _Following(_Form):
    after: Annotated[int, Field(ge=0, lt=2**31)] = 0


class _Listing(_Form):
    show: Literal["all", "open", "done", "short"] = "all"
    text: Annotated[str, Field(max_length=400, pattern=r"^[^\x00]*$")] = ""
    before: Annotated[str, Field(pattern=f"^({RUN_ID})?$")] = ""


class _Comparing(_Form):
    attempt: Count
    against: Against


def page_routes(scheduler: Scheduler, operator: Operator) -> list[Route]:
    api = _Api(scheduler, operator)
    run = "/ui/api/runs/{run}"
    return [
        Route("/ui", lambda request: RedirectResponse("ui/")),
        Route("/ui/", _asset),
        Route("/ui/{name}", _asset),
        Route("/ui/api/access", _json_endpoint(api.access)),
        Route("/ui/api/runs", _json_endpoint(api.runs)),
        Route("/ui/api/runs", _json_endpoint(api.start), methods=["POST"]),
        Route("/ui/api/preview", _json_endpoint(api.preview), methods=["POST"]),
        Route(run, _json_endpoint(api.run)),
        Route(f"{run}/changes", _json_endpoint(api.changes)),
        Route(f"{run}/resume", _json_endpoint(api.resume), methods=["POST"]),
        Route(f"{run}/steer", _json_endpoint(api.steer), methods=["POST"]),
        Route(f"{run}/cancel", _json_endpoint(api.cancel), methods=["POST"]),
    ]


class _Api:
    def __init__(self, scheduler: Scheduler, operator: Operator) -> None:
        self._scheduler = scheduler
        self._store = scheduler.store
        self._operator = operator

    async def access(self, request: Request) -> Any:
        """Open to all: the page must know where to put a key before it has one."""
        api_key = self._operator.policy.keys.api_key
        header = api_key.header_name if api_key and api_key.location == "header" else None
        return {"key_header": header}  # None means `Authorization: Bearer`

    async def runs(self, request: Request) -> Any:
        caller = _caller(request)
        asked = _Listing.model_validate(dict(request.query_params))
        return await run_in_threadpool(self._listed, caller, asked)

    def _listed(self, caller: str | None, asked: _Listing) -> dict[str, Any]:
        """Those that wait for their turn come first, whatever their records say."""
        queued = {}
        for stored in reversed(self._scheduler.jobs.waiting()):
            job, record = stored.job, self._store.get(stored.job.run)
            if stored.is_queued(record) and caller in (None, job.caller):
                queued[job.run] = stored, record
        ahead = [
            (feed.row(self._store, record) if record else _unstarted_row(stored))
            | {"status": "queued"}
            for run, (stored, record) in queued.items()
            if asked.show in ("all", "open") and not asked.before
            if is_found(asked.text, run, record.settings["task"] if record else stored.job.text)
        ]
        found = self._store.newest(
            RUNS_AT_ONCE + 1 + sum(record is not None for _, record in queued.values()),
            caller=caller,
            before=asked.before or None,
            statuses=SHOWN[asked.show],
            containing=asked.text or None,
        )
        rest = [feed.row(self._store, record) for record in found if record.id not in queued]
        return {"runs": ahead + rest[:RUNS_AT_ONCE], "more": len(rest) > RUNS_AT_ONCE}

    async def run(self, request: Request) -> Any:
        # The record first: whoever sees that a run has ended has then seen all of its journal.
        record = await self._find(request)
        if record is None:
            job = self._unstarted(request)
            status = job.status(None)
            shown = {"task": job.job.text, "status": status, "reason": job.reason}
            steps = NextSteps(cancel=status in CANCELLABLE)
            return {"unstarted": shown | {"run": job.job.run, "next": asdict(steps)}}
        after = _Following.model_validate(dict(request.query_params)).after
        entries = await run_in_threadpool(self._store.entries, record.id, after)
        return {
            "run": await run_in_threadpool(self._heading, request, record),
            "items": feed.items(entries, after),
            "position": after + len(entries),
            "now": time.time(),
        }

    def _heading(self, request: Request, record: Record) -> dict[str, Any]:
        local, stored = _caller(request) is None, self._scheduler.jobs.get(record.id)
        status = "queued" if stored and stored.is_queued(record) else record.status
        capped = not (local or record.plan)
        ceilings = request.state.policy.ceilings(record.strategy) if capped else {}
        return feed.heading(self._store, record, whole_path=local) | {
            "status": status,
            "waiting": history.waiting_guidance(self._store, record),
            "refusal": stored.refusal(record) if stored else "",
            "next": asdict(next_steps(record, status, ceilings)),
        }

    async def changes(self, request: Request) -> Any:
        record, store = await self._own_run(request), self._store
        asked = _Comparing.model_validate(dict(request.query_params))

        def compare() -> dict[str, Any]:
            comparisons = Comparisons(store, record, store.entries(record.id))
            return comparisons.compare(asked.attempt, asked.against)

        return await run_in_threadpool(compare)

    async def preview(self, request: Request) -> Any:
        """How the form to start a run is understood. Nothing is stored, and no model is called."""
        job = await _asked_job(request)
        options = RunOptions.of(job.strategy, job.options)
        criteria, _ = criteria_of(options)
        return {
            "task": job.text,
            "criteria": [asdict(each) for each in stated(criteria)],
            "infers": job.strategy == "iterate" and not criteria,
            "max_iterations": options.max_iterations,
        }

    async def start(self, request: Request) -> Any:
        job = await _asked_job(request)
        await self._scheduler.submit(StoredJob(job))
        return {"run": job.run}

    async def resume(self, request: Request) -> Any:
        principal, run = principal_of(request), (await self._own_run(request)).id
        form = await _posted(request, _Resume)
        limits = form.model_dump(exclude_none=True, exclude={"answer"})
        if form.timeout is not None:
            limits["timeout"] = parse_duration(form.timeout)
        # Read again with no wait before the submission, since the run may have moved on.
        stored, record = self._scheduler.jobs.get(run), self._store.get(run)
        if record is None:
            raise HTTPException(404, NO_SUCH_RUN)
        if record.status in ("done", "running"):
            raise UsageError(f"Run {run} is {record.status}, so there is nothing to resume.")
        if stored is None:  # it was started on the command line or from Python
            stored = StoredJob(Job(run, record.strategy, record.title, caller=record.caller))
        job = resumed_job(request.state.policy, stored.job, limits, capped=principal is not OWNER)
        # The owner may go on with a caller's run, but that lends it none of the owner's tools.
        scopes = job.scopes if principal is OWNER else principal.scopes
        job = replace(job, answer=form.answer, scopes=scopes)
        await self._scheduler.submit(replace(stored, job=job))
        return {"run": run}

    async def steer(self, request: Request) -> Any:
        record, form = await self._own_run(request), await _posted(request, _Steer)
        await run_in_threadpool(history.steer, self._store, record, form.text)
        return {"run": record.id}

    async def cancel(self, request: Request) -> Any:
        if await self._find(request) is None:
            self._unstarted(request)
        await _posted(request, _Form)
        run = request.path_params["run"]
        stored, record = self._scheduler.jobs.get(run), self._store.get(run)
        status = stored.status(record) if stored else record and record.status
        if status in CANCELLABLE:
            await self._scheduler.cancel(run)
        return {"run": run}

    async def _find(self, request: Request) -> Record | None:
        caller, run = _caller(request), request.path_params["run"]
        if not re.fullmatch(RUN_ID, run):
            raise HTTPException(404, NO_SUCH_RUN)
        record = await run_in_threadpool(self._store.get, run)
        if record and caller not in (None, record.caller):
            raise HTTPException(404, NO_SUCH_RUN)
        return record

    async def _own_run(self, request: Request) -> Record:
        if record := await self._find(request):
            return record
        raise HTTPException(404, NO_SUCH_RUN)

    def _unstarted(self, request: Request) -> StoredJob:
        """The job of a run that was accepted, and has no record in the store."""
        stored = self._scheduler.jobs.get(request.path_params["run"])
        if stored is None or _caller(request) not in (None, stored.job.caller):
            raise HTTPException(404, NO_SUCH_RUN)
        return stored


async def _asked_job(request: Request) -> Job:
    """As on the command line, a task line's criteria count beside any others."""
    principal, form = principal_of(request), await _posted(request, _Start)
    text, asked = form.text, form.model_dump(exclude={"text"}, exclude_none=True)
    asked["criteria"] = split_criteria("\n".join(form.criteria), at_commas=False)
    if form.strategy == "iterate" and text.strip():
        line = parse_task_line(text)
        text, asked = line.task, with_task_line(line, asked)
    return new_job(request.state.policy, principal, text, asked, capped=principal is not OWNER)


def _unstarted_row(stored: StoredJob) -> dict[str, Any]:
    job, created = stored.job, history.timestamp(stored.created)
    title = " ".join(job.text.split())[:TITLE_LENGTH]
    return {"run": job.run, "strategy": job.strategy, "task": title, "created": created}


def _caller(request: Request) -> str | None:
    """None is the local owner, who sees every run. Raises a 401 where a key is missing."""
    principal = principal_of(request)
    return None if principal is OWNER else principal.name


async def _asset(request: Request) -> Response:
    name = request.path_params.get("name", "index.html")
    if name not in assets():
        raise HTTPException(404)
    return Response(assets()[name], media_type=media_type(name), headers=HEADERS)


async def _posted(request: Request, form: type[Form]) -> Form:
    # Another site can post a form here, but it cannot post JSON without the server's leave.
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise HTTPException(415, "Send the request as application/json.")
    return form.model_validate_json(await request.body())


def _json_endpoint(
    handler: Callable[[Request], Awaitable[Any]],
) -> Callable[[Request], Awaitable[Response]]:
    """An endpoint that answers in JSON, and refuses with one sentence under `error`."""

    @functools.wraps(handler)
    async def endpoint(request: Request) -> Response:
        status, headers = 200, HEADERS
        try:
            body = await handler(request)
        except HTTPException as error:
            status, body = error.status_code, {"error": error.detail}
            headers = {**(error.headers or {}), **HEADERS}
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "The request"
            status, body = 400, {"error": f"{where}: {first['msg']}."}
        except IterantError as error:
            status, body = 400 if isinstance(error, UsageError) else 503, {"error": error.plain}
        return Response(feed.as_json(body), status, headers, "application/json")

    return endpoint
