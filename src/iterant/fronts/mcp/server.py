"""The MCP server: calls become runs, with progress and cancellation."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Mapping
from contextlib import closing
from functools import partial
from importlib.metadata import version
from typing import Any, NoReturn

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from iterant import events
from iterant.api import launch
from iterant.api.launch import Job, Listener, LocalRunner
from iterant.api.request import Caller, require_resumable
from iterant.errors import IterantError, UsageError
from iterant.fronts.mcp.policy import McpPolicy
from iterant.fronts.mcp.tools import INSTRUCTIONS, TOOLS, offered, progress, read_arguments, report
from iterant.fronts.signals import on_signal
from iterant.outcome import Outcome
from iterant.store.opening import open_store
from iterant.store.runs import Record, Store
from iterant.threads import in_thread

# Many clients give up on a call that has been silent for a minute or less.
HEARTBEAT_SECONDS = 5.0
# A caller with a name is a stranger, whose words never become a test command unasked.
_CALLER = "mcp"


async def serve(policy: McpPolicy, ready: Callable[[], None]) -> None:
    """Until the input closes or a signal comes. Either cancels the runs under way, in order."""
    with closing(open_store()) as store:
        runner = LocalRunner(store)
        server = _server(policy, runner)
        try:
            with anyio.CancelScope() as scope:
                on_signal(scope.cancel)
                async with stdio_server(stdin=_Input.taken()) as (reading, writing):
                    ready()
                    await server.run(reading, writing, server.create_initialization_options())
        finally:
            await runner.close()


def _server(policy: McpPolicy, runner: LocalRunner) -> Server[Any]:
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
            asked = read_arguments(policy, tools[params.name], params.arguments or {})
            outcome = await _with_progress(
                context, partial(_call, policy, runner, params.name, asked)
            )
        except IterantError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        strict = policy.own(outcome.strategy).get("require_verified", False)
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


async def _call(
    policy: McpPolicy, runner: LocalRunner, tool: str, asked: Mapping[str, Any], on_event: Listener
) -> Outcome:
    policy.require_unchanged()
    text = asked.get(TOOLS[tool][0])
    if tool == "resume":
        record = _own_run(runner.store, policy.tag, asked["run"].strip())
        limits = policy.limits(record.strategy, asked)
        require_resumable(record)
        job = Job(record.id, record.strategy, "", limits, asked.get("answer"), _CALLER)
        return await runner.run(job, on_event)
    options = policy.options(tool, asked)
    if tool == "check":
        caller = Caller(name=_CALLER, pool=runner.pool)
        return await launch.check(text, options | {"on_event": on_event}, caller, _missing_text)
    job = Job(Store.new_id(), tool, text or "", options, caller=_CALLER, tag=policy.tag)
    return await runner.run(job, on_event)


def _own_run(store: Store, tag: str, named: str) -> Record:
    if named == "last":
        record = next(iter(store.newest(1, tag=tag)), None)
    else:
        record = store.get(named) if named.isascii() and named.isalnum() else None
    if record is None or record.tag != tag:
        raise UsageError(
            f"No run {named[:40]!r} was begun by a server with these options; give the id "
            "that a tool returned, or have the user run `iterant resume`."
        )
    return record


def _missing_text() -> NoReturn:
    raise UsageError("These criteria are about text; give it as text.")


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
