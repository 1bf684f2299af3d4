"""opencode."""

import json
import re
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from iterant.agents.base import Agent, Invocation, Purpose, Transcript
from iterant.agents.command_line import CommandLine, commands_in
from iterant.agents.failures import failure_from
from iterant.agents.json_lines import JsonTranscript, string
from iterant.agents.usage import amount, count, total
from iterant.events import Event
from iterant.models.base import Tokens

_PERMISSION, _CONFIG = "OPENCODE_PERMISSION", "OPENCODE_CONFIG_CONTENT"
_LOGGED_ERROR = re.compile(r'timestamp=(\S+) .*message="stream error" .*error\.error="(.*)"')
# The last rule that matches holds, and an agent's own come after all of the user's.
_JUDGE = {"permission": {"*": "deny"} | dict.fromkeys(("read", "grep", "glob", "list"), "allow")}


class Opencode(Agent):
    name = "opencode"
    # It installs its plugins' library in a project's own .opencode folder.
    scratch = tuple(
        f".opencode/{name}"
        for name in (
            ".gitignore",
            "node_modules/**",
            "package.json",
            "package-lock.json",
            "bun.lock",
        )
    )
    reports_cost = True

    def invocation(self, written: str, purpose: Purpose) -> Invocation:
        line, flags = CommandLine(written), []
        if purpose.read_only:
            line = line.keeping(["-m", "--model", "--variant"])
            line = line.setting(_CONFIG, json.dumps(_with_judge(line.variable(_CONFIG))))
            flags += ["--agent", "iterant-judge"]
        elif not (line.has("run", "--auto", "--agent") or line.variable(_PERMISSION)):
            # Left alone it allows nearly everything, so a whole command needs nothing added.
            shell = {"*": "deny"} | {f"{each} *": "allow" for each in commands_in(purpose.checks)}
            denied = dict.fromkeys(("webfetch", "websearch", "external_directory"), "deny")
            line = line.setting(_PERMISSION, json.dumps({"edit": "allow", "bash": shell, **denied}))
        if line.is_ours_to_read and not line.has("--format"):
            flags += ["--format", "json"]
        if line.is_ours_to_read and not line.has("--print-logs", "--log-level"):
            flags += ["--print-logs", "--log-level", "ERROR"]
        return Invocation(line.adding(flags if line.has("run") else ["run", *flags], after=["run"]))

    def reports_usage(self, written: str) -> bool:
        line = CommandLine(written)
        return line.is_ours_to_read and "default" not in line.values("--format")

    def transcript(self) -> Transcript:
        return _Transcript()


def _with_judge(config: str) -> dict[str, Any]:
    """The variable may hold the user's provider. Their other agents are of no use to a judge."""
    judge = {"agent": {"iterant-judge": _JUDGE}}
    try:
        return {**json.loads(config), **judge}
    except (ValueError, TypeError):
        return judge


class _Transcript(JsonTranscript):
    def __init__(self) -> None:
        super().__init__()
        self._last_heard = 0.0

    def close(self, exit_code: int | None, errors: str) -> None:
        """It waits out a limit by itself, for however long, and says so only in its log."""
        super().close(exit_code, errors)
        if exit_code is None and (found := _LOGGED_ERROR.findall(errors)):
            when, failure = found[-1][0], failure_from(found[-1][1])
            with suppress(ValueError):
                is_last = datetime.fromisoformat(when).timestamp() >= self._last_heard
                if is_last and failure.kind == "usage_limit":
                    self.failure = failure

    def take(self, event: dict[str, Any]) -> list[Event] | None:
        self._last_heard = amount(event.get("timestamp", 0)) / 1000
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
