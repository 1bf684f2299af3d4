"""The protocol: tools, progress and cancellation, on standard input and output."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Mapping
from contextlib import closing
from functools import partial
from importlib.metadata import version
from typing import Any

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from iterant import events
from iterant.api import launch
from iterant.api.models import ModelPool
from iterant.api.request import Caller, new_request
from iterant.api.strategies import load_strategy
from iterant.errors import IterantError, UsageError
from iterant.events import Event
from iterant.fronts.mcp.policy import McpPolicy
from iterant.fronts.mcp.tools import INSTRUCTIONS, TOOLS, offered, progress, read_arguments, report
from iterant.fronts.signals import on_signal
from iterant.outcome import Outcome
from iterant.store.opening import open_store
from iterant.store.runs import Store
from iterant.threads import in_thread

# Many clients give up on a call that has been silent for a minute or less.
HEARTBEAT_SECONDS = 5.0


Listener = Callable[[Event], None]


class Calls:
    """Its runs share one store and one set of model connections."""

    def __init__(self, policy: McpPolicy, store: Store) -> None:
        self._policy = policy
        self._store = store
        self._pool: ModelPool = {}
        # A caller with a name is a stranger, whose words never become a test command unasked.
        self._caller = Caller(name="mcp", pool=self._pool)

    async def make(self, tool: str, asked: Mapping[str, Any], on_event: Listener) -> Outcome:
        self._policy.require_unchanged()
        if tool == "resume":
            return await self._resume(asked, on_event)
        options = self._policy.options(tool, asked) | {"on_event": on_event}
        request = new_request(tool, asked.get(TOOLS[tool][0], ""), options, self._caller)
        strategy = load_strategy(tool)
        if tool != "check":
            return await launch.launch(self._store, request, strategy, tag=self._policy.tag)
        criteria = request.settings.criteria
        if not criteria:
            raise UsageError("There is nothing to check; give criteria.")
        if "text" not in asked and any(criterion.kind != "command" for criterion in criteria):
            raise UsageError("These criteria are about text; give it as text.")
        memory, run = open_store(":memory:"), Store.new_id()
        try:
            return await launch.launch(memory, request, strategy, run_id=run)
        finally:
            memory.delete(run)

    async def close(self) -> None:
        for model in self._pool.values():
            await model.close()

    async def _resume(self, asked: Mapping[str, Any], on_event: Listener) -> Outcome:
        named, tag = asked["run"].strip(), self._policy.tag
        if named == "last":
            record = next(iter(self._store.newest(1, tag=tag)), None)
        else:
            record = self._store.get(named) if named.isascii() and named.isalnum() else None
        if record is None or record.tag != tag:
            raise UsageError(
                f"No run {named[:40]!r} was begun by a server with these options; give the id "
                "that a tool returned, or have the user run `iterant resume`."
            )
        options = self._policy.limits(record.strategy, asked) | {"on_event": on_event}
        return await launch.carry_on(
            self._store, record, asked.get("answer"), options, self._caller
        )


async def serve(policy: McpPolicy, ready: Callable[[], None]) -> None:
    """Until the input closes or a signal comes. Either cancels the runs under way, in order."""
    with closing(open_store()) as store:
        calls = Calls(policy, store)
        server = _server(policy, calls)
        try:
            with anyio.CancelScope() as scope:
                on_signal(scope.cancel)
                async with stdio_server(stdin=_Input.taken()) as (reading, writing):
                    ready()
                    await server.run(reading, writing, server.create_initialization_options())
        finally:
            await calls.close()


def _server(policy: McpPolicy, calls: Calls) -> Server[Any]:
    tools = offered(policy)

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(tools.values()))

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in tools:
            sentence = f"There is no tool {params.name[:80]!r}; use {', '.join(tools)}."
            raise MCPError(types.INVALID_PARAMS, sentence)
        try:
            asked = read_arguments(tools[params.name], params.arguments or {})
            outcome = await _with_progress(context, partial(calls.make, params.name, asked))
        except IterantError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        strict = policy.own[outcome.strategy].get("require_verified", False)
        unverified = outcome.status == "done" and not outcome.verified
        return types.CallToolResult(
            content=[types.TextContent(text=report(outcome))],
            structured_content=outcome.to_dict(),
            is_error=outcome.status == "error" or (strict and unverified),
        )

    return Server(
        "iterant",
        version=version("iterant"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def _with_progress(
    context: ServerRequestContext[Any], start: Callable[[Listener], Coroutine[Any, Any, Outcome]]
) -> Outcome:
    news: asyncio.Queue[str | None] = asyncio.Queue()
    latest, sent = "Starting", 0

    def hear(event: events.Event) -> None:
        nonlocal latest
        if isinstance(event, events.Progress):  # these come too fast to send each one
            latest = f"{event.label}: {event.done / 1e6:,.0f} MB"
        elif line := progress(event):
            news.put_nowait(line)

    # A task of its own, since the SDK cancels a handler again at every await, and a cancelled
    # run has yet to put the files back and record its end.
    work = asyncio.create_task(start(hear))
    work.add_done_callback(lambda _: news.put_nowait(None))
    try:
        while True:
            with anyio.move_on_after(HEARTBEAT_SECONDS):
                if (line := await news.get()) is None:
                    return work.result()
                latest = line
            sent += 1
            await context.session.report_progress(sent, message=latest)
    finally:
        if work.cancel():
            with anyio.CancelScope(shield=True):
                await asyncio.gather(work, return_exceptions=True)


class _Input(anyio.AsyncFile[str]):
    """The SDK's own reader cannot be cancelled, so a signal would wait for the next line."""

    @classmethod
    def taken(cls) -> "_Input":
        """Leaves nothing on standard input, so that no tool can read the client's messages."""
        private = os.fdopen(os.dup(0), encoding="utf-8", errors="replace")
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        return cls(private)

    async def readline(self) -> str:
        return await in_thread(self.wrapped.readline)
