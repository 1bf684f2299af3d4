"""What a model's translation of a criterion into rules is taken to show.

The model names the words that each rule stands for. Code confirms that their numbers and
quotations are the rule's own, and in English its subject and bounds as well. Words that no rule
stands for leave the criterion judged too.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from iterant.checks import judged, rewording
from iterant.checks.base import Criterion
from iterant.checks.rules import rule_criterion
from iterant.errors import UsageError

# What each wording became.
Readings = dict[str, list[Criterion]]

_QUOTED = re.compile(
    r"[\"“„]([^\"“”„]+)[\"“”]|«([^«»]+)»|»([^«»]+)«|[「『]([^」』]+)[」』]|`([^`]+)`"
    r"|(?<!\w)['‘‚]((?:[^'‘’]|(?<=\w)['’](?=\w))+)['‘’](?!\w)|(?<!\S)/(\S.*)/[imsx]*(?!\w)"
)


@dataclass(frozen=True)
class Part:
    criterion: int
    words: str
    language: str
    rule: str
    rest: str  # what the words ask besides the rule


def criteria_from(words: str, parts: Sequence[Part]) -> list[Criterion]:
    """One rule if the parts say all that the words do. Else any rules, and the words judged."""
    rules, rest = [], words
    for part in parts:
        rule = _confirmed(part) if part.words.strip() and part.words in rest else None
        # A quotation or a number that is cut in two would be confirmed by its half.
        if rule is None or not _stands_alone(part, words):
            return [judged(words)]
        rules.append(replace(rule, origin=words, translated=True))
        rest = rest.replace(part.words, " ", 1)
    rest += "".join(part.rest for part in parts)
    if not rules or re.search(r"[^\s.,;:!。、，；：！]", rest):
        return [*rules, judged(words)]
    checks = [check for rule in rules for check in rule.spec.get("checks", [rule.spec])]
    spec = checks[0] if len(checks) == 1 else {"rule": "all", "checks": checks}
    return [replace(rule_criterion(spec, words), translated=True)]


def _confirmed(part: Part) -> Criterion | None:
    from iterant.checks.phrases import read_rule
    from iterant.checks.phrases.plausibility import could_mean

    try:
        rule = read_rule(part.rule)
    except UsageError:
        return None
    is_english = re.match(r"(?i)en(?:glish)?\b", part.language)
    same = (
        rule is not None
        and _same_quotations(part, rule)
        and _same_numbers(part)
        and not rewording.plainly_differs(part.words, part.rule)
        and (not is_english or could_mean(*(_QUOTED.sub(" ", t) for t in (part.words, part.rule))))
    )
    return rule if same else None


def _same_quotations(part: Part, rule: Criterion) -> bool:
    theirs, ours = _quotations(part.words), _quotations(part.rule)
    # Without its quotation marks, "does not mention rivals" is no ban on the word "rivals".
    sought = {text for text in _texts(rule.spec) if re.search(r"\w", text)}
    # Nor is the period that ends the words a mark that they ask for, or a letter a pattern.
    bare = part.words.rstrip(".。")
    return sought <= theirs <= ours and all(
        text in bare and (f"/{text}/" not in part.rule or re.search(r"[\\^$\[]", text))
        for text in ours - theirs
    )


def _same_numbers(part: Part) -> bool:
    from iterant.checks import numbers

    said, rule = _QUOTED.sub(" ", part.words), _QUOTED.sub(" ", part.rule)
    ours = numbers.in_digits(rule) | numbers.in_words(rule, "en")
    digits, spelt = numbers.in_digits(said), numbers.in_words(said, part.language, ours)
    # The word for one is also the article of many languages, and zero may become "no".
    return (digits | (spelt - {1})) - {0} <= ours <= digits | spelt


def _stands_alone(part: Part, words: str) -> bool:
    from iterant.checks import numbers

    return _quotations(part.words) <= _quotations(words) and all(
        found(_QUOTED.sub(" ", part.words)) <= found(_QUOTED.sub(" ", words))
        for found in (numbers.in_digits, lambda text: numbers.in_words(text, part.language))
    )


def _quotations(text: str) -> set[str]:
    return {"".join(groups).strip() for groups in _QUOTED.findall(text)}


def _texts(spec: dict[str, Any]) -> Iterator[str]:
    yield from (text.strip() for text in spec.get("texts", ()))
    for inner in filter(None, [spec.get("check"), *spec.get("checks", ())]):
        yield from _texts(inner)


class Translations:
    """Shared by the runs of a batch or a plan: all are held to one reading, paid for once."""

    def __init__(self) -> None:
        self._known: Readings = {}
        self._under_way: dict[str, asyncio.Event] = {}

    async def get(
        self, wordings: Sequence[str], translate: Callable[[list[str]], Awaitable[Readings]]
    ) -> Readings:
        """If the run that is translating fails, one that waited for it takes over."""
        while event := next(filter(None, map(self._under_way.get, wordings)), None):
            await event.wait()
        if new := [words for words in wordings if words not in self._known]:
            event = asyncio.Event()
            self._under_way |= dict.fromkeys(new, event)
            try:
                self._known |= await translate(new)
            finally:
                for words in new:
                    del self._under_way[words]
                event.set()
        return {words: self._known[words] for words in wordings}
