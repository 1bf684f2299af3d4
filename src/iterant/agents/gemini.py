"""Gemini CLI."""

import glob
import os
from pathlib import Path
from typing import Any

from iterant.agents.base import Agent, Failure, Invocation, Purpose, Transcript
from iterant.agents.command_line import CommandLine, commands_in
from iterant.agents.failures import failure_from
from iterant.agents.json_lines import JsonTranscript, SessionLog, string
from iterant.agents.usage import count
from iterant.events import Event, Notice, TextStreamed
from iterant.models.base import Tokens

_FORMAT = ("-o", "--output-format")
_PERMISSIONS = ("-y", "--yolo", "--approval-mode", "--allowed-tools", "--policy")
# Not its plan mode: with nobody to ask, that approves its own plan and carries it out.
_READ_ONLY = Path(__file__).with_name("gemini_read_only.toml")
_TURN_LIMIT = 53
# It exits with 41 where it has no login, and with the low byte of a failed request's status.
_STATUSES = {41: 401, 401 % 256: 401, 429 % 256: 429}


class Gemini(Agent):
    name = "gemini"

    def invocation(self, written: str, purpose: Purpose) -> Invocation:
        line, flags = CommandLine(written), []
        if purpose.read_only:
            line = line.keeping(["-m", "--model"])
        if line.is_ours_to_read and not line.has(*_FORMAT):
            flags += ["--output-format", "stream-json"]
        if purpose.read_only:
            flags += [f"--policy={_READ_ONLY}", "--approval-mode", "default"]
        elif not line.has(*_PERMISSIONS):
            # It splits the flag's value at commas, so no rule can name a command that has one.
            commands = (each for each in commands_in(purpose.checks) if "," not in each)
            flags += [f"--allowed-tools=run_shell_command({command})" for command in commands]
            flags += ["--approval-mode", "auto_edit"]
        # It refuses to start in a folder that nobody has yet told it to trust.
        flags += [] if line.has("--skip-trust") else ["--skip-trust"]
        return Invocation(line.adding(flags))

    def reports_usage(self, written: str) -> bool:
        line = CommandLine(written)
        return line.is_ours_to_read and set(line.values(*_FORMAT)) <= {"stream-json"}

    def transcript(self) -> Transcript:
        return _Transcript()


class _Transcript(JsonTranscript):
    provider = "google"

    def __init__(self) -> None:
        super().__init__()
        self._reply = ""  # since the last tool call

    def take(self, event: dict[str, Any]) -> list[Event] | None:
        match event["type"]:
            case "init":
                home = Path(os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~"))
                name = f"session-*-{glob.escape(string(event['session_id'])[:8])}.jsonl"
                self.log = SessionLog(home / ".gemini/tmp", f"*/chats/{name}", self.began)
            case "message" if event["role"] == "assistant":
                self.message = self._reply = self._reply + string(event["content"])
                return [TextStreamed(text=event["content"])]
            case "tool_use":
                self._reply = ""
                return [self.called(event["tool_id"], event["tool_name"], event.get("parameters"))]
            case "tool_result":
                text = event.get("output") or event.get("error", {}).get("message")
                return [self.returned(event["tool_id"], text, event["status"] == "error")]
            case "error":
                return [Notice(text=string(event["message"]))]
            case "result":
                if event.get("status") == "error":
                    self.failure = failure_from(string(event.get("error", {}).get("message", "")))
                # This also counts the requests that choose a model, which its log leaves out.
                self.log, self.tokens = None, _tokens(event["stats"])
            case "message":
                pass
            case _:
                return None
        return []

    def logged(self, record: dict[str, Any]) -> None:
        used = record["tokens"]
        tokens = Tokens(
            count(used, "input"), count(used, "output", "thoughts"), count(used, "cached")
        )
        self.used(record["id"], string(record["model"]), tokens)

    def close(self, exit_code: int | None, errors: str) -> None:
        super().close(exit_code, errors)
        said = self.failure.message if self.failure else errors.strip().rpartition("\n")[2]
        if exit_code == _TURN_LIMIT:
            self.failure = Failure("turn_limit", said)
        elif exit_code in _STATUSES:
            self.failure = failure_from(said, _STATUSES[exit_code])


def _tokens(stats: dict[str, Any]) -> Tokens:
    prompt = count(stats, "input_tokens")
    # Only the total counts its thinking.
    output = max(count(stats, "output_tokens"), count(stats, "total_tokens") - prompt)
    return Tokens(prompt, output, count(stats, "cached"))
