"""An `--agent` command doing the work in place of a model."""

from dataclasses import dataclass, replace
from functools import partial

from iterant import events
from iterant.agents.base import Failure, Purpose
from iterant.checks.criteria import is_holdout
from iterant.engine import codec
from iterant.engine.agent_call import AgentCall
from iterant.engine.agent_client import AgentClient, describe
from iterant.engine.state import Stop
from iterant.engine.waiting import wait_out
from iterant.outcome import Status, StopDetail
from iterant.workers.base import Brief, Worker, WorkResult
from iterant.workers.prompts import agent_prompt
from iterant.workspace import git

MOST_CONTINUATIONS = 3  # of one attempt, after usage limits
INTERRUPTED = (
    "\n\nNote: an earlier try at this attempt was interrupted and its outcome is unknown. "
    "Look at the state of the files before you change them."
)


@dataclass(frozen=True)
class _Ending:
    """What the step's text does not say. It is stored beside the step."""

    failure: Failure | None = None
    stop: tuple[Status, str, StopDetail | None] | None = None


class CommandWorker(Worker):
    """A call that fails is an attempt if it changed files, and otherwise an outage."""

    async def attempt(self, brief: Brief) -> WorkResult:
        return await self._work(brief, agent_prompt(self.run, self.workspace, brief))

    async def call(self, brief: Brief, call: AgentCall) -> None:
        """Make one call. A subclass that reaches its agent another way replaces only this."""
        await call.run_command(
            self.run.settings.agent or "",
            self.workspace.root,
            self.purpose(brief),
            self.variables(brief),
        )

    def variables(self, brief: Brief) -> dict[str, str]:
        draft = {"ITERANT_DRAFT": str(brief.draft + 1)} if brief.drafts > 1 else {}
        return {"ITERANT_ITERATION": str(brief.number), **draft}

    def purpose(self, brief: Brief) -> Purpose:
        shown = (c for c in brief.board.criteria if c.kind == "command" and not is_holdout(c))
        commands = [criterion.spec["command"] for criterion in shown]
        if (benchmark := self.run.settings.benchmark) and benchmark.command:
            commands.append(benchmark.command)
        return Purpose(checks=[c for c in commands if c not in self.run.settings.sandbox_only])

    async def _work(
        self, brief: Brief, prompt: str, continued: int = 0, wait_for: Failure | None = None
    ) -> WorkResult:
        run, key = self.run, self.run.journal.next_key("ending")
        ending, fresh = _Ending(), False

        async def step() -> str:
            nonlocal ending, fresh
            if wait_for:
                await wait_out(run, self.workspace.files, wait_for, describe(wait_for))
            client = AgentClient(run, self.workspace, "work", partial(self.call, brief))
            untouched = self._begin() and not continued
            head = git.head(self.workspace.root)
            try:
                reply = await client.reply(prompt if untouched else prompt + INTERRUPTED)
            finally:
                if brief.drafts == 1:  # a draft's repository goes with its copy
                    self._report_commits(head)
            await self.workspace.persist()
            stop = (reply.stop.status, reply.stop.reason, reply.stop.detail) if reply.stop else None
            ending, fresh = _Ending(reply.failure, stop), True
            if ending != _Ending():
                run.journal.add("step", codec.dump(ending), key)
            return reply.text

        text = await run.once("agent", str, step, about=run.settings.worker)
        if not fresh and run.journal.has(key):
            ending = codec.load(_Ending, run.journal.recall(key))
        run.emit(events.Replied(purpose="work", text=text, usage=run.budget.usage))
        result, failure = WorkResult(text), ending.failure
        if ending.stop:
            status, reason, detail = ending.stop
            result = replace(result, stop=Stop(status, reason, detail=detail))
        if failure is None:
            return result
        sentence = f"{describe(failure)}. It had changed files, so they were checked."
        run.state.decisions.append(run.journal.redacted(f"#{brief.number}: {sentence}"))
        run.notice(run.journal.redacted(sentence))
        if not brief.edits_files:
            result = replace(result, flaw="the agent did not finish its reply")
        if failure.kind == "usage_limit" and not ending.stop and continued < MOST_CONTINUATIONS:
            # A resumed run asks at once: the user may have lifted the limit.
            go_on = partial(self._work, brief, prompt, continued + 1, failure if fresh else None)
            return replace(result, go_on=go_on)
        return replace(result, cut_short=self.cut_short(brief, describe(failure)))

    def _begin(self) -> bool:
        run, settings = self.run, self.run.settings
        if run.begin():
            return True
        if run.budget.lost_a_call and (settings.max_cost or settings.token_budget):
            text = "What an interrupted call spent after its last report is not in the budget."
            run.warn("unmetered", text)
        return False

    def _report_commits(self, head: str | None) -> None:
        if (now := git.head(self.workspace.root)) != head:
            moved = f"from {(head or 'nothing')[:8]} to {(now or 'nothing')[:8]}"
            sentence = f"The agent moved HEAD {moved}; iterant leaves its commits alone."
            self.run.state.decisions.append(sentence)
            self.run.tell(events.Notice(text=sentence))
