"""A goal agent for a small model: one task at a time, and only the action that the task needs.

Offered every tool at once, such a model declares itself done, repeats itself or overwrites its
inputs. So each task of the plan names its tool, and a turn only fills in the arguments, under a
schema. Far more servers enforce a schema than a choice of tool, and since no tools are sent, the
conversation still grows only at its end.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from iterant.checks.base import Criterion
from iterant.checks.criteria import reply_schema
from iterant.engine import codec
from iterant.engine.objective import Attempt
from iterant.events import PlanTask
from iterant.models.base import Message, ModelError, Reply, ToolCall, ToolSpec
from iterant.models.replies import read_json
from iterant.small_model import goal_choices as choices
from iterant.small_model import goal_files
from iterant.small_model import goal_prompts as prompts
from iterant.small_model.goal_choices import Folder, Step
from iterant.strategies.goal import planning
from iterant.strategies.goal.agent import GoalAgent
from iterant.strategies.goal.completion import COMPLETE, GIVE_UP
from iterant.strategies.goal.prompts import PASSING, WORSE, put_back
from iterant.strategies.goal.state import State, latest
from iterant.strategies.ratchet import Ratchet
from iterant.task import heuristics
from iterant.wording import one_line
from iterant.workers.feedback import guidance, listed, paragraphs, requirements
from iterant.workers.tool_loop import Turn

FINISH = "Give the result"
MOST_STEPS = 6
MOST_REDONE = 4  # writes, before the plan is made again
MOST_REFUSED = 20  # contents remembered for a file
TRIES = 2  # of one task, before the plan is made again
INSIGHT_TOKENS = 60
_SENTENCE = {"type": "string", "maxLength": 200}


@dataclass
class Progress:
    """How far the plan has come. It is stored with the goal's state."""

    tools: dict[str, str] = field(default_factory=dict)  # for each task, the tool that does it
    redoing: dict[str, str] = field(default_factory=dict)  # for a repeated write, its file
    # Files read and not written since, each with its text if that is short.
    read: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # the same, kept through any write
    written: dict[str, int] = field(default_factory=dict)  # each file's fingerprint, latest last
    refused: dict[str, list[int]] = field(default_factory=dict)  # those that the checks failed
    composed: str = ""  # the file that was worked out from the sources as they now are
    redone: int = 0  # writes added to this plan because a check failed
    effects: list[str] = field(default_factory=list)  # tasks done that may be harmful to repeat
    tries: int = 0  # failed ones, of the task in hand
    setbacks: int = 0
    setback: str = ""  # why the plan must be made again
    may_give_up: bool = False  # not before a task has failed, or it would do so at once


class SmallGoalAgent(GoalAgent):
    def __init__(self, ratchet: Ratchet, state: State) -> None:
        super().__init__(ratchet, state)
        self.goal = self.run.settings.task
        self.progress = state.agent_state = codec.load(Progress, state.agent_state or {})

    def instructions(self) -> str:
        return prompts.WORK

    def shown_criteria(self) -> Sequence[Criterion]:
        """Shown a check's command, it answers about the command."""
        return [criterion for criterion in self.board.criteria if criterion.kind != "command"]

    def failing_at_start(self) -> str:
        return ""

    def report(self, attempt: Attempt, worse: bool) -> str:
        """Told what failed, it often writes about the failure."""
        passing = PASSING if self.files_pass(attempt) else ""
        return paragraphs(put_back(attempt.blocked), passing, WORSE if worse else "")

    async def plan(self, setback: str = "") -> None:
        await self.tools.fit_model()
        progress, folder = self.progress, await self._look()
        # Content that a check refused is no reason for a shell; a tool that failed may be.
        plain = not self.state.plan or (bool(progress.refused) and not progress.may_give_up)
        specs = choices.for_planning(self.tools.specs, self.goal, folder, plain=plain)
        if progress.may_give_up or self.run.state.threshold_lowered:
            specs.append(GIVE_UP)
        news = paragraphs(
            listed("Done already:", progress.effects),
            setback and one_line(f"Last time, the agent {setback}", 600),
            guidance(self.run.guidance),
        )
        unnamed = folder.files if folder and set(folder.files) - set(folder.named) else ()
        messages = prompts.planning(self.goal, specs, unnamed, news)
        steps = await self._ask_for_steps(messages, [spec.name for spec in specs]) if specs else []
        steps = [(f"Call {tool}" if task == FINISH else task, tool) for task, tool in steps]
        progress.tools = dict(choices.sound(steps, folder, progress.read))
        progress.tries, progress.setback, progress.redone, progress.redoing = 0, "", 0, {}
        tasks = [PlanTask(text, "pending") for text in (*progress.tools, FINISH)]
        self.set_plan(planning.revised(self.state.plan, remaining=tasks))

    async def _ask_for_steps(self, messages: list[Message], names: list[str]) -> list[Step]:
        tool = {"type": "string", "enum": names}
        one = planning.shape(task=_SENTENCE, tool=tool)
        steps = {"type": "array", "items": one, "minItems": 1, "maxItems": MOST_STEPS}
        try:
            reply = await self.run.reply(
                "plan",
                messages,
                schema=planning.shape(final_tool=tool, steps=steps),
                temperature=self._temperature(),
                variation=self.run.state.iterations,
            )
        except ModelError as error:
            if error.kind != "overflow":
                raise
            return []
        found = planning.json_of(reply)
        given = found if isinstance(found, dict) else {"steps": found}
        planned = [
            (one_line(str(step.get("task") or ""), planning.LONGEST_TASK), step["tool"])
            for step in (given["steps"] if isinstance(given.get("steps"), list) else ())
            if isinstance(step, dict) and step.get("tool") in names
        ]
        worded = [(task or f"Call {name}", name) for task, name in planned]
        return choices.up_to(given.get("final_tool"), worded)

    async def request(self) -> Turn:
        """From the next task to its one call."""
        await self.tools.fit_model()
        progress, current = self.progress, planning.current(self.state.plan)
        # The plan may be another model's, or be over and the run resumed.
        if progress.setback or current is None or current.text not in (*progress.tools, FINISH):
            await self.plan(progress.setback)
        folder = await self._look()
        task = self._next_task(folder)
        name = progress.tools.get(task, "")
        path = progress.redoing.get(task) or (choices.target(task, folder) if folder else None)
        if folder and path and name == "write_file":
            if path in folder.long:
                name = "edit_file"
            elif turn := await self._write(task, path):
                return turn
        spec = next((each for each in (*self.tools.specs, GIVE_UP) if each.name == name), None)
        if spec is None:
            wanted = reply_schema(self.board.criteria)
            return await self._call(COMPLETE, prompts.finish(self.goal, wanted), _claim(wanted))
        schema = choices.arguments(spec, task, folder, progress.read, path)
        if name == "read_file" and (arguments := choices.only_arguments(schema)):
            self.conversation.say(f"Next step: Read {arguments['path']}")
            return Turn("", False, (ToolCall(f"step{self.number}", name, arguments),))
        known = any(prompts.signature(spec) in each.text for each in self.conversation.messages)
        aim = self.goal if name in choices.WRITERS else ""
        return await self._call(spec, prompts.step(task, spec, goal=aim, known=known), schema)

    def _next_task(self, folder: Folder | None) -> str:
        progress, plan = self.progress, self.state.plan
        while (task := planning.current(plan)) and self._is_needless(task.text, folder):
            plan = planning.revised(plan, done=[plan.index(task) + 1])
        text = task.text if task else FINISH
        if text == FINISH and (path := self._to_redo(folder)):
            progress.redone, progress.setbacks = progress.redone + 1, progress.setbacks + 1
            text = f"Write {path} again ({progress.setbacks})"
            progress.tools[text], progress.redoing[text] = "write_file", path
            plan = planning.revised(
                plan, remaining=[PlanTask(t, "pending") for t in (text, FINISH)]
            )
        self.set_plan(plan)
        return text

    def _is_needless(self, task: str, folder: Folder | None) -> bool:
        progress = self.progress
        tool = progress.tools.get(task, "")
        if tool != "write_file" or folder is None:
            return choices.is_needless((task, tool), folder, progress.read)
        # It was worked out from the whole goal, and nothing has been read since.
        return not progress.redone and choices.target(task, folder) == progress.composed

    def _to_redo(self, folder: Folder | None) -> str | None:
        """While checks fail on a file, a claim would be refused and a new plan would repeat all."""
        progress, state = self.progress, self.state
        if not folder or not state.faults or progress.redone >= MOST_REDONE:
            return None
        written = list(progress.written)
        path = choices.blamed(state.faults, self.goal, folder, written, on_files=state.files_fail)
        if not path or not self._can_compose(path):
            return None
        if path in progress.written:
            refused = [*progress.refused.get(path, []), progress.written[path]]
            progress.refused[path] = refused[-MOST_REFUSED:]
        return path

    async def _write(self, task: str, path: str) -> Turn | None:
        """None where the content can only be given as an argument."""
        progress = self.progress
        # A write that a check failed is done again from the file as it was.
        old = (progress.sources if progress.redone else progress.read).get(path)
        # Where either way would do they take turns, since they fail on different files.
        if self._can_compose(path) and (not old or progress.redone % 2):
            return Turn("", False, (await self._compose(path),))
        if not old:
            return None
        rewrite = goal_files.Rewrite(path, old, progress.tries > 0)
        reply = await self._ask(rewrite.request(task, self.goal, "".join(self.state.insights[-1:])))
        return Turn("", reply.cut_off, (rewrite.as_call(reply, self.number),))

    def _can_compose(self, path: str | None) -> bool:
        return goal_files.can_compose(path, self.progress.sources, self.state.used)

    async def _compose(self, path: str) -> ToolCall:
        progress, faults = self.progress, one_line(self.state.faults, 300)
        worded = [each for each in self.board.criteria if each.kind in ("rule", "judged")]
        # Only every other time: told of a failure, it often writes about the failure.
        tell = faults and progress.redone and progress.redone % 2 == 0
        content = await goal_files.compose(
            self.run,
            path,
            progress.sources,
            notes=paragraphs(
                requirements(worded),
                guidance(self.run.guidance),
                f"An earlier try failed: {faults}" if tell else "",
            ),
            refused=progress.refused.get(path, []),
            temperature=self._temperature(),
        )
        call = ToolCall(f"step{self.number}", "write_file", {"path": path})
        progress.composed = "" if content is None else path
        if content is None:
            return replace(call, problem=goal_files.NO_BLOCK)
        self.conversation.say(f"Give {path}.")
        self.conversation.messages.append(Message("assistant", f"```\n{content}```"))
        return replace(call, arguments={"path": path, "content": content})

    async def _call(self, spec: ToolSpec, request: str, schema: dict[str, Any]) -> Turn:
        reply = await self._ask(request, schema=schema)
        call = ToolCall(f"step{self.number}", spec.name)
        try:
            arguments = read_json(reply)
        except ValueError as error:
            return Turn("", reply.cut_off, (replace(call, problem=str(error)),))
        if isinstance(arguments, dict):
            return Turn("", reply.cut_off, (replace(call, arguments=arguments),))
        problem = "The arguments must be one JSON object."
        return Turn("", reply.cut_off, (replace(call, problem=problem),))

    async def _ask(
        self,
        request: str,
        *,
        purpose: str = "action",
        schema: dict[str, Any] | None = None,
        max_tokens: int | None = None,
    ) -> Reply:
        self.conversation.say(request)
        return await self.conversation.reply(
            self.run,
            purpose=purpose,
            schema=schema,
            temperature=self._temperature(),
            max_tokens=max_tokens,
            variation=self.run.state.iterations,
            keep=self.reminder(),
        )

    async def record(self, turn: Turn) -> None:
        """A task is over when its call has worked: such a model's own word says little."""
        progress, plan, (call,), (result,) = (
            self.progress,
            self.state.plan,
            turn.calls,
            turn.results,
        )
        text = f"Result of {call.name}{', which failed' * result.is_error}:\n{result.text.rstrip()}"
        self.conversation.messages.append(Message("user", text, call_id=call.id))
        active = [number for number, task in enumerate(plan, 1) if task.state == "active"]
        if not result.is_error:
            self._note_success(call, result, [plan[number - 1].text for number in active])
            self.set_plan(planning.revised(plan, done=active))
            return
        progress.tries, progress.setbacks = progress.tries + 1, progress.setbacks + 1
        if call.name != COMPLETE.name:
            if progress.tries >= TRIES:
                progress.setback = f"got this from {call.name}: {result.text}"
                progress.may_give_up = True
                self.set_plan(planning.revised(plan, failed=active))
        elif progress.tries >= TRIES or not (call.problem or self._is_passing()):
            progress.setback = f"claimed to be done. {result.text}"
            if not progress.effects:
                await self._start_afresh(result)

    def _note_success(self, call: ToolCall, result: Message, tasks: list[str]) -> None:
        progress, path = self.progress, call.arguments.get("path")
        progress.tries = 0
        progress.read = {each: text for each, text in progress.read.items() if each != path}
        if call.name == "read_file" and isinstance(path, str):
            progress.read[path] = goal_files.rewritable(result.text)
            if path not in progress.written:
                progress.sources[path], progress.composed = progress.read[path], ""
        elif call.name == "write_file" and isinstance(path, str):
            progress.written.pop(path, None)
            progress.written[path] = goal_files.fingerprint(str(call.arguments.get("content")))
        elif self.has_effects([call]) and call.name not in choices.WRITERS:
            progress.effects = latest(progress.effects, tasks, MOST_STEPS)
            progress.read, progress.sources = {}, {}  # it may have changed any of them

    def _is_passing(self) -> bool:
        return bool(self.board.criteria) and self.board.finished

    async def _start_afresh(self, rejection: Message) -> None:
        """It copies its own wrong answer for as long as it can see it, in a turn or in a file."""
        progress, state, board = self.progress, self.state, self.board
        del self.conversation.messages[self.conversation.pinned :]
        self.conversation.say(f"An earlier try ended thus: {rejection.text}")
        progress.read, progress.sources, progress.written, progress.composed = {}, {}, {}, ""
        state.insights, state.guided, state.faults = [], 0, ""
        best, baseline = board.best, board.baseline
        if not (best and baseline) or best.snapshot == board.start:
            return
        if not board.files_pass(best) and not board.better_on_files(best, baseline):
            await self.workspace.roll_back(board.start)
            state.measured = board.start
            self.run.notice(
                "The changes gained nothing, so the next try starts from the original files."
            )

    async def reflect(self, turn: Turn) -> None:
        """The model says what it found, which the next action builds on.

        It is not asked whether the goal is reached, since it says yes at every step.
        """
        (call,), (result,), plan = turn.calls, turn.results, self.state.plan
        done = [task.text for task in plan if task.state == "done"]
        following, insight = planning.current(plan), ""
        at_the_end = following is None or following.text == FINISH
        # Asked about a file that it is to rewrite, it states the old content as the answer.
        of_product = call.arguments.get("path", "") == heuristics.product_file(self.goal)
        is_idle = result.is_error or at_the_end or of_product or call.name in choices.WRITERS
        if not (is_idle or await self._only_a_write_is_left()):
            request = prompts.review(done[-1], self.goal, "".join(self.state.insights[-1:]))
            reply = await self._ask(request, purpose="reflection", max_tokens=INSIGHT_TOKENS)
            insight = reply.message.text
        passing = at_the_end and not result.is_error and self._is_passing()
        self.take_reflection(
            {
                "progress": f"{len(done)} of {len(plan)} tasks are done.",
                "achieved": "yes" if passing else "partly" if done else "no",
                "insights": insight,
                "challenges": result.text if result.is_error else None,
            }
        )

    async def _only_a_write_is_left(self) -> bool:
        """Whether all that is left is reading files that are known, and composing a new one."""
        tools, folder = self.progress.tools, await self._look()
        if not folder or folder.product in folder.files or set(folder.files) - set(folder.named):
            return False
        left = [task.text for task in self.state.plan if task.state in ("active", "pending")]
        only_files = all(tools[t] in ("read_file", "write_file") for t in left if t in tools)
        return only_files and self._can_compose(folder.product)

    async def _look(self) -> Folder | None:
        if (files := self.workspace.files) is None:
            return None

        def survey() -> Folder:
            now = files.snapshots.take()
            every = files.snapshots.files(now)
            named = [
                path for path in heuristics.named_paths(self.goal, files.root) if path in every
            ]
            shown = [
                path for path in every if path in named or not self.workspace.is_protected(path)
            ]
            shown = shown if len(shown) <= choices.MOST_LISTED else []
            sizes = {path: len(files.snapshots.read(now, path) or b"") for path in (*shown, *named)}
            long = [path for path, size in sizes.items() if size > choices.MOST_REWRITTEN]
            return Folder(shown, named, long, self.workspace.product)

        return await self.run.once("folder", Folder, lambda: files.work(survey))

    def _temperature(self) -> float | None:
        """Cool while things go well. After a setback, only warmth makes the next try differ."""
        if self.run.settings.temperature is not None:
            return None
        return 0.7 if self.progress.setbacks else 0.2


def _claim(result: dict[str, Any] | None) -> dict[str, Any]:
    """A claim's schema. The result comes first, so that the confidence is about what is written."""
    wanted = dict(result or {"type": "string"})
    shared = {key: wanted.pop(key) for key in ("$defs", "definitions") if key in wanted}
    confidence = {"type": "number", "minimum": 0, "maximum": 1}
    return planning.shape(result_content=wanted, summary=_SENTENCE, confidence=confidence) | shared
