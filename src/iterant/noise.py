"""Telling a gain in a metric from its noise.

Nothing here reads, writes or draws at random: the same measurements give the same requests and
the same answers, so a journal can replay them. A `Measure` returns a finite number or raises.

The tests use only the order of the numbers, so they need no bell curve and an outlier counts once.
Their levels hold for each attempt: a long run may keep a change that does nothing, and it is the
confirmation that stops that from being claimed. Known losses: one bad outlier in the first pair
drops an attempt, small gains do not add up across dropped attempts, a coarse number's lucky tick
is kept until the number is seen to vary, and a target on a noisy median is seldom reached.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise
from math import comb
from statistics import fmean, median, median_high
from typing import Literal

Measure = Callable[[], Awaitable[float]]
Verdict = Literal["better", "worse", "same", "unclear"]

START_RUNS = 6
RECENT = 16  # how many of the best's measurements are remembered
REPEATS = 2  # fresh measurements that must agree before a constant metric is believed

# An attempt is tested after these numbers of pairs, at one level (Pocock's boundary) that is low
# enough for all the looks together to keep a change that does nothing under 2% of the time.
ATTEMPT_LOOKS = (5, *range(6, 25, 2))
ATTEMPT_LEVEL = 0.004
# It is given up once its total gain, in standard deviations, is this far behind this pace.
# Giving up can lose a gain but never invent one, so it needs no level.
FUTILITY_SLACK = 2.0
FUTILITY_PACE = 0.5

# Bonferroni's split: the interval holds at 95% whichever look ends the measuring.
FINAL_LOOKS = (8, 24)
FINAL_LEVEL = 0.025 / len(FINAL_LOOKS)
TARGET_LOOKS = (6, 13, 20)
TARGET_LEVEL = 0.05 / len(TARGET_LOOKS)


@dataclass(frozen=True)
class Comparison:
    """How an attempt did against the best so far."""

    verdict: Verdict
    value: float
    """The median of the attempt's measurements."""
    gain: float
    """In the metric's unit, and above zero for an improvement in either direction."""
    measurements: int

    @property
    def kept(self) -> bool:
        return self.verdict == "better"


@dataclass(frozen=True)
class RelativeGain:
    """A gain and its 95% interval as shares of the start: 0.25 is 25% better."""

    gain: float
    low: float
    high: float


@dataclass(frozen=True)
class Confirmation:
    """The result against the start, from fresh measurements alone."""

    start: float
    best: float
    gain: float
    low: float
    high: float
    """`low` to `high` is the 95% interval of `gain`, which is signed as in `Comparison`."""
    relative: RelativeGain | None = None
    """Report this where there is one: unlike a gain in seconds, it holds on a machine whose speed
    has drifted. None for a metric that starts at zero or goes below it."""

    @property
    def confirmed(self) -> bool:
        return self.low > 0


@dataclass
class Measurements:
    """What is known of a metric. It is plain data, for a checkpoint to hold."""

    minimize: bool
    start: float
    recent: list[float]
    """The latest measurements of the best so far."""
    varies: bool = False
    warm_up: bool = False
    """The start's first run stood out as worse, so a new program's first run is not counted."""

    @classmethod
    async def of_start(cls, measure: Measure, *, minimize: bool) -> Measurements:
        first, *rest = values = [await measure() for _ in range(START_RUNS)]
        known = cls(minimize, median(rest), rest, varies=len(set(values)) > 1)
        known.warm_up = known._gain(first, known.start) < -2 * known.band
        return known

    @property
    def best(self) -> float:
        return median(self.recent)

    @property
    def band(self) -> float:
        """Most single measurements of the best lie within this distance of `best`."""
        return 2 * _deviation(self.recent)

    async def compare(self, candidate: Measure, incumbent: Measure) -> Comparison:
        """Measure an attempt against the best so far. If it is `kept`, it is now the best."""
        if not self.varies:
            value = await candidate()
            gain = self._gain(value, self.best)
            if gain > 0:
                self.recent = [value]
            return Comparison("better" if gain > 0 else "worse" if gain else "same", value, gain, 1)

        if self.warm_up:
            await candidate()
        new: list[float] = []
        old: list[float] = []
        verdict = None
        while verdict is None:
            await _measure_pair(candidate, incumbent, new, old)
            verdict = self._verdict(new, old)
        self.recent = (new if verdict == "better" else self.recent + old)[-RECENT:]
        gain = median(self._gains(new, old))
        return Comparison(verdict, median(new), gain, 2 * len(new) + self.warm_up)

    async def confirm(self, result: Measure, start: Measure) -> Confirmation:
        """Measure the best against the start afresh, since what got it chosen flatters it."""
        if self.warm_up:
            await result()
            await start()
        new: list[float] = []
        old: list[float] = []
        if not self.varies:
            for _ in range(REPEATS):
                await _measure_pair(result, start, new, old)
            if set(new) == {self.best} and set(old) == {self.start}:
                return self._confirmation(new, old, critical=0)
        for pairs in FINAL_LOOKS:
            while len(new) < pairs:
                await _measure_pair(result, start, new, old)
            final = self._confirmation(new, old, _critical_u(pairs, FINAL_LEVEL))
            if final.low > 0 or final.high < 0:
                break
        self.varies, self.recent = True, new[-RECENT:]
        return final

    async def reaches(self, target: float, measure: Measure) -> bool:
        """Whether the best's median is clearly at `target` or past it, by the sign test."""
        if self._gain(self.best, target) < 0:
            return False
        if self.warm_up:
            await measure()
        values: list[float] = []
        if not self.varies:
            values = [await measure() for _ in range(REPEATS)]
            if set(values) == {self.best}:
                return True
        reached, misses = False, 0
        while not reached and misses <= _allowed_misses(TARGET_LOOKS[-1]):
            values.append(await measure())
            misses = sum(self._gain(value, target) < 0 for value in values)
            reached = len(values) in TARGET_LOOKS and misses <= _allowed_misses(len(values))
        self.varies, self.recent = True, (self.recent + values)[-RECENT:]
        return reached

    def _verdict(self, new: list[float], old: list[float]) -> Verdict | None:
        """None asks for another pair."""
        pairs, gains = len(new), self._gains(new, old)
        # The Mann-Whitney test: U counts the gains at or below zero, so a tie is no win.
        if pairs in ATTEMPT_LOOKS and gains[_critical_u(pairs, ATTEMPT_LEVEL)] > 0:
            return "better"
        # The plain median of two measurements is their mean, which one outlier would decide.
        gain, deviation = median_high(gains), _deviation(self.recent + old)
        behind = gain <= deviation * (FUTILITY_PACE - FUTILITY_SLACK / pairs)
        if behind or pairs == ATTEMPT_LOOKS[-1]:
            return "worse" if gain < -2 * deviation else "unclear"
        return None

    def _confirmation(self, new: list[float], old: list[float], critical: int) -> Confirmation:
        relative = None
        if min(old) > 0 and min(new) >= 0:
            shares = sorted(self._gain(a, b) / b for a in new for b in old)
            relative = RelativeGain(*_estimate(shares, critical))
        gain, low, high = _estimate(self._gains(new, old), critical)
        return Confirmation(median(old), median(new), gain, low, high, relative)

    def _gain(self, new: float, old: float) -> float:
        return old - new if self.minimize else new - old

    def _gains(self, new: list[float], old: list[float]) -> list[float]:
        """Each of one side against each of the other. The median is Hodges and Lehmann's shift."""
        return sorted(self._gain(a, b) for a in new for b in old)


async def _measure_pair(a: Measure, b: Measure, of_a: list[float], of_b: list[float]) -> None:
    """Pairs go AB, BA, AB, so that a steady drift falls on both sides alike."""
    turns = [(a, of_a), (b, of_b)]
    for measure, values in reversed(turns) if len(of_a) % 2 else turns:
        values.append(await measure())


def _deviation(values: list[float]) -> float:
    """The standard deviation by the moving range, which drift and outliers hardly move."""
    steps = [abs(a - b) for a, b in pairwise(values)] or [0.0]
    # A coarse metric mostly repeats itself, which leaves a median of zero.
    return median(steps) / 0.954 or fmean(steps) / 1.128


def _estimate(gains: list[float], critical: int) -> tuple[float, float, float]:
    """The gain, and the least and most that the Mann-Whitney test accepts."""
    return median(gains), gains[critical], gains[-1 - critical]


@cache
def _critical_u(n: int, level: float) -> int:
    """The largest U that two like samples of `n` stay within with a chance of at most `level`."""
    # The number of orderings with each U is a coefficient of the Gaussian binomial (2n, n).
    ways = [1] + [0] * (n * n)
    for i in range(1, n + 1):
        for u in reversed(range(n + i, len(ways))):
            ways[u] -= ways[u - n - i]
        for u in range(i, len(ways)):
            ways[u] += ways[u - i]
    return _critical(ways, level)


def _allowed_misses(n: int) -> int:
    return _critical([comb(n, misses) for misses in range(n + 1)], TARGET_LEVEL)


def _critical(ways: list[int], level: float) -> int:
    limit = level * sum(ways)
    return sum(tail <= limit for tail in accumulate(ways)) - 1
