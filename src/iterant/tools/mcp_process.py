"""An MCP server as a child process.

The SDK has a stdio transport too, but it leaves a server's own children running when the server
exits or crashes, and it reads a line of any length.
"""

import asyncio
import contextlib
import os
import shutil
import signal
import sys
from collections.abc import AsyncIterator
from typing import Any

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from iterant.tools.sources import McpServer

MAX_MESSAGE_BYTES = 16 * 1024 * 1024
_KEPT_STDERR_BYTES = 4096
_GRACE_SECONDS = 1.0
_PIPE_CLOSED = (anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.IncompleteRead, OSError)


@contextlib.asynccontextmanager
async def process_transport(server: McpServer, stderr: bytearray) -> AsyncIterator[Any]:
    """The SDK's pair of message streams. `stderr` is kept holding the server's last words."""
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
