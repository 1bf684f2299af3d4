"""The reactive agent: one request, with tools if it needs them."""

from dataclasses import dataclass, field

from iterant.checks.criteria import reply_schema
from iterant.engine.conversation import Conversation
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.workspace import Workspace
from iterant.strategies.loop import Iteration, Loop, LoopState
from iterant.workers import feedback
from iterant.workers.base import CUT_OFF
from iterant.workers.loop_detection import LoopDetector
from iterant.workers.tool_loop import ToolLoop, Turn

CUT_OFF_REPLIES = 3


@dataclass
class State(LoopState):
    conversation: Conversation | None = None
    repetition: LoopDetector = field(default_factory=LoopDetector)
    guided: int = 0  # how much of the user's guidance the conversation holds
    cut_off: int = 0  # replies in a row


async def ask(run: Run, workspace: Workspace) -> None:
    await AskLoop(run, workspace, run.restore(State) or State()).drive()


class AskLoop(Loop[State]):
    async def set_up(self) -> None:
        settings, state, tools = self.run.settings, self.state, self.workspace.tools
        request = feedback.paragraphs(settings.task, feedback.requirements(self.board.criteria))
        state.conversation = state.conversation or Conversation.start(settings.system, request)
        schema = None if tools.specs else reply_schema(self.board.criteria)
        self.agent = ToolLoop(self.run, tools, state.conversation, state.repetition, schema)

    async def step(self, number: int) -> Iteration:
        state = self.state
        if news := self.run.guidance[state.guided :]:
            self.agent.conversation.say(feedback.guidance(news))
            state.guided = len(self.run.guidance)
        if number > 1 and self.agent.offered():
            await self.agent.count_down(self.limit - number + 1)
        turn = await self.agent.turn()
        gained = not turn.calls and await self._take_answer(turn)
        state.cut_off = state.cut_off + 1 if turn.cut_off else 0
        if state.cut_off >= CUT_OFF_REPLIES:
            state.cut_off = 0
            reason = f"{CUT_OFF_REPLIES} replies in a row were cut off"
            return Iteration(Stop("stuck", reason, "raise --max-output-tokens"))
        if pattern := await self.agent.stuck_on(turn, gained=gained):
            return Iteration(Stop("stuck", f"The model {pattern}", "give guidance with --answer"))
        return Iteration()

    async def on_limit(self) -> None:
        raise Stop("max_iterations", f"There was no answer in {self.limit} turns", "raise --max")

    async def _take_answer(self, turn: Turn) -> bool:
        """True if it is the best answer yet."""
        board = self.board
        attempt = await self.ratchet.evaluate(turn.text, CUT_OFF if turn.cut_off else "")
        better = board.better(attempt, board.best)
        kept = await self.ratchet.keep(attempt, revises=True)
        if not board.finished:
            undone = attempt.changed and not kept
            self.agent.conversation.say(
                feedback.paragraphs(
                    "That is not done yet:\n"
                    + feedback.what_failed(attempt, board.failures(attempt)),
                    "Your changes made it worse and were undone." if undone else "",
                    "Put it right, then give the whole answer again.",
                )
            )
        return better and kept
