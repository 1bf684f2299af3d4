"""An `--agent` command doing the work in place of a model."""

import asyncio
from functools import partial

from iterant import events
from iterant.engine.state import Stop
from iterant.models.base import Message
from iterant.sandbox import Completed, run_agent
from iterant.workers.base import Brief, Worker, WorkResult
from iterant.workers.prompts import agent_prompt
from iterant.workspace import git

PAUSES = (1, 3)  # seconds before each further try
CANNOT_START = (126, 127)  # the shell's codes for a program that is missing or cannot be run
INTERRUPTED = (
    "\n\nNote: an earlier try at this attempt was interrupted and its outcome is unknown. "
    "Look at the state of the files before you change them."
)


class CommandWorker(Worker):
    """The prompt goes to its standard input. A failure or a hang is an outage, not an attempt."""

    async def attempt(self, brief: Brief) -> WorkResult:
        run = self.run
        prompt = agent_prompt(run, self.workspace, brief)
        call = partial(self._call, prompt, brief.number)
        text = await run.once("agent", str, call, about=run.settings.worker)
        run.emit(events.Replied(purpose="work", text=text, usage=run.budget.usage))
        return WorkResult(text)

    async def _call(self, prompt: str, iteration: int) -> str:
        run, root = self.run, self.workspace.root
        stdin = prompt if run.begin() else prompt + INTERRUPTED
        head = git.head(root)
        try:
            text = await self._retrying(stdin, iteration)
        finally:
            if (now := git.head(root)) != head:
                moved = f"from {(head or 'nothing')[:8]} to {(now or 'nothing')[:8]}"
                sentence = f"The agent moved HEAD {moved}; iterant leaves its commits alone."
                run.state.decisions.append(sentence)
                run.tell(events.Notice(text=sentence))
        prompts = run.journal.refer([Message("user", stdin)])
        replies = run.journal.refer([Message("assistant", text)])
        run.journal.add(
            "call", {"purpose": "work", "model": "agent", "prompt": prompts, "reply": replies}
        )
        return text

    async def _retrying(self, stdin: str, iteration: int) -> str:
        run, pauses = self.run, iter(PAUSES)
        while True:
            run.tell(events.Working(activity="work"))
            done = await run_agent(
                run.settings.agent or "",
                self.workspace.root,
                stdin=stdin,
                env={"ITERANT_ITERATION": str(iteration)},
                timeout=run.settings.timeout,
                on_output=lambda text: run.tell(events.TextStreamed(text=text)),
                secrets=run.dependencies.secrets,
            )
            if done.exit_code == 0:
                return done.output
            failure = _describe(done, run.settings.timeout)
            pause = next(pauses, None)
            if pause is None or done.exit_code in CANNOT_START:
                raise Stop("error", f"{failure} Get it working, then resume the run.")
            run.tell(events.Notice(text=f"{failure} Trying again in {pause} s."))
            await asyncio.sleep(pause)


def _describe(done: Completed, timeout: float) -> str:
    if done.timed_out:
        return f"The agent command was still running after {timeout:g} s (see --timeout)."
    said = (done.errors.strip() or done.output.strip()).splitlines()[-1:]
    detail = f" ({said[0][:200]})" if said else ""
    return f"The agent command exited with {done.exit_code}{detail}."
