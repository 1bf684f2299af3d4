"""opencode."""

import json
import os
import shlex
import time
from dataclasses import replace
from typing import Any

from iterant.agents.base import Agent, Invocation, Purpose, Transcript
from iterant.agents.command_line import CommandLine, commands_in
from iterant.agents.failures import failure_from
from iterant.agents.json_lines import JsonTranscript, string
from iterant.agents.usage import amount, count, total
from iterant.events import Event
from iterant.models.base import Tokens

_PERMISSION = "OPENCODE_PERMISSION"
# The last rule that matches holds, and an agent's own come after all of the user's.
_JUDGE = {"permission": {"*": "deny"} | dict.fromkeys(("read", "grep", "glob", "list"), "allow")}


class Opencode(Agent):
    name = "opencode"
    reports_cost = True

    def invocation(self, written: str, purpose: Purpose) -> Invocation:
        line, setting = CommandLine(written), ""
        if purpose.read_only:
            line = line.keeping(["-m", "--model", "--variant"])
        flags = [] if line.has("run") else ["run"]
        if line.is_ours_to_read and not line.has("--format"):
            flags += ["--format", "json"]
        if purpose.read_only:
            flags += ["--agent", "iterant-judge"]
            setting = _assignment("OPENCODE_CONFIG_CONTENT", {"agent": {"iterant-judge": _JUDGE}})
        elif not (line.has("run", "--auto", "--agent") or os.environ.get(_PERMISSION)):
            # Left alone it allows nearly everything, so a whole command needs nothing added.
            shell = {"*": "deny"} | {f"{each} *": "allow" for each in commands_in(purpose.checks)}
            denied = dict.fromkeys(("webfetch", "websearch", "external_directory"), "deny")
            setting = _assignment(_PERMISSION, {"edit": "allow", "bash": shell, **denied})
        return Invocation(setting + line.adding(flags, after=["run"]))

    def reports_usage(self, written: str) -> bool:
        line = CommandLine(written)
        return line.is_ours_to_read and "default" not in line.values("--format")

    def transcript(self) -> Transcript:
        return _Transcript()


def _assignment(name: str, value: object) -> str:
    return f"{name}={shlex.quote(json.dumps(value))} "


class _Transcript(JsonTranscript):
    def take(self, event: dict[str, Any]) -> list[Event] | None:
        match event["type"]:
            case "text":
                return [self.said(event["part"]["text"])]
            case "tool_use":  # told of only when it has ended
                part = event["part"]
                id_, state = part.get("callID"), part["state"]
                failed = state["status"] == "error" or state.get("metadata", {}).get("exit")
                return [
                    self.called(id_, part["tool"], state.get("input")),
                    self.returned(id_, state.get("output") or state.get("error"), failed),
                ]
            case "step_finish":
                self.failure = None
                self._count(event["part"])
            case "error":
                self._fail(event["error"])
            case "step_start" | "reasoning":
                pass
            case _:
                return None
        return []

    def _count(self, step: dict[str, Any]) -> None:
        used = step["tokens"]
        read, written = (count(used.get("cache", {}), name) for name in ("read", "write"))
        prompt, output = count(used, "input") + read + written, count(used, "output", "reasoning")
        self.tokens = total([self.tokens or Tokens(), Tokens(prompt, output, read, written)])
        self.cost = (self.cost or 0) + amount(step["cost"])

    def _fail(self, error: dict[str, Any]) -> None:
        data = error.get("data", {})
        status = 401 if error.get("name") == "ProviderAuthError" else data.get("statusCode")
        self.failure = failure_from(string(data.get("message") or error["name"]), status)
        delay = data.get("responseHeaders", {}).get("retry-after", "")
        if self.failure.kind == "usage_limit" and delay.isdecimal():
            self.failure = replace(self.failure, resets_at=time.time() + amount(int(delay)))
