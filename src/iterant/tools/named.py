"""The tools that a config names, gathered into one list with no name twice."""

import asyncio
import contextlib
import importlib.util
from collections import Counter
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from iterant.errors import UsageError
from iterant.tools.base import Tool
from iterant.tools.references import load_reference
from iterant.tools.sources import ToolSources

BUILT_IN_NAMES = frozenset(
    {"shell", "read_file", "write_file", "edit_file", "list_files", "search_files"}
    | {"mark_goal_complete", "give_up"}
)


@contextlib.asynccontextmanager
async def open_tools(
    sources: ToolSources, notice: Callable[[str], None]
) -> AsyncIterator[list[Tool]]:
    """Import and start what `sources` names. Its servers are stopped on the way out."""
    own = [
        pair
        for reference in dict.fromkeys(sources.references)
        for pair in load_reference(reference, sources)
    ]
    if not sources.servers:
        yield _with_unique_names(own, [], notice)
        return
    if importlib.util.find_spec("mcp") is None:
        raise UsageError(
            "The config names MCP servers, but the mcp extra is not installed; "
            "run: pip install 'iterant[mcp]'"
        )
    from iterant.tools.mcp import Connection

    connections = [Connection(server, notice) for server in sources.servers]
    try:
        lists = await asyncio.gather(*(each.tools(sources.scopes) for each in connections))
        served = [
            (server.name, tool)
            for server, tools in zip(sources.servers, lists, strict=True)
            for tool in tools
        ]
        yield _with_unique_names(own, served, notice)
    finally:
        await asyncio.gather(*(each.close() for each in connections))


def _with_unique_names(
    own: list[tuple[str, Tool]], served: list[tuple[str, Tool]], notice: Callable[[str], None]
) -> list[Tool]:
    """Prefix a contested name with its origin. Python tools choose before servers do.

    Every contender is renamed, so the order of the config does not decide what a name means.
    """
    tools = []
    taken = set(BUILT_IN_NAMES)
    for group in (own, served):
        counts = Counter(tool.spec.name for _, tool in group)
        contested = {name for name, count in counts.items() if count > 1 or name in taken}
        taken.update(counts)
        for origin, tool in group:
            name = tool.spec.name
            if name in contested:
                unique = f"{origin}_{name}"
                while unique in taken:
                    unique += "_"
                taken.add(unique)
                notice(f"The name {name!r} is taken, so {origin}'s tool is called {unique!r}.")
                tool = replace(tool, spec=replace(tool.spec, name=unique))
            tools.append(tool)
    return tools
