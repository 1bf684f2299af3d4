"""The goal loop: decompose, execute, observe, reflect, decide; until a completion is accepted."""

from iterant.engine import memory
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.outcome import StopDetail
from iterant.strategies.goal import planning, prompts
from iterant.strategies.goal.agent import GoalAgent
from iterant.strategies.goal.completion import threshold
from iterant.strategies.goal.state import State
from iterant.strategies.loop import Iteration, Loop
from iterant.wording import one_line
from iterant.workers import handover
from iterant.workers.loop_detection import Repetition
from iterant.workers.tool_loop import Turn


async def goal(run: Run, workspace: Workspace) -> None:
    state = run.restore(State) or State()
    run.state.threshold = threshold(run)
    try:
        await GoalLoop(run, workspace, state).drive()
    finally:  # a run that is cut short has often learnt the most
        memory.remember(run, state.lessons(run), state.tools)


class GoalLoop(Loop[State]):
    expects_changes = True
    _stuck_on = ""

    def finished(self) -> bool:
        return self.state.finished

    def on_new_start(self) -> None:
        self.state.accepted = self.state.finished

    async def set_up(self) -> None:
        run, state = self.run, self.state
        self.limit = state.limit(run)
        tools = [spec.name for spec in self.workspace.tools.specs]
        added = state.change_tools(tools)
        if not state.plan:
            state.recalled = await memory.recall(run, tools)
            await (await self._agent()).plan()
            run.checkpoint(state)
        elif added:
            state.conversation.say(prompts.new_tools(added))

    async def step(self, number: int) -> Iteration:
        run, state, agent = self.run, self.state, await self._agent()
        turn = await agent.turn()
        await agent.observe(turn)
        gave_up, question = agent.completion.gave_up, agent.question
        ends = state.accepted or gave_up or question
        if number % run.settings.reflection_interval == 0 and not ends:
            await agent.reflect(turn)
        run.state.log.append(_log_line(number, turn, accepted=state.accepted, asked=bool(question)))
        if state.accepted:
            still_open = [n for n, task in enumerate(state.plan, 1) if task.state != "failed"]
            agent.set_plan(planning.revised(state.plan, done=still_open))
            if question:
                run.warn("blocked", f"The agent finished, but said: {one_line(question, 400)}")
        elif question:
            asked = handover.Question(number, question, len(run.guidance))
            state.questions = [*state.questions, asked][-handover.REMEMBERED :]
            detail = StopDetail(question, from_worker=True)
            return Iteration(Stop("needs_input", question, detail=detail))
        elif gave_up:
            state.note_failure(f"The agent gave up: {gave_up}")
            return Iteration(Stop("gave_up", f"The agent gave up: {gave_up}"))
        elif pattern := await agent.stuck_on(turn, gained=agent.completion.gained):
            self._stuck_on = pattern
            tools = ", ".join(dict.fromkeys(call.name for call in turn.calls))
            state.note_failure(f"The agent got stuck: it {pattern} ({tools or 'no tool'}).")
            return Iteration(Stop("stuck", f"The agent {pattern}", "give guidance with --answer"))
        return Iteration()

    async def on_escalation(self) -> None:
        agent = await self._agent()
        agent.number -= 1  # it is still the iteration that got stuck
        await agent.warn(Repetition(self._stuck_on, "new"))

    async def _agent(self) -> GoalAgent:
        """A new one each time: a resume or an escalation can change what it is, and is told."""
        agent = (await self.run.profile()).adapt(GoalAgent)(self.ratchet, self.state)
        await agent.open()
        return agent


def _log_line(number: int, turn: Turn, *, accepted: bool, asked: bool) -> str:
    calls = [
        call.name + " (failed)" * result.is_error
        for call, result in zip(turn.calls, turn.results, strict=True)
    ]
    ending = " → completion accepted" if accepted else " → asked the user" * asked
    return f"#{number}: {', '.join(calls) or 'no tool call'}{ending}"
