"""How far a batch has come and what it has spent, earlier invocations included."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from iterant.errors import UsageError
from iterant.outcome import Usage


@dataclass
class Progress:
    total_tokens: int | None = None
    total_cost: float | None = None
    total: int = 0
    waiting: int = 0  # tasks that this invocation has yet to end
    running: int = 0
    ran: int = 0  # tasks whose runs have ended, in any invocation
    done: int = 0
    spent: Counter[str] = field(default_factory=Counter)
    cost: float = 0.0

    def __post_init__(self) -> None:
        tokens, cost = self.total_tokens, self.total_cost
        if tokens is not None and (type(tokens) is not int or tokens < 1):
            raise UsageError(f"--total-tokens must be a whole number of 1 or more, not {tokens!r}.")
        if cost is not None and (type(cost) not in (int, float) or not 0 < cost < float("inf")):
            raise UsageError(f"--total-cost must be a number of dollars above 0, not {cost!r}.")

    def charge(self, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
        """One run's usage has gone from `before` to `now`."""
        for usage, sign in ((before, -1), (now, 1)):
            for name in ("calls", "input_tokens", "output_tokens", "cached_tokens", "estimated"):
                self.spent[name] += sign * usage.get(name, 0)
            self.spent["unpriced"] += sign * bool(usage.get("calls") and usage["cost"] is None)
            self.cost += sign * (usage.get("cost") or 0)

    @property
    def usage(self) -> Usage:
        spent = self.spent
        return Usage(
            calls=spent["calls"],
            input_tokens=spent["input_tokens"],
            output_tokens=spent["output_tokens"],
            cost=round(self.cost, 10) if spent["calls"] and not spent["unpriced"] else None,
            cached_tokens=spent["cached_tokens"],
            estimated=bool(spent["estimated"]),
        )

    def shares(self) -> Iterator[tuple[float, str]]:
        """How much of each total is spent, and what to say when all of it is."""
        if tokens := self.total_tokens:
            used = self.spent["input_tokens"] + self.spent["output_tokens"]
            yield used / tokens, f"The total of {tokens:,} tokens is spent; raise --total-tokens."
        if cost := self.total_cost:
            yield self.cost / cost, f"The total of ${cost:g} is spent; raise --total-cost."

    def exhausted(self) -> str | None:
        return next((sentence for share, sentence in self.shares() if share >= 1), None)

    def affords_another(self) -> bool:
        """Near a total, fewer tasks run at once, so that little is cut off half paid for."""
        share = max((share for share, _ in self.shares()), default=None)
        if share is None or not self.running:
            return True
        return bool(self.ran) and share + share / self.ran * self.running < 1
