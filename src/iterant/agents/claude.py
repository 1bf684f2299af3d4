"""Claude Code."""

import re
from dataclasses import replace
from typing import Any

from iterant.agents.base import Agent, Failure, Invocation, Purpose, Transcript
from iterant.agents.command_line import CommandLine, commands_in
from iterant.agents.failures import failure_from
from iterant.agents.json_lines import JsonTranscript, string
from iterant.agents.usage import amount, count, total
from iterant.events import Event, Notice
from iterant.models.base import Tokens

_PERMISSIONS = (
    "--permission-mode",
    "--permission-prompt-tool",
    "--dangerously-skip-permissions",
    "--allowedTools",
    "--allowed-tools",
)
_ALLOW = "--allowedTools="  # without the sign, it would take a prompt after it for another tool
# Safe mode leaves out hooks and MCP servers, which could write, and what the work put in CLAUDE.md.
_READ_ONLY = ("--tools", "Read,Grep,Glob", "--permission-mode", "dontAsk", "--safe-mode")
_USAGE = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_MODEL_USAGE = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class Claude(Agent):
    name = "claude"
    reports_cost = True

    def invocation(self, written: str, purpose: Purpose) -> Invocation:
        line = CommandLine(written)
        if purpose.read_only:
            line = line.keeping(["--model", "--effort", "--settings"], ["--bare"])
        headless = line.has("-p", "--print")
        flags = [] if headless else ["-p"]
        if line.is_ours_to_read and not line.has("--output-format"):
            # Only the partial messages count a reply's tokens before the call ends.
            flags += ["--output-format", "stream-json", "--include-partial-messages"]
            flags += [] if line.has("--verbose") else ["--verbose"]
        if purpose.read_only:
            flags += _READ_ONLY
        elif not line.has(*_PERMISSIONS):
            # A whole command may rely on a mode in the user's settings, which a rule only adds to.
            flags += [f"{_ALLOW}Edit(/**)"] if headless else ["--permission-mode", "acceptEdits"]
            flags += [_ALLOW + _rule(command) for command in commands_in(purpose.checks)]
        if purpose.cost_left is not None and not line.has("--max-budget-usd"):
            flags += ["--max-budget-usd", f"{max(purpose.cost_left, 1e-4):.6g}"]
        return Invocation(line.adding(flags))

    def reports_usage(self, written: str) -> bool:
        line = CommandLine(written)
        return line.is_ours_to_read and "text" not in line.values("--output-format")

    def transcript(self) -> Transcript:
        return _Transcript()


class _Transcript(JsonTranscript):
    provider = "anthropic"  # until the result gives Claude Code's own figure

    def __init__(self) -> None:
        super().__init__()
        self._streaming: dict[str | None, dict[str, Any]] = {}  # by subagent, the reply under way
        self._resets_at: float | None = None

    def take(self, event: dict[str, Any]) -> list[Event] | None:
        match event["type"]:
            case "assistant" if event.get("error"):  # its own words, and not the model's
                text = _text_of(event["message"]["content"])
                self.failure = self._failure(text, event.get("api_error_status"), event["error"])
            case "assistant":
                self._count(event["message"])
                return self._reply(event)
            case "user":
                blocks = event["message"]["content"]
                return [
                    self.returned(b["tool_use_id"], _text_of(b.get("content")), b.get("is_error"))
                    for b in ([] if isinstance(blocks, str) else blocks)
                    if b["type"] == "tool_result"
                ]
            case "stream_event":
                self._partial(event["event"], event.get("parent_tool_use_id"))
            case "rate_limit_event":
                info = event["rate_limit_info"]
                rejected = info["status"] == "rejected" and info.get("resetsAt")
                self._resets_at = amount(info["resetsAt"]) if rejected else None
            case "system" if event.get("subtype") == "api_retry":
                return [self._retry(event)]
            case "system":
                pass
            case "result":
                self._result(event)
            case _:
                return None
        return []

    def _reply(self, event: dict[str, Any]) -> list[Event]:
        shown = []
        if of_main_agent := not event.get("parent_tool_use_id"):
            self.failure = None
        for block in event["message"]["content"]:
            if block["type"] == "tool_use":
                shown.append(self.called(block["id"], block["name"], block.get("input")))
            elif block["type"] == "text" and of_main_agent:
                shown.append(self.said(block["text"]))
        return shown

    def _partial(self, event: dict[str, Any], parent: str | None) -> None:
        if event["type"] == "message_start":
            self._streaming[parent] = event["message"]
            self._count(event["message"])
        elif event["type"] == "message_delta":
            self._count(self._streaming[parent] | {"usage": event.get("usage")})

    def _count(self, message: dict[str, Any]) -> None:
        """A reply is told of several times, and its counts only grow."""
        if message.get("usage"):
            id_ = message.get("id", len(self.requests))
            old, new = self.requests.get(id_, Tokens()), _tokens(message["usage"], _USAGE)
            new = replace(new if new.input > old.input else old, output=max(new.output, old.output))
            self.used(id_, string(message.get("model", "")), new)

    def _retry(self, event: dict[str, Any]) -> Event:
        status = event.get("error_status")
        text = f"The request failed: {event['error']}" + (f", HTTP {status}" if status else "")
        # After one refusal it may renew a login. After that it only waits, for some minutes.
        if event["error"] == "authentication_failed" and event["attempt"] > 1:
            self.failure, self.retries_in_vain = Failure("bad_key", text), True
        return Notice(text=f"{text}. Claude Code is trying again.")

    def _result(self, event: dict[str, Any]) -> None:
        text, subtype = string(event.get("result") or ""), event.get("subtype")
        said = text or " ".join(event.get("errors") or ()) or str(subtype)
        if subtype == "error_max_turns":
            self.failure = Failure("turn_limit", said)
        elif subtype == "error_max_budget_usd":
            self.failure = Failure("budget", said)
        elif event.get("is_error"):
            self.failure = self.failure or self._failure(said, event.get("api_error_status"))
        else:
            self.failure, self.message = None, text or self.message
        # Unlike `usage`, this counts subagents too.
        by_model = [_tokens(each, _MODEL_USAGE) for each in event.get("modelUsage", {}).values()]
        if by_model or event.get("usage"):
            self.tokens = total(by_model or [_tokens(event["usage"], _USAGE)])
        if event.get("total_cost_usd") is not None:
            self.cost = amount(event["total_cost_usd"])

    def _failure(self, text: str, status: object, error: object = None) -> Failure:
        statuses: dict[object, int] = {"authentication_failed": 401, "rate_limit": 429}
        failure = failure_from(text, statuses.get(error, status))
        if self._resets_at and failure.kind != "bad_key":
            return Failure("usage_limit", text, self._resets_at)
        return failure


def _tokens(usage: dict[str, Any], names: tuple[str, ...]) -> Tokens:
    fresh, output, read, written = (count(usage, name) for name in names)
    return Tokens(fresh + read + written, output, read, written)


def _text_of(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content or () if block["type"] == "text")


def _rule(command: str) -> str:
    """The flag's value is split after any bracket, even an escaped one, so wildcards stand in."""
    pattern = re.sub(r"[()\\]+", "*", command)
    return f"Bash({command}:*)" if pattern == command else f"Bash({pattern}*)".replace("**", "*")
