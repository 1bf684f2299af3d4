"""Loading the web's tools, and a config's: Python functions, entry points and MCP servers."""

import asyncio
import contextlib
import hashlib
import importlib
import importlib.metadata
import importlib.util
import operator
import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from iterant import extras
from iterant.errors import UsageError
from iterant.tools.base import Tool, ToolSources
from iterant.tools.functions import function_tool

BUILT_IN_NAMES = frozenset(
    {"shell", "read_file", "write_file", "edit_file", "list_files", "search_files"}
    | {"mark_goal_complete", "give_up"}
)
ENTRY_POINTS = "iterant.tools"


@contextlib.asynccontextmanager
async def open_tools(
    sources: ToolSources, notice: Callable[[str], None]
) -> AsyncIterator[list[Tool]]:
    """Import and start what `sources` names. Its servers are stopped on the way out."""
    own, references = [], sources.references
    if sources.web:
        from iterant.tools.web_search import web_search_tool

        own.append(("iterant", web_search_tool(sources.searxng)))
        references = ("fetch_url", *references)
    for reference in dict.fromkeys(references):
        own += _load_reference(reference, sources)
    if not sources.servers:
        yield _with_unique_names(own, [], notice)
        return
    extras.require("mcp", "A config that names MCP servers")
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


def _load_reference(reference: str, sources: ToolSources) -> list[tuple[str, Tool]]:
    """The tools that a reference names, each with a short name for where it came from."""
    if reference == "fetch_url":
        from iterant.tools.fetch_url import fetch_url_tool

        return [("iterant", fetch_url_tool(sources.allow_private_hosts))]
    try:
        # Standard output is kept for the result, whatever a module prints as it loads.
        with contextlib.redirect_stdout(sys.stderr):
            origin, found = _find(reference, sources.folder)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(
            f"Cannot load the tool {reference} ({type(error).__name__}: {error}); "
            "correct it, or remove it from the config's tools."
        ) from error
    functions = found if isinstance(found, list | tuple) else [found]
    if not all(map(callable, functions)):
        raise UsageError(f"The tool {reference} must be a function or a list of functions.")
    return [(origin, function_tool(function)) for function in functions]


def _find(reference: str, folder: Path) -> tuple[str, Any]:
    place, _, attribute = reference.rpartition(":")
    if not place:
        return reference, _entry_point(reference)
    if place.endswith(".py"):
        path = (folder / Path(place).expanduser()).resolve()
        return path.stem, operator.attrgetter(attribute)(_file_module(path))
    _make_importable(folder)
    importlib.invalidate_caches()
    return place.rpartition(".")[2], operator.attrgetter(attribute)(importlib.import_module(place))


def _entry_point(name: str) -> object:
    installed = importlib.metadata.entry_points(group=ENTRY_POINTS)
    if name not in installed.names:
        raise UsageError(
            f"No installed package has a tool called {name}; name one of "
            f"{', '.join(sorted({'fetch_url', *installed.names}))}, or write file.py:function."
        )
    return installed[name].load()


def _file_module(path: Path) -> ModuleType:
    # Named by its path, so that two projects' tools.py are two modules.
    name = f"{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader  # every path that ends in .py has both
        _make_importable(path.parent)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _make_importable(folder: Path) -> None:
    # Last, so that a file which a model writes there cannot stand in for an installed module.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
