"""Tools from an MCP server. Whatever the server does, a call comes back as a result."""

import asyncio
import base64
import contextlib
import json
import logging
import os
import re
import shutil
import signal
import sys
from collections.abc import AsyncIterator, Callable, Collection
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import anyio
import httpx2
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import Client, types
from mcp.client.sse import sse_client
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from iterant.errors import UsageError
from iterant.keys import known_secrets, redact
from iterant.models.base import ToolSpec
from iterant.sandbox.process import shorten
from iterant.threads import in_thread
from iterant.tools.base import McpServer, Tool, ToolResult
from iterant.tools.functions import LIMIT
from iterant.tools.images import image_result

MAX_TOOLS = 1000
MAX_RESTARTS = 3
LEAST_START_SECONDS = 15.0  # a short limit for calls must not cut off an interpreter's start

# Without a handler, Python prints the SDK's tracebacks over the progress display.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())
MAX_MESSAGE_BYTES = 16 * 1024 * 1024
_KEPT_STDERR_BYTES = 4096
_GRACE_SECONDS = 1.0
_PIPE_CLOSED = (anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.IncompleteRead, OSError)


class Connection:
    """One server, connected again on the next call after it is lost."""

    def __init__(self, server: McpServer, notice: Callable[[str], None]) -> None:
        self._server = server
        self._notice = notice
        self._secrets = known_secrets(*server.secrets)
        self._label = f"The MCP server {server.name!r}"
        self._session = _Session(server)
        self._restarts = 0
        self._restarting = asyncio.Lock()

    async def tools(self, scopes: Collection[str]) -> list[Tool]:
        """The tools that a caller with these scopes may use; none if the server cannot start."""
        if not await self._session.started():
            self._notice(
                f"{self._label} did not start, so its tools are missing ({self._session.why()}); "
                "check its entry in the config."
            )
            return []
        listed = {tool.name: tool for tool in self._session.tools}
        if unlisted := [name for name in listed if self._server.scopes_for(name) is None]:
            self._notice(
                f"{self._label} has tools that are not in its tool_scopes, "
                f"and so are not offered: {_one_line(', '.join(unlisted))}."
            )
        return [self._tool(tool) for name, tool in listed.items() if self._allows(name, scopes)]

    async def close(self) -> None:
        await self._session.close()

    def _allows(self, tool: str, held: Collection[str]) -> bool:
        needed = self._server.scopes_for(tool)
        return needed is not None and all(
            any(fnmatchcase(scope, pattern) for pattern in held) for scope in needed
        )

    def _tool(self, tool: types.Tool) -> Tool:
        async def call(arguments: dict[str, Any]) -> ToolResult:
            result = await self._call(tool.name, arguments)
            text = shorten(redact(result.text, self._secrets), LIMIT)
            return replace(result, text=text.replace("\0", "\ufffd"))

        spec = ToolSpec(tool.name, tool.description or tool.title or "", tool.input_schema)
        return Tool(spec, call, bool(tool.annotations and tool.annotations.read_only_hint))

    async def _call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        try:
            json.dumps(arguments, ensure_ascii=False).encode()
        except ValueError:  # it would stop the transport's writer, and every later call with it
            return ToolResult("The arguments hold a broken \\u escape; write it again.", True)
        session = await self._live_session()
        if not await session.started() or session.client is None:
            return ToolResult(f"{self._label} is not running ({session.why()}).", is_error=True)
        try:
            async with asyncio.timeout(self._server.timeout):
                result = await session.client.call_tool(name, arguments)
        except TimeoutError:
            failure = f"gave no answer in {self._server.timeout:g} s; the call's outcome is unknown"
        except (ConnectionClosedError, SessionNotFoundError) as error:
            await session.close()
            failure = f"was lost during the call, whose outcome is unknown ({session.why(error)})"
        except Exception as error:
            failure = f"failed: {_describe(error)}"
        else:
            return await in_thread(lambda: _result(result))
        return ToolResult(f"{self._label} {failure}.", is_error=True)

    async def _live_session(self) -> "_Session":
        async with self._restarting:
            if self._session.ended and self._restarts < MAX_RESTARTS:
                self._restarts += 1
                self._notice(f"{self._label} was lost; connecting again.")
                await self._session.close()
                self._session = _Session(self._server)
            return self._session


class _Session:
    """Holds the SDK's client in a task of its own.

    When a transport fails, the SDK cancels the task that opened it. That must not be the run's.
    """

    def __init__(self, server: McpServer) -> None:
        self.client: Client | None = None
        self.tools: list[types.Tool] = []
        self._server = server
        self._stderr = bytearray()
        self._refusal = ""
        self._error: BaseException | None = None
        self._settled = asyncio.Event()
        self._closing = asyncio.Event()
        self._task = asyncio.create_task(self._hold())
        self._task.add_done_callback(lambda _: self._settled.set())

    @property
    def ended(self) -> bool:
        return self._closing.is_set() or self._task.done()

    async def started(self) -> bool:
        limit = max(self._server.timeout, LEAST_START_SECONDS)
        try:
            await asyncio.wait_for(self._settled.wait(), limit)
        except TimeoutError:
            await self.close()
            self._error = TimeoutError(f"no answer in {limit:g} s")
        return not self.ended

    async def close(self) -> None:
        if not self._settled.is_set() and not self._closing.is_set():
            self._task.cancel()
        self._closing.set()
        # Unlike awaiting the task, this lets it finish stopping the server if we are cancelled.
        _, pending = await asyncio.wait([self._task], timeout=5)
        for task in pending:
            task.cancel()

    def why(self, error: BaseException | None = None) -> str:
        error = self._error or error
        secrets = known_secrets(*self._server.secrets)
        reason = self._refusal or (_describe(error) if error else "the connection closed")
        said = redact(self._stderr.decode(errors="replace"), secrets).strip()
        if said:
            reason += f"; its last output: {_one_line(said[-300:])}"
        return redact(reason, secrets)

    async def _hold(self) -> None:
        try:
            async with Client(self._transport(), cache=None) as client:
                self.tools = await _all_tools(client)
                self.client, self._refusal = client, ""
                self._settled.set()
                await self._closing.wait()
        except Exception as error:
            self._error = error

    @contextlib.asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        server = self._server
        async with contextlib.AsyncExitStack() as stack:
            if server.transport == "stdio":
                transport = _process_transport(server, self._stderr)
            elif server.transport == "sse":
                transport = sse_client(
                    server.url,
                    httpx_client_factory=self._http_client,
                    max_sse_event_size=MAX_MESSAGE_BYTES,
                )
            else:
                transport = streamable_http_client(
                    server.url,
                    http_client=await stack.enter_async_context(self._http_client()),
                    max_sse_event_size=MAX_MESSAGE_BYTES,
                    keep_open_on_network_error=True,
                )
            yield await stack.enter_async_context(transport)

    def _http_client(self, *_: object, **__: object) -> httpx2.AsyncClient:
        async def note_refusal(response: httpx2.Response) -> None:
            # The SDK's error leaves out the status, which tells a wrong key from a wrong URL.
            if response.is_error and self.client is None:
                self._refusal = f"HTTP {response.status_code} {response.reason_phrase}"

        # No limit on reads: an event stream is silent between calls, and each call has its own.
        return httpx2.AsyncClient(
            headers=dict(self._server.headers),
            timeout=httpx2.Timeout(self._server.timeout, read=None),
            event_hooks={"response": [note_refusal]},
        )


async def _all_tools(client: Client) -> list[types.Tool]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor and len(tools) <= MAX_TOOLS:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    if len(tools) > MAX_TOOLS:
        raise ValueError(f"it lists more than {MAX_TOOLS:,} tools")
    return tools


def _result(result: types.CallToolResult) -> ToolResult:
    blocks = [
        _image(block) if isinstance(block, types.ImageContent) else ToolResult(_block_text(block))
        for block in result.content
    ]
    parts = [block.text for block in blocks]
    has_text = any(isinstance(block, types.TextContent) for block in result.content)
    if result.structured_content is not None and not has_text:
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    images = tuple(image for block in blocks for image in block.images)
    return ToolResult("\n".join(parts) or "(no output)", bool(result.is_error), images=images)


def _image(block: types.ImageContent) -> ToolResult:
    try:
        return image_result(base64.b64decode(block.data), "This")
    except (UsageError, ValueError):
        return ToolResult(_block_text(block))


def _block_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.EmbeddedResource(resource=resource):
            return f"[binary resource {resource.uri}, not shown]"
        case types.ResourceLink():
            return f"[{block.name}: {block.uri}]"
    return f"[{block.mime_type} content, not shown]"


def _describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, MCPError) and isinstance(error.__cause__, httpx2.HTTPError):
        error = error.__cause__
    # A URL may hold a key.
    return re.sub(r"https?://\S+", "(its URL)", str(error).rstrip(".")) or type(error).__name__


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text[:1000]).split())


@contextlib.asynccontextmanager
async def _process_transport(server: McpServer, stderr: bytearray) -> AsyncIterator[Any]:
    """The SDK's pair of message streams. `stderr` is kept holding the end of the server's.

    The SDK has a stdio transport too, but it leaves a server's own children running when the server
    exits or crashes, and it reads a line of any length.
    """
    env = {**get_default_environment(), **server.env}
    process = await anyio.open_process(
        [_program(server, env), *server.args], env=env, cwd=server.folder, start_new_session=True
    )
    deliver, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()
    listener = asyncio.create_task(_keep_stderr(process, stderr))
    tasks = [
        listener,
        asyncio.create_task(_read(process, deliver, stderr)),
        asyncio.create_task(_write(process, to_send)),
        asyncio.create_task(_end_group_with_server(process)),
    ]
    try:
        with deliver, incoming, outgoing, to_send:
            yield incoming, outgoing
    finally:
        try:
            await _ask_to_stop(process)
        finally:
            _stop_group(process, force=True)
            await asyncio.wait([listener], timeout=_GRACE_SECONDS)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            with anyio.move_on_after(_GRACE_SECONDS):
                await process.aclose()


def _program(server: McpServer, env: dict[str, str]) -> str:
    command = os.path.expanduser(server.command)
    if os.path.dirname(command):
        return os.path.join(server.folder or "", command)
    # Windows finds npx.cmd only this way.
    return shutil.which(command, path=env.get("PATH")) or command


async def _read(
    process: Process, deliver: MemoryObjectSendStream[SessionMessage | Exception], stderr: bytearray
) -> None:
    assert process.stdout
    lines = BufferedByteReceiveStream(process.stdout)
    with deliver, contextlib.suppress(*_PIPE_CLOSED):
        while True:
            try:
                line = await lines.receive_until(b"\n", MAX_MESSAGE_BYTES)
                message = jsonrpc_message_adapter.validate_json(line.decode(errors="replace"))
            except ValueError:
                continue  # a banner or a stray print
            except anyio.DelimiterNotFound:
                stderr += f"\nA message passed {MAX_MESSAGE_BYTES:,} bytes.".encode()
                return
            await deliver.send(SessionMessage(message))


async def _write(process: Process, to_send: MemoryObjectReceiveStream[SessionMessage]) -> None:
    assert process.stdin
    async for item in to_send:
        line = item.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
        with contextlib.suppress(*_PIPE_CLOSED):  # the reader reports the server's death
            await process.stdin.send(line.encode())


async def _keep_stderr(process: Process, stderr: bytearray) -> None:
    assert process.stderr
    async for chunk in process.stderr:
        stderr += chunk
        del stderr[:-_KEPT_STDERR_BYTES]


async def _exit_of(process: Process, *, poll: float) -> None:
    # Not process.wait(), which also waits for every child that inherited the pipes.
    while process.returncode is None:
        await asyncio.sleep(poll)


async def _end_group_with_server(process: Process) -> None:
    """A child that outlived the server would hold its pipes open, and hide its death."""
    await _exit_of(process, poll=0.2)
    _stop_group(process, force=True)


async def _ask_to_stop(process: Process) -> None:
    assert process.stdin
    with anyio.move_on_after(_GRACE_SECONDS):
        with contextlib.suppress(*_PIPE_CLOSED):
            await process.stdin.aclose()
        await _exit_of(process, poll=0.01)
    _stop_group(process, force=False)
    with anyio.move_on_after(_GRACE_SECONDS):
        await _exit_of(process, poll=0.01)


def _stop_group(process: Process, *, force: bool) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL if force else signal.SIGTERM)
