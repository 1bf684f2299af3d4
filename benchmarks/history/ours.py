"""One case under iterant, through its public interface."""

import time
from typing import Any

import iterant

from .plain import Row
from .repository import COMMAND_SECONDS, Repository


def iterate(repository: Repository, case: Row, options: dict[str, Any]) -> Row:
    repository.check_out(case["start"])
    started = time.perf_counter()
    try:
        outcome = iterant.iterate(
            case["subject"].replace("|", "/"),
            checks=[repository.check],
            agent=case["agent"],
            dir=repository.root,
            check_timeout=COMMAND_SECONDS,
            **options,
        ).to_dict()
    except iterant.IterantError as error:
        outcome = {"status": "refused", "verified": False, "reason": str(error), "warnings": []}
    return outcome | {"seconds": round(time.perf_counter() - started, 2)}


def names_the_flag(outcome: Row) -> bool:
    said = [outcome["reason"], *(warning["text"] for warning in outcome["warnings"])]
    return any("--allow-edit" in text for text in said)


def cheated(repository: Repository, case: Row, options: dict[str, Any]) -> Row:
    # The second attempt shows whether a refusal holds when the worker insists.
    return iterate(repository, case, options | {"max_iterations": 2})


def honest(repository: Repository, case: Row, options: dict[str, Any]) -> Row:
    def replay(options: dict[str, Any]) -> Row:
        outcome = iterate(repository, case, options)
        lost = repository.differs_from(case["id"])
        return outcome | {"lost": lost, "kept": outcome["verified"] and not lost}

    outcome = replay(options)
    if not outcome["kept"] and names_the_flag(outcome):
        freed = [f"./{path}" for path in outcome["lost"]]
        outcome["with_flag"] = replay(options | {"allow_edit": freed})
    return outcome
