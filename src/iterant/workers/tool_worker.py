"""Work that a model does with tools, until it replies without a call."""

import re
from collections.abc import Sequence

from iterant.engine.conversation import Conversation
from iterant.wording import one_line
from iterant.workers import code_blocks, prompts, statements, text, whole_file
from iterant.workers.base import CUT_OFF, Brief, Worker, WorkResult
from iterant.workers.feedback import listed, paragraphs
from iterant.workers.handover import Handover
from iterant.workers.tool_loop import ANSWER_NOW, ToolLoop, Turn

MOST_TURNS = 25  # in one attempt
LONGEST_SHOWN = 12_000  # characters of a file; asking for more back is slow, and often cut off
RECALLED_CALLS = 20
ON_FILES = """\
You do a task in a folder, using tools. Read a file before you change it, and change no more than \
the task needs. Fix the cause of a failure, never the test. \
When you have finished, reply without a tool call; the checks then run. If the task asks for an \
answer, that reply is the answer alone."""
WITHOUT_FILES = f"Use the tools where they help. {text.SYSTEM}"
HAND_OVER = (
    "This is your last turn in this attempt, so call no tool. If work remains, start your reply "
    'with "HANDOVER:" and say in under 250 words what is done, what you found (with paths and '
    "lines) and what comes next: another attempt starts afresh with only that and the files."
)
_HANDOVER = re.compile(r"^\W*HANDOVER\b", re.MULTILINE)


class ToolWorker(Worker):
    async def attempt(self, brief: Brief) -> WorkResult:
        run, fallback = self.run, whole_file.WholeFile(self.run, self.workspace)
        idle = brief.edits_files and brief.last is not None and not brief.last.changed
        # A model that has changed nothing, and has never called a tool, may not be able to.
        target = await fallback.choose(brief) if idle and not run.state.calls_tools else None
        shown = target if target and len(target.text or "") <= LONGEST_SHOWN else None
        conversation = await self._opening(brief, shown)
        loop = ToolLoop(run, self.workspace.tools, conversation, temperature=brief.temperature)
        turns, cause = await self._take_turns(loop, brief)
        last, acted = turns[-1], any(loop.has_effects(turn.calls) for turn in turns)
        run.state.calls_tools |= bool(turns[0].calls)
        only_wrote_code = "```" in last.text and not (acted or cause or last.cut_off)
        asks = brief.hands_over and statements.question(last.text)
        applies = brief.edits_files and only_wrote_code and not asks
        if applies and (target := target or await fallback.choose(brief)):
            meant = shown or (idle and code_blocks.is_whole(target.text or "", last.text))
            new = code_blocks.new_content(target.path, target.text, last.text, shown=bool(meant))
            await fallback.write(target.path, new)
        flaw = CUT_OFF if last.cut_off and not brief.edits_files else ""
        stopped = acted and (last.calls or last.cut_off)
        warning = self.cut_short(brief, "The model was stopped while at work") if stopped else ""
        if cause:
            run.notice(f"This attempt ends, as the model {cause}.")
        handover = _handover(turns, cause) if cause and brief.hands_over else None
        return WorkResult(last.text, flaw, cut_short=warning, handover=handover)

    async def _opening(self, brief: Brief, shown: whole_file.Target | None) -> Conversation:
        settings = self.run.settings
        allowance = (
            f"This is attempt {brief.number} of at most "
            f"{max(settings.max_iterations, brief.number)}. It has {MOST_TURNS} turns, and a turn "
            "can hold several calls."
        )
        request = paragraphs(
            await self.workspace.overview(),
            prompts.assignment(self.workspace, brief),
            shown.show() if shown else "",
            brief.situation(with_answer=not brief.edits_files and brief.move == "repair"),
            f"Use the tools, or else: {shown.instruction()}" if shown else "",
            "" if (await self.run.profile()).terse else allowance,
        )
        built_in = ON_FILES if self.workspace.files else WITHOUT_FILES
        return Conversation.start(paragraphs(settings.system or "", built_in), request)

    async def _take_turns(self, loop: ToolLoop, brief: Brief) -> tuple[list[Turn], str]:
        """The turns, and what the model did that ended them before it had finished, if anything."""
        turns: list[Turn] = []
        for left in range(MOST_TURNS, 0, -1):
            if turns:
                await loop.count_down(left, HAND_OVER if brief.hands_over else ANSWER_NOW)
            turns.append(turn := await loop.turn())
            if not turn.calls and not (left == 1 and _HANDOVER.search(turn.text)):
                return turns, ""
            if turn.calls and (pattern := await loop.stuck_on(turn)):
                return turns, pattern
        return turns, f"used all {MOST_TURNS} turns"


def _handover(turns: Sequence[Turn], cause: str) -> Handover:
    """The model's own notes, or else its last words and steps."""
    if _HANDOVER.search(turns[-1].text):
        return Handover(turns[-1].text, unfinished=True)
    said = next((turn.text for turn in reversed(turns) if turn.text.strip()), "")
    calls = dict.fromkeys(
        f"{call.name}({one_line(', '.join(map(str, call.arguments.values())), 70)})"
        for turn in turns
        for call in turn.calls
    )
    steps = listed(f"It {cause}. Its last calls:", list(calls)[-RECALLED_CALLS:])
    words = said and f"Its last words: {one_line(said, 500)}"
    return Handover(paragraphs(steps, words), unfinished=False)
