"""The agent that works towards a goal: every tool at every turn, and a plan that it may leave."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from iterant import events
from iterant.checks.base import Criterion
from iterant.engine.compaction import middle_cut
from iterant.engine.objective import Attempt
from iterant.events import PlanTask
from iterant.models.base import Message, ModelError, Reply, ToolSpec, estimate_prompt
from iterant.outcome import Completion
from iterant.strategies.goal import completion, planning, prompts, record
from iterant.strategies.goal.completion import ENDINGS, CompletionCheck
from iterant.strategies.goal.state import State, latest
from iterant.strategies.ratchet import Ratchet
from iterant.wording import one_line
from iterant.workers import handover, statements
from iterant.workers.base import CUT_OFF
from iterant.workers.feedback import guidance, listed, paragraphs, requirements
from iterant.workers.loop_detection import Repetition
from iterant.workers.tool_loop import ToolLoop, Turn

RECORD_TOKENS = 3000  # so that a reflection costs no more late in a run than early
GLANCE_TOKENS = 400  # the same, where nothing is new
START_TOKENS = 1000  # of the failures at the start, which are never dropped
KEPT_INSIGHTS = 6


class GoalAgent(ToolLoop):
    """It lasts for one iteration. Neither a plan nor a reflection can fail by being unreadable."""

    def __init__(self, ratchet: Ratchet, state: State) -> None:
        run, conversation = ratchet.run, state.conversation
        super().__init__(run, ratchet.workspace.tools, conversation, state.repetition)
        self.workspace, self.board, self.state = ratchet.workspace, ratchet.board, state
        self.number = run.state.iterations + 1
        self.completion = CompletionCheck(ratchet, state)
        self.question: str | None = None  # that this iteration has for the user

    async def open(self) -> None:
        """Bring the conversation's start, and the user's guidance in it, up to date."""
        run, state, conversation = self.run, self.state, self.conversation
        system = paragraphs(run.settings.system or "", self.instructions())
        opening = [Message("system", system), Message("user", await self.briefing())]
        conversation.messages[: conversation.pinned], conversation.pinned = opening, len(opening)
        if news := run.guidance[state.guided :]:
            conversation.say(guidance(news))
            state.guided = len(run.guidance)

    def instructions(self) -> str:
        on_files = prompts.ON_FILES if self.workspace.files else ""
        checked = prompts.CHECKED if self.board.on_files else ""
        return paragraphs(prompts.WORK, f"{on_files} {checked}".strip(), self.workspace.briefing())

    async def briefing(self) -> str:
        """What the plan and the work start from."""
        overview, recalled = await self.workspace.overview(), prompts.recalled(self.state.recalled)
        return paragraphs(overview, recalled, self.brief(), self.failing_at_start())

    def failing_at_start(self) -> str:
        failing = self.completion.findings(self.board.baseline, detailed=True)
        return failing and f"Before the work, these fail:\n{middle_cut(failing, START_TOKENS)}"

    def brief(self) -> str:
        return paragraphs(f"Goal: {self.run.settings.task}", requirements(self.shown_criteria()))

    def shown_criteria(self) -> Sequence[Criterion]:
        return self.board.criteria

    def reminder(self) -> str:
        plan, insights = prompts.plan(self.state.plan), listed("Insights:", self.state.insights)
        return paragraphs(self._dialogue(), plan, insights)

    def _dialogue(self) -> str:
        return handover.dialogue(self.state.questions, self.run.guidance)

    async def request(self) -> Turn:
        last = self.state.questions[-1] if self.state.questions else None
        if last and (last.attempt, last.guided) == (self.number - 1, len(self.run.guidance)):
            self.conversation.say(handover.NO_ANSWER)
        self.conversation.say(prompts.iterations_left(self.number, self.state.limit(self.run)))
        return await super().request()

    def offered(self) -> Sequence[ToolSpec]:
        tools = [spec for spec in self.tools.specs if spec.name not in ENDINGS]
        return [*tools, completion.COMPLETE, completion.GIVE_UP]

    async def plan(self, setback: str = "") -> None:
        """Make the plan, or after a setback remake the part of it that is still open."""
        plan = self.state.plan
        again = f"The agent {setback}. Plan what remains, by another way." if setback else ""
        reply = await self._consider(
            "plan",
            paragraphs(prompts.PLAN, prompts.tools(self.tools.specs), self.workspace.briefing()),
            await self.briefing(),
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
        read = len(self.run.state.fetched)
        results = await self.tools.use([call for call in turn.calls if call.name not in ENDINGS])
        doubt, in_order = self._doubt(results, self.run.state.fetched[read:]), iter(results)
        return [
            await self.completion.answer(call, doubt) if call.name in ENDINGS else next(in_order)
            for call in turn.calls
        ]

    def _doubt(self, results: Sequence[Message], new_pages: Sequence[str]) -> str:
        """A claim was written before the model saw what the other calls of its turn returned."""
        criteria = self.board.criteria
        if new_pages and any(criterion.kind == "sources" for criterion in criteria):
            return prompts.BESIDE_A_FETCH
        failed = any(result.is_error for result in results)
        return prompts.BESIDE_A_FAILURE if failed and not criteria else ""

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
        self.question = self._asked(paragraphs(turn.text, self.completion.gave_up or ""))
        if not (turn.calls or self.question):
            await self._take_plain_reply(turn)
        elif self.has_effects(actions) and not state.accepted:
            measured = await self.completion.measure_files()
            if news := measured and self.report(*measured):
                self.conversation.say(news)

    def _asked(self, words: str) -> str | None:
        """A line that the model only repeats, from the goal or a result, is no question."""
        if not words:
            return None
        given = (each.text for each in self.conversation.messages if each.role != "assistant")
        return statements.question(words) and statements.question(words, "\n".join(given))

    def report(self, attempt: Attempt, worse: bool) -> str:
        """What the model is told of its files. Output that it has seen is not sent again."""
        failing = self.completion.findings(attempt, detailed=True)
        if any(failing in each.text for each in self.conversation.messages if each.role == "user"):
            failing = self.completion.findings(attempt)
        only_files = len(self.board.on_files) == len(self.board.criteria)
        unless = "" if only_files else " (any that are about your result will wait for it)"
        return paragraphs(
            prompts.put_back(attempt.blocked),
            prompts.PASSING if self.files_pass(attempt) else "",
            failing and f"On the files as they are now, these fail{unless}:\n{failing}",
            prompts.WORSE if worse else "",
        )

    def files_pass(self, attempt: Attempt) -> bool:
        return bool(self.board.on_files) and self.board.files_pass(attempt) and not attempt.flaw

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
        turns = self.conversation.messages[self.conversation.pinned :]
        since = record.latest_turns(turns, self.run.settings.reflection_interval)
        # What the file tools return is news only to a reflection that may have to give the result.
        sources = {"shell", *(tool.spec.name for tool in self.workspace.given_tools)}
        sources |= {spec.name for spec in self.tools.specs if may_finish}
        in_full = state.findings_changed or record.has_news(turns, since, sources)
        state.findings_changed = False
        reply = await (self._review(may_finish) if in_full else self._review_briefly(turns[since:]))
        fields = planning.read_fields(reply)
        seen = self.take_reflection(fields)
        plan = planning.revised(
            state.plan,
            done=planning.numbers(fields.get("done_tasks")),
            failed=planning.numbers(fields.get("failed_tasks")),
            remaining=planning.tasks(fields.get("new_tasks")),
        )
        if news := paragraphs(
            f"A review of your work so far: {seen.progress}" if in_full and seen.progress else "",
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

    async def _review(self, may_finish: bool) -> Reply:
        state, checks = self.state, ""
        if state.findings is not None and self.board.on_files:
            checks = f"The checks, run since the last change:\n{state.findings or 'They pass.'}"
        return await self._consider(
            "reflection",
            f"{prompts.REFLECT}\n{prompts.REFLECT_RESULT}" if may_finish else prompts.REFLECT,
            self.brief(),
            paragraphs(
                checks,
                prompts.plan(state.plan),
                state.progress and f"The last review: {state.progress}",
                listed("Known already:", state.insights),
            ),
            planning.reflection_shape(with_result=may_finish),
        )

    async def _review_briefly(self, turns: Sequence[Message]) -> Reply:
        """It only keeps the plan up to date."""
        request = paragraphs(
            f"Goal: {middle_cut(self.run.settings.task, GLANCE_TOKENS)}",
            record.written(turns, GLANCE_TOKENS, record.GLIMPSE_TOKENS),
            prompts.plan(self.state.plan),
        )
        reply = await self._ask_aside(
            "reflection", prompts.REFLECT_BRIEFLY, request, planning.BRIEF_REFLECTION
        )
        return reply or Reply(Message("assistant"))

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
        if repetition.stage == "new" and self.number < self.state.limit(run):
            await self.plan(setback=pattern)

    async def _consider(
        self, purpose: str, system: str, brief: str, question: str, schema: dict[str, Any]
    ) -> Reply:
        """One call about the work, outside its conversation.

        Tools open a prompt, so a request without them could not share the conversation's cached
        prefix anyway, and a history of calls would tempt the model to make another.
        """
        run, conversation, room = self.run, self.conversation, RECORD_TOKENS
        brief = paragraphs(brief, self._dialogue())
        if context := conversation.context or (await run.traits()).context:
            rest = estimate_prompt([Message("user", system + brief + question)])
            room = min(room, max(int(context * 0.7 / conversation.scale) - rest, 0))
        for tokens in (room, room // 4):
            turns = record.written(conversation.messages[conversation.pinned :], tokens)
            request = paragraphs(brief, turns, question)
            if reply := await self._ask_aside(purpose, system, request, schema):
                return reply
        return Reply(Message("assistant"))

    async def _ask_aside(
        self, purpose: str, system: str, request: str, schema: dict[str, Any]
    ) -> Reply | None:
        """None if the request does not fit the model's context."""
        run = self.run
        system = paragraphs(run.settings.system or "", system)
        messages = [Message("system", system), Message("user", request)]
        try:
            return await run.reply(purpose, messages, schema=schema, variation=run.state.iterations)
        except ModelError as error:
            if error.kind != "overflow":
                raise
            self.conversation.context = error.context or self.conversation.context
            return None
