"""The blocking functions that `iterant` exports."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

from iterant.api import functions
from iterant.api.blocking import run_blocking

P = ParamSpec("P")
T = TypeVar("T")


def blocking(twin: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @functools.wraps(twin, assigned=("__name__", "__qualname__", "__doc__", "__annotations__"))
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_blocking(twin(*args, **kwargs))

    return call


iterate = blocking(functions.iterate)
goal = blocking(functions.goal)
explore = blocking(functions.explore)
ask = blocking(functions.ask)
resume = blocking(functions.resume)
