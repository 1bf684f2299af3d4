"""What one would do without iterant: ask once, ask until a check passes, or take a vote.

These use iterant's own first prompt, checks and code extraction, so that only the loop differs.
Where iterant has to read its criteria from a task's words, these are handed exact checkers.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from iterant.checks import rules
from iterant.checks.base import Criterion, Evaluation
from iterant.checks.criteria import read_criteria, wants_payload
from iterant.checks.functions import apply_function
from iterant.models.base import Listener, Message, Reply, Request, ToolSpec
from iterant.strategies.explore import prompts
from iterant.strategies.explore.parsing import read_answer
from iterant.workers import code_blocks, feedback
from iterant.workers.text import SYSTEM as TEXT_SYSTEM

from .replies import Metered, OutOfTokens
from .tasks import Task

WARM = 1.0
VOTING_TEMPERATURE = 0.7


@dataclass(frozen=True)
class Ending:
    result: str
    done: bool  # the arm says that it has succeeded
    verified: bool = False


@dataclass(frozen=True)
class Job:
    task: Task
    model: Metered
    seed: int

    async def ask(
        self,
        messages: list[Message],
        number: int = 0,
        temperature: float | None = None,
        most: int | None = None,
        tools: Sequence[ToolSpec] = (),
    ) -> Reply:
        seed = self.seed_for(number)
        request = Request(messages, tools, temperature=temperature, seed=seed, max_tokens=most)
        return await self.model.complete(request, Listener())

    def seed_for(self, number: int) -> int:
        return self.seed + 7919 * number  # as in iterant, so that like requests share a reply


class Checker:
    def __init__(self, task: Task) -> None:
        self.criteria, self._functions = read_criteria(
            task.criteria, allow_commands=False, folder=None
        )
        self._checkers = task.checkers
        self.brief = feedback.paragraphs(task.prompt, feedback.requirements(self.criteria))
        self.opening = [Message("system", TEXT_SYSTEM), Message("user", self.brief)]
        self._reasons = task.answer is not None
        if self._reasons:
            asked = f"Task: {self.brief}\n\n{prompts.carry_out('', '', bare=False)}"
            self.opening = [Message("system", prompts.SYSTEM), Message("user", asked)]

    def result(self, text: str) -> str:
        if self._reasons:
            return read_answer(text)
        if any(map(wants_payload, self.criteria)):
            text = rules.payload(code_blocks.up_to_end_of_code(text) or text)
        return text.strip("\r\n").rstrip()

    async def findings(self, result: str) -> list[Evaluation]:
        return [await self._finding(criterion, result) for criterion in self.criteria]

    async def _finding(self, criterion: Criterion, result: str) -> Evaluation:
        if check := self._checkers.get(criterion.text):
            passed = await check(result)
            return Evaluation(passed, "met" if passed else "not met", float(passed))
        if criterion.kind == "function":
            return await apply_function(self._functions[criterion.spec["index"]], result, 600)
        return rules.apply_rule(criterion.spec, result)

    async def ending(self, reply: Reply) -> Ending:
        """Half a reply is no result, in any arm."""
        result = "" if reply.cut_off else self.result(reply.message.text)
        return Ending(result, bool(result) and all(f.passed for f in await self.findings(result)))


async def once(job: Job) -> Ending:
    checker = Checker(job.task)
    return await checker.ending(await job.ask(checker.opening))


async def resample(job: Job) -> Ending:
    checker, ending = Checker(job.task), await once(job)
    with suppress(OutOfTokens):
        for number in count(1):
            if ending.done:
                break
            latest = await checker.ending(await job.ask(checker.opening, number, WARM))
            ending = latest if latest.result else ending
    return ending


async def vote(job: Job) -> Ending:
    checker, results = Checker(job.task), [(await once(job)).result]
    with suppress(OutOfTokens):
        for number in count(1):
            reply = await job.ask(checker.opening, number, VOTING_TEMPERATURE)
            results.append((await checker.ending(reply)).result)
    answers = [job.task.answer(result) for result in results]
    winners = Counter(filter(None, answers)).most_common(1)
    return Ending(results[answers.index(winners[0][0])] if winners else "", bool(winners))
