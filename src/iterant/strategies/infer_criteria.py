"""From the user's words, or from none, to the criteria that a run is held to."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from iterant import events
from iterant.checks import judged
from iterant.checks.base import Criterion
from iterant.checks.criteria import basis, is_final, read_words, tests_criterion
from iterant.checks.rewording import is_vague
from iterant.engine.commands import YES
from iterant.engine.run import Run
from iterant.engine.state import Stop
from iterant.engine.structured import ask_for
from iterant.errors import UsageError
from iterant.models.base import Message
from iterant.outcome import CriterionResult, StopDetail
from iterant.strategies.translation import reword, rule_or_judged, translate
from iterant.task.parse import split_criteria

SYSTEM = """\
You write acceptance criteria for a task. Each is a few words, tests one thing about the finished \
result, and can be answered yes or no by someone who sees only that result. Add no demand that the \
task does not imply. Reply with JSON: {"criteria": ["...", "..."]}"""

# Models copy the form of an example better than they follow a description of it.
INFER_EXAMPLE = (
    "Task: Write a note asking the neighbours to move their car\nGive 3 to 5 criteria.",
    '{"criteria": ["asks for the car to be moved", "gives a reason", "under 100 words"]}',
)
SPLIT_EXAMPLE = (
    "Task: Write a note asking the neighbours to move their car\n"
    'The criterion "sounds nice" is too vague. Give 2 or 3 concrete criteria to replace it.',
    '{"criteria": ["opens with a greeting", "thanks the reader", "makes no threat"]}',
)

WAITING = "inferred, and not yet confirmed"
NO = re.compile(r"(?:n|no|q|quit|cancel|stop|abort)[.!]*", re.I)
# How an answer opens that adds to the proposal, as in "yes, but also ...". "Yes or no" does not.
_JOIN = r"(?:but|and|also|plus)\b[\s,:]*"
_ADDS = re.compile(
    rf"(?:(?:{YES.pattern})(?: please)?(?:\s*[,.;:!\n–—]\s*|\s+-\s+|\s+(?={_JOIN}|except\b))"
    rf"|(?=(?:and )?also\b|plus\b))(?:{_JOIN})*(?:add:\s*|(?:please|thanks|thank you)[.!]*$)?",
    re.I,
)
_REPLACES = re.compile(r"no\s*[,.;:!\n]\s*(?:(?:just|instead)\b[\s,:]*)?", re.I)
# What follows is about the proposal itself, and would mean nothing to a judge.
_AMENDS = re.compile(
    r"(?:except|(?:not|without|drop|remove|skip|ignore|change|replace) "
    r"(?:the (?:first|second|third|fourth|fifth|last|one)|number|criterion|#?\d+(?:$|[.,])))",
    re.I,
)


@dataclass(frozen=True)
class _Inferred:
    criteria: Annotated[list[str], Field(min_length=3, json_schema_extra={"maxItems": 5})]


@dataclass(frozen=True)
class _Parts:
    criteria: Annotated[list[str], Field(min_length=2, json_schema_extra={"maxItems": 3})]


async def settle(run: Run, given: Sequence[Criterion]) -> list[Criterion]:
    """Give each criterion that is still only words to a rule or to the judge."""
    settled: list[Criterion] = []
    translated = await translate(
        run, [c.text for c in given if c.kind == "words" and not is_vague(c.text)]
    )
    for criterion in given:
        if criterion.kind != "words":
            settled.append(criterion)
        elif is_vague(criterion.text):
            settled += await _make_concrete(run, criterion.text)
        else:
            settled += translated.get(criterion.text) or [await reword(run, criterion.text)]
    return settled


async def infer(run: Run) -> list[Criterion]:
    """Propose criteria for a task that has none, and have a person confirm them."""
    request = f"Task: {run.settings.task}\nGive 3 to 5 criteria."
    found = await ask_for(
        run, _Inferred, "criteria", _prompt(INFER_EXAMPLE, request), objection=_too_few(3)
    )
    proposed = [rule_or_judged(words) for words in _distinct(found.criteria)] if found else []
    folder = run.settings.words_may_run_tests and run.settings.dir
    if proposed and folder and (tests := tests_criterion(Path(folder))):
        proposed.insert(0, tests)
    proposed = proposed[:5]
    announce(run, proposed, inferred=True)
    if proposed and run.settings.yes:
        return proposed
    run.state.criteria = [CriterionResult(c.text, False, basis(c), WAITING) for c in proposed]
    texts = [criterion.text for criterion in proposed]
    if proposed:
        listed = "; ".join(texts)
        question = f"Confirm these criteria with --answer yes, or give your own: {listed}"
        detail = StopDetail(f"Confirm these criteria, or give your own: {listed}", ["yes"])
    else:
        question = 'No criteria could be inferred; give them as --answer "CRITERION, CRITERION".'
        detail = StopDetail("No criteria could be inferred; give them, with commas between.")
    refusal = ""
    while True:
        asked = replace(detail, cause=f"That answer was refused: {refusal}\n{detail.cause}")
        answer = await run.question(
            question, asked if refusal else detail, lambda person: person.review(texts)
        )
        answer, refusal = answer.strip(), ""
        if NO.fullmatch(answer):
            run.stop_once(Stop("cancelled", "The inferred criteria were declined."))
            continue
        try:
            kept, own = _read_answer(run, answer, proposed)
        except UsageError as error:
            run.notice(str(error))
            refusal = error.plain
            continue
        if not own:
            return kept
        criteria = kept + [each for each in await settle(run, own) if each not in kept]
        announce(run, criteria)
        return criteria


def stated(criteria: Sequence[Criterion]) -> list[events.StatedCriterion]:
    return [
        events.StatedCriterion(c.text, basis(c), c.meaning, c.origin, is_final(c), c.translated)
        for c in criteria
    ]


def announce(run: Run, criteria: Sequence[Criterion], *, inferred: bool = False) -> None:
    if criteria:
        run.emit(events.CriteriaStated(criteria=stated(criteria), inferred=inferred))


def _read_answer(
    run: Run, answer: str, proposed: list[Criterion]
) -> tuple[list[Criterion], list[Criterion]]:
    """The proposed criteria that it keeps, and those that it gives."""
    agrees = YES.fullmatch(answer) or _ADDS.match(answer)
    opening = agrees or _REPLACES.match(answer)
    rest = answer[opening.end() :] if opening else answer
    if agrees and _AMENDS.match(rest):
        raise UsageError("To drop or change a criterion, give the whole list that you want.")
    folder = run.settings.dir if run.settings.words_may_run_tests else None
    own = [
        read_words(words, allow_commands=run.settings.allow_commands, folder=folder)
        for words in split_criteria(rest)
    ]
    kept = proposed if agrees else []
    if not (kept or own):
        raise UsageError("It names no criterion; say what must be true of the result.")
    return kept, own


async def _make_concrete(run: Run, words: str) -> list[Criterion]:
    request = (
        f'Task: {run.settings.task}\nThe criterion "{words}" is too vague. '
        "Give 2 or 3 concrete criteria to replace it."
    )
    found = await ask_for(
        run, _Parts, "criteria", _prompt(SPLIT_EXAMPLE, request), objection=_too_few(2)
    )
    if found is None:
        run.notice(f'"{words}" could not be made concrete, so the judge gets it as it is.')
        return [judged(words)]
    return [replace(rule_or_judged(part), origin=words) for part in _distinct(found.criteria)[:3]]


def _distinct(proposed: Sequence[str]) -> list[str]:
    tidy = (" ".join(words.split()).rstrip(".") for words in proposed)
    return list({words.lower(): words for words in tidy if words and not is_vague(words)}.values())


def _too_few(least: int) -> Callable[[_Inferred | _Parts], str | None]:
    problem = f"Give at least {least} different criteria, each naming something to look for."
    return lambda found: problem if len(_distinct(found.criteria)) < least else None


def _prompt(example: tuple[str, str], request: str) -> list[Message]:
    return [
        Message("system", SYSTEM),
        Message("user", example[0]),
        Message("assistant", example[1]),
        Message("user", request),
    ]
