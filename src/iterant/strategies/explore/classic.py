"""The search of `IterativeReflectiveExpansion`, in which the model alone scores and selects."""

from collections.abc import Sequence

from iterant.strategies.explore import parsing
from iterant.strategies.explore.search import Search
from iterant.strategies.explore.tree import Path, Trial, ranked
from iterant.strategies.explore.voting import VoteGroup


class ClassicSearch(Search):
    """It takes every step of every round, as the subclasses that users wrote expect."""

    async def begin(self) -> list[str]:
        return []

    async def after_last_round(self) -> None:
        await self.grow()  # the last round revises and selects too, for the synthesis

    async def add_roots(self, room: int) -> None:
        if not self.tree.paths:
            await super().add_roots(room)

    def worth_revising(self, weak: Sequence[Path]) -> list[Path]:
        return list(weak)

    def trouble(self, path: str, trial: Trial) -> str:
        """The errors alone where there are any, as `meta_reflect` expects."""
        return (
            trial.errors if parsing.reports_errors(trial.errors) else super().trouble(path, trial)
        )

    def replace(self, path: Path, revisions: Sequence[str]) -> None:
        if self.propose(revisions, path.id, self.width):
            path.live = False

    async def select(self, revised: Sequence[Path]) -> list[Path]:
        """The paths that the model names. If it names none, the best by score."""
        chosen: list[Path] = []
        for text in await self.steps.select([path.text for path in self.tree.live]):
            known = self.tree.find(text)
            if len(chosen) < self.width and known not in chosen:
                chosen += [known] if known else self.propose([text], None, 1)
        for path in chosen:
            path.live = True
        return chosen or ranked(self.tree.live, self.threshold)[: self.width]

    def takes_turns(self) -> bool:
        return False

    def votes(self) -> list[VoteGroup]:
        return []

    def to_compare(self) -> list[list[Path]]:
        return []

    def is_settled(self) -> bool:
        return self.is_answered()

    async def synthesise(self, groups: Sequence[VoteGroup]) -> None:
        self.run.state.result = await self.write_up(self.tree.live, "", needed=True)
