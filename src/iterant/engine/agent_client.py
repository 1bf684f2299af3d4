"""Getting a reply from a coding agent, through outages and usage limits, within the budgets."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from iterant import events
from iterant.agents.base import Failure
from iterant.engine.agent_call import AgentCall
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.waiting import cannot_wait, wait_out
from iterant.engine.workspace import Workspace
from iterant.outcome import StopDetail
from iterant.sandbox.process import shorten

PAUSES = (1, 3)  # seconds before each further try
_WHAT = {
    "bad_key": "The agent could not sign in",
    "usage_limit": "The agent reached a usage limit",
    "turn_limit": "The agent reached its turn limit",
    "budget": "The agent reached its budget",
    "other": "The agent command failed",
}


@dataclass(frozen=True)
class AgentReply:
    text: str
    failure: Failure | None = None  # it changed files, and then this cut it short
    stop: Stop | None = None  # no further call can be made


@dataclass(frozen=True)
class AgentClient:
    """Not journaled: for use inside a step."""

    run: Run
    workspace: Workspace
    purpose: str  # only for "work" do changed files make a failed call count
    how: Callable[[AgentCall], Awaitable[None]]  # makes one call

    async def reply(self, prompt: str) -> AgentReply:
        """Raises `Stop` where there is no reply to be had."""
        run, pauses = self.run, iter(PAUSES)
        while True:
            if stop := run.budget.used_up():
                raise stop
            before, call = await self._files(), AgentCall(run, self.purpose, prompt)
            await call.make(self.how)
            failure = call.transcript.failure
            counts = failure is None or await self._files() != before
            self._require_usage(call, worked=counts or call.active)
            stop = self._reason_to_stop(call)
            if not failure or failure.kind != "usage_limit":
                run.budget.waits.clear()
            if counts or not failure:
                return AgentReply(call.text, failure, stop)
            if stop:
                raise stop
            if failure.kind == "usage_limit":
                await wait_out(run, self.workspace.files, failure, describe(failure))
            elif (pause := next(pauses, None)) is None or call.cannot_start:
                raise _failed(failure, call)
            else:
                run.tell(events.Notice(text=f"{describe(failure)}. Trying again in {pause} s."))
                await asyncio.sleep(pause)

    async def _files(self) -> str | None:
        files = self.workspace.files
        return await files.work(files.snapshots.take) if files and self.purpose == "work" else None

    def _reason_to_stop(self, call: AgentCall) -> Stop | None:
        failure = call.transcript.failure
        if stop := call.over_budget or self.run.budget.used_up():
            return stop
        if failure and failure.kind == "bad_key":
            remedy = "Run it yourself to sign in, or correct its key; then resume the run."
            return Stop("error", f"{describe(failure)}. {remedy}")
        if failure and failure.kind == "usage_limit":
            return cannot_wait(self.run, failure, describe(failure))
        return None

    def _require_usage(self, call: AgentCall, *, worked: bool) -> None:
        """A budget cannot hold once a call has spent an unknown amount."""
        run, tokens = self.run, call.transcript.tokens
        counted = bool(tokens and tokens.input + tokens.output)
        if call.over_budget or not (worked or counted):
            return
        if run.settings.token_budget is not None and not counted:
            cause = "The agent reported no tokens for a call, so the token limit cannot hold"
        elif run.settings.max_cost is not None and call.transcript.cost is None:
            cause = "The agent reported no cost for a call, so the cost limit cannot hold"
        else:
            if run.settings.max_cost is not None and call.transcript.cost == 0:
                text = "The agent put its cost at 0. If that is wrong, the cost limit cannot hold."
                run.warn("unmetered", text)
            return
        run.warn("unmetered", f"{cause}.")
        run.budget.unmetered = Stop("error", f"{cause}. Resuming the run allows another call.")


def _failed(failure: Failure, call: AgentCall) -> Stop:
    cause = describe(failure)
    remedy = plain = "Get it working, then resume the run."
    if call.cannot_start:
        remedy = "Install it and resume the run, or resume with another --agent."
    elif failure.kind == "turn_limit":
        remedy = "Allow it more turns, in its settings or with a new --agent, and resume the run."
        plain = "Allow it more turns in its settings, and resume the run."
    return Stop("error", f"{cause}. {remedy}", detail=StopDetail(f"{cause}. {plain}"))


def describe(failure: Failure) -> str:
    said = " ".join(shorten(failure.message, 400).split())
    return _WHAT[failure.kind] + (f" ({said})" if said else "")
