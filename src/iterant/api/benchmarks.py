"""From `minimize` or `maximize` to what a run of `optimize` stores, and what it must be given."""

from collections.abc import Callable
from typing import Any, Literal

from iterant.errors import UsageError
from iterant.options import RunOptions
from iterant.spec import Benchmark, RunSpec

GOALS: tuple[Literal["minimize", "maximize"], ...] = ("minimize", "maximize")


def benchmark_of(
    options: RunOptions, old: RunSpec | None = None
) -> tuple[Benchmark, Callable[[Any], Any] | None]:
    """With the function, if it is one. `old` is the run that is being resumed."""
    given = [(goal, getattr(options, goal)) for goal in GOALS if getattr(options, goal)]
    earlier = old and old.benchmark
    if old and options.start != old.start:
        raise UsageError("A run cannot change its starting text; start a new one.")
    if earlier and not given:
        if earlier.function:
            raise UsageError(
                f"The run measured with the function {earlier.function}; "
                f"resume it from Python and pass that again as {earlier.goal}=."
            )
        return earlier, None
    if len(given) != 1:
        raise UsageError("Give one of --minimize and --maximize: a command that prints a number.")
    if (options.start is None) == (options.dir is None):
        raise UsageError("Give one of dir=, for work on files, and start=, a text to improve.")
    goal, measure = given[0]
    function = measure if callable(measure) else None
    name = function and getattr(function, "__name__", type(function).__name__)
    benchmark = Benchmark(goal, None if function else measure, name)
    if earlier and (goal, benchmark.command) != (earlier.goal, earlier.command):
        raise UsageError("A run cannot change what it measures; start a new one.")
    return benchmark, function
