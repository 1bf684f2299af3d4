"""Having a model put criteria that code cannot read into the words of rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from iterant.checks import judged, rewording
from iterant.checks.base import Criterion
from iterant.checks.translation import Part, Readings, criteria_from
from iterant.engine.run import Role, Run
from iterant.engine.structured import ask_for
from iterant.errors import UsageError
from iterant.models.base import Message, ModelError
from iterant.wording import one_line

STEP = "translation"
TRANSLATE = """\
You translate acceptance criteria, in any language, into rules that code checks on the text of a \
result. What you leave out goes to a judge, which is always safe. A wrong rule is not.

Give a rule only where it passes and fails exactly the results that the writer would. Give none for:
- a topic, tone or quality, even if it names a word ("mentions the price");
- a rough or wished-for limit, or one with a condition, an exception or an alternative;
- a part of the result that no form below picks out, or what code or a program does.

Rules have these forms, with other numbers, quotations and units, and "does not" where it is needed:
{forms}
The units that can be counted or banned: {units}.
A rule may instead be about "each", "the first" or "the last" line, sentence, bullet or paragraph.

"contains" also finds text inside longer words. For whole words write: mentions "red", avoids "red".

Keep each number and quotation exactly as it is written, and add none: "under 10" stays "under 10".
A criterion may give no rule, one, or several for different words of it. Reply with JSON, \
{{"rules": [...]}}, where each has:
"criterion": its number
"words": the words that the rule stands for, copied exactly, with any joining words and reasons
"language": their ISO 639-1 code
"rule": in English, in one of the forms
"rest": anything that those words ask and the rule does not, such as "witty" in "3 witty lines"; \
otherwise an empty string"""
REWORD = """\
Reword the criterion in the style of the nearest of these forms, keeping its numbers and quoted \
text. Reply with JSON: {"rule": "..."}, or {"rule": ""} if no form says the same.
"""
LONGEST = 1000  # characters of a criterion, or of the task beside it


@dataclass(frozen=True)
class _Translated:
    rules: list[Part]


@dataclass(frozen=True)
class _Reworded:
    rule: str


async def translate(run: Run, wordings: Sequence[str]) -> Readings:
    """What the wordings become, from one call. Those that it leaves out are for `reword`."""
    wordings = [words for words in dict.fromkeys(wordings) if len(words) <= LONGEST]
    # A script counts its model's calls, and so does the journal of a run from before this step.
    scripted = {"model", "judge"} & {*run.settings.model_objects}
    from_before = run.journal.will_replay("CriteriaStated") and not run.journal.will_replay(STEP)
    if not wordings or scripted or from_before:
        return {}
    shared = run.dependencies.translations

    async def read(new: Sequence[str]) -> Readings:
        if role := await _capable_role(run):
            return await _ask(run, role, new, None if shared else run.settings.task)
        return {words: [await reword(run, words)] for words in new}

    readings: Readings = await run.once(
        STEP, Readings, lambda: shared.get(wordings, read) if shared else read(wordings)
    )
    return readings


async def reword(run: Run, words: str) -> Criterion:
    """For a model that is not trusted. Code must account for every word, so it is English only."""
    from iterant.checks.phrases import CANONICAL

    if not rewording.could_be_a_rule(words):
        return judged(words)
    messages = [Message("system", REWORD + "\n".join(CANONICAL)), Message("user", words)]
    found = await ask_for(run, _Reworded, "criteria", messages)
    if found is None or not rewording.says_the_same(words, found.rule):
        return judged(words)
    rule = rule_or_judged(found.rule)
    return replace(rule, text=words, translated=True) if rule.kind == "rule" else judged(words)


def rule_or_judged(words: str) -> Criterion:
    """A model's words can become a rule about text, but never a command."""
    from iterant.checks.phrases import read_rule

    try:
        return read_rule(words) or judged(words)
    except UsageError:
        return judged(words)


async def _capable_role(run: Run) -> Role | None:
    """The judge first, since it would otherwise be the one to decide these criteria."""
    roles: tuple[Role, ...] = ("judge", "model")
    for role in roles:
        if not (await run.traits(role)).small:
            return role
    return None


async def _ask(run: Run, role: Role, wordings: Sequence[str], task: str | None) -> Readings:
    from iterant.checks.phrases import CANONICAL, read_rule
    from iterant.checks.rules.units import UNITS

    # Some are named for people only, in words that no rule is read from.
    names = (unit.many for unit in UNITS.values())
    units = ", ".join(n for n in names if read_rule(f"no {n}") or read_rule(f"at most 20 {n}"))
    lines = [f"{number}. {words}" for number, words in enumerate(wordings, 1)]
    # It tells whether "the summary" is the whole result. What `check` has there is the result.
    if task and run.settings.strategy != "check":
        lines.insert(0, f"The result is made for this task: {one_line(task, LONGEST)}\n\nCriteria:")
    messages = [
        Message("system", TRANSLATE.format(forms="\n".join(CANONICAL), units=units)),
        Message("user", "\n".join(lines)),
    ]
    try:
        found = await ask_for(run, _Translated, "criteria", messages, role=role)
    except ModelError as error:
        if error.kind != "overflow":
            raise
        found = None
    parts = found.rules if found else []
    return {
        words: criteria_from(words, [part for part in parts if part.criterion == number])
        for number, words in enumerate(wordings, 1)
    }
