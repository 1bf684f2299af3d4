"""The flags that commands share. One that is not given stays None, for the config to fill."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from iterant.options import OPTIONS, Option

F = TypeVar("F", bound=Callable[..., Any])
Flag = Callable[[Any], Any]


def value(*names: str, meta: str, help: str, kind: Any = str) -> Flag:
    return click.option(*names, metavar=meta, help=help, type=kind)


def repeated(*names: str, meta: str, help: str) -> Flag:
    return click.option(*names, metavar=meta, help=f"{help} Repeatable.", multiple=True)


def switch(*names: str, help: str) -> Flag:
    return click.option(*names, help=help, is_flag=True, default=None)


def takes(*groups: Iterable[Flag]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        # An option that two strategies take is in both of their groups.
        for flag in reversed(dict.fromkeys(flag for group in groups for flag in group)):
            function = flag(function)
        return function

    return decorate


def _flag(option: Option, flag: str) -> Flag:
    if option.default is True:
        flag += f"/--no-{flag.removeprefix('--')}"
    names = filter(None, (flag, option.short_flag, option.name))
    if option.type is bool:
        return switch(*names, help=option.help)
    if option.repeats:
        return repeated(*names, meta=option.meta, help=option.help)
    is_number = option.type in (int, float) and not option.accepts
    return value(*names, meta=option.meta, help=option.help, kind=option.type if is_number else str)


_FLAGS = {name: _flag(option, option.flag) for name, option in OPTIONS.items() if option.flag}


def particular_to(strategy: str) -> list[Flag]:
    return [flag for name, flag in _FLAGS.items() if strategy in OPTIONS[name].strategies]


JSON = [switch("--json", "as_json", help="Print one JSON document on standard output.")]
CONFIG = [_FLAGS["config"]]
RUN = [*(flag for name, flag in _FLAGS.items() if not OPTIONS[name].strategies), *JSON]
ITERATE, GOAL, EXPLORE = map(particular_to, ("iterate", "goal", "explore"))
