"""One call of a coding agent: its output is shown as it comes, and its usage is charged."""

import asyncio
import json
import uuid
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from iterant import events, keys
from iterant.agents import agent_for
from iterant.agents.base import Failure, Purpose, Transcript
from iterant.engine import codec
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.models.base import Message, Tokens
from iterant.sandbox import Completed, run_agent
from iterant.sandbox.copies import origin_of
from iterant.sandbox.process import shorten
from iterant.store.blobs import map_strings

CANNOT_START = (126, 127)  # the shell's codes for a program that is missing or cannot be run
GRACE_SECONDS = 1.0  # past a budget, to make the edit or give the answer that is already paid for
MOST_STORED_EVENTS = 1000  # of one call
MOST_ARGUMENTS = 12
LONGEST_TEXT = 2000  # of a tool's result, or of one argument


class AgentCall:
    """Whoever makes the call fills in `transcript`, and calls `report` after each change to it."""

    def __init__(self, run: Run, purpose: str, prompt: str) -> None:
        self.prompt = prompt
        self.transcript = Transcript()
        self.output = ""  # stands for the final message where there is none
        self.cannot_start = False  # so that trying again is no use
        self.over_budget: Stop | None = None
        self.active = False  # it was seen at work
        self._run = run
        self._purpose = purpose
        self._stored = 0
        self._noted: dict[str, Any] = {}
        self._deadline = asyncio.timeout(None)
        self._record = {
            "id": uuid.uuid4().hex,
            "purpose": purpose,
            "model": "agent",
            "prompt": run.journal.refer([Message("user", prompt)]),
        }

    @property
    def text(self) -> str:
        message = self.transcript.message
        text: str = self._run.journal.redacted(self.output if message is None else message)
        return text

    async def make(self, how: Callable[["AgentCall"], Awaitable[None]]) -> None:
        """However it ends, what it used is charged. `how` is cancelled if it is no use."""
        run = self._run
        run.tell(events.Working(activity=self._purpose))
        try:
            async with self._deadline:
                await how(self)
        except TimeoutError:
            if not self._deadline.expired():
                raise
            self.transcript.close(None, "")
            if not self.transcript.retries_in_vain:
                self.transcript.failure = Failure("budget", "")
        except asyncio.CancelledError:
            self.transcript.close(None, "")  # its log may hold requests that it never printed
            raise
        finally:
            run.budget.untrack(self)
            if usage := self._usage():
                run.budget.charge(self.transcript.tokens or Tokens(), self.transcript.cost)
            reply = run.journal.refer([Message("assistant", self.text)])
            run.journal.add("call", self._record | usage | {"reply": reply})

    def report(self, *shown: events.Event) -> None:
        """Show what the agent has just done, and hold what it has used to the budgets."""
        for event in shown:
            self._show(event)
        if self.transcript.retries_in_vain:
            self._cancel_in(0)
        run, usage = self._run, self._usage()
        if not usage or usage == self._noted:
            return
        # Should iterant die during the call, this is all that is known of its cost.
        run.journal.add("usage", self._record | usage)
        run.journal.flush_soon()
        grew = usage["tokens"] != self._noted.get("tokens")
        self._noted, tokens = usage, self.transcript.tokens or Tokens()
        run.budget.track(self, tokens.input + tokens.output, self.transcript.cost or 0.0)
        try:
            run.budget.enforce()
        except Stop as stop:
            if not self.over_budget:
                self._cancel_in(GRACE_SECONDS)
            elif grew:
                self._cancel_in(0)
            self.over_budget = stop

    async def run_command(
        self, written: str, folder: Path, purpose: Purpose, env: Mapping[str, str] = {}
    ) -> None:
        """Make the call by running `written`, which may name an agent that iterant knows."""
        run, command, agent = self._run, written, agent_for(written)
        if agent:
            purpose = replace(purpose, cost_left=run.budget.cost_share)
            invocation = agent.invocation(written, purpose)
            command, env = invocation.command, {**invocation.env, **env}
            self.transcript = agent.transcript()
            run.tell(events.Notice(text=run.journal.redacted(f"Running: {command}")))
            run.tell(events.Working(activity=self._purpose))  # a line of output ends the spinner
        done = await run_agent(
            command,
            folder,
            stdin=self.prompt,
            env=env,
            timeout=run.settings.timeout,
            on_output=None if agent else lambda text: self._show(events.TextStreamed(text=text)),
            on_line=self._read if agent else None,
            secrets=run.dependencies.secrets,
            origin=origin_of(folder, run.store.folder),
        )
        self.transcript.close(done.exit_code, done.errors)
        self.output = done.output
        self.cannot_start = done.exit_code in CANNOT_START
        if done.exit_code != 0 and not self.transcript.failure:
            self.transcript.failure = Failure("other", describe_exit(done, run.settings.timeout))

    def _cancel_in(self, seconds: float) -> None:
        if not self._deadline.expired():
            self._deadline.reschedule(asyncio.get_running_loop().time() + seconds)

    def _read(self, line: str) -> None:
        self.report(*self.transcript.read(masked(line, self._run.dependencies.secrets)))

    def _show(self, event: events.Event) -> None:
        run = self._run
        if isinstance(event, events.TextStreamed) and self._purpose != "work":
            return
        if not event.stored:
            run.tell(event)
            return
        self.active |= isinstance(event, events.ToolCalled)
        self._stored += 1
        if self._stored == MOST_STORED_EVENTS + 1:
            run.tell(events.Notice(text="The rest of this call's activity is not stored."))
        (run.tell if self._stored <= MOST_STORED_EVENTS else run.deliver)(_shortened(event))
        if isinstance(event, events.ToolReturned):
            run.tell(events.Working(activity=self._purpose))

    def _usage(self) -> dict[str, Any]:
        """As the journal holds it. Empty if nothing was used, so that a refusal has no price."""
        tokens, cost = self.transcript.tokens or Tokens(), self.transcript.cost
        if not (tokens.input or tokens.output or cost):
            return {}
        return {"tokens": {"input": 0, "output": 0} | codec.dump(tokens, brief=True), "cost": cost}


def masked(line: str, secrets: tuple[str, ...]) -> str:
    """In JSON a key may be escaped, or look like a number, so only its strings are masked."""

    def clean(text: str) -> str:
        return keys.redact(text, secrets).encode(errors="replace").decode()

    try:
        data = json.loads(line)
        cleaned = map_strings(data, clean)
    except (ValueError, RecursionError):
        return clean(line)
    return line if cleaned == data else json.dumps(cleaned)


def _shortened(event: events.Event) -> events.Event:
    def short(value: Any) -> Any:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return value if len(text) <= LONGEST_TEXT else shorten(text, LONGEST_TEXT)

    if isinstance(event, events.ToolCalled):
        first = list(event.arguments.items())[:MOST_ARGUMENTS]
        return replace(event, arguments={short(name): short(value) for name, value in first})
    if isinstance(event, events.ToolReturned | events.Notice):
        return replace(event, text=short(event.text))
    return event


def describe_exit(done: Completed, timeout: float) -> str:
    if done.timed_out:
        return f"still running after {timeout:g} s, which is the time limit"
    said = (done.errors.strip() or done.output.strip()).splitlines()[-1:]
    return f"exited with {done.exit_code}" + (f": {said[0][:200]}" if said else "")
