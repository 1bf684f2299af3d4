"""The loop's decisions, as pure functions: which move is next, and whether the run is stuck."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Literal

Move = Literal["first", "repair", "fresh", "resample", "extend", "patch"]
# How the work fails: a few words would mend it; it needs more text; it has a slip such as a syntax
# error; a check found it wrong but has no instruction to give; or anything else.
Fault = Literal["local", "lacking", "slip", "wrong", "other"]

# Shown its failed attempt, a small model mostly gives it back unchanged. A strong one mends it
# and keeps what passed. Each retry that gains nothing advances one place along its row.
SMALL_MODEL: tuple[Move, ...] = ("fresh", "resample", "fresh", "repair")
STRONG_MODEL: tuple[Move, ...] = ("repair", "fresh", "repair", "resample")
SUITED: dict[Fault, Move] = {"local": "patch", "lacking": "extend", "slip": "repair"}

STREAK = 3
MUCH_THE_SAME = 0.8
SAME_IN_OTHER_WORDS = 0.5  # a judge never words one complaint the same way twice
COMPARED_WORDS = 2000  # the comparison is quadratic


@dataclass(frozen=True)
class Trace:
    """What is remembered of an attempt to tell whether the loop is going anywhere."""

    move: Move
    substance: str  # its changes to files where it made any, or else its text
    evidence: list[str | None]  # for each criterion; None where it passed
    gained: bool  # it scored above every attempt before it


def next_move(
    retry: str, *, small: bool, setbacks: int, fault: Fault = "other", failed: Move | None = None
) -> Move:
    """`failed` is the latest move, if it gained nothing."""
    if retry == "repair":
        return "repair"
    if retry == "fresh":
        return "fresh"
    if small and fault == "wrong":
        return "resample"
    if small and (suited := SUITED.get(fault)) and suited != failed:
        return suited
    moves = SMALL_MODEL if small else STRONG_MODEL
    return moves[setbacks % len(moves)]


def temperature(move: Move, chosen: float | None, *, small: bool) -> float | None:
    """`chosen` is the user's. None leaves it to the model, which small ones set low."""
    if move == "resample":  # the first prompt again, so only warmth can make it differ
        return max(1.0, chosen or 0.0)
    return 0.8 if small and move in ("fresh", "extend") and chosen is None else chosen


def stuck_on(traces: Sequence[Trace], judged: Sequence[bool], *, move_is_fixed: bool) -> int | None:
    """The criterion that has failed three times running for the same cause, if there is one."""
    streak = traces[-STREAK:]
    if len(streak) < STREAK or any(trace.gained for trace in streak[1:]):
        return None
    if not move_is_fixed and len({trace.move for trace in streak[1:]}) == 1:
        return None
    if any(likeness(a.substance, b.substance) < MUCH_THE_SAME for a, b in pairwise(streak)):
        return None
    for index, is_judged in enumerate(judged):
        found = [trace.evidence[index] for trace in streak if index < len(trace.evidence)]
        said = [evidence for evidence in found if evidence is not None]
        least = SAME_IN_OTHER_WORDS if is_judged else 1.0
        if len(said) == STREAK and all(likeness(a, b) >= least for a, b in pairwise(said)):
            return index
    return None


def likeness(a: str, b: str) -> float:
    if a == b:
        return 1.0
    words = a.split()[:COMPARED_WORDS], b.split()[:COMPARED_WORDS]
    return min(SequenceMatcher(None, *words, autojunk=False).ratio(), 0.999)
