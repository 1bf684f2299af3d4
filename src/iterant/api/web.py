"""What `--web` needs before a run starts, and what the user is told of it."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from iterant import extras
from iterant.checks import judged
from iterant.checks.base import Criterion
from iterant.errors import UsageError
from iterant.options import RunOptions
from iterant.tools.base import WEB_TOOLS, ToolSources

if TYPE_CHECKING:
    from iterant.config.file import Config


def require_usable_web(
    options: RunOptions, config: "Config | None", own_tools: Collection[str]
) -> None:
    if taken := [name for name in WEB_TOOLS if name in own_tools]:
        raise UsageError(f"Two tools are called {taken[0]}; rename yours, or leave out web=.")
    # Who wrote `searxng:` does not expect the queries to go to public engines.
    if config and config.settings.searxng and not options.searxng:
        name = config.path.name
        raise UsageError(
            f"The searxng in {name} is left out, so searches would go to public engines. "
            f"If you trust the file, pass --config {name}; or give --searxng yourself."
        )
    if not options.searxng:
        require_public_search()


def require_public_search() -> None:
    extras.require("web", "Searching the web", "Name your SearXNG with --searxng")


def require_searxng_address(searxng: str | None) -> None:
    if searxng and not _is_server_address(searxng):
        raise UsageError(
            "The address of SearXNG must be a URL such as http://localhost:8888, "
            "with no user name, password or query."
        )


def judged_where_nothing_fetches(
    criteria: Sequence[Criterion], sources: ToolSources | None
) -> tuple[Sequence[Criterion], list[str]]:
    """The criteria, and what to tell the user. Sources may be books, or an agent's own finds."""
    if sources and (sources.web or "fetch_url" in sources.references):
        return criteria, []
    notices = [
        f'"{each.text}" is judged, because iterant fetches no page in this run. '
        "Where a model works with --web, each link is checked."
        for each in criteria
        if each.kind == "sources"
    ]
    return [judged(each.text) if each.kind == "sources" else each for each in criteria], notices


def web_notices(options: RunOptions) -> list[str]:
    if options.web and options.worker.external:
        return ["--web gives tools to a model. The agent has its own, which it does not change."]
    if options.searxng and not options.web:
        return ["SearXNG is not used without --web."]
    return []


def _is_server_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_server = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    # It is stored with the run, where no password may be.
    return is_server and "@" not in parts.netloc and not (parts.query or parts.fragment)
