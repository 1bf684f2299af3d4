"""Each suite's tasks, budget and arms."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import ifeval, mbpp, ours, plain
from .plain import Ending, Job
from .tasks import Task

Arm = Callable[[Job], Awaitable[Ending]]


@dataclass(frozen=True)
class Suite:
    load: Callable[[Path], Iterator[Task]]
    budget: int  # tokens for each task
    longest: int  # tokens in one reply
    arms: dict[str, Arm]


_CRITERIA = {
    "once": plain.once,
    "resample": plain.resample,
    "iterant": ours.iterate,
    "no-fixes": partial(ours.iterate, exact_fixes=False),
}
SUITES = {
    "ifeval": Suite(ifeval.load, 1200, 800, _CRITERIA),
    "mbpp": Suite(mbpp.load, 1000, 400, _CRITERIA),
}
