"""The one tool loop: ask the model, run its calls, give it the results, and notice circles.

`ask` and `goal` take one turn of it in each iteration. An attempt of `iterate` takes many.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from iterant.engine.conversation import Conversation
from iterant.engine.run import Run
from iterant.engine.toolbox import Toolbox
from iterant.models.base import Message, ToolCall, ToolSpec
from iterant.workers.loop_detection import LoopDetector, Repetition

FEW_TURNS = 5
ANSWER_NOW = "This is your last turn, so call no tool: answer with what you have."


@dataclass
class Turn:
    text: str
    cut_off: bool
    calls: tuple[ToolCall, ...]
    results: list[Message] = field(default_factory=list)  # one for each call


@dataclass
class ToolLoop:
    run: Run
    tools: Toolbox
    conversation: Conversation
    detector: LoopDetector = field(default_factory=LoopDetector)
    schema: dict[str, Any] | None = None  # of the model's text
    temperature: float | None = None

    async def turn(self) -> Turn:
        turn = await self.request()
        turn.results = await self.execute(turn)
        await self.record(turn)
        return turn

    async def request(self) -> Turn:
        await self.tools.fit_model()
        reply = await self.conversation.reply(
            self.run,
            tools=self.offered(),
            schema=self.schema,
            temperature=self.temperature,
            variation=self.run.state.iterations,
            keep=self.reminder(),
        )
        return Turn(reply.message.text, reply.cut_off, reply.message.tool_calls)

    async def count_down(self, left: int, last: str = ANSWER_NOW) -> None:
        """Before a turn. It speaks seldom, as some providers drop reasoning at a user's message."""
        if left in (1, FEW_TURNS) and not (await self.run.profile()).terse:
            self.conversation.say(last if left == 1 else f"You have {left} turns left.")

    def offered(self) -> Sequence[ToolSpec]:
        return self.tools.specs

    def reminder(self) -> str:
        """What must outlive the turns that are dropped to fit the context."""
        return ""

    async def execute(self, turn: Turn) -> list[Message]:
        return await self.tools.use(turn.calls)

    async def record(self, turn: Turn) -> None:
        self.conversation.messages += turn.results

    async def stuck_on(self, turn: Turn, *, gained: bool = False) -> str | None:
        """The circle that the model is still in after a warning. Work that gains is no circle."""
        if gained:
            self.detector.reset()
        elif repetition := self.detector.observe(turn.calls, self.comparable(turn)):
            if repetition.stage == "stuck":
                return repetition.pattern
            await self.warn(repetition)
        return None

    def comparable(self, turn: Turn) -> Sequence[Message]:
        """The results, in the form in which they are compared with earlier ones."""
        return turn.results

    async def warn(self, repetition: Repetition) -> None:
        if repetition.stage == "new":
            self.conversation.say(f"You {repetition.pattern}. Do something different, or finish.")

    def has_effects(self, calls: Sequence[ToolCall]) -> bool:
        return not all(self.tools.is_read_only(call.name) for call in calls)
