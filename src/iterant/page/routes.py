"""The page and the JSON behind it, all under /ui."""

import functools
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from iterant.api import history
from iterant.durations import parse_duration
from iterant.errors import IterantError, UsageError
from iterant.page import feed
from iterant.page.assets import LOCKED_DOWN, assets, media_type
from iterant.page.backend import Backend
from iterant.store.runs import Record

RUNS_AT_ONCE = 50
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
    after: Annotated[int, Field(ge=0, lt=2**53)] = 0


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
        found = await run_in_threadpool(self._backend.store.newest, RUNS_AT_ONCE + 1, caller=caller)
        return {
            "runs": [history.summary(record) for record in found[:RUNS_AT_ONCE]],
            "more": len(found) > RUNS_AT_ONCE,
        }

    async def run(self, request: Request) -> Any:
        # The record first: whoever sees that a run has ended has then seen all of its journal.
        record = await self._own_run(request)
        after = _Following.model_validate(dict(request.query_params)).after
        entries = await run_in_threadpool(self._backend.store.entries, record.id, after)
        return {
            "run": feed.heading(record, whole_path=self._backend.caller(request) is None),
            "items": feed.items(entries, after),
            "position": after + len(entries),
        }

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
        record = await self._own_run(request)
        await _posted(request, _Form)
        await self._backend.cancel(request, record.id)
        return {"run": record.id}

    async def _own_run(self, request: Request) -> Record:
        caller = self._backend.caller(request)
        record = await run_in_threadpool(self._backend.store.get, request.path_params["run"])
        if record is None or caller not in (None, record.caller):
            raise HTTPException(404, "There is no such run; it may have been pruned.")
        return record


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
