"""HTTP through a provider's own SDK, with plain dicts in and out.

The SDK supplies addressing, headers and connections. Its typed layer is passed over, because it
validates the whole history again on each call and raises on replies that real servers send.
"""

import json
import os
import re
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from iterant.errors import UsageError
from iterant.models.base import ModelError
from iterant.models.failures import ServerError, shown
from iterant.models.providers import Endpoint
from iterant.models.steady import AbsentError

CONNECT_SECONDS = 5.0
PROBE_SECONDS = 3.0
DONE: dict[str, Any] = {}  # stands for the line that ends a Chat Completions stream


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
        parts = urlsplit(endpoint.url)
        self._client = arguments.pop("client")(
            **arguments,
            base_url=parts._replace(path=_base_path(endpoint, parts.path), query="").geturl(),
            default_query=dict(parse_qsl(parts.query)),
            max_retries=0,
            timeout=httpx2.Timeout(stall, connect=CONNECT_SECONDS),
            # A proxy cannot reach this machine, and a redirect would take the key elsewhere.
            http_client=httpx2.AsyncClient(trust_env=not endpoint.loopback),
        )

    async def events(self, path: str, body: dict[str, Any]) -> AsyncGenerator[dict[str, Any]]:
        """The events of a streamed response; a plain JSON response is one event."""
        import httpx2

        content = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
        try:
            response = await self._client.post(
                path,
                cast_to=httpx2.Response,
                content=content.encode(errors="replace"),
                options={"headers": self._headers},
                stream=True,
            )
            self._answered = True
            try:
                async for event in self._decoded(response.aiter_bytes()):
                    yield event
            finally:
                await response.aclose()
        except self._sdk.APIStatusError as error:
            self._answered = True
            raise ServerError(error.status_code, error.body, error.response.headers) from None
        except (self._sdk.APIConnectionError, httpx2.HTTPError, OSError) as error:
            raise self._lost(error) from None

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

    async def _decoded(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[dict[str, Any]]:
        """Read server-sent events, JSON lines or one JSON document, whatever the header says."""
        pending: list[str] = []  # lines that are not a whole value yet
        async for line in _lines(chunks):
            if line.startswith((":", "event:", "id:", "retry:")) or not line.strip():
                continue
            data = line.removeprefix("data:").strip()
            if data == "[DONE]":
                yield DONE
            elif pending or (event := _parsed(data)) is None:
                pending.append(data.removeprefix("error:"))
                # Only a line at the margin, or in an event, can be the last of its value.
                if line.startswith(("}", "]", "data:")) and (event := _parsed("\n".join(pending))):
                    pending.clear()
                    yield _unless_error(event)
            else:
                yield _unless_error(event)
        if pending:
            yield _unless_error(self._last_value("\n".join(pending)))

    def _last_value(self, text: str) -> Any:
        if event := _parsed(text):
            return {"error": event} if "message" in event and "code" in event else event
        where, sample = self._endpoint.name, shown(text[:2000], self._endpoint)[:80]
        if text.startswith("<") and self._endpoint.custom:
            raise ModelError(
                "outage", f"{where} sent a web page ({sample}), so the base URL may be wrong."
            )
        raise ModelError("outage", f"{where} sent a reply that is broken or is not JSON.")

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


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[str]:
    """Split as bytes: `str.splitlines` would also split at U+2028 inside a JSON string."""
    held: list[bytes] = []
    async for chunk in chunks:
        *ended, rest = chunk.split(b"\n")
        for line in ended:
            yield b"".join((*held, line)).decode(errors="replace").lstrip("\ufeff")
            held.clear()
        held.append(rest)
    yield b"".join(held).decode(errors="replace").lstrip("\ufeff")


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    value = value[0] if isinstance(value, list) and value else value
    return value if isinstance(value, dict) else None


def _unless_error(event: dict[str, Any]) -> dict[str, Any]:
    """A response that began as a 200 can still carry an error."""
    if event.get("error") or "error" in (event.get("type"), event.get("object")):
        raise ServerError(200, event)
    return event


def _base_path(endpoint: Endpoint, path: str) -> str:
    if endpoint.provider in ("anthropic", "ollama"):
        return path.removesuffix("/v1").removesuffix("/api" * (endpoint.provider == "ollama"))
    if endpoint.provider == "azure" and not re.search(r"/v1$|/deployments/", path):
        return f"{path.removesuffix('/openai')}/openai/v1"
    return path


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
