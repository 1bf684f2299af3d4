"""HTTP through a provider's own SDK, with plain dicts in and out.

The SDK supplies addressing, headers and connections. Its typed layer is passed over, because it
validates the whole history again on each call and raises on replies that real servers send.
"""

import json
import os
import re
from collections.abc import AsyncGenerator
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from iterant.errors import UsageError
from iterant.models.base import ModelError
from iterant.models.failures import ServerError, shown
from iterant.models.providers import Endpoint
from iterant.models.steady import AbsentError
from iterant.models.stream import Event, UnreadableError, decoded

CONNECT_SECONDS = 5.0
PROBE_SECONDS = 3.0


def stall_seconds() -> float:
    """A reasoning model, or a long prompt on a CPU, can be silent for minutes."""
    value = os.environ.get("ITERANT_STALL_SECONDS") or "300"
    if not re.fullmatch(r"\d+(\.\d+)?", value) or not float(value):
        raise UsageError("ITERANT_STALL_SECONDS must be a number of seconds above 0.")
    return float(value)


class Transport:
    """Making one imports the SDK, which takes a while."""

    def __init__(self, endpoint: Endpoint, stall: float) -> None:
        import httpx2

        self._endpoint = endpoint
        self._stall = stall
        self._answered = False
        connect = _anthropic if endpoint.provider == "anthropic" else _openai
        self._sdk, arguments, self._headers = connect(endpoint)
        self._client = arguments.pop("client")(
            **arguments,
            **_address(endpoint),
            max_retries=0,
            timeout=httpx2.Timeout(stall, connect=CONNECT_SECONDS),
            # A proxy cannot reach this machine, and a redirect would take the key elsewhere.
            # `--jobs` and the server's limits bound the calls; the pool's own 100 would cap them.
            http_client=httpx2.AsyncClient(
                trust_env=not endpoint.loopback,
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            ),
        )

    async def events(self, path: str, body: dict[str, Any]) -> AsyncGenerator[Event]:
        """The events of a streamed response; a plain JSON response is one event."""
        import httpx2

        try:
            response = await self._client.post(
                path,
                cast_to=httpx2.Response,
                content=_serialised(body),
                options={"headers": self._headers},
                stream=True,
            )
            self._answered = True
            try:
                async for event in decoded(response.aiter_bytes()):
                    yield event
            finally:
                await response.aclose()
        except self._sdk.APIStatusError as error:
            self._answered = True
            raise ServerError(error.status_code, error.body, error.response.headers) from None
        except (self._sdk.APIConnectionError, httpx2.HTTPError, OSError) as error:
            raise self._lost(error) from None
        except UnreadableError as error:
            raise self._unreadable(str(error)) from None

    async def probe(self, path: str, body: dict[str, Any] | None = None) -> dict[str, Any] | None:
        """What a server says of itself: empty if it will not say, None if it is not there."""
        import httpx2

        options = {"headers": self._headers, "timeout": PROBE_SECONDS}
        try:
            if body is None:
                response = await self._client.get(path, cast_to=httpx2.Response, options=options)
            else:
                response = await self._client.post(
                    path, cast_to=httpx2.Response, body=body, options=options
                )
            found = response.json()
        except (self._sdk.APIStatusError, self._sdk.APITimeoutError, ValueError):
            return {}
        except (self._sdk.APIConnectionError, httpx2.HTTPError, OSError):
            return None
        return found if isinstance(found, dict) else {}

    async def close(self) -> None:
        await self._client.close()

    def _unreadable(self, text: str) -> ModelError:
        sample = shown(text, self._endpoint)[:80]
        if text.startswith("<"):
            fault = (
                f"a web page ({sample})" + ", so the base URL may be wrong" * self._endpoint.custom
            )
        else:
            fault = "a reply that is broken or is not JSON"
        return ModelError("outage", f"{self._endpoint.name} sent {fault}.")

    def _lost(self, error: BaseException) -> ModelError:
        import httpx2

        cause = error.__cause__ if isinstance(error, self._sdk.APIConnectionError) else error
        name, host = self._endpoint.name, self._endpoint.host
        reason = shown(str(cause or ""), self._endpoint) or type(cause).__name__
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            kind = ModelError if self._answered else AbsentError
            return kind("outage", f"Could not connect to {host} for {name} ({reason}).")
        if isinstance(cause, httpx2.TimeoutException):
            return ModelError("outage", f"{name} sent nothing for {self._stall:g} s.")
        return ModelError("outage", f"The connection to {name} broke ({reason}).")


def _serialised(body: dict[str, Any]) -> bytes:
    from pydantic_core import to_json  # the SDKs load it, and it is several times as fast

    try:
        return to_json(body)
    except ValueError:  # half a surrogate pair, which servers refuse too
        return json.dumps(body, ensure_ascii=False).encode(errors="replace")


def _address(endpoint: Endpoint) -> dict[str, Any]:
    parts = urlsplit(endpoint.url)
    path, query = parts.path, dict(parse_qsl(parts.query))
    if endpoint.provider in ("anthropic", "ollama"):
        path = path.removesuffix("/v1").removesuffix("/api" * (endpoint.provider == "ollama"))
    elif endpoint.provider == "azure" and not path.endswith("/v1"):
        # A dated version means the older route, which has the deployment in its path.
        version = query.get("api-version") or os.environ.get("OPENAI_API_VERSION", "")
        dated = version[:1].isdigit()
        if dated:
            query["api-version"] = version
        if "/deployments/" not in path:
            route = f"deployments/{quote(endpoint.model, safe='')}" if dated else "v1"
            path = f"{path.removesuffix('/openai')}/openai/{route}"
    return {"base_url": parts._replace(path=path, query="").geturl(), "default_query": query}


def _openai(endpoint: Endpoint) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    import openai

    headers: dict[str, Any] = {"Content-Type": "application/json"}
    if not endpoint.provider.startswith("openai"):  # the SDK takes these from the environment
        custom = re.findall(r"^\s*([^:\s]+)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""), re.M)
        headers |= dict.fromkeys(("OpenAI-Organization", "OpenAI-Project", *custom), openai.omit)
        headers["Authorization"] = f"Bearer {endpoint.key}"
    if not endpoint.key:
        headers["Authorization"] = openai.omit
    elif endpoint.provider == "azure" and endpoint.key_variable != "AZURE_OPENAI_AD_TOKEN":
        headers["api-key"] = endpoint.key
    return openai, {"client": openai.AsyncOpenAI, "api_key": endpoint.key or "none"}, headers


def _anthropic(endpoint: Endpoint) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    import anthropic

    secret = "auth_token" if endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN" else "api_key"
    arguments = {"client": anthropic.AsyncAnthropic, secret: endpoint.key or "none"}
    return anthropic, arguments, {"Content-Type": "application/json"}
