"""What a run has spent in tokens, money and time, against its limits."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from iterant.engine.state import Stop
from iterant.models.base import Model, Tokens
from iterant.outcome import Usage
from iterant.spec import RunSpec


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
        all_priced = cost is not None and (before.cost is not None or not before.calls)
        self.usage = Usage(
            calls=before.calls + 1,
            input_tokens=before.input_tokens + tokens.input,
            output_tokens=before.output_tokens + tokens.output,
            cost=round(self._known_cost, 10) if all_priced else None,
            cached_tokens=before.cached_tokens + tokens.cache_read,
            estimated=before.estimated or tokens.estimated,
        )

    def room(self, model: Model, prompt: int) -> int | None:
        """How many tokens the budgets leave for a reply to this prompt; None for no limit."""
        if stop := self.exhausted(model, prompt):
            raise stop
        return min((room for room, _ in self._rooms(model, prompt)), default=None)

    def exhausted(self, model: Model, prompt: int) -> Stop | None:
        """The budget that has no room for this prompt, if there is one."""
        return next((stop for room, stop in self._rooms(model, prompt) if room < 1), None)

    def _rooms(self, model: Model, prompt: int) -> Iterator[tuple[int, Stop]]:
        if (budget := self._settings.token_budget) is not None:
            yield budget - self._tokens() - prompt, self.out_of_tokens()
        if (ceiling := self._settings.max_cost) is not None:
            asking, each = rates(model, prompt)
            left = ceiling - self._cost() - asking
            if each or left < 0:
                yield int(left / each) if each else 0, self.out_of_money()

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


def rates(model: Model, prompt: int) -> tuple[float, float]:
    """What the prompt costs, and what each token of the reply adds."""
    asking = model.price(Tokens(input=prompt)) or 0.0
    with_reply = model.price(Tokens(input=prompt, output=1000)) or 0.0
    return asking, (with_reply - asking) / 1000
