"""The six steps of a search, each one prompt and the reading of its reply."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from iterant.engine.run import Run
from iterant.models.base import Message, Reply
from iterant.strategies import feedback
from iterant.strategies.explore import lists, prompts, reading
from iterant.strategies.explore.tree import State

# A small model seldom stops by itself once it has begun to ramble.
SMALL_REPLY = {"reflect": 80, "select": 30, "simulate": 400, "program": 400}
SMALL_PATH = 70
# At its usual temperature a small model proposes the same paths every time, and writes the same
# program for different paths.
WARM = {"hypothesise": 0.8, "revise": 0.8, "program": 0.7, "again": 0.7}


class Steps:
    """A prompt holds the task and what its step needs, and never an earlier exchange."""

    def __init__(self, run: Run, state: State, task: str) -> None:
        self.run = run
        self.state = state
        self.task = task

    async def hypothesise(self, count: int, tried: Sequence[str] = ()) -> list[str]:
        if (await self.run.traits()).small:
            tried = ()  # it would copy them
        return await self._paths("hypothesise", prompts.hypothesise(count, tried), count)

    async def simulate(self, path: str) -> reading.Simulation:
        reply = await self.ask("simulate", prompts.simulate(path))
        return reading.read_simulation(reply.message.text)

    async def work_out(self, path: str) -> reading.Simulation:
        """Follow a path to its answer, without asking for a score."""
        reply = await self.ask("simulate", prompts.carry_out(path, "", bare=False), path=path)
        text = reply.message.text
        answer = reading.read_answer(text)
        if reply.cut_off and answer == text.strip():
            return reading.Simulation("", 0.0, "The length limit came before an answer.")
        return replace(reading.read_simulation(text), outcome=answer)

    async def reflect(self, errors: str) -> str:
        return (await self.ask("reflect", prompts.reflect(errors))).message.text.strip()

    async def revise(self, path: str, advice: str) -> list[str]:
        return await self._paths("revise", prompts.revise(path, advice), prompts.REVISIONS)

    async def select(self, paths: Sequence[str]) -> list[str]:
        if not paths:
            return []
        prompt = prompts.select(paths, self._findings(paths), self.run.settings.max_paths)
        reply = await self.ask("select", prompt)
        chosen = lists.read_selection(reply.message.text, paths)
        # Half a sentence is no new path.
        return [path for path in chosen if path in paths or not reply.cut_off]

    async def synthesise(
        self, paths: Sequence[str], memory: Sequence[str], agreed: str = ""
    ) -> str:
        earlier = [path for path in lists.distinct(memory) if path not in paths]
        prompt = prompts.synthesise(paths, self._findings(paths), earlier, agreed)
        reply = await self.ask("synthesise", prompt)
        if reply.cut_off:
            sentence = "The length limit cut the synthesis short; see --max-output-tokens."
            self.run.state.decisions.append(sentence)
            self.run.notice(sentence)
        return reply.message.text.strip()

    async def ask(
        self,
        purpose: str,
        prompt: str,
        schema: dict[str, Any] | None = None,
        *,
        cap: int = 0,
        path: str = "",
    ) -> Reply:
        run, tries = self.run, prompts.try_of(path)
        small = (await run.traits()).small
        warmth = WARM.get("again" if tries > 1 else purpose)
        # Paths that shared a seed would make the same slips, and then seem to agree.
        variation = zlib.crc32(prompt.encode(errors="replace")) + run.state.iterations
        return await run.reply(
            purpose,
            self._messages(prompt),
            schema=schema,
            max_tokens=(cap or SMALL_REPLY.get(purpose)) if small else None,
            temperature=warmth if small and run.settings.temperature is None else None,
            variation=tries - 1 if tries else variation,
        )

    async def _paths(self, purpose: str, prompt: str, count: int) -> list[str]:
        # Left free, a small model echoes the request or starts on the task.
        form, schema = prompts.as_list(count, held=(await self.run.traits()).small)
        reply = await self.ask(purpose, f"{prompt} {form}", schema, cap=SMALL_PATH * count)
        paths = lists.read_paths(reply.message.text)
        # The last item of a reply that was cut off is half a thought.
        return paths[:-1] if reply.cut_off and paths[1:] else paths

    def _messages(self, prompt: str) -> list[Message]:
        request = feedback.paragraphs(
            self.task and f"Task: {self.task}",
            feedback.requirements(self.state.ratchet.criteria),
            feedback.guidance(self.run.guidance),
            prompt,
        )
        system = self.run.settings.system
        opening = [] if system == "" else [Message("system", system or prompts.SYSTEM)]
        return [*opening, Message("user", request)]

    def _findings(self, paths: Sequence[str]) -> list[str]:
        findings = []
        for path in map(self.state.tree.find, paths):
            verdict = path.verdict if path else None
            score = "" if not verdict or verdict.score is None else f" (score {verdict.score:.2f})"
            findings.append(f"It gave: {verdict.outcome or 'nothing'}{score}" if verdict else "")
        return findings
