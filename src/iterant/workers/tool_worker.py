"""Work that a model does with tools, until it replies without a call."""

from iterant.engine.conversation import Conversation
from iterant.workers import prompts, statements, text, whole_file
from iterant.workers.base import CUT_OFF, Brief, Worker, WorkResult
from iterant.workers.feedback import paragraphs
from iterant.workers.tool_loop import ToolLoop

MOST_TURNS = 25  # in one attempt
ON_FILES = """\
You do a task in a folder, using tools. Read a file before you change it, and change no more than \
the task needs. Fix the cause of a failure, never the test. \
When you have finished, reply without a tool call; the checks then run. If the task asks for an \
answer, that reply is the answer alone."""
WITHOUT_FILES = f"Use the tools where they help. {text.SYSTEM}"


class ToolWorker(Worker):
    async def attempt(self, brief: Brief) -> WorkResult:
        # A model that has just failed to change anything may not be able to call tools at all.
        fallback = whole_file.WholeFileWorker(self.run, self.workspace)
        idle = brief.edits_files and brief.last is not None and not brief.last.changed
        shown = await fallback.choose(brief) if idle else None
        request = paragraphs(
            await self.workspace.overview(),
            prompts.assignment(self.workspace, brief),
            shown.show() if shown else "",
            brief.situation(with_answer=not brief.edits_files and brief.move == "repair"),
            f"Use the tools, or else: {shown.instruction()}" if shown else "",
        )
        built_in = ON_FILES if self.workspace.files else WITHOUT_FILES
        system = paragraphs(self.run.settings.system or "", built_in)
        conversation = Conversation.start(system, request)
        loop = ToolLoop(self.run, self.workspace.tools, conversation, temperature=brief.temperature)
        acted = False
        for _ in range(MOST_TURNS):
            turn = await loop.turn()
            acted = acted or loop.has_effects(turn.calls)
            if not turn.calls or await loop.stuck_on(turn):
                break
        only_wrote_code = brief.edits_files and not (acted or turn.cut_off) and "```" in turn.text
        asks = brief.hands_over and statements.question(turn.text)
        if only_wrote_code and not asks and (target := shown or await fallback.choose(brief)):
            await fallback.apply(target, turn.text, shown=shown is not None)
        flaw = CUT_OFF if turn.cut_off and not brief.edits_files else ""
        stopped = acted and (turn.calls or turn.cut_off)
        warning = self.cut_short(brief, "The model was stopped while at work") if stopped else ""
        return WorkResult(turn.text, flaw, cut_short=warning)
