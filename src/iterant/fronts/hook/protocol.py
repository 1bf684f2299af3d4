"""What the agents send to a hook, and the replies that they take. It imports nothing heavy."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from iterant.errors import IterantError, UsageError
from iterant.paths import real

# What an agent's shell tool is given, with the value that its hooks get as the session's id.
# Gemini CLI's gets none.
SESSION_VARIABLES = {
    "claude": "CLAUDE_CODE_SESSION_ID",
    "codex": "CODEX_THREAD_ID",
    "cursor": "CURSOR_CONVERSATION_ID",
}
Kind = Literal["stop", "message", "settings", "other"]
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("", "Stop", "stop", "AfterAgent"), "stop"),
    "afterAgentResponse": "message",  # Cursor's stop does not have the last message
    "ConfigChange": "settings",
}
_RELAY = "The run has ended. Change nothing more, and give the user this report as it is:"


@dataclass(frozen=True)
class Call:
    kind: Kind
    folder: Path
    session: str = ""
    message: str = ""  # the agent's last
    repeats: bool = False  # the message may start with that of the last stop, as Gemini CLI's does
    is_cursor: bool = False
    # Cursor may run Claude Code's hooks beside its own. The two calls of one stop share this.
    turn: str = ""


@dataclass(frozen=True)
class Reply:
    to_agent: str = ""  # with this, it may not stop
    to_user: str = ""
    is_report: bool = False  # the run is over, and this is the last that the user hears of it

    def document(self, call: Call | None) -> dict[str, str]:
        if call and call.is_cursor:  # it has no field for the user, who reads the follow-up
            text = "\n\n".join(filter(None, [_RELAY * self.is_report, self.to_user, self.to_agent]))
            return {"followup_message": text} if self.to_agent or self.is_report else {}
        block = {"decision": "block", "reason": self.to_agent} if self.to_agent else {}
        return block | ({"systemMessage": self.to_user} if self.to_user else {})


def unchecked(error: Exception, then: str = "") -> Reply:
    cause = error if isinstance(error, IterantError) else f"{type(error).__name__}: {error}."
    text = f"iterant could not check the work, so it is NOT verified. {cause} {then}"
    return Reply(to_user=text.rstrip(), is_report=bool(then))


def read_call(raw: bytes) -> Call:
    try:
        sent: Any = json.loads(raw)
    except ValueError as error:
        raise UsageError(f"The hook's input is not JSON ({error}).") from None
    if not isinstance(sent, dict):
        raise UsageError("The hook's input is not a JSON object.")

    def text(*names: str) -> str:
        found = next((sent[name] for name in names if isinstance(sent.get(name), str)), "")
        return found.encode(errors="replace").decode()

    is_cursor = "cursor_version" in sent or "loop_count" in sent
    # Cursor also calls when the user aborts, or its model fails.
    gave_up = text("status") in ("aborted", "error")
    return Call(
        kind="other" if gave_up else _KINDS.get(text("hook_event_name"), "other"),
        folder=real(text("cwd") or os.getcwd()),
        session=text("conversation_id", "session_id"),
        message=text("last_assistant_message", "prompt_response", "text"),
        repeats="prompt_response" in sent,
        is_cursor=is_cursor,
        turn=f"{sent['generation_id']} {sent.get('loop_count')}" if "generation_id" in sent else "",
    )


def sessions_here() -> dict[str, str]:
    """By agent. One agent may have been started from another's shell, so there can be several."""
    return {
        agent: session
        for agent, variable in SESSION_VARIABLES.items()
        if (session := os.environ.get(variable))
    }


def is_driven() -> bool:
    """Whether iterant itself started the agent, to work or to judge."""
    return "ITERANT_DRIVEN" in os.environ or "ITERANT_ITERATION" in os.environ
