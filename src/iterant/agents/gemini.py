"""Gemini CLI."""

from pathlib import Path
from typing import Any

from iterant.agents.base import Agent, Failure, Invocation, Purpose, Transcript
from iterant.agents.command_line import CommandLine, commands_in
from iterant.agents.failures import failure_from
from iterant.agents.json_lines import JsonTranscript, string
from iterant.agents.usage import count
from iterant.events import Event, Notice, TextStreamed
from iterant.models.base import Tokens

_FORMAT = ("-o", "--output-format")
_PERMISSIONS = ("-y", "--yolo", "--approval-mode", "--allowed-tools", "--policy")
# Not its plan mode: with nobody to ask, that approves its own plan and carries it out.
_READ_ONLY = Path(__file__).with_name("gemini_read_only.toml")
_NO_LOGIN, _TURN_LIMIT = 41, 53  # exit codes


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
            commands = commands_in(purpose.checks)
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
    def __init__(self) -> None:
        super().__init__()
        self._reply = ""  # since the last tool call

    def take(self, event: dict[str, Any]) -> list[Event] | None:
        match event["type"]:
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
                self.tokens = _tokens(event["stats"])
            case "init" | "message":
                pass
            case _:
                return None
        return []

    def close(self, exit_code: int | None, errors: str) -> None:
        super().close(exit_code, errors)
        said = self.failure.message if self.failure else errors.strip().rpartition("\n")[2]
        if exit_code in (_NO_LOGIN, _TURN_LIMIT):
            self.failure = Failure("bad_key" if exit_code == _NO_LOGIN else "turn_limit", said)


def _tokens(stats: dict[str, Any]) -> Tokens:
    prompt = count(stats, "input_tokens")
    # Only the total counts its thinking.
    output = max(count(stats, "output_tokens"), count(stats, "total_tokens") - prompt)
    return Tokens(prompt, output, count(stats, "cached"))
