"""One turn with an agent that speaks the Agent Client Protocol, and what it is allowed to do."""

import contextlib
import json
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import acp
from acp import schema
from pydantic import ValidationError

from iterant import events
from iterant.agents.base import Failure, Purpose, Transcript
from iterant.agents.command_line import commands_in
from iterant.agents.failures import failure_from
from iterant.models.base import Tokens

_STOPS = {
    "max_tokens": Failure("turn_limit", "it reached its limit of tokens"),
    "max_turn_requests": Failure("turn_limit", "it reached its limit of requests"),
    "refusal": Failure("other", "it refused the task"),
    "cancelled": Failure("other", "its turn was cancelled"),
}
_PLAIN_ARGUMENTS = r"( [\w./:=-]+)*( 2>&1)?"
_SHELLS = ("sh", "bash", "zsh")


class Session:
    """The client's side. It offers no files or terminal, so the agent uses its own tools."""

    def __init__(self, root: Path, purpose: Purpose, tell: Callable[..., None]) -> None:
        self.transcript = Transcript()
        self._root = root
        self._purpose = purpose
        self._tell = tell  # takes any number of events, and notes what has been used
        self._calls: dict[str, schema.ToolCallUpdate] = {}  # those that have not returned
        self._shown: set[str] = set()
        self._said = ""  # since the last tool call
        self._id: str | None = None
        self._cancelled = False

    async def turn(self, agent: acp.Agent, prompt: str) -> bool:
        """False if the agent ended before it had answered."""
        try:
            hello = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
            if hello.protocol_version != acp.PROTOCOL_VERSION:
                sentence = f"it speaks version {hello.protocol_version} of the protocol"
                self.transcript.failure = Failure("other", sentence)
                return True
            self._id = (await agent.new_session(cwd=str(self._root), mcp_servers=[])).session_id
            text = schema.TextContentBlock(type="text", text=prompt)
            answer = await agent.prompt(session_id=self._id, prompt=[text])
        except acp.RequestError as error:
            self.transcript.failure = _failure(error)
        except ValidationError:
            self.transcript.failure = Failure("other", "its answer does not follow the protocol")
        except ConnectionError:
            return False
        else:
            self.transcript.failure = _STOPS.get(answer.stop_reason)
        return True

    def overhear(self, message: dict[str, Any]) -> None:
        """Agents also put a turn's usage in their answer, where the SDK has no field for it."""
        match message:
            case {"result": {"stopReason": _, "usage": usage}} if not self.transcript.tokens:
                with contextlib.suppress(ValidationError):
                    # opencode's is that of the turn's last request alone.
                    self._count(schema.Usage.model_validate(usage), estimated=True)

    async def cancel(self, agent: acp.Agent) -> None:
        self._cancelled = True
        if self._id:
            with contextlib.suppress(ConnectionError):
                await agent.cancel(session_id=self._id)

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._said += text
                self.transcript.message = self._said.strip() or self.transcript.message
                self._tell(events.TextStreamed(text=text))
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._follow(self._merged(update))
            case schema.UsageUpdate(cost=cost):
                self._count(update.cumulative_usage)
                if cost and cost.currency == "USD" and 0 <= cost.amount < math.inf:
                    self.transcript.cost = cost.amount
                self._tell()

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        call = self._merged(tool_call)
        # Never "always", which the agent may save in the user's settings.
        offered = {option.kind: option.option_id for option in options}
        chosen = offered.get("allow_once") if self._allows(call) else None
        if chosen is None:
            self._tell(events.Notice(text=f"The agent was not allowed: {call.title or call.kind}."))
            chosen = offered.get("reject_once")
        if chosen is None or self._cancelled:
            return schema.RequestPermissionResponse(
                outcome=schema.DeniedOutcome(outcome="cancelled")
            )
        outcome = schema.AllowedOutcome(outcome="selected", option_id=chosen)
        return schema.RequestPermissionResponse(outcome=outcome)

    def _allows(self, call: schema.ToolCallUpdate) -> bool:
        paths = [location.path for location in call.locations or ()]
        paths += [
            c.path for c in call.content or () if isinstance(c, schema.FileEditToolCallContent)
        ]
        if not all(map(self._is_in_workspace, paths)):
            return False
        if call.kind == "execute":
            command = _command(call.raw_input)
            return any(
                re.fullmatch(re.escape(check) + _PLAIN_ARGUMENTS, command)
                for check in (*self._purpose.checks, *commands_in(self._purpose.checks))
            )
        on_files = call.kind in ("read", "search", "edit", "delete", "move")
        return call.kind == "think" or (on_files and bool(paths))

    def _is_in_workspace(self, path: str) -> bool:
        root = self._root.resolve()
        real = Path(os.path.realpath(root / os.path.expanduser(path)))
        return real.is_relative_to(root) and ".git" not in real.relative_to(root).parts

    def _merged(self, update: Any) -> schema.ToolCallUpdate:
        """An update holds only what has changed."""
        name = update.tool_call_id
        known = self._calls.get(name) or schema.ToolCallUpdate(tool_call_id=name)
        changes = {k: v for k, v in update if v is not None and k in type(known).model_fields}
        self._calls[name] = known.model_copy(update=changes)
        return self._calls[name]

    def _follow(self, call: schema.ToolCallUpdate) -> None:
        self._said = ""
        name, id_ = call.name or call.kind or "tool", call.tool_call_id
        arguments = call.raw_input if isinstance(call.raw_input, dict) else {}
        # While it is pending, its arguments may be yet to come.
        known = call.status != "pending" or "command" in arguments
        if known and id_ not in self._shown:
            self._shown.add(id_)
            arguments = arguments or {"title": call.title}
            self._tell(events.ToolCalled(name=name, arguments=arguments, id=id_))
        if call.status in ("completed", "failed"):
            del self._calls[id_]
            blocks = [getattr(each, "content", None) for each in call.content or ()]
            text = "\n".join(b.text for b in blocks if isinstance(b, schema.TextContentBlock))
            failed = call.status == "failed"
            self._tell(events.ToolReturned(name=name, text=text, is_error=failed, id=id_))

    def _count(
        self, usage: schema.Usage | schema.CumulativeUsage | None, *, estimated: bool = False
    ) -> None:
        if usage is not None:
            output = usage.output_tokens or 0
            # From the total, since agents differ on whether the input includes what was cached.
            self.transcript.tokens = Tokens(
                max(usage.total_tokens - output, 0),
                output,
                usage.cached_read_tokens or 0,
                usage.cached_write_tokens or 0,
                estimated,
            )


def _command(given: Any) -> str:
    """The protocol leaves a tool's input open. Agents give `command`, as text or as `sh -c`."""
    match given:
        case {"command": str(command)}:
            return command.strip()
        case {"command": [str(shell), "-c" | "-lc", str(command)]} if Path(shell).name in _SHELLS:
            return command.strip()
    return ""


def _failure(error: acp.RequestError) -> Failure:
    message = f"{error} {json.dumps(error.data)}" if error.data else str(error)
    if error.code == acp.RequestError.auth_required().code:
        return Failure("bad_key", message)
    if error.code == acp.RequestError.quota_exceeded().code:
        return Failure("usage_limit", message)
    return failure_from(message)  # opencode passes on its provider's as internal errors
