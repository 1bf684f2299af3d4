"""Finding one answer in different words: the model says so, unless code can see that it is not."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from itertools import combinations
from typing import Any

from iterant.models.base import Reply
from iterant.strategies.explore import parsing, prompts, voting
from iterant.strategies.explore.steps import Steps
from iterant.strategies.explore.tree import Path
from iterant.workers.feedback import paragraphs

_NEGATION = re.compile(r"\b(?:\w+n['’]t|not|no|never|false|cannot)\b", re.I)
_ASSENT = re.compile(r"\b(?:yes|true|does|can)\b", re.I)
_QUANTITY = re.compile(
    r"(?<![\w)])(-?\d{1,99}(?:,\d{3}){0,33}(?:\.\d{1,99})?)(?:/([1-9]\d{0,99})| ?(%))?"
)


class ComparingSteps(Steps):
    """Whichever step is taken, its call also asks which of these answers are the same."""

    def __init__(self, steps: Steps, answers: Sequence[Sequence[Path]]) -> None:
        super().__init__(steps.run, steps.state, steps.task, steps.lookup)
        self._answers = answers

    async def ask(
        self, purpose: str, prompt: str, schema: dict[str, Any] | None = None, **options: Any
    ) -> Reply:
        question = prompts.compare([paths[0].outcome for paths in self._answers])
        reply = await super().ask(purpose, paragraphs(prompt, question), schema, **options)
        sets, rest = parsing.read_same(reply.message.text)
        for numbers in sets:
            if all(1 <= number <= len(self._answers) for number in numbers):
                self._join({path.id for n in numbers for path in self._answers[n - 1]})
        return replace(reply, message=replace(reply.message, text=rest))

    def _join(self, named: set[str]) -> None:
        paths = self.state.tree.paths
        named |= {other for path in paths if path.id in named for other in path.same_as}
        members = [path for path in paths if path.id in named]
        if not any(differ(a.outcome, b.outcome, self.task) for a, b in combinations(members, 2)):
            for path in members:
                path.same_as = sorted(named - {path.id})


def to_compare(paths: Sequence[Path], task: str) -> list[list[Path]]:
    """The paths with each answer, if two of those may be one answer in different words."""
    answers = [group.paths for group in voting.groups(paths, task)]
    answers += [[p] for p in paths if p.outcome and not any(p in each for each in answers)]
    answers.sort(key=lambda members: paths.index(members[0]))
    pairs = combinations((members[0].outcome for members in answers), 2)
    return [] if all(differ(one, other, task) for one, other in pairs) else answers


def differ(one: str, other: str, task: str) -> bool:
    """Whether two answers give other numbers, or one is the other denied."""
    ones, others = _claimed_numbers(one, task), _claimed_numbers(other, task)
    if ones - _numbers(other) and others - _numbers(one):
        return True
    claims = [voting.words(_ASSENT.sub("", _NEGATION.sub("", text))) for text in (one, other)]
    denied = [len(_NEGATION.findall(text)) % 2 for text in (one, other)]
    return claims[0] == claims[1] and denied[0] != denied[1]


def _claimed_numbers(answer: str, task: str) -> frozenset[Fraction]:
    """Among words, a number of the task's is only the question said again."""
    return _numbers(answer) - _numbers(task) if voting.words(answer)[1:] else _numbers(answer)


@lru_cache(maxsize=256)
def _numbers(text: str) -> frozenset[Fraction]:
    return frozenset(
        Fraction(number.replace(",", "")) / (100 if percent else int(divisor or 1))
        for number, divisor, percent in _QUANTITY.findall(text.replace("−", "-"))
    )
