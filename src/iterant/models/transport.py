"""HTTP with plain dicts in and out.

The providers' SDKs are passed over. Their typed layer validates the whole history again on each
call and raises on replies that real servers send, and importing one doubles the time to start.
"""

import json
import os
import re
from collections.abc import AsyncGenerator, AsyncIterator
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from iterant import extras
from iterant.errors import UsageError
from iterant.models import providers
from iterant.models.base import ModelError
from iterant.models.providers import Endpoint
from iterant.models.retry import UnbilledError, UnreachableError
from iterant.models.server_errors import ServerError, printable

if TYPE_CHECKING:
    import httpx2

CONNECT_SECONDS = 5.0
PROBE_SECONDS = 3.0
Event = dict[str, Any]
DONE: Event = {}  # stands for the line that ends a Chat Completions stream


class UnreadableError(Exception):
    """Part of a response is not JSON. The argument is the start of that part."""


def stall_seconds() -> float:
    """A reasoning model, or a long prompt on a CPU, can be silent for minutes. The SDKs wait 10."""
    value = os.environ.get("ITERANT_STALL_SECONDS") or "600"
    if not re.fullmatch(r"\d+(\.\d+)?", value) or not float(value):
        raise UsageError("ITERANT_STALL_SECONDS must be a number of seconds above 0.")
    return float(value)


class Transport:
    """Making one imports the HTTP client and loads certificates, which takes a while."""

    def __init__(self, endpoint: Endpoint, stall: float) -> None:
        import httpx2

        self._endpoint = endpoint
        self._stall = stall
        self._answered = False
        self._urls: dict[str, httpx2.URL] = {}  # slow to parse
        self._headers = httpx2.Headers(providers.request_headers(endpoint))
        self._timeout = httpx2.Timeout(stall, connect=CONNECT_SECONDS).as_dict()
        self._client = _client(endpoint)

    async def events(self, path: str, body: dict[str, Any]) -> AsyncGenerator[Event]:
        """The events of a streamed response; a plain JSON response is one event."""
        import httpx2

        request = self._request(path, body, self._timeout)
        try:
            response = await self._client.send(request, stream=True)
        except Exception as error:  # the layers below httpx let errors of their own through
            raise self._lost(error) from None
        self._answered = True
        try:
            if not response.is_success:
                await response.aread()
                raise ServerError(response.status_code, _body(response.text), response.headers)
            async for event in parse_events(response.aiter_bytes()):
                yield event
        except (httpx2.HTTPError, OSError) as error:
            raise self._lost(error) from None
        except UnreadableError as error:
            raise self._unreadable(str(error)) from None
        finally:
            await response.aclose()

    async def probe(self, path: str, body: dict[str, Any] | None = None) -> dict[str, Any] | None:
        """What a server says of itself: empty if it will not say, None if it is not there."""
        import httpx2

        request = self._request(path, body, httpx2.Timeout(PROBE_SECONDS).as_dict())
        try:
            response = await self._client.send(request)
        except httpx2.TimeoutException:
            return {}
        except Exception:
            return None
        found = _body(response.text)
        return found if response.is_success and isinstance(found, dict) else {}

    async def close(self) -> None:
        await self._client.aclose()

    def _request(
        self, path: str, body: dict[str, Any] | None, timeout: dict[str, float | None]
    ) -> "httpx2.Request":
        """`path` is a route, or a whole URL."""
        import httpx2

        if path not in self._urls:
            base, query = providers.address(self._endpoint, path)
            self._urls[path] = httpx2.URL(base * path.startswith("/") + path + query)
        return httpx2.Request(
            "GET" if body is None else "POST",
            self._urls[path],
            headers=self._headers,
            cookies=self._client.cookies or None,  # a gateway may route by one
            content=None if body is None else _serialised(body),
            extensions={"timeout": timeout},
        )

    def _unreadable(self, text: str) -> ModelError:
        sample = printable(text, self._endpoint)[:80]
        name = self._endpoint.name
        if text.startswith("<"):
            hint = ", so the base URL may be wrong" * self._endpoint.custom
            return UnbilledError("outage", f"{name} sent a web page ({sample}){hint}.")
        return ModelError("outage", f"{name} sent a reply that is broken or is not JSON.")

    def _lost(self, cause: BaseException) -> ModelError:
        import httpx2

        name, host = self._endpoint.name, self._endpoint.host
        reason = printable(str(cause), self._endpoint) or type(cause).__name__
        if _is_untrusted(cause):  # trying again would not help
            return UnbilledError(
                "refused",
                f"The certificate of {host} is not trusted ({reason}); "
                "set SSL_CERT_FILE to the certificate of the authority that signed it.",
            )
        if isinstance(cause, httpx2.ProxyError):
            reason = f"the proxy said: {reason}"
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            kind = UnbilledError if self._answered else UnreachableError
            return kind("outage", f"Could not connect to {host} for {name} ({reason}).")
        if isinstance(cause, httpx2.TimeoutException):
            return ModelError("outage", f"{name} sent nothing for {self._stall:g} s.")
        return ModelError("outage", f"The connection to {name} broke ({reason}).")


def _is_untrusted(error: BaseException | None) -> bool:
    """By type, since macOS and Windows word it themselves, in the user's language."""
    import ssl

    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def _client(endpoint: Endpoint) -> "httpx2.AsyncClient":
    """Proxies and certificates come from the environment, as they do for the providers' SDKs."""
    import ssl

    import httpx2

    try:
        if endpoint.loopback and urlsplit(endpoint.url).scheme == "http":
            trusted = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # nobody: loading them is slow
        else:
            trusted = httpx2.create_ssl_context()
    except OSError as error:
        raise UsageError(
            f"The trusted certificates cannot be read ({error.strerror}); "
            "set SSL_CERT_FILE to a PEM file, or unset it."
        ) from None
    try:
        return httpx2.AsyncClient(
            verify=trusted,
            trust_env=not endpoint.loopback,  # a proxy cannot reach this machine
            follow_redirects=False,  # a redirect would take the key elsewhere
            # `--jobs` and the server's limits bound the calls; the pool's own 100 would cap them.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        )
    except ImportError:
        command = extras.add_packages_command(["socksio"])
        raise UsageError(f"A SOCKS proxy is set, which needs socksio: {command}") from None
    except (ValueError, httpx2.InvalidURL):  # its text may hold the proxy's password
        raise UsageError(
            "HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY cannot be read; "
            "write a proxy like http://proxy.example:3128."
        ) from None


def _serialised(body: dict[str, Any]) -> bytes:
    from pydantic_core import to_json  # several times as fast as json

    try:
        return to_json(body)
    except ValueError:  # half a surrogate pair, which servers refuse too
        return json.dumps(body, ensure_ascii=False).encode(errors="replace")


def _body(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text.strip()


async def parse_events(chunks: AsyncIterator[bytes]) -> AsyncGenerator[Event]:
    """Read server-sent events, JSON lines or one JSON document, whatever the header says."""
    pending: list[str] = []  # lines that are not a whole value yet
    async for line in split_lines(chunks):
        data = line.removeprefix("data:").strip()
        if not data or line.startswith((":", "event:", "id:", "retry:")):
            continue
        if line.startswith("error:"):  # older llama.cpp
            raise ServerError(200, _parsed(line.removeprefix("error:")) or line)
        if pending or (data[0] in "{[" and data != "[DONE]") or not line.startswith("data:"):
            pending.append(data)
            # Only a line at the margin can be the last of its value.
            if not line[0].isspace() and (event := _parsed("\n".join(pending))) is not None:
                pending.clear()
                yield _unless_error(event)
        elif data == "[DONE]":
            yield DONE
    if pending:
        text = "\n".join(pending)
        if (event := _parsed(text)) is None:
            raise UnreadableError(text[:2000])
        yield _unless_error(event)


async def split_lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[str]:
    """Split as bytes: `str.splitlines` would also split at U+2028 inside a JSON string."""
    held: list[bytes] = []
    async for chunk in chunks:
        *ended, rest = chunk.split(b"\n")
        for line in ended:
            yield b"".join((*held, line)).decode(errors="replace").lstrip("\ufeff")
            held.clear()
        held.append(rest)
    yield b"".join(held).decode(errors="replace").lstrip("\ufeff")


def _parsed(text: str) -> Event | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    value = value[0] if isinstance(value, list) and value else value  # Gemini's errors
    return value if isinstance(value, dict) else None


def _unless_error(event: Event) -> Event:
    """A response that began as a 200 can still carry an error."""
    if event.get("error") or "error" in (event.get("type"), event.get("object")):
        raise ServerError(200, event)
    return event
