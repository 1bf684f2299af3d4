"""An agent on the Agent Client Protocol's SDK. It does what a JSON file of steps says.

The file holds a list of steps for each iteration. What the agent is told goes to FILE.log.
"""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import acp
from acp import schema

SCRIPT = Path(sys.argv[1])
KINDS = ("allow_always", "allow_once", "reject_once")
OPTIONS = [schema.PermissionOption(option_id=kind, name=kind, kind=kind) for kind in KINDS]


def log(**entry):
    with open(f"{SCRIPT}.log", "a") as file:
        print(json.dumps(entry), file=file)


def block(text):
    return schema.TextContentBlock(text=text)


class Agent:
    def on_connect(self, client):
        self.client, self.cancelled = client, asyncio.Event()

    async def initialize(self, protocol_version, **_):
        return schema.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, cwd, **_):
        log(cwd=cwd, pid=os.getpid())
        return schema.NewSessionResponse(session_id="one")

    async def cancel(self, session_id, **_):
        self.cancelled.set()

    async def prompt(self, session_id, prompt, **_):
        log(prompt=prompt[0].text)
        steps = json.loads(SCRIPT.read_text())[int(os.environ["ITERANT_ITERATION"]) - 1]
        for number, step in enumerate(steps):
            match step:
                case {"say": text}:
                    await self.update(schema.AgentMessageChunk(content=block(text)))
                case {"run": command}:
                    subprocess.run(command, shell=True, check=True, stdin=subprocess.DEVNULL)
                case {"ask": call}:
                    await self.use_tool(str(number), call)
                case {"usage": usage}:
                    await self.update(schema.UsageUpdate(used=1, size=9, **usage))
                case {"error": name}:
                    raise getattr(acp.RequestError, name)()
                case {"stop": reason}:
                    return schema.PromptResponse(stop_reason=reason)
                case "hang":
                    log(hanging=True)
                    await self.cancelled.wait()
                    return schema.PromptResponse(stop_reason="cancelled")
                case "crash":
                    os._exit(3)
        return schema.PromptResponse(stop_reason="end_turn")

    async def use_tool(self, name, call):
        await self.update(schema.ToolCallStart(tool_call_id=name, title=f"tool {name}", **call))
        answer = await self.client.request_permission(
            session_id="one", tool_call=schema.ToolCallUpdate(tool_call_id=name), options=OPTIONS
        )
        log(permission=answer.outcome.option_id)
        content = [schema.ContentToolCallContent(content=block("its result"))]
        await self.update(
            schema.ToolCallProgress(tool_call_id=name, status="completed", content=content)
        )

    async def update(self, update):
        await self.client.session_update(session_id="one", update=update)


asyncio.run(acp.run_agent(Agent()))
