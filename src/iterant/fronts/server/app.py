"""The HTTP server: its routes and middleware, its socket, and its start and shutdown."""

import gc
import logging
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from importlib import import_module

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from iterant.api import workspaces
from iterant.api.launch import LocalRunner, Runner, load_strategy
from iterant.api.request import Caller, new_request
from iterant.errors import UsageError
from iterant.fronts.server.auth import OWNER
from iterant.fronts.server.middleware import RequestChecks, error_response
from iterant.fronts.server.policy import Operator, ServerPolicy, new_job
from iterant.fronts.server.scheduler import Scheduler
from iterant.fronts.server.ui import page_routes
from iterant.store.opening import open_store
from iterant.store.runs import Store

logger = logging.getLogger("iterant.server")
LAST_REQUESTS_SECONDS = 1
BACKLOG = 2048
OPEN_FILES = 10_240


class Server(uvicorn.Server):
    """With a keyed operator it speaks A2A. Without, it is the owner's page alone."""

    def __init__(self, operator: Operator, store: Store, runner: Runner) -> None:
        self._scheduler = Scheduler(store, runner, operator)
        routes: list[BaseRoute] = [
            Route("/health", _health),
            *page_routes(self._scheduler, operator),
        ]
        if operator.keyed:
            from iterant.fronts.server.a2a.routes import a2a_routes

            routes += a2a_routes(self._scheduler)
        else:
            routes.append(Route("/", RedirectResponse("ui/"), methods=["GET"]))
        app = Starlette(routes=routes, exception_handlers={HTTPException: error_response})
        super().__init__(
            uvicorn.Config(
                RequestChecks(app, operator),
                interface="asgi3",
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                backlog=BACKLOG,
                timeout_graceful_shutdown=LAST_REQUESTS_SECONDS,
            )
        )

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if left := self._scheduler.open():
            logger.info("Going on with %d unfinished %s.", left, "run" if left == 1 else "runs")
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._scheduler.close()  # first, as open requests wait for their runs
        await super().shutdown(sockets)


async def serve(
    operator: Operator, port: int, temporal: str | None, announce: Callable[[str], None]
) -> None:
    """Until a signal stops it. `announce` is given the address once it is listening."""
    with closing(open_store()) as store, _listen(operator.host, port) as listener:
        runner: Runner = LocalRunner(store)
        if temporal:
            from iterant.fronts import fleet

            runner = await fleet.connect(temporal, store)
        elif operator.keyed:
            _preflight(operator.policy)
        server = Server(operator, store, runner)
        _allow_many_connections()
        gc.freeze()  # else each full collection walks every imported module, and requests wait
        host = f"[{operator.host}]" if ":" in operator.host else operator.host
        announce(f"http://{host}:{listener.getsockname()[1]}")
        await server.serve([listener])


def _preflight(policy: ServerPolicy) -> None:
    """Refuse bad flags now, rather than every task later, and do the slow imports."""
    job = new_job(policy, OWNER, "A task", {})
    options = job.options
    if workspaces.needs_workspace(options):
        options = {"dir": "."} | options
    request = new_request(job.strategy, job.text, options, Caller(pool={}))
    for notice in request.notices:
        logger.info("%s", notice)
    load_strategy(job.strategy)
    import_module("httpx2")


def _allow_many_connections() -> None:
    """Each streamed task holds two sockets, and the usual limit is 1,024 open files."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
        if 0 <= soft < most:
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise UsageError(
            f"Cannot listen on {host}:{port} ({cause}); choose another address or --port."
        ) from None
    # Connections inherit it. Without it, each small reply waits for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _health(_request: Request) -> Response:
    return JSONResponse({"status": "healthy"})
