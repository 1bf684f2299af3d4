"""A2A's routes: JSON-RPC, the agent card and a task's large files."""

import asyncio
import hashlib
import json
import time
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from a2a import types as a2a
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers.response_helpers import agent_card_to_dict, build_error_response
from a2a.server.routes.common import DefaultServerCallContextBuilder
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils.constants import A2A_JSON_MEDIA_TYPE, AGENT_CARD_WELL_KNOWN_PATH, VERSION_HEADER
from a2a.utils.errors import ContentTypeNotSupportedError, InvalidParamsError
from google.protobuf.json_format import MessageToDict
from sse_starlette import EventSourceResponse
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from iterant.api import workspaces
from iterant.fronts.server.a2a.handler import Handler
from iterant.fronts.server.a2a.messages import DEEPEST, sendable
from iterant.fronts.server.middleware import principal_of
from iterant.fronts.server.policy import ServerPolicy
from iterant.fronts.server.scheduler import Scheduler

OLDER_CARD_PATH = "/.well-known/agent.json"
IDLE_SECONDS = 0.001  # a turn of the event loop that is quicker than this found little to do
MOST_TURNS = 20
INPUT_MODES = ("text/plain", "application/json")
DESCRIPTION = "Runs a language model in a loop until the work is provably done."
SKILLS = {
    "ask": "Answers one request, with tools if it needs them.",
    "iterate": 'Works until every criterion passes. Write "TASK | CRITERIA | max:N".',
    "goal": "Plans, acts and reflects until a goal is reached.",
    "explore": "Searches several lines of reasoning for an answer.",
}


def a2a_routes(scheduler: Scheduler) -> list[Route]:
    dispatcher = JsonRpcDispatcher(Handler(scheduler), _Context(), enable_v0_3_compat=True)
    one_at_a_time = asyncio.Lock()

    async def call(request: Request) -> Response:
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if media_type not in ("application/json", A2A_JSON_MEDIA_TYPE):
            error = ContentTypeNotSupportedError("Send the request as application/json.")
            return JSONResponse(build_error_response(None, error), 415)
        async with one_at_a_time:
            await _wait_for_idle_loop()
        if refused := await _unsendable(request):
            return refused
        response = await dispatcher.handle_requests(request)
        if isinstance(response, EventSourceResponse):
            response.body_iterator = _final_when_waiting(response.body_iterator)
        return response

    async def file(request: Request) -> Response:
        principal, run, name = principal_of(request), *request.path_params.values()
        stored = scheduler.jobs.get(run)
        record = (
            scheduler.store.get(run) if stored and stored.job.caller == principal.name else None
        )
        changed = record.outcome["changed_files"] if record and record.outcome else ()
        if name not in changed or not (path := workspaces.changed_file(scheduler.store, run, name)):
            raise HTTPException(404, "There is no such file.")
        # Always a download: a model's HTML must not run in the origin that holds the page's key.
        headers = {"X-Content-Type-Options": "nosniff"}
        return FileResponse(path, 200, headers, "application/octet-stream", filename=path.name)

    return [
        Route("/", call, methods=["POST"]),
        Route("/", _redirect),
        Route(AGENT_CARD_WELL_KNOWN_PATH, _card),
        Route(OLDER_CARD_PATH, _card),
        Route("/tasks/{run}/files/{name:path}", file),
    ]


async def _unsendable(request: Request) -> Response | None:
    """The SDK would call these its own internal error."""
    with suppress(ValueError, RecursionError):  # it answers what is not JSON at all
        body = await request.json()
        if isinstance(body, dict) and (tidy := sendable(body)) != body:
            error = InvalidParamsError(
                "The request holds half a surrogate pair, a number out of range, or JSON over "
                f"{DEEPEST} levels deep; take that out."
            )
            return JSONResponse(build_error_response(tidy.get("id"), error))
    return None


async def _final_when_waiting(events: AsyncIterable[Any]) -> AsyncIterator[Any]:
    """In 0.3 a stream's last event is `final`. The SDK says so only of a task that has ended."""
    async for event in events:
        if '"input-required"' in event["data"]:
            reply = json.loads(event["data"])
            update = reply.get("result", {})
            if "final" in update and update["status"]["state"] == "input-required":
                update["final"] = True
                event["data"] = json.dumps(reply)
        yield event


async def _wait_for_idle_loop() -> None:
    """Wait for the event loop to catch up.

    A burst of calls that all began at once would take every step together, and each turn of the
    loop would last seconds, in which nothing else is answered.
    """
    for _ in range(MOST_TURNS):
        before = time.perf_counter()
        await asyncio.sleep(0)
        if time.perf_counter() - before < IDLE_SECONDS:
            return


class _Context(DefaultServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        context, policy = super().build(request), request.state.policy
        base_url = policy.server.url or str(request.base_url)
        context.state.update(policy=policy, principal=principal_of(request), base_url=base_url)
        return context


async def _redirect(request: Request) -> Response:
    is_browser = "text/html" in request.headers.get("accept", "")
    return RedirectResponse("ui/" if is_browser else AGENT_CARD_WELL_KNOWN_PATH.lstrip("/"))


async def _card(request: Request) -> Response:
    card = _agent_card(request.state.policy, str(request.base_url))
    # A caller that names no version may speak 0.3, which needs fields that 1.0 does not have.
    version = request.headers.get(VERSION_HEADER) or request.query_params.get(VERSION_HEADER, "")
    body = JSONResponse((MessageToDict if version.startswith("1.") else agent_card_to_dict)(card))
    tag = f'"{hashlib.sha256(body.body).hexdigest()[:32]}"'
    # A changed config applies at once, so a cache must ask each time.
    headers = {"ETag": tag, "Cache-Control": "max-age=0, must-revalidate", "Vary": VERSION_HEADER}
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    body.headers.update(headers)
    return body


def _agent_card(policy: ServerPolicy, base_url: str) -> a2a.AgentCard:
    """It claims only what the server does."""
    settings = policy.config.settings if policy.config else None
    url = policy.server.url or base_url
    schemes = _schemes(policy)
    return a2a.AgentCard(
        name=(settings and settings.name) or "iterant",
        description=(settings and settings.description) or DESCRIPTION,
        version=(settings and settings.version) or version("iterant"),
        supported_interfaces=[
            a2a.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=protocol)
            for protocol in ("1.0", "0.3")
        ],
        capabilities=a2a.AgentCapabilities(streaming=True, push_notifications=False),
        security_schemes=schemes,
        security_requirements=[
            a2a.SecurityRequirement(schemes={name: a2a.StringList()}) for name in schemes
        ],
        default_input_modes=INPUT_MODES,
        default_output_modes=INPUT_MODES,
        skills=[
            _skill(name, is_default=name == policy.strategy)
            for name in sorted(policy.strategies, key=lambda name: name != policy.strategy)
        ],
    )


def _skill(name: str, *, is_default: bool) -> a2a.AgentSkill:
    how = "The default." if is_default else f'Put "strategy": "{name}" in the message\'s metadata.'
    return a2a.AgentSkill(id=name, name=name, description=f"{SKILLS[name]} {how}", tags=[name])


def _schemes(policy: ServerPolicy) -> dict[str, a2a.SecurityScheme]:
    schemes = {}
    if api_key := policy.keys.api_key:
        place = a2a.APIKeySecurityScheme(location=api_key.location, name=api_key.header_name)
        schemes["apiKey"] = a2a.SecurityScheme(api_key_security_scheme=place)
    if policy.keys.holders:
        bearer = a2a.HTTPAuthSecurityScheme(scheme="bearer")
        schemes["bearer"] = a2a.SecurityScheme(http_auth_security_scheme=bearer)
    return schemes
