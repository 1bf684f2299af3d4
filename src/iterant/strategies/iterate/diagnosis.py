"""Why an attempt failed, what to change, and what that puts at risk. None of it costs a call.

A rule knows its own cause, and a judge gives one with its verdict. A command shows only a symptom,
so its cause comes from the worker, with the next attempt.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from iterant import events
from iterant.checks.base import Criterion, Evaluation
from iterant.checks.fixes import leaves
from iterant.checks.rules import apply_rule
from iterant.checks.rules.base import Spec
from iterant.engine.objective import Attempt, Scoreboard
from iterant.workers.statements import Diagnosis

_SIZES = ("characters", "words", "sentences", "lines", "bullets", "items", "paragraphs")


@dataclass(frozen=True)
class Cause:
    """What is remembered of a diagnosis, to tell whether the next is the same."""

    text: str
    repeated: bool | None  # whether its author says that it is the same as before
    symptom: str = ""  # what the check showed, apart from the wrong values; a judge has none
    shows_gain: bool = False  # had the work come nearer, the checks would have shown it


def of_the_checks(
    board: Scoreboard, attempt: Attempt, *, is_text: bool
) -> Iterator[events.Diagnosed | events.CheckPrinted]:
    for criterion, found in board.failures(attempt):
        if criterion.kind == "judged":
            if found.cause or found.fix:
                yield events.Diagnosed(
                    criterion=criterion.text,
                    cause=found.cause,
                    fix=found.fix,
                    at_risk=list(found.at_risk),
                    source="judge",
                )
        elif criterion.kind != "command" and found.fix:
            yield events.Diagnosed(
                criterion=criterion.text,
                cause=f"{found.evidence}\n{found.detail}".strip(),
                fix=found.fix,
                at_risk=at_risk(board, attempt, criterion, found) if is_text else [],
                detail=found.detail.strip(),
            )
        elif found.detail:
            yield events.CheckPrinted(criterion=criterion.text, text=found.detail)


def of_the_worker(said: Diagnosis, about: list[Criterion]) -> events.Diagnosed:
    return events.Diagnosed(
        criterion="; ".join(criterion.text for criterion in about),
        cause=said.cause,
        fix=said.fix,
        at_risk=[said.risk] if said.risk else [],
        source="worker",
    )


def left_to_the_worker(board: Scoreboard, last: Attempt | None) -> list[Criterion]:
    """The failing criteria that nothing has explained."""
    failures = board.failures(board.current) or board.failures(last)
    return [criterion for criterion, _ in failures if criterion.kind in ("command", "function")]


def at_risk(board: Scoreboard, attempt: Attempt, failed: Criterion, found: Evaluation) -> list[str]:
    """The criteria that mending this one could break."""
    if failed.kind != "rule":
        return list(found.at_risk)
    text = attempt.text
    failing = (rule for rule in leaves([failed.spec]) if not apply_rule(rule, text).passed)
    mended = {_resized(rule, text) for rule in failing}
    return [
        criterion.text
        for criterion, result in zip(board.criteria, attempt.evaluations, strict=True)
        if result.passed and criterion.kind == "rule"
        if any(
            not apply_rule(rule, each).passed
            for rule in leaves([criterion.spec])
            if rule["rule"] == "contains" or rule.get("unit") in _SIZES
            for each in mended - {text}
        )
    ]


def _resized(rule: Spec, text: str) -> str:
    """A rough stand-in for the mended text, where the rule asks for more of it or for less."""
    if rule["rule"] == "contains" and "max" not in rule:
        return f"{text} {text[:200]}"
    if rule["rule"] != "count" or rule["unit"] not in _SIZES:
        return text
    is_short = apply_rule({**rule, "min": 0}, text).passed
    return f"{text} {text}" if is_short else text[: len(text) // 2]


def causes(board: Scoreboard, attempt: Attempt, said: Diagnosis | None) -> list[Cause | None]:
    """For each criterion, once the attempt has been kept or rolled back."""
    return [_cause(board, attempt, at, said) for at in range(len(board.criteria))]


def _cause(board: Scoreboard, attempt: Attempt, at: int, said: Diagnosis | None) -> Cause | None:
    criterion, tried = board.criteria[at], attempt.evaluations[at]
    if criterion.kind == "judged":
        return Cause(tried.cause, tried.repeated) if tried.cause else None
    if not (said and said.cause and criterion in left_to_the_worker(board, attempt)):
        return None
    failing = board.current if board.current and board.failures(board.current) else attempt
    found = failing.evaluations[at]
    symptom = found.symptom or f"{found.evidence}\n{found.detail}"
    shows_gain = bool(found.report or found.assertions) and set(board.uncounted(failing)) <= {at}
    return Cause(said.cause, said.repeated, symptom, shows_gain)
