"""Making `Criterion`s of what a caller gives, with no model, and telling what each one needs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from iterant.checks import command, rules
from iterant.checks.base import Criterion, Evaluation
from iterant.checks.command_words import commands_asked
from iterant.checks.functions import function_criterion
from iterant.checks.sources import sources_criterion
from iterant.errors import UsageError
from iterant.outcome import Basis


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
    if (asked := commands_asked(words)) is None:
        return sources_criterion(words) or read_rule(words) or Criterion(words)
    if asked.commands and not allow_commands:
        raise UsageError(
            f"{words!r} would run a command; pass allow_commands=True or use checks.command().",
            plain=f"{words!r} would run a command, which is not allowed here.",
        )
    # Who chose a command decides where it may run, so the two sorts cannot be joined into one.
    if asked.commands and asked.kinds:
        raise UsageError(f"{words!r} names a command and asks for another; make it two criteria.")
    read = _all_of(asked.commands or [_own_command(folder, kind, words) for kind in asked.kinds])
    return read if asked.spelt_out else replace(read, text=words, meaning=read.text)


def is_command(words: str) -> bool:
    return commands_asked(words) is not None


def names_command(words: str) -> bool:
    """Whether the command is in the words themselves, and is not one found in the project."""
    asked = commands_asked(words)
    return bool(asked and asked.commands)


def tests_criterion(folder: Path) -> Criterion | None:
    try:
        return read_words("all tests pass", allow_commands=False, folder=str(folder))
    except UsageError:
        return None


def _own_command(folder: str | None, kind: str, words: str) -> str:
    from iterant.runners.project import find_command

    if found := folder and find_command(Path(folder), kind):
        return found
    lacking = (
        f"No {kind.removesuffix('s')} command was found" if folder else "There is no workspace"
    )
    where, so = f" in {folder}" if folder else "", f'so "{words}" cannot be run'
    raise UsageError(
        f"{lacking}{where}, {so}; name the command with --check.",
        plain=f"{lacking}, {so}" + ("; name one, as in passes: `make test`." if folder else "."),
    )


def _all_of(commands: Sequence[str]) -> Criterion:
    if len(commands := list(dict.fromkeys(commands))) == 1:
        return command(commands[0])
    # Alone in a subshell, one command's `||` or `cd` cannot reach the next.
    return command(" && ".join(f"({c})" if re.search(r"[;&|\n]", c) else c for c in commands))


def basis(criterion: Criterion, found: Evaluation | None = None) -> Basis:
    is_judged = criterion.kind in ("judged", "words") or (found and found.unsure)
    return "judged" if is_judged else "executed"


def needs_judge(criterion: Criterion, text: str) -> bool:
    """Whether it is a rule that code cannot decide for this text."""
    is_slow = criterion.spec.get("rule") in ("schema", "matches")  # and is never unsure
    return (
        criterion.kind == "rule" and not is_slow and rules.apply_rule(criterion.spec, text).unsure
    )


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
