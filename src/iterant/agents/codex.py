"""Codex."""

import glob
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from iterant.agents.base import Agent, Invocation, Purpose, Transcript
from iterant.agents.command_line import CommandLine
from iterant.agents.failures import failure_from
from iterant.agents.json_lines import JsonTranscript, SessionLog, string
from iterant.agents.usage import count
from iterant.events import Event, Notice
from iterant.models.base import Tokens

_EXEC = ("exec", "e")
_PERMISSIONS = (
    "-s",
    "--sandbox",
    "--full-auto",
    "--yolo",
    "--approve-for-me",
    "--dangerously-bypass-approvals-and-sandbox",
)
_PERMISSION_SETTING = re.compile(r"^\s*(sandbox_mode|default_permissions)\s*=", re.MULTILINE)
_OF_THE_MODEL = ("-m", "--model", "-p", "--profile", "--local-provider")


class Codex(Agent):
    name = "codex"

    def invocation(self, written: str, purpose: Purpose) -> Invocation:
        line = CommandLine(written)
        if purpose.read_only:
            # Its other settings can add tools and loosen the sandbox.
            settings = [each for each in line.values("-c", "--config") if each.startswith("model")]
            settings = [each for each in settings if not each.startswith("model_instructions")]
            line = line.keeping(_OF_THE_MODEL, ["--oss"])
            line = CommandLine(line.adding([word for each in settings for word in ("-c", each)]))
        flags = [] if line.has(*_EXEC) else ["exec"]
        if line.is_ours_to_read and not line.has("--json", "--experimental-json"):
            flags += ["--json"]
        if not line.has("--skip-git-repo-check"):  # iterant keeps snapshots of its own
            flags += ["--skip-git-repo-check"]
        if purpose.read_only:
            flags += ["--sandbox", "read-only", "-c", "approval_policy=never"]
        elif not _has_permissions(line):
            flags += ["--sandbox", "workspace-write"]
        return Invocation(line.adding(flags, after=_EXEC))

    def reports_usage(self, written: str) -> bool:
        return CommandLine(written).is_ours_to_read

    def transcript(self) -> Transcript:
        return _Transcript()


def _home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex"))


def _has_permissions(line: CommandLine) -> bool:
    settings = line.values("-c", "--config")
    if line.has(*_EXEC):  # a whole command, which may rely on the user's own settings
        for name in ("config", *(f"{name}.config" for name in line.values("-p", "--profile"))):
            with suppress(OSError):
                settings.append((_home() / f"{name}.toml").read_text("utf-8", "replace"))
    return line.has(*_PERMISSIONS) or any(map(_PERMISSION_SETTING.search, settings))


class _Transcript(JsonTranscript):
    provider = "openai"

    def __init__(self) -> None:
        super().__init__()
        self._model = ""
        self._logs_requests = False
        self._started: set[str] = set()

    def take(self, event: dict[str, Any]) -> list[Event] | None:
        match event["type"]:
            case "thread.started":
                name = f"rollout-*-{glob.escape(string(event['thread_id']))}.jsonl"
                self.log = SessionLog(_home() / "sessions", f"*/*/*/{name}", self.began)
            case "item.started" | "item.completed":
                return self._item(event["item"], done=event["type"] == "item.completed")
            case "turn.completed":
                self.failure = None
                if not self.requests:
                    self.tokens = _tokens(event["usage"])
            case "turn.failed":
                self.failure = failure_from(string(event["error"]["message"]))
            case "error":
                # It may be trying again, and only `turn.failed` or its exit says that it gave up.
                before, self.failure = self.failure, failure_from(string(event["message"]))
                if before and before.kind == self.failure.kind == "bad_key":
                    self.retries_in_vain = True
                return [Notice(text=event["message"])]
            case "turn.started" | "item.updated":
                pass
            case _:
                return None
        return []

    def logged(self, record: dict[str, Any]) -> None:
        payload = record["payload"]
        if record["type"] == "turn_context":
            self._model = string(payload["model"])
        elif record["type"] == "token_usage_record":
            self.used(string(payload["response_id"]), self._model, _tokens(payload["usage"]))
            self._logs_requests = True
        elif payload["type"] == "token_count" and not self._logs_requests:
            # Older versions have only this. It may repeat, and waits for the request's commands.
            so_far = count(payload["info"]["total_token_usage"], "total_tokens")
            self.used(so_far, self._model, _tokens(payload["info"]["last_token_usage"]))

    def _item(self, item: dict[str, Any], *, done: bool) -> list[Event]:
        if item["type"] == "error":  # a warning
            return [Notice(text=string(item["message"]))]
        self.failure = None
        match item["type"]:
            case "agent_message" if done:
                return [self.said(item["text"])]
            case "command_execution":
                name, arguments = "shell", {"command": item["command"]}
            case "file_change":
                name, arguments = "edit", {"path": ", ".join(c["path"] for c in item["changes"])}
            case "mcp_tool_call":
                name, arguments = f"{item['server']}.{item['tool']}", item.get("arguments") or {}
            case "web_search":
                name, arguments = "web_search", {"query": item["query"]}
            case _:
                return []
        id_ = item.get("id", "")
        shown = [] if id_ in self._started else [self.called(id_, name, arguments)]
        self._started.add(id_)
        if done:
            self._started.remove(id_)
            failed = item.get("status") in ("failed", "declined")
            shown.append(self.returned(id_, item.get("aggregated_output"), failed))
        return shown


def _tokens(usage: dict[str, Any]) -> Tokens:
    names = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
    prompt, output, read, written = (count(usage, name) for name in names)
    return Tokens(prompt, output, read, written)
