"""A program to make faster, a worker that changes it, and a machine that times it badly.

A program is its true running time, so every gain is known.
"""

import math
import random
from dataclasses import dataclass

ATTEMPTS = 40
REPORTING_SEED = 100_000  # tuning used seeds below 1000
START = 100.0
FLOOR = 50.0
DRIFT = 0.05
DRIFT_PERIOD = 200  # measurements


@dataclass(frozen=True)
class Machine:
    noise: float
    """The standard deviation of a measurement, as a share of the true time."""
    skewed: bool = False
    drift: bool = False

    def __str__(self) -> str:
        return f"{self.noise:.0%}{' skewed' * self.skewed}{', drift' * self.drift}"


MACHINES = [
    Machine(noise, skewed, drift)
    for noise, skewed in [(0, False), (0.02, False), (0.02, True), (0.1, False), (0.1, True)]
    for drift in (False, True)
]


class World:
    """One run. With one seed, every arm meets the same luck at its nth attempt or measurement."""

    def __init__(self, machine: Machine, seed: int, *, gains: bool = True) -> None:
        self.machine, self.seed, self.gains = machine, seed, gains
        self.attempts = self.measurements = 0
        self._worker = random.Random(f"worker {seed}")
        self._timer = random.Random(f"timer {seed}")
        self._phase = self._timer.random()

    def attempt(self, time: float) -> float:
        self.attempts += 1
        kind, size = self._worker.random(), self._worker.expovariate(1)
        # With no gains, no change does anything: a loss would be easier to turn down.
        if not self.gains or kind < 0.35:
            return time
        if kind < 0.75:
            return time * (1 + 0.05 * size)
        return time - (time - FLOOR) * min(1, 0.15 * size)

    def measure(self, time: float) -> float:
        self.measurements += 1
        error = self._timer.gauss(0, 1)
        if self.machine.skewed:
            # Log-normal, with a median of 0 and a standard deviation of 1.
            error = math.expm1(error) / math.sqrt(math.e * (math.e - 1))
        wave = math.sin(math.tau * (self._phase + self.measurements / DRIFT_PERIOD))
        return time * (1 + self.machine.noise * error) * (1 + DRIFT * wave * self.machine.drift)
