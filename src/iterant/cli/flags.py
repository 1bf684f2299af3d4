"""The flags that commands share. One that is not given stays None, for the config to fill."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import click

from iterant.cli import sections

if TYPE_CHECKING:
    from iterant.options import Option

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
        for flag in reversed([flag for group in groups for flag in group]):
            function = flag(function)
        return function

    return decorate


def _flag(option: "Option", flag: str) -> Flag:
    if option.default is True:
        flag += f"/--no-{flag.removeprefix('--')}"
    names = filter(None, (flag, option.short_flag, option.name))
    if option.type is bool:
        return switch(*names, help=option.help)
    if option.repeats:
        return repeated(*names, meta=option.meta, help=option.help)
    is_number = option.type in (int, float) and not option.accepts
    return value(*names, meta=option.meta, help=option.help, kind=option.type if is_number else str)


JSON = [switch("--json", "as_json", help="Print one JSON document on standard output.")]


class RunCommand(click.Command):
    """A command that also takes a run's options: those of `strategies`, and the common ones.

    They are made when first needed, since `iterant --help` would spend a third of its time on them.
    Those that it `refuses` are not in its help, but are read, so that the error can say why.
    """

    def __init__(
        self, *args: Any, strategies: Iterable[str], refuses: Collection[str], **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self._own: list[click.Parameter] = vars(self).pop("params")
        self._strategies, self._refuses = strategies, refuses

    @cached_property
    def params(self) -> list[click.Parameter]:  # type: ignore[override]
        from iterant.options import OPTIONS

        options = [o for s in self._strategies for o in OPTIONS.values() if s in o.strategies]
        options += [option for option in OPTIONS.values() if not option.strategies]
        by_name = {option.name: _flag(option, option.flag) for option in options if option.flag}
        holder = click.Command(self.name, params=[*self._own])
        for flag in (*by_name.values(), *JSON):
            flag(holder)
        for each in holder.params:
            if isinstance(each, click.Option) and each.name in self._refuses:
                each.hidden = True
        return holder.params

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {
            max(each.opts, key=len): row
            for each in self.get_params(ctx)
            if isinstance(each, click.Option) and (row := each.get_help_record(ctx))
        }
        sections.write(formatter, rows, sections.OPTIONS, f"Options of {self.name}")


def run_command(
    *strategies: str, refuses: Collection[str] = ()
) -> Callable[[Callable[..., Any]], RunCommand]:
    return click.command(cls=RunCommand, strategies=strategies, refuses=refuses)
