"""Making `Criterion`s of what a caller gives, with no model, and telling what each one needs."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from iterant.checks import command, rules
from iterant.checks.base import Criterion
from iterant.checks.functions import function_criterion
from iterant.errors import UsageError
from iterant.outcome import Basis

_COMMAND = re.compile(r"\s*passes\s*:\s*(?:`(?P<quoted>[^`]+)`|(?P<bare>.*?))\s*", re.I | re.S)
_TESTS = r"(?:all )?(?:of )?(?:the )?(?:existing |unit |project'?s )?(?:tests|test suite)"
_TESTS_PASS = re.compile(
    rf"{_TESTS} (?:(?:must|should|still) )?(?:pass(?:es|ing)?|(?:are|is) (?:green|passing))"
    rf"|pass(?:es)? {_TESTS}|every test passes|no (?:failing|failed) tests|no tests? fails?",
    re.I,
)


def read_criteria(
    given: Iterable[Any], *, allow_commands: bool, folder: str | None
) -> tuple[list[Criterion], list[Any]]:
    """The criteria, and the callables that some of them stand for."""
    criteria: list[Criterion] = []
    functions: list[Any] = []
    for item in given:
        if isinstance(item, str):
            criterion = read_words(item, allow_commands=allow_commands, folder=folder)
        elif isinstance(item, Criterion):
            criterion = item
        elif callable(item):
            criterion = function_criterion(item, len(functions))
            functions.append(item)
        else:
            raise UsageError(
                f"A criterion is words, a check from iterant.checks or a callable, not {item!r}."
            )
        if criterion not in criteria:
            criteria.append(criterion)
    return criteria, functions


def read_words(words: str, *, allow_commands: bool, folder: str | None) -> Criterion:
    from iterant.checks.phrases import read_rule

    words = words.strip()
    if not words:
        raise UsageError("A criterion is empty; say what must be true of the result.")
    if found := _COMMAND.fullmatch(words):
        if not allow_commands:
            raise UsageError(
                f"{words!r} would run a command; pass allow_commands=True or use checks.command()."
            )
        return command(found["quoted"] or found["bare"])
    if means_tests_pass(words):
        if tests := folder and tests_criterion(Path(folder), words):
            return tests
        lacking = f"No test command was found in {folder}" if folder else "There is no workspace"
        raise UsageError(f'{lacking}, so "{words}" cannot be run; name the command with --check.')
    return read_rule(words) or Criterion(words)


def is_command(words: str) -> bool:
    return bool(_COMMAND.fullmatch(words)) or means_tests_pass(words)


def means_tests_pass(words: str) -> bool:
    return bool(_TESTS_PASS.fullmatch(" ".join(words.split()).rstrip(".")))


def tests_criterion(folder: Path, words: str = "all tests pass") -> Criterion | None:
    from iterant.runners import find_test_command

    found = find_test_command(folder)
    if found is None:
        return None
    return replace(command(found), text=words, meaning=f"passes: {found}")


def basis(criterion: Criterion) -> Basis:
    return "judged" if criterion.kind in ("judged", "words") else "executed"


def is_holdout(criterion: Criterion) -> bool:
    return bool(criterion.spec.get("holdout"))


def as_final(command: Criterion) -> Criterion:
    return replace(command, spec=command.spec | {"final": True})


def is_final(criterion: Criterion) -> bool:
    """Whether it is run only once the others pass."""
    return bool(criterion.spec.get("final"))


def reply_schema(criteria: Iterable[Criterion]) -> dict[str, Any] | None:
    """The shape that the criteria demand of the reply, if they demand one."""
    shapes = (
        rules.reply_schema(c.spec) if c.kind == "rule" else c.spec.get("schema") for c in criteria
    )
    return next(filter(None, shapes), None)


def wants_payload(criterion: Criterion) -> bool:
    """Whether the result is code or data, so that a fence around the reply should come off."""
    if criterion.kind == "rule":
        return rules.wants_payload(criterion.spec)
    return "schema" in criterion.spec
