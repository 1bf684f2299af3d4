"""A path's reply, after it has looked up what it needs with the run's read-only tools."""

from collections.abc import Sequence
from typing import Any

from iterant.engine import compaction
from iterant.engine.conversation import Conversation
from iterant.engine.run import Run
from iterant.engine.toolbox import Toolbox
from iterant.models.base import Message, Reply, ToolCall, ToolSpec
from iterant.strategies.explore import prompts

MOST_TURNS = 6  # with tool calls, for one path
FOUND_TOKENS = 12_000


class Lookup:
    """Paths run at once in one folder, so they get no tool that changes anything."""

    def __init__(self, run: Run, tools: Toolbox) -> None:
        self._run = run
        self._tools = tools

    @property
    def specs(self) -> list[ToolSpec]:
        return [spec for spec in self._tools.specs if self._tools.is_read_only(spec.name)]

    async def reply(
        self, purpose: str, messages: list[Message], schema: dict[str, Any] | None, variation: int
    ) -> Reply:
        """A model that calls no tool is asked once, as it is in a run that has none."""
        await self._tools.fit_model()
        run, specs = self._run, self.specs
        offer = Message("user", prompts.may_look_up(MOST_TURNS))
        reply = await run.reply(purpose, [*messages, offer], tools=specs, variation=variation)
        conversation = Conversation([*messages, offer, reply.message], len(messages) + 1)
        for left in reversed(range(MOST_TURNS)):
            if not reply.message.tool_calls:
                return reply
            conversation.messages += await self._results(reply.message.tool_calls)
            if left:
                reply = await conversation.reply(
                    run, purpose=purpose, tools=specs, variation=variation
                )
        # A request without tools must be answered, but some servers refuse one that holds calls.
        context = conversation.context or (await run.traits()).context or 2 * FOUND_TOKENS
        turns = conversation.messages[conversation.pinned :]
        found = compaction.transcript(turns, min(FOUND_TOKENS, context // 2))
        last = Message("user", prompts.looked_up(found))
        return await run.reply(purpose, [*messages, last], schema=schema, variation=variation)

    async def _results(self, calls: Sequence[ToolCall]) -> list[Message]:
        names = [spec.name for spec in self.specs]
        results = iter(await self._tools.use([call for call in calls if call.name in names]))
        refusal = f"There is no such tool here; use {', '.join(names)}."
        return [
            next(results)
            if call.name in names
            else Message("tool", refusal, call_id=call.id, is_error=True)
            for call in calls
        ]
