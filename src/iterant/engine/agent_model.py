"""A coding agent in the place of a model, to judge. Each reply is one fresh, read-only call.

It starts in an empty folder, so that the project's instructions and hooks, which the work may have
written, do not reach it. The user's own settings for the agent may.
"""

import json
import shlex
import tempfile
from pathlib import Path

from iterant import paths
from iterant.agents.base import Purpose
from iterant.engine.agent_call import AgentCall
from iterant.engine.agent_client import AgentClient
from iterant.engine.run import Run
from iterant.engine.workspace import Workspace
from iterant.models.base import Listener, Message, Model, ModelError, Reply, Request, Traits
from iterant.runners.shell import Script

_NO_TOOLS = "All that you need is above. Use no tools, and change no file."
_DRIVEN = {"ITERANT_DRIVEN": "1"}  # so that a Stop hook of the user's lets it go


class AgentModel(Model):
    """It belongs to one run, which its calls are charged to and which waits out its limits."""

    traits = Traits(agent=True)

    def __init__(self, written: str) -> None:
        self.name = written

    def join(self, run: Run, workspace: Workspace) -> None:
        self._run, self._workspace = run, workspace

    async def complete(self, request: Request, listener: Listener) -> Reply:
        if request.tools:
            raise ModelError("refused", f"{self.name} can only judge; choose a --model to work.")
        client = AgentClient(self._run, self._workspace, "judge", self._call)
        reply = await client.reply(_prompt(request))
        return Reply(Message("assistant", reply.text), model=self.name)

    async def _call(self, call: AgentCall) -> None:
        # Agents take instructions and hooks from their folder and those above it. So this one is
        # empty, and lies where the work does not write: not in the workspace, nor in a shared /tmp.
        home, workspace = paths.home().resolve(), self._run.settings.dir
        parent = None if workspace and home.is_relative_to(workspace) else home
        if parent:
            parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        command = _for_any_folder(self.name, self._workspace.root)
        with tempfile.TemporaryDirectory(prefix="judge-", dir=parent) as folder:
            await call.run_command(command, Path(folder), Purpose(read_only=True), _DRIVEN)


def _for_any_folder(written: str, root: Path) -> str:
    """With a program such as `node_modules/.bin/claude` named by its whole path."""
    program = Script(written).simple_commands[0].words[0]
    bare = program.text.lstrip("'\"")
    if "/" not in bare or bare.startswith(("/", "~", "$")):
        return written
    start = program.end - len(program.text)
    return f"{written[:start]}{shlex.quote(str(root))}/{written[start:]}"


def _prompt(request: Request) -> str:
    parts = [
        f"You answered:\n{message.text}" if message.role == "assistant" else message.text
        for message in request.messages
    ]
    parts.append(_NO_TOOLS)
    if request.schema:
        parts.append(f"Reply only with JSON that fits this schema: {json.dumps(request.schema)}")
    return "\n\n".join(parts)
