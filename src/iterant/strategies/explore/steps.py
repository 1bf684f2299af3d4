"""The six steps of a search, each one prompt and the reading of its reply."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

from iterant.engine.compaction import middle_cut
from iterant.engine.run import Run
from iterant.models.base import Message, Reply
from iterant.strategies.explore import parsing, prompts
from iterant.strategies.explore.lookup import Lookup
from iterant.strategies.explore.tree import State
from iterant.workers import feedback


class Steps:
    """A prompt holds the task and what its step needs, and never an earlier exchange."""

    final_answer_note = prompts.WHOLE_ANSWER

    def __init__(self, run: Run, state: State, task: str, lookup: Lookup | None = None) -> None:
        self.run = run
        self.state = state
        self.task = task
        self.lookup = lookup

    def about(self, task: str) -> "Steps":
        return type(self)(self.run, self.state, task, self.lookup)

    @property
    def tools(self) -> list[str]:
        """Those that a path may call."""
        return [spec.name for spec in self.lookup.specs] if self.lookup else []

    async def hypothesise(self, count: int, tried: Sequence[str] = ()) -> list[str]:
        prompt = prompts.hypothesise(count, tried, self.tools)
        return await self._paths("hypothesise", prompt, count)

    async def simulate(self, path: str) -> parsing.Simulation:
        reply = await self.ask("simulate", prompts.simulate(path), looks_up=True)
        found = parsing.read_simulation(reply.message.text)
        if known := self.state.tree.find(path):  # here, since Swarms' method does not return it
            known.working = found.working
        return found

    async def reflect(self, errors: str) -> str:
        return (await self.ask("reflect", prompts.reflect(errors))).message.text.strip()

    async def revise(self, path: str, advice: str) -> list[str]:
        return await self._paths("revise", prompts.revise(path, advice), prompts.REVISIONS)

    async def select(self, paths: Sequence[str]) -> list[str]:
        if not paths:
            return []
        findings = [self._finding(path) for path in paths]
        prompt = prompts.select(paths, findings, self.run.settings.max_paths)
        reply = await self.ask("select", prompt)
        chosen = parsing.read_selection(reply.message.text, paths)
        # Half a sentence is no new path.
        return [path for path in chosen if path in paths or not reply.cut_off]

    async def synthesise(
        self, paths: Sequence[str], memory: Sequence[str], agreed: str = ""
    ) -> str:
        earlier = [path for path in parsing.distinct(memory) if path not in paths]
        context = (await self.run.traits()).context or 3 * prompts.WORKING_TOKENS
        each = min(prompts.WORKING_TOKENS, context // 3) // max(len(paths), 1)
        prompt = prompts.synthesise(
            [(path, self._finding(path, working=each)) for path in paths],
            [(path, self._finding(path)) for path in earlier],
            agreed,
        )
        reply = await self.ask("synthesise", prompt)
        if reply.cut_off:
            sentence = (
                "The length limit cut the synthesis short; "
                "on the command line, --max-output-tokens raises it."
            )
            self.run.state.decisions.append(sentence)
            self.run.notice(sentence)
        return reply.message.text.strip()

    async def ask(
        self,
        purpose: str,
        prompt: str,
        schema: dict[str, Any] | None = None,
        *,
        paths: int = 0,
        direct: int = 0,
        looks_up: bool = False,
    ) -> Reply:
        """`paths` is how many the reply is to list, and `direct` which try of the direct path."""
        max_tokens, temperature = self.sampling(purpose, paths, direct)
        # Paths that shared a seed would make the same slips, and then seem to agree.
        variation = zlib.crc32(prompt.encode(errors="replace")) + self.run.state.iterations
        variation = direct - 1 if direct else variation
        if looks_up and self.lookup and self.tools:
            return await self.lookup.reply(purpose, self._messages(prompt), schema, variation)
        return await self.run.reply(
            purpose,
            self._messages(prompt),
            schema=schema,
            max_tokens=max_tokens,
            temperature=temperature,
            variation=variation,
            enough=self.enough(purpose),
        )

    def sampling(self, purpose: str, paths: int, direct: int) -> tuple[int | None, float | None]:
        """The limit of the reply and its temperature. None leaves each to the run."""
        return None, None

    def enough(self, purpose: str) -> Callable[[str], bool] | None:
        """What stops a reply early. A model that reasons unseen could not be counted."""
        return None

    def list_form(self, count: int) -> tuple[str, dict[str, Any] | None]:
        """How to ask for a list of paths, and the schema that the reply is held to."""
        return "Write a numbered list, with one sentence for each approach.", None

    async def _paths(self, purpose: str, prompt: str, count: int) -> list[str]:
        form, schema = self.list_form(count)
        reply = await self.ask(purpose, f"{prompt} {form}", schema, paths=count)
        paths = parsing.read_paths(reply.message.text)
        # The last item of a reply that was cut off is half a thought.
        return paths[:-1] if reply.cut_off and paths[1:] else paths

    def _messages(self, prompt: str) -> list[Message]:
        request = feedback.paragraphs(
            self.task and f"Task: {self.task}",
            feedback.requirements(self.state.board.criteria),
            feedback.guidance(self.run.guidance),
            prompt,
        )
        system = self.run.settings.system
        opening = [] if system == "" else [Message("system", system or prompts.SYSTEM)]
        return [*opening, Message("user", request)]

    def _finding(self, text: str, working: int = 0) -> str:
        """`working` is how many tokens of the path's working to show."""
        path = self.state.tree.find(text)
        if path is None or (verdict := path.verdict) is None:
            return ""
        errors = verdict.errors if parsing.reports_errors(verdict.errors) else ""
        shown = middle_cut(path.working, working) if working else ""
        return prompts.finding(verdict.outcome, verdict.score, errors, shown)
