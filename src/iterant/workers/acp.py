"""`--agent "acp:CMD"`: any agent that speaks the Agent Client Protocol on its standard streams."""

import asyncio
import json
import socket
from collections.abc import Sequence
from typing import Any, cast

import acp

from iterant.agents.acp import Session
from iterant.agents.base import Failure
from iterant.engine.agent_call import CANNOT_START, AgentCall, describe_exit, masked
from iterant.sandbox import Completed, run_agent
from iterant.workers.base import Brief
from iterant.workers.command import CommandWorker

GRACE = 2.0  # seconds for an agent to end its turn once cancelled, and then to exit


class AcpWorker(CommandWorker):
    """Each call starts the agent anew, with a session of its own."""

    async def call(self, brief: Brief, call: AgentCall) -> None:
        run, root, timeout = self.run, self.workspace.root, self.run.settings.timeout
        session = Session(root, self.purpose(brief), call.report)
        call.transcript = session.transcript
        ours, theirs = socket.socketpair()
        transport = _Transport(ours, run.dependencies.secrets, session)
        # The SDK could start it too, but only a supervised process ends when iterant is killed.
        process = asyncio.create_task(
            run_agent(
                (run.settings.agent or "").partition(":")[2],
                root,
                stdin=(source := theirs.makefile("rb")),
                env=self.variables(brief),
                timeout=timeout + 3 * GRACE,
                on_line=transport.take,
                origin=self.workspace.commands.origin,
                secrets=run.dependencies.secrets,
            )
        )
        process.add_done_callback(lambda _: transport.end())
        agent = acp.connect_to_agent(cast("acp.Client", session), transport)
        turn = asyncio.create_task(session.turn(agent, call.prompt))
        try:
            await asyncio.wait([turn, process], timeout=timeout, return_when="FIRST_COMPLETED")
            if late := not (turn.done() or process.done()):
                await asyncio.wait([asyncio.create_task(session.cancel(agent))], timeout=GRACE)
            await asyncio.wait([turn], timeout=GRACE)
            ours.shutdown(socket.SHUT_WR)
            await asyncio.wait([process], timeout=GRACE)
        finally:
            turn.cancel()
            process.cancel()
            with ours, theirs, source:
                await asyncio.gather(turn, process, return_exceptions=True)
                await agent.close()
        done = Completed(None, "", True) if late or process.cancelled() else process.result()
        call.output = transport.other_output
        if late or turn.cancelled() or not turn.result():
            call.cannot_start = done.exit_code in CANNOT_START
            how = describe_exit(done, timeout) if done.exit_code != 0 else _SILENT
            call.transcript.failure = Failure("other", how)


_SILENT = "it ended without an answer in the Agent Client Protocol"


class _Transport:
    """The SDK's messages, to a supervised process and from it."""

    def __init__(self, stdin: socket.socket, secrets: Sequence[str], session: Session) -> None:
        self.other_output = ""
        self._stdin = stdin
        self._secrets = tuple(secrets)
        self._session = session
        self._received: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()
        self._sending = asyncio.Lock()
        stdin.setblocking(False)

    def take(self, line: str) -> None:
        line = masked(line, self._secrets)
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            message = None
        if isinstance(message, dict) and "jsonrpc" in message:
            self._session.overhear(message)
            self._received.put_nowait(message)
        else:
            self.other_output = f"{self.other_output}{line}\n"[-100_000:]

    def end(self) -> None:
        self._received.put_nowait(None)

    async def send(self, message: dict[str, Any]) -> None:
        data = f"{json.dumps(message)}\n".encode()
        async with self._sending:
            await asyncio.get_running_loop().sock_sendall(self._stdin, data)

    async def receive(self) -> dict[str, Any] | None:
        return await self._received.get()

    async def close(self) -> None:
        self.end()
