"""The agent that works towards a goal: every tool at every turn, and a plan that it may leave."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from iterant import events
from iterant.checks.base import Criterion
from iterant.events import PlanTask
from iterant.models.base import Message, ModelError, Reply, ToolSpec, estimate_prompt
from iterant.outcome import Completion
from iterant.strategies.goal import completion, planning, prompts
from iterant.strategies.goal.completion import ENDINGS, CompletionCheck
from iterant.strategies.goal.state import State, latest
from iterant.strategies.ratchet import Ratchet
from iterant.wording import one_line
from iterant.workers.base import CUT_OFF
from iterant.workers.feedback import guidance, listed, paragraphs, requirements
from iterant.workers.loop_detection import Repetition
from iterant.workers.tool_loop import ToolLoop, Turn

RECORD_TOKENS = 3000  # so that a reflection costs no more late in a run than early
KEPT_INSIGHTS = 6


class GoalAgent(ToolLoop):
    """It lasts for one iteration. Neither a plan nor a reflection can fail by being unreadable."""

    def __init__(self, ratchet: Ratchet, state: State) -> None:
        run, conversation = ratchet.run, state.conversation
        super().__init__(run, ratchet.workspace.tools, conversation, state.repetition)
        self.workspace, self.board, self.state = ratchet.workspace, ratchet.board, state
        self.number = run.state.iterations + 1
        self.completion = CompletionCheck(ratchet, state)
        system = paragraphs(run.settings.system or "", self.instructions())
        opening = [Message("system", system), Message("user", self.brief())]
        conversation.messages[: conversation.pinned], conversation.pinned = opening, len(opening)
        if news := run.guidance[state.guided :]:
            conversation.say(guidance(news))
            state.guided = len(run.guidance)

    def instructions(self) -> str:
        on_files = prompts.ON_FILES if self.workspace.files else ""
        return paragraphs(prompts.WORK, on_files, self.workspace.briefing())

    def brief(self) -> str:
        return paragraphs(
            prompts.recalled(self.state.recalled),
            f"Goal: {self.run.settings.task}",
            requirements(self.shown_criteria()),
        )

    def shown_criteria(self) -> Sequence[Criterion]:
        return self.board.criteria

    def reminder(self) -> str:
        plan, insights = prompts.plan(self.state.plan), listed("Insights:", self.state.insights)
        return paragraphs(guidance(self.run.guidance), plan, insights)

    def offered(self) -> Sequence[ToolSpec]:
        tools = [spec for spec in self.tools.specs if spec.name not in ENDINGS]
        return [*tools, completion.COMPLETE, completion.GIVE_UP]

    async def plan(self, setback: str = "") -> None:
        """Make the plan, or after a setback remake the part of it that is still open."""
        plan = self.state.plan
        again = f"The agent {setback}. Plan what remains, by another way." if setback else ""
        reply = await self._consider(
            "plan",
            paragraphs(prompts.PLAN, prompts.tools(self.tools.specs)),
            paragraphs(prompts.plan(plan) if plan else "", again),
            planning.PLAN,
        )
        tasks = planning.read_plan(reply)
        if not tasks and not plan:
            tasks = [PlanTask(one_line(self.run.settings.task), "pending")]
        if self.set_plan(planning.revised(plan, remaining=tasks)):
            self.conversation.say(prompts.plan(self.state.plan))

    def set_plan(self, plan: list[PlanTask]) -> bool:
        """True if it differs from the plan in force."""
        before, self.state.plan = self.state.plan, plan
        if plan != before:
            rewritten = [task.text for task in plan] != [task.text for task in before]
            self.run.emit(events.Planned(tasks=plan, revised=bool(before) and rewritten))
        return plan != before

    async def execute(self, turn: Turn) -> list[Message]:
        """A claim is judged last, on the files as the whole turn left them."""
        results = await self.tools.use([call for call in turn.calls if call.name not in ENDINGS])
        unchecked_failure = any(result.is_error for result in results) and not self.board.criteria
        doubt, in_order = prompts.BESIDE_A_FAILURE if unchecked_failure else "", iter(results)
        return [
            await self.completion.answer(call, doubt) if call.name in ENDINGS else next(in_order)
            for call in turn.calls
        ]

    async def observe(self, turn: Turn) -> None:
        """Note what the calls teach, and measure what they did."""
        state, actions = self.state, []
        for call, result in zip(turn.calls, turn.results, strict=True):
            if call.name in ENDINGS:
                continue
            actions.append(call)
            if result.is_error:
                arguments = one_line(", ".join(map(str, call.arguments.values())), 100)
                state.note_failure(f"{call.name}({arguments}) failed: {result.text}")
            elif call.name not in state.used:
                state.used.append(call.name)
        if not turn.calls:
            await self._take_plain_reply(turn)
        elif state.accepted or not self.has_effects(actions):
            return
        elif news := await self.completion.measure_files():
            self.conversation.say(news)

    async def _take_plain_reply(self, turn: Turn) -> None:
        run, flaw = self.run, CUT_OFF if turn.cut_off else ""
        if run.settings.require_explicit_completion:
            if not self.board.criteria and not run.state.result:
                run.state.result = turn.text  # better than nothing, should the run end short
            self.conversation.say(prompts.NO_ACTION)
        elif rejection := await self.completion.judge_answer(turn.text, flaw):
            self.conversation.say(f"That answer is rejected. {rejection}")

    async def reflect(self, turn: Turn) -> None:
        """Where no explicit completion is required, a reflection can amount to a claim."""
        state, may_finish = self.state, not self.run.settings.require_explicit_completion
        reply = await self._consider(
            "reflection",
            f"{prompts.REFLECT}\n{prompts.REFLECT_RESULT}" if may_finish else prompts.REFLECT,
            paragraphs(
                prompts.plan(state.plan),
                state.progress and f"The last review: {state.progress}",
                listed("Known already:", state.insights),
            ),
            planning.reflection_shape(with_result=may_finish),
        )
        fields = planning.read_fields(reply)
        seen = self.take_reflection(fields)
        plan = planning.revised(
            state.plan,
            done=planning.numbers(fields.get("done_tasks")),
            failed=planning.numbers(fields.get("failed_tasks")),
            remaining=planning.tasks(fields.get("new_tasks")),
        )
        if news := paragraphs(
            seen.progress and f"A review of your work so far: {seen.progress}",
            listed("Insights:", seen.insights),
            listed("Challenges:", seen.challenges),
            prompts.plan(plan) if self.set_plan(plan) else "",
        ):
            self.conversation.say(news)
        if may_finish and seen.achieved == "yes" and seen.confidence is not None:
            done = [task.text for task in plan if task.state == "done"]
            result = "\n".join(planning.notes(fields.get("result")))
            claim = Completion(seen.progress, result, seen.confidence, done, seen.challenges)
            if rejection := await self.completion.judge_claim(claim):
                self.conversation.say(f"The goal is not reached yet. {rejection}")

    def take_reflection(self, fields: dict[str, Any]) -> events.Reflected:
        state, seen = self.state, planning.reflection(self.number, fields)
        self.run.emit(seen)
        state.progress = seen.progress or state.progress
        state.insights = latest(state.insights, seen.insights, KEPT_INSIGHTS)
        return seen

    def comparable(self, turn: Turn) -> Sequence[Message]:
        """Errors without their own calls' arguments: "no a.txt" and "no b.txt" are one error."""
        plain = []
        for call, result in zip(turn.calls, turn.results, strict=True):
            text = result.text
            values = {str(value) for value in call.arguments.values()} if result.is_error else set()
            for value in sorted(values, key=len, reverse=True):
                if value and value in text:
                    text = re.sub(rf"(?<![\w.]){re.escape(value)}(?!\w|\.\w)", "_" * 8, text)
            plain.append(replace(result, text=text))
        return plain

    async def warn(self, repetition: Repetition) -> None:
        run, pattern, before = self.run, repetition.pattern, completion.threshold(self.run)
        completion.lower_threshold(run, pattern)
        self.conversation.say(prompts.stuck(pattern, before, completion.threshold(run)))
        if repetition.stage == "new" and self.number < run.settings.max_iterations:
            await self.plan(setback=pattern)

    async def _consider(
        self, purpose: str, system: str, question: str, schema: dict[str, Any]
    ) -> Reply:
        """One call about the work, outside its conversation.

        Tools open a prompt, so a request without them could not share the conversation's cached
        prefix anyway, and a history of calls would tempt the model to make another.
        """
        run, conversation, room = self.run, self.conversation, RECORD_TOKENS
        brief = paragraphs(self.brief(), guidance(run.guidance))
        if context := conversation.context or (await run.traits()).context:
            rest = estimate_prompt([Message("user", system + brief + question)])
            room = min(room, max(int(context * 0.7 / conversation.scale) - rest, 0))
        for tokens in (room, room // 4):
            record = prompts.record(conversation.messages[conversation.pinned :], tokens)
            messages = [
                Message("system", paragraphs(run.settings.system or "", system)),
                Message("user", paragraphs(brief, record, question)),
            ]
            try:
                return await run.reply(
                    purpose, messages, schema=schema, variation=run.state.iterations
                )
            except ModelError as error:
                if error.kind != "overflow":
                    raise
                conversation.context = error.context or conversation.context
        return Reply(Message("assistant"))
