"""Noticing that an agent is going round in circles."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from iterant.models.base import Message, ToolCall

REPEATS = 3
LONGEST_CYCLE = 3
REMEMBERED = REPEATS * LONGEST_CYCLE  # turns
GRACE = 2  # turns that an agent gets, once warned, to do something else

# How long a test run took differs each time, and is no news.
_DURATION = re.compile(r"\bin \d+\.\d+ ?m?s\b")


@dataclass(frozen=True)
class Repetition:
    pattern: str  # in words that can follow "you" or "the agent"
    # The first sight of it earns a warning, and then a little patience.
    stage: Literal["new", "warned", "stuck"]


@dataclass
class LoopDetector:
    """The latest turns, each known by its calls and their results and not by the prose around."""

    turns: list[str] = field(default_factory=list)
    warned: bool = False
    circling: int = 0  # turns since the warning on which the pattern held
    clear: int = 0  # turns since it last held

    def observe(self, calls: Sequence[ToolCall], results: Sequence[Message]) -> Repetition | None:
        self.turns = [*self.turns, _fingerprint(calls, results)][-REMEMBERED:]
        if (pattern := self._pattern()) is None:
            self.clear += 1
            if self.clear >= REMEMBERED:  # it got out, so a later circle earns its own warning
                self.warned, self.circling = False, 0
            return None
        self.clear = 0
        if not self.warned:
            self.warned = True
            return Repetition(pattern, "new")
        self.circling += 1
        if self.circling < GRACE:
            return Repetition(pattern, "warned")
        self.reset()
        return Repetition(pattern, "stuck")

    def reset(self) -> None:
        self.turns, self.warned, self.circling, self.clear = [], False, 0, 0

    def _pattern(self) -> str | None:
        """The circle that the latest turns make, in words; None if they make none."""
        for period in range(1, LONGEST_CYCLE + 1):
            latest = self.turns[-period:]
            repeats = REPEATS if period == 1 else 2
            if self.turns[-period * repeats :] != latest * repeats:
                continue
            if period > 1:
                return f"went round the same {period} actions with the same results"
            if not latest[0]:
                return f"took no action for {REPEATS} turns"
            what = "error" if latest[0].startswith("!") else "result from the same action"
            return f"got the same {what} {REPEATS} times running"
        return None


def _fingerprint(calls: Sequence[ToolCall], results: Sequence[Message]) -> str:
    if not calls:
        return ""
    pairs = list(zip(calls, map(_content, results), strict=True))
    # The same complaint is the same failure, whatever was tried. A bare exit code says too little.
    if all(result.is_error and len(result.text) > 24 for result in results):
        return "!" + _digest([[call.name, text] for call, text in pairs])
    return _digest([[call.name, call.arguments, text] for call, text in pairs])


def _content(result: Message) -> str:
    return _DURATION.sub("", result.text) + "".join(image.base64 for image in result.images)


def _digest(parts: Sequence[object]) -> str:
    ordered = sorted(json.dumps(part, sort_keys=True) for part in parts)
    return hashlib.blake2b("".join(ordered).encode(), digest_size=6).hexdigest()
