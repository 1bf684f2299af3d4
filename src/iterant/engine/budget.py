"""What a run has spent in tokens, money and time, against its limits."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from iterant.engine.state import Stop
from iterant.models.base import Model, Tokens
from iterant.outcome import Usage
from iterant.spec import RunSpec

# Tokens. Calls take turns rather than get less each: a reply that is cut off is paid for and lost.
LEAST_SHARE = 32_000


@dataclass(frozen=True)
class Rates:
    """What one call spends, by the length of its reply."""

    prompt: int  # tokens
    asking: float  # what the prompt costs
    each: float  # what each token of the reply adds

    @classmethod
    def of(cls, model: Model, prompt: int) -> "Rates":
        plain = model.price(Tokens(input=prompt)) or 0.0
        caching = model.price(Tokens(input=prompt, cache_write=prompt)) or 0.0
        with_reply = model.price(Tokens(input=prompt, output=1000)) or 0.0
        return cls(prompt, max(plain, caching), (with_reply - plain) / 1000)

    def spending(self, output: int) -> tuple[int, float]:
        return self.prompt + output, self.asking + self.each * output


class Budget:
    def __init__(self, settings: RunSpec, elapsed: float) -> None:
        self.usage = Usage()
        self._settings = settings
        self._known_cost = 0.0
        self._started = time.monotonic() - elapsed
        self._paused_at: float | None = None
        self._pauses = 0
        # What calls in flight have used so far, so that calls made at once share one budget.
        self._in_flight: dict[object, tuple[int, float]] = {}
        # The most that model calls in flight may come to, since reasoning can be unseen.
        self._reserved: dict[object, tuple[int, float]] = {}
        self._released = asyncio.Event()
        self._longest_reply = 0
        self.branches = 0  # jobs that are at work side by side, other than drafts
        self.unmetered: Stop | None = None  # set once an agent has spent an unknown amount
        self.lost_a_call = False  # iterant died during a call of an agent
        self.waits: list[float] = []  # the seconds of each wait for the present usage limit
        self.waiting_until = 0.0  # the end of the latest such wait, by the wall clock
        self.drafts = 0  # those that are at work side by side

    def elapsed(self) -> float:
        return (self._paused_at or time.monotonic()) - self._started

    def seconds_left(self) -> float | None:
        """None where the timeout is for each attempt of an agent command, not for the run."""
        return None if self._settings.worker.external else self._settings.timeout - self.elapsed()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Waiting for a person or a download is not the run's time."""
        self._pauses += 1
        self._paused_at = self._paused_at or time.monotonic()
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                self._started = time.monotonic() - self.elapsed()
                self._paused_at = None

    def charge(self, tokens: Tokens, cost: float | None) -> None:
        before = self.usage
        self._known_cost += cost or 0.0
        self._longest_reply = max(self._longest_reply, tokens.output)
        all_priced = cost is not None and (before.cost is not None or not before.calls)
        self.usage = Usage(
            calls=before.calls + 1,
            input_tokens=before.input_tokens + tokens.input,
            output_tokens=before.output_tokens + tokens.output,
            cost=round(self._known_cost, 10) if all_priced else None,
            cached_tokens=before.cached_tokens + tokens.cache_read,
            estimated=before.estimated or tokens.estimated,
        )

    @property
    def is_limited(self) -> bool:
        return self._settings.token_budget is not None or self._settings.max_cost is not None

    async def reserve(self, call: object, rates: Rates, wanted: int, above: int) -> int | None:
        """The cap for a reply, set aside until `untrack`; None where no budget bears on it.

        It is `wanted`, or else this call's share of the room. With no room for more than `above`
        tokens, even once the other calls have ended, the run stops.
        """
        self.untrack(call)
        while tightest := self._room(rates):
            room, stop = tightest
            least = min(wanted, max(LEAST_SHARE, 2 * self._longest_reply))
            if room < least and self._reserved:
                await self._released.wait()
                continue
            if room <= above:
                raise stop
            callers = max(self.branches + self.drafts - len(self._reserved), 1)
            share, _ = self._room(rates, callers) or tightest
            cap = min(wanted, room, max(share, least))
            self._reserved[call] = rates.spending(cap)
            return cap
        return None

    def is_exhausted(self, rates: Rates) -> bool:
        tightest = self._room(rates)
        return tightest is not None and tightest[0] < 1

    def _room(self, rates: Rates, callers: int = 1) -> tuple[int, Stop] | None:
        """The tokens that the tighter budget leaves for the reply of each of so many callers."""
        held = (self._in_flight | self._reserved).values()
        rooms = []
        if (budget := self._settings.token_budget) is not None:
            used = self.usage.input_tokens + self.usage.output_tokens
            free = budget - used - sum(tokens for tokens, _ in held)
            rooms.append((free // callers - rates.prompt, self.out_of_tokens()))
        if (ceiling := self._settings.max_cost) is not None:
            left = (ceiling - self._known_cost - sum(cost for _, cost in held)) / callers
            left -= rates.asking
            if rates.each or left < 0:
                rooms.append((int(left / rates.each) if rates.each else 0, self.out_of_money()))
        return min(rooms, key=lambda room: room[0], default=None)

    @property
    def cost_left(self) -> float | None:
        ceiling = self._settings.max_cost
        return None if ceiling is None else round(ceiling - self._cost(), 10)

    @property
    def cost_share(self) -> float | None:
        """What one agent may spend, so that all those at work stay within what is left."""
        left = self.cost_left
        return None if left is None else left / max(self.drafts, 1)

    def used_up(self) -> Stop | None:
        """Why no agent may be called, whose next call's size cannot be known beforehand."""
        if (budget := self._settings.token_budget) is not None and self._tokens() >= budget:
            return self.out_of_tokens()
        if (left := self.cost_left) is not None and left <= 0:
            return self.out_of_money()
        return self.unmetered

    def track(self, call: object, tokens: int, cost: float) -> None:
        self._in_flight[call] = (tokens, cost)

    def untrack(self, call: object) -> None:
        self._in_flight.pop(call, None)
        if self._reserved.pop(call, None):
            self._released.set()
            self._released.clear()

    def enforce(self) -> None:
        settings = self._settings
        if settings.token_budget is not None and self._tokens() > settings.token_budget:
            raise self.out_of_tokens()
        if settings.max_cost is not None and self._cost() > settings.max_cost:
            raise self.out_of_money()

    def out_of_tokens(self) -> Stop:
        budget = self._settings.token_budget
        return Stop("budget", f"The budget of {budget:,} tokens ran out", "raise --token-budget")

    def out_of_money(self) -> Stop:
        ceiling = self._settings.max_cost
        return Stop("budget", f"The budget of ${ceiling:g} ran out", "raise --max-cost")

    def out_of_time(self) -> Stop:
        return Stop(
            "timeout", f"The limit of {self._settings.timeout:g} s passed", "raise --timeout"
        )

    def _tokens(self) -> int:
        flying = sum(tokens for tokens, _ in self._in_flight.values())
        return self.usage.input_tokens + self.usage.output_tokens + flying

    def _cost(self) -> float:
        return self._known_cost + sum(cost for _, cost in self._in_flight.values())
