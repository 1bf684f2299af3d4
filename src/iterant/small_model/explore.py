"""How a small model searches. Plain tries and a vote serve it better than its own hypotheses."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from iterant.strategies.explore import parsing, prompts
from iterant.strategies.explore.search import Search
from iterant.strategies.explore.steps import Steps
from iterant.strategies.explore.tree import Path
from iterant.strategies.explore.voting import VoteGroup

DIRECT_ROUNDS = 2
# It seldom stops by itself once it has begun to ramble.
REPLY_TOKENS = {"reflect": 80, "select": 30, "simulate": 400, "program": 400}
PATH_TOKENS = 70
# At its usual temperature it proposes the same paths every time, and writes the same program for
# different paths.
WARMTH = {"hypothesise": 0.8, "revise": 0.8, "program": 0.7}
WARMTH_AGAIN = 0.7
_PATH = {"type": "string", "minLength": 20, "maxLength": 200}  # with no least, some are left empty


class SmallSteps(Steps):
    final_answer_note = ""

    @property
    def tools(self) -> list[str]:
        return []  # it calls them unreliably

    async def hypothesise(self, count: int, tried: Sequence[str] = ()) -> list[str]:
        return await super().hypothesise(count)  # shown what was tried, it would copy that

    def list_form(self, count: int) -> tuple[str, dict[str, Any] | None]:
        """Left free, it echoes the request or starts on the task."""
        paths = {"type": "array", "items": _PATH, "minItems": count, "maxItems": count}
        schema = {"type": "object", "properties": {"approaches": paths}, "required": ["approaches"]}
        words = 'Reply in JSON, with one sentence for each approach: {"approaches": [...]}'
        return words, schema | {"additionalProperties": False}

    def sampling(self, purpose: str, paths: int, direct: int) -> tuple[int | None, float | None]:
        warmth = WARMTH.get(purpose)
        if direct:  # the first try is the model's usual answer, and later ones must differ from it
            warmth = WARMTH_AGAIN if direct > 1 else None
        chosen = self.run.settings.temperature
        return PATH_TOKENS * paths or REPLY_TOKENS.get(purpose), warmth if chosen is None else None

    def enough(self, purpose: str) -> Callable[[str], bool] | None:
        """After its program it explains it, and writes it again."""
        return _has_program if purpose == "program" else None


def _has_program(text: str) -> bool:
    return any("print(" in block for block in text.split("```")[1:-1:2])


class SmallSearch(Search):
    async def begin(self) -> list[str]:
        """The plain answer also shows whether answers are short enough to vote on."""
        self.add_direct_path()
        return await self.simulate()

    async def add_roots(self, room: int) -> None:
        """Its hypotheses cost as much as an answer each round, and seldom guide it.

        They wait until plain tries have failed. Prose gains nothing from tries: no vote counts it.
        """
        answered = any(path.trial and path.trial.outcome for path in self.tree.paths)
        is_prose = answered and not self.board.criteria and not self.votes()
        if is_prose or self.run.state.iterations >= DIRECT_ROUNDS:
            await super().add_roots(room)
        else:
            for _ in range(room):
                self.add_direct_path()

    def why_not_revise(self, path: Path, chosen: Sequence[Path]) -> str:
        """It can be led from a near miss to a pass, but seldom from further away."""
        if reason := super().why_not_revise(path, ()):
            return reason
        before = self.tree.parent_trial(path)
        if ((path.trial and path.trial.score) or 0) <= ((before and before.score) or 0):
            return "no better than its parent" if before else "too far off to revise"
        return super().why_not_revise(path, chosen) or (
            "another path came nearer" if chosen else ""
        )

    def to_compare(self) -> list[list[Path]]:
        return []  # its word that two answers are the same is no evidence

    def takes_turns(self) -> bool:
        return True  # it is served one call at a time

    async def imagine(self, path: Path) -> parsing.Simulation:
        """Asked for a score, it leaves out the working, and the score says little."""
        prompt = prompts.carry_out("" if path.direct else path.text, "", bare=False)
        reply = await self.steps.ask("simulate", prompt, direct=path.direct)
        text = reply.message.text
        answer = parsing.read_answer(text)
        if reply.cut_off and answer == text.strip():
            return parsing.Simulation("", 0.0, "The length limit came before an answer.")
        return replace(parsing.read_simulation(text), outcome=answer)

    async def synthesise(self, groups: Sequence[VoteGroup]) -> None:
        if not groups:  # between short answers it would only guess again
            await super().synthesise(groups)
