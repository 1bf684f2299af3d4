"""DSPy's Refine and smolagents' CodeAgent, with their own prompts, on the metered model.

Both block, so each runs on a thread and hands its calls back to the event loop.
"""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from typing import Any

from iterant.models.base import Listener, Message, Request

from . import goals
from .plain import Checker, Ending, Job
from .replies import OutOfTokens

TRIES = 20  # more than a budget allows
Wait = Callable[[Coroutine], Any]


async def _on_thread(work: Callable[[Wait], Any]) -> Any:
    loop = asyncio.get_running_loop()
    pool = ThreadPoolExecutor(1)  # the loop's own pool could fill up with peers that wait on it
    try:
        return await loop.run_in_executor(
            pool, work, lambda step: asyncio.run_coroutine_threadsafe(step, loop).result()
        )
    finally:
        pool.shutdown(wait=False)


async def refine(job: Job) -> Ending:
    import dspy
    from dspy import lm15

    checker, numbers = Checker(job.task), count()

    def work(wait: Wait) -> str:
        class Engine:
            supports_response_schema, supported_params = True, ("response_format",)

            def complete(self, request: lm15.Request) -> lm15.Response:
                talk = [Message("system", request.system)] + [
                    Message(turn.role, "".join(part.text for part in turn.parts))
                    for turn in request.messages
                ]
                shape, seed = request.config.response_format, job.seed_for(next(numbers))
                schema = shape and shape.get("schema", {"type": "object"})
                asked = Request(
                    talk, schema=schema, temperature=request.config.temperature, seed=seed
                )
                reply = wait(job.model.complete(asked, Listener()))
                return lm15.Response(
                    id=None,
                    model="metered",
                    message=lm15.Message.assistant([lm15.TextPart(reply.message.text)]),
                    finish_reason="length" if reply.cut_off else "stop",
                    usage=lm15.Usage(input_tokens=0, output_tokens=0, total_tokens=0),
                )

        def reward(_inputs: dict, prediction: dspy.Prediction) -> float:
            findings = wait(checker.findings(checker.result(prediction.result)))
            return sum(found.passed for found in findings) / len(findings)

        model = dspy.BaseLM("metered", engine=Engine(), cache=False, num_retries=0)
        # It gives up its best attempt if it raises, which it does after `fail_count` errors.
        loop = dspy.Refine(dspy.Predict("task -> result"), TRIES, reward, 1.0, fail_count=2 * TRIES)
        with dspy.context(lm=model):
            best = loop(task=checker.brief)
        return checker.result(best.result) if best else ""

    result = await _on_thread(work)
    return Ending(result, bool(result) and all(f.passed for f in await checker.findings(result)))


async def code_agent(job: Job) -> Ending:
    import smolagents

    numbers = count()

    def work(wait: Wait) -> bool:
        class Model(smolagents.Model):
            def generate(self, messages: list, stop_sequences: list | None = None, **_: Any) -> Any:
                turns = self._prepare_completion_kwargs(messages)["messages"]
                talk = [Message(str(turn["role"].value), turn["content"]) for turn in turns]
                text = wait(_until(job, talk, next(numbers), stop_sequences or []))
                return smolagents.ChatMessage(smolagents.MessageRole.ASSISTANT, text)

        def check(*_: Any, **__: Any) -> bool:
            passed, why = folder.check()
            if not passed:
                raise ValueError(why)
            return True

        agent = smolagents.CodeAgent(
            [_tool(folder, name, wait) for name in folder.tools],
            Model(flatten_messages_as_text=True),
            final_answer_checks=[check],
            # A small model writes open() whatever tools it has, and by default that is refused.
            executor_kwargs={"additional_functions": {"open": _opener(folder)}},
            verbosity_level=smolagents.LogLevel.OFF,
        )
        with suppress(smolagents.AgentGenerationError):
            return agent.run(job.task.prompt, return_full_result=True).state == "success"
        return False

    with goals.fresh(job.task) as folder:
        done = False
        with suppress(OutOfTokens):
            done = await _on_thread(work)
        return Ending(folder.result(), done)


class _Stopped(Exception):
    pass


async def _until(job: Job, talk: list[Message], number: int, stops: list[str]) -> str:
    """A reply up to a stop sequence. What would have come after it is not charged."""

    class Reader(Listener):
        heard = ""

        def text(self, piece: str) -> None:
            self.heard += piece
            if found := [self.heard.index(stop) for stop in stops if stop in self.heard]:
                self.heard = self.heard[: min(found)]
                raise _Stopped

    reader = Reader()
    with suppress(_Stopped):
        await job.model.complete(Request(talk, seed=job.seed_for(number)), reader)
    return reader.heard


def _opener(folder: goals.Folder) -> Callable[..., Any]:
    def open_here(name: str, mode: str = "r", *_: Any, **__: Any) -> Any:
        path = (folder.path / name).resolve()
        if path.parent != folder.path.resolve():
            raise PermissionError(f"{name} is outside the folder")
        return path.open(mode, buffering=0 if "b" in mode else 1)

    return open_here


def _tool(folder: goals.Folder, tool_name: str, wait: Wait) -> Any:
    import smolagents

    ours = folder.tools[tool_name]
    schema = ours.spec.parameters

    class Tool(smolagents.Tool):
        name, description, output_type = tool_name, ours.spec.description, "string"
        skip_forward_signature_validation = True
        inputs = {  # noqa: RUF012
            name: {"type": about["type"], "description": about.get("description", name)}
            for name, about in schema["properties"].items()
            if name in schema.get("required", schema["properties"])
        }

        def forward(self, *given: Any, **named: Any) -> str:
            result = wait(ours.call(dict(zip(self.inputs, given, strict=False)) | named))
            if result.is_error:
                raise ValueError(result.text)
            return result.text

    return Tool()
