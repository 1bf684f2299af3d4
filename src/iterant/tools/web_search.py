"""The tool that searches the web: through the user's SearXNG, or else the `ddgs` package."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import date
from functools import partial
from typing import Any

import httpx2
from pydantic import BaseModel, ValidationError

from iterant.models.base import ToolSpec
from iterant.threads import in_thread
from iterant.tools.base import Tool, ToolResult
from iterant.tools.untrusted import untrusted
from iterant.wording import one_line

MAX_RESULTS = 8
MAX_QUERY_CHARACTERS = 500
MAX_URL_CHARACTERS = 1000
TIMEOUT_SECONDS = 30.0
TIME_RANGES = ("day", "week", "month", "year")

_SPEC = ToolSpec(
    "web_search",
    "Search the web. Gives titles, URLs and snippets; read a page with fetch_url before you rely "
    "on it or cite it.",
    {
        "type": "object",
        "properties": {
            "query": {"type": "string"},
            "time_range": {
                "type": "string",
                "enum": list(TIME_RANGES),
                "description": "Only pages of the last day, week, month or year.",
            },
        },
        "required": ["query"],
    },
)


class _Hit(BaseModel):
    """In SearXNG's names."""

    url: str | None = None
    title: str | None = None
    content: str | None = None
    publishedDate: str | None = None


class _Answer(BaseModel):
    results: list[_Hit]
    unresponsive_engines: list[list[str]] = []  # each one's name, and what went wrong


class _Failed(Exception):
    pass


_Search = Callable[[str, str | None], Awaitable[list[_Hit]]]


def web_search_tool(searxng: str | None = None) -> Tool:
    search: _Search = partial(_searxng, searxng) if searxng else _ddgs
    return Tool(_SPEC, partial(_call, search), read_only=True)


async def _call(search: _Search, arguments: dict[str, Any]) -> ToolResult:
    query, time_range = arguments.get("query"), arguments.get("time_range") or None
    if not isinstance(query, str) or not 0 < len(query.strip()) <= MAX_QUERY_CHARACTERS:
        wanted = f"Give query as text, of at most {MAX_QUERY_CHARACTERS} characters."
        return ToolResult(wanted, is_error=True)
    if time_range not in (None, *TIME_RANGES):
        wanted = f"Give time_range as one of {', '.join(TIME_RANGES)}, or leave it out."
        return ToolResult(wanted, is_error=True)
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            return ToolResult(_listed(await search(query.strip(), time_range)))
    except TimeoutError:
        reason = f"it took more than {TIMEOUT_SECONDS:g} s"
    except (_Failed, UnicodeError) as error:
        reason = one_line(str(error), 300).rstrip(".")
    return ToolResult(f"The search failed: {reason}.", is_error=True)


def _listed(hits: list[_Hit]) -> str:
    entries: dict[str, str] = {}
    for hit in hits:
        url = hit.url or ""
        if url.startswith(("http://", "https://")) and len(url) <= MAX_URL_CHARACTERS:
            day = f" ({hit.publishedDate[:10]})" if hit.publishedDate else ""
            lines = (one_line(hit.title or "", 200) + day, url, one_line(hit.content or "", 400))
            entries.setdefault(url, "\n".join(filter(None, lines)))
    if not entries:
        return "Nothing was found. Try other words."
    # A model takes "latest" to mean the year in which its training ended.
    return f"Today is {date.today()}.\n" + untrusted(
        "\n\n".join(list(entries.values())[:MAX_RESULTS])
    )


async def _searxng(address: str, query: str, time_range: str | None) -> list[_Hit]:
    """The user named this server, so it may be a private one. A redirect could lead anywhere."""
    url = address.rstrip("/").removesuffix("/search") + "/search"
    asked = {"q": query, "format": "json"} | ({"time_range": time_range} if time_range else {})
    tls = httpx2.create_ssl_context()  # made here, so that SSL_CERT_FILE still counts
    try:
        async with httpx2.AsyncClient(trust_env=False, verify=tls, timeout=None) as client:
            response = await client.get(url, params=asked, headers={"User-Agent": "iterant"})
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise _Failed(f"SearXNG at {address} could not be reached ({error})") from None
    if response.status_code == httpx2.codes.FORBIDDEN:
        raise _Failed("SearXNG answered 403; its settings.yml must have json in search.formats")
    if not response.is_success:
        raise _Failed(f"SearXNG answered {response.status_code} {response.reason_phrase}")
    try:
        answer = _Answer.model_validate_json(response.content)
    except ValidationError:
        raise _Failed(f"{address} does not answer as SearXNG does") from None
    if answer.unresponsive_engines and not answer.results:
        failures = "; ".join(map(": ".join, answer.unresponsive_engines))
        raise _Failed(f"nothing was found, and SearXNG had no answer from {failures}")
    return answer.results


async def _ddgs(query: str, time_range: str | None) -> list[_Hit]:
    def search() -> list[dict[str, Any]]:
        from ddgs import DDGS
        from ddgs.exceptions import DDGSException

        try:
            return DDGS().text(query, timelimit=time_range and time_range[0])
        except DDGSException as error:
            # It cannot tell an engine that refuses from one that has no results.
            raise _Failed(f"{str(error).rstrip('.')}. Try other words, or again later") from None

    found = await in_thread(search)
    return [_Hit(url=each["href"], title=each["title"], content=each["body"]) for each in found]
