"""What every request must get past: Host, Origin, rate and size."""

import logging
import math
import time
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from iterant.config.settings import Serving
from iterant.errors import UsageError
from iterant.fronts.server.auth import Principal, is_loopback
from iterant.fronts.server.policy import Operator

logger = logging.getLogger("iterant.server")
MOST_BUCKETS = 10_000


class RequestChecks:
    """Leaves the policy in `request.state.policy`, and who is asking for `principal_of`."""

    def __init__(self, app: ASGIApp, operator: Operator) -> None:
        self._app = app
        self._operator = operator
        self._rate_limiter = RateLimiter()
        self._config_error = ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            if scope["path"] == "/health":  # a supervisor needs no key, and has no rate limit
                self._check_source(request, self._operator.policy.server)
            else:
                receive = _replaying(await self._admit(request), receive)
        except HTTPException as error:
            await error_response(request, error)(scope, receive, send)
        except ClientDisconnect:
            pass
        else:
            await self._app(scope, receive, send)

    async def _admit(self, request: Request) -> bytes:
        try:
            policy = self._operator.refresh()
        except UsageError as error:
            if str(error) != self._config_error:
                self._config_error = str(error)
                logger.error("Requests are refused until the config is mended. %s", error)
            raise HTTPException(503, "The server's config is broken; its log says how.") from None
        self._config_error = ""
        self._check_source(request, policy.server)
        principal = policy.keys.authenticate(request)
        request.state.policy, request.state.principal = policy, principal
        who = principal.name if principal else request.client.host if request.client else ""
        limit = policy.server.requests_per_minute
        if wait := self._rate_limiter.take(who, limit):
            raise HTTPException(
                429,
                f"The limit is {limit} requests a minute; try again in {wait} s.",
                {"Retry-After": str(wait)},
            )
        if request.method not in ("GET", "HEAD"):
            principal_of(request)  # before a stranger's body is read
        return await _body(request, policy.server.max_body_bytes)

    def _check_source(self, request: Request, server: Serving) -> None:
        """A web page can send requests here, and can point its own host name at this machine."""
        host = request.headers.get("host", "").lower()
        public = urlsplit((server.url or "").lower())
        name = _host_name(host)
        known = {*(_host_name(each) or each for each in server.hosts), public.hostname}
        # Away from loopback a key is needed anyway, and the machine's names cannot be known.
        checked = is_loopback(self._operator.host) or server.hosts
        if not name or (checked and name not in known and not is_loopback(name)):
            raise HTTPException(403, "This Host is not served; add it to server.hosts.")
        origin = request.headers.get("origin")
        own = (f"http://{host}", f"https://{host}", f"{public.scheme}://{public.netloc}")
        if origin is not None and origin.lower() not in own:
            raise HTTPException(403, "Pages from another origin may not call this server.")


class RateLimiter:
    """For each caller, a bucket that holds a minute's requests and refills evenly."""

    def __init__(self) -> None:
        self._buckets: dict[str, tuple[float, float]] = {}

    def take(self, who: str, per_minute: int) -> int:
        """0, or the seconds until a request would be let in."""
        now = time.monotonic()
        left, then = self._buckets.pop(who, (per_minute, now))
        left = min(per_minute, left + (now - then) * per_minute / 60)
        self._buckets[who] = (left - 1 if left >= 1 else left, now)
        if len(self._buckets) > MOST_BUCKETS:
            del self._buckets[next(iter(self._buckets))]  # the one unused for longest
        return 0 if left >= 1 else math.ceil((1 - left) * 60 / per_minute)


def principal_of(request: Request) -> Principal:
    principal: Principal | None = request.state.principal
    if principal is None:
        api_key = request.state.policy.keys.api_key
        other = f", or as {api_key.header_name}" if api_key else ""
        raise HTTPException(
            401,
            f"The key is missing or wrong; send it as a bearer token{other}.",
            {"WWW-Authenticate": 'Bearer realm="iterant"'},
        )
    return principal


def error_response(_request: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


async def _body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"The request is over {limit:,} bytes; send less.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


def _replaying(body: bytes, receive: Receive) -> Receive:
    first: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return first.pop() if first else await receive()

    return replay


def _host_name(host: str) -> str | None:
    try:
        return None if set(host) & set("@/?#\\") else urlsplit(f"//{host}").hostname
    except ValueError:
        return None
