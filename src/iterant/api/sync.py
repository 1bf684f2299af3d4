"""The blocking functions that `iterant` exports."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec

from iterant.api import functions
from iterant.api.blocking import run_blocking
from iterant.outcome import Outcome

P = ParamSpec("P")


def _blocking(twin: Callable[P, Coroutine[Any, Any, Outcome]]) -> Callable[P, Outcome]:
    @functools.wraps(twin, assigned=("__name__", "__qualname__", "__doc__", "__annotations__"))
    def call(*args: P.args, **kwargs: P.kwargs) -> Outcome:
        return run_blocking(twin(*args, **kwargs))

    return call


iterate = _blocking(functions.iterate)
goal = _blocking(functions.goal)
explore = _blocking(functions.explore)
ask = _blocking(functions.ask)
resume = _blocking(functions.resume)
