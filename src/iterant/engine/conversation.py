"""A history of turns that always fits the model's context."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from iterant.engine import compaction
from iterant.engine.codec import History
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.models.base import Message, ModelError, Reply, ToolSpec, estimate_prompt
from iterant.models.history import CANNOT_SEE, without_images

EMPTY_REPLIES = 3
OVERFLOWS = 4
NUDGE = "Your reply was empty. Answer now."
# Shrinking well below the limit makes it rare, and between shrinks the prefix cache hits.
SHRINK_TO = 0.6
SUMMARISE = """\
Below is the record of work on a task. Write short notes for whoever carries it on: what was \
done, the facts and values that were found, and what failed. Do not act on the record."""


@dataclass
class Conversation:
    messages: History
    pinned: int  # how many messages at the start are never dropped: the system text and the task
    context: int | None = None  # the limit, where an overflow has taught it
    scale: float = 1.0  # the server's count of prompt tokens for each one estimated

    @classmethod
    def start(cls, system: str | None, request: str) -> "Conversation":
        messages = [*([Message("system", system)] if system else []), Message("user", request)]
        return cls(messages, len(messages))

    def say(self, text: str) -> None:
        self.messages.append(Message("user", text))

    async def reply(
        self,
        run: Run,
        *,
        purpose: str = "work",
        tools: Sequence[ToolSpec] = (),
        schema: dict[str, object] | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        variation: int = 0,
        keep: str = "",
        enough: Callable[[str], bool] | None = None,
    ) -> Reply:
        """The model's next reply, which is never empty, and is added to the history.

        `keep` is what the model must still know if older turns have to be dropped.
        """
        empty = overflows = 0
        await self._limit_images(run)
        await self._fit(run, tools, keep)
        while True:
            estimate = estimate_prompt(self.messages, tools)
            try:
                reply = await run.reply(
                    purpose,
                    self.messages,
                    tools=tools,
                    schema=schema,
                    temperature=temperature,
                    max_tokens=max_tokens,
                    variation=variation + 1000 * empty,
                    enough=enough,
                )
            except ModelError as error:
                overflows += 1
                if error.kind != "overflow" or overflows > OVERFLOWS:
                    raise
                self._learn(error.context, estimate)
                if not await self._fit(run, tools, keep):
                    raise
                continue
            if not reply.tokens.estimated and estimate > 200:
                self.scale = min(max(reply.tokens.input / estimate, 0.6), 4.0)
            if reply.message.text.strip() or reply.message.tool_calls:
                self.messages.append(reply.message)
                return reply
            empty += 1
            if self.messages[-1].text != NUDGE:
                self.say(NUDGE)
            if empty % EMPTY_REPLIES == 0 and not run.escalate():
                advice = "raise --max-output-tokens" if reply.cut_off else "try another --model"
                reason = f"The model gave {EMPTY_REPLIES} empty replies in a row"
                run.stop_once(Stop("stuck", reason, advice))

    async def _limit_images(self, run: Run) -> None:
        if not any(message.images for message in self.messages):
            return
        if (await run.traits()).images:
            self.messages = compaction.with_few_images(self.messages)
        else:  # they were shown to the model that the run had before
            self.messages = [without_images(message, CANNOT_SEE) for message in self.messages]

    def _learn(self, limit: int | None, estimate: int) -> None:
        """Take in that a prompt of this estimated size was too large."""
        self.context = limit or int(estimate * self.scale * 0.9)
        self.scale = max(self.scale, self.context / estimate)

    async def _fit(self, run: Run, tools: Sequence[ToolSpec], keep: str) -> bool:
        """Shrink the history if it leaves no room for a reply. True if it changed."""
        context = self.context or (await run.traits()).context
        if context is None:
            return False
        for_reply = min(run.settings.max_output_tokens or 4096, context // 4)
        room = int((context - for_reply) / self.scale)
        if estimate_prompt(self.messages, tools) <= room:
            return False
        head, body = self.messages[: self.pinned], self.messages[self.pinned :]
        reminder = [Message("user", keep)] if keep else []
        free = room - estimate_prompt(head + reminder, tools)
        if not body or free <= 0:
            return False
        target = int(free * SHRINK_TO)
        shrunk = compaction.prune(body, target)
        old, recent = compaction.split(shrunk, target // 2)
        if old and estimate_prompt(shrunk) > target:
            notes = await self._summarise(run, compaction.split(body, target // 2)[0], free)
            shrunk = [Message("user", f"Notes on your earlier turns:\n{notes}"), *reminder, *recent]
        if estimate_prompt(shrunk) > free:
            shrunk = compaction.clip(shrunk, target)
        if shrunk == body:
            return False
        self.messages = head + shrunk
        run.notice("Older turns were shortened to fit the model's context.")
        return True

    async def _summarise(self, run: Run, old: list[Message], free: int) -> str:
        record = compaction.transcript(old, free * 3 // 4)
        messages = [Message("system", SUMMARISE), Message("user", record)]
        try:
            reply = await run.reply("summary", messages, max_tokens=max(64, min(free // 6, 1500)))
        except ModelError as error:
            if error.kind != "overflow":
                raise
            return compaction.transcript(old, free // 6)
        return compaction.middle_cut(reply.message.text, free // 5) or compaction.transcript(
            old, free // 6
        )
