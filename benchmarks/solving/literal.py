"""The three published loops that iterant's strategies come from, each followed to the letter."""

import re
from contextlib import suppress
from itertools import count

from iterant.models.base import Message, ToolSpec
from iterant.workers import code_blocks
from iterant.workers.whole_file import Target

from . import bugs, goals, tool_loop
from .plain import Checker, Ending, Job
from .replies import OutOfTokens

DIAGNOSE = (
    "For each [FAIL], give the root cause, the concrete fix, and which [PASS] criteria the fix "
    "might break. Do not make the fix yet."
)
MEND = "Apply only those fixes. Do not redo work that passes. Reply with the whole result."
NOTE = 120  # tokens; a step that rambled would otherwise take the whole budget
KEEP, LOOPS, CONFIDENT = 0.7, 5, 0.8
COMPLETE = ToolSpec(
    "mark_goal_complete",
    "Signal that the goal has been achieved.",
    {
        "type": "object",
        "properties": {"summary": {"type": "string"}, "confidence": {"type": "number"}},
        "required": ["summary", "confidence"],
    },
)


async def iterate(job: Job) -> Ending:
    """Work, evaluate, diagnose, and repair the latest attempt."""
    checker, failures = Checker(job.task), []
    reply = await job.ask(checker.opening)
    ending = await checker.ending(reply)
    with suppress(OutOfTokens):
        for number in count(1):
            findings = await checker.findings(checker.result(reply.message.text))
            failures.append([found.evidence for found in findings if not found.passed])
            if ending.done or failures[-3:] == 3 * failures[-1:]:
                break
            verdicts = "\n".join(
                f"[{'PASS' if found.passed else 'FAIL'}] — {criterion.text} — {found.evidence}"
                for criterion, found in zip(checker.criteria, findings, strict=True)
            )
            talk = [*checker.opening, reply.message, Message("user", f"{verdicts}\n\n{DIAGNOSE}")]
            talk.append((await job.ask(talk, number, most=NOTE)).message)
            reply = await job.ask([*talk, Message("user", MEND)], number)
            latest = await checker.ending(reply)
            ending = latest if latest.result else ending
    return ending


async def fix(job: Job) -> Ending:
    """The same loop on a file, whose one criterion is that the tests pass."""
    task, source, failures = job.task, job.task.project.source, []
    criterion, code = f"`{task.project.command}` passes", task.files[source]
    target = Target(source, code)
    asked = [task.prompt, f"Criterion: {criterion}", target.show(), target.instruction()]
    talk = [Message("user", "\n\n".join(asked))]
    with bugs.fresh(task) as folder, suppress(OutOfTokens):
        for number in count():
            reply = await job.ask(talk, number)
            if not reply.cut_off:
                code = code_blocks.new_content(source, code, reply.message.text, shown=True) or code
            (folder / source).write_text(code)
            failures.append(await bugs.failure(task, folder))
            if not failures[-1]:
                return Ending(code, True)
            if failures[-3:] == 3 * failures[-1:]:
                break
            verdict = f"[FAIL] — {criterion} — {failures[-1]}\n\n{DIAGNOSE}"
            talk = [talk[0], reply.message, Message("user", verdict)]
            talk += [(await job.ask(talk, number, most=NOTE)).message, Message("user", MEND)]
    return Ending(code, False)


async def expand(job: Job) -> Ending:
    """Hypothesise, simulate, reflect, revise, select and synthesise.

    Left alone it would spend any budget before answering, so it synthesises once half is gone.
    """
    checker, numbers = Checker(job.task), count()

    async def step(words: str, most: int = NOTE) -> str:
        if job.model.spent > job.model.budget / 2:
            raise OutOfTokens
        asked = [Message("user", f"Task: {checker.brief}\n\n{words}")]
        return (await job.ask(asked, next(numbers), most=most)).message.text

    paths = _lines(await step("List hypotheses for how to solve the task, one on each line."))
    pool = list(paths)
    with suppress(OutOfTokens):
        for _ in range(LOOPS):
            found = []
            for path in paths:
                said = await step(
                    f"Simulate this path: {path}\nReply with the lines Outcome:, "
                    "Score: (0.0 to 1.0) and Errors:.",
                    2 * NOTE,
                )
                score = re.search(r"(?m)^Score: *(\d+(?:\.\d+)?)", said)
                if score and float(score[1]) >= KEEP:
                    found.append(path)
                    continue
                advice = await step(f"Reflect on these errors: {said.rpartition('Errors:')[2]}")
                found += _lines(await step(f"Path: {path}\nFeedback: {advice}\nRevise the path."))
            pool += found
            paths = _lines(await step("\n".join(["Select the most promising paths:", *found])))
    earlier = [path for path in dict.fromkeys(pool) if path not in paths]
    shown = [checker.brief, "\nPromising paths:", *paths, "\nEarlier paths:", *earlier]
    words = "\n".join([*shown, "\nSynthesize the final solution."])
    return await checker.ending(await job.ask([checker.opening[0], Message("user", words)]))


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


async def goal(job: Job) -> Ending:
    """Decompose, then execute, observe and reflect until a confident completion passes."""
    talk = [Message("user", f"Goal: {job.task.prompt}\nBreak it down into specific tasks.")]
    with goals.fresh(job.task) as folder:
        tools = [*(tool.spec for tool in folder.tools.values()), COMPLETE]
        with suppress(OutOfTokens):
            for number in count():
                talk.append((await job.ask(talk, number, tools=tools, most=NOTE)).message)
                talk[-1] = Message("assistant", talk[-1].text or "I will go on.")
                talk.append(Message("user", "Execute the next task, or mark the goal complete."))
                talk.append((await job.ask(talk, number, tools=tools)).message)
                for call in talk[-1].tool_calls:
                    if call.name != COMPLETE.name:
                        talk.append(await tool_loop.use(folder, call))
                        continue
                    passed, why = folder.check()
                    confidence = call.arguments.get("confidence")
                    if passed and isinstance(confidence, int | float) and confidence >= CONFIDENT:
                        return Ending(folder.result(), True)
                    why = "the confidence is too low" if passed else why
                    talk.append(Message("tool", f"Rejected: {why}.", call_id=call.id))
                talk.append(Message("user", "Reflect on your progress, and on what is left."))
        return Ending(folder.result(), False)
