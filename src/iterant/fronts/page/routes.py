"""The page and the JSON behind it, all under /ui."""

import functools
import re
import time
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from iterant.api import history
from iterant.durations import parse_duration
from iterant.errors import IterantError, UsageError
from iterant.fronts.page import feed
from iterant.fronts.page.assets import LOCKED_DOWN, assets, media_type
from iterant.fronts.page.backend import Backend, Unstarted
from iterant.fronts.page.comparing import Against, Comparisons
from iterant.outcome import Status
from iterant.store.runs import Record

RUNS_AT_ONCE = 50
RUN_ID = "[!-~]{1,200}"
NO_SUCH_RUN = "There is no such run; it may have been pruned."
SHOWN = {
    "all": (),
    "open": ("running", "needs_input"),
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


class _Following(_Form):
    after: Annotated[int, Field(ge=0, lt=2**31)] = 0


class _Listing(_Form):
    show: Literal["all", "open", "done", "short"] = "all"
    text: Annotated[str, Field(max_length=400, pattern=r"^[^\x00]*$")] = ""
    before: Annotated[str, Field(pattern=f"^({RUN_ID})?$")] = ""


class _Comparing(_Form):
    attempt: Count
    against: Against


def page_routes(backend: Backend) -> list[Route]:
    api = _Api(backend)
    run = "/ui/api/runs/{run}"
    return [
        Route("/ui", lambda request: RedirectResponse("ui/")),
        Route("/ui/", _asset),
        Route("/ui/{name}", _asset),
        Route("/ui/api/access", _answering(api.access)),
        Route("/ui/api/runs", _answering(api.runs)),
        Route("/ui/api/runs", _answering(api.start), methods=["POST"]),
        Route(run, _answering(api.run)),
        Route(f"{run}/changes", _answering(api.changes)),
        Route(f"{run}/resume", _answering(api.resume), methods=["POST"]),
        Route(f"{run}/cancel", _answering(api.cancel), methods=["POST"]),
    ]


class _Api:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def access(self, request: Request) -> Any:
        """Open to all: the page must know where to put a key before it has one."""
        return {"key_header": self._backend.key_header}

    async def runs(self, request: Request) -> Any:
        caller = self._backend.caller(request)
        asked = _Listing.model_validate(dict(request.query_params))
        found = await run_in_threadpool(
            self._backend.store.newest,
            RUNS_AT_ONCE + 1,
            caller=caller,
            before=asked.before or None,
            statuses=SHOWN[asked.show],
            containing=asked.text or None,
        )
        return {
            "runs": [history.summary(record) for record in found[:RUNS_AT_ONCE]],
            "more": len(found) > RUNS_AT_ONCE,
        }

    async def run(self, request: Request) -> Any:
        # The record first: whoever sees that a run has ended has then seen all of its journal.
        record = await self._find(request)
        if record is None:
            return {"unstarted": self._unstarted(request)._asdict()}
        after = _Following.model_validate(dict(request.query_params)).after
        entries = await run_in_threadpool(self._backend.store.entries, record.id, after)
        return {
            "run": feed.heading(record, whole_path=self._backend.caller(request) is None),
            "items": feed.items(entries, after),
            "position": after + len(entries),
            "now": time.time(),
        }

    async def changes(self, request: Request) -> Any:
        record, store = await self._own_run(request), self._backend.store
        asked = _Comparing.model_validate(dict(request.query_params))

        def compare() -> dict[str, Any]:
            comparisons = Comparisons(store, record, store.entries(record.id))
            return comparisons.compare(asked.attempt, asked.against)

        return await run_in_threadpool(compare)

    async def start(self, request: Request) -> Any:
        self._backend.caller(request)
        form = await _posted(request, _Start)
        asked = (form.strategy, form.text, form.criteria, form.max_iterations)
        return {"run": await self._backend.start(request, *asked)}

    async def resume(self, request: Request) -> Any:
        record = await self._own_run(request)
        form = await _posted(request, _Resume)
        limits = form.model_dump(exclude_none=True, exclude={"answer"})
        if form.timeout is not None:
            limits["timeout"] = parse_duration(form.timeout)
        await self._backend.resume(request, record.id, form.answer, limits)
        return {"run": record.id}

    async def cancel(self, request: Request) -> Any:
        if await self._find(request) is None:
            self._unstarted(request)
        await _posted(request, _Form)
        await self._backend.cancel(request, request.path_params["run"])
        return {"run": request.path_params["run"]}

    async def _find(self, request: Request) -> Record | None:
        caller, run = self._backend.caller(request), request.path_params["run"]
        if not re.fullmatch(RUN_ID, run):
            raise HTTPException(404, NO_SUCH_RUN)
        record = await run_in_threadpool(self._backend.store.get, run)
        if record and caller not in (None, record.caller):
            raise HTTPException(404, NO_SUCH_RUN)
        return record

    async def _own_run(self, request: Request) -> Record:
        if record := await self._find(request):
            return record
        raise HTTPException(404, NO_SUCH_RUN)

    def _unstarted(self, request: Request) -> Unstarted:
        if found := self._backend.unstarted(request, request.path_params["run"]):
            return found
        raise HTTPException(404, NO_SUCH_RUN)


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


def _answering(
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
            status, body = 400 if isinstance(error, UsageError) else 503, {"error": str(error)}
        return Response(feed.as_json(body), status, headers, "application/json")

    return endpoint
