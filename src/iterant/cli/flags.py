"""The options that commands share. One that is not given stays None, for the config to fill."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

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


JSON = [switch("--json", "as_json", help="Print one JSON document on standard output.")]
CONFIG = [value("--config", "-c", meta="FILE", help="Default: iterant.yml, else agentup.yml.")]
RUN = [
    repeated("--check", "checks", meta="CMD", help="A command that must exit 0."),
    repeated("--criterion", "criteria", meta="TEXT", help="What must be true, in plain words."),
    repeated("--holdout", meta="CMD", help="A check whose output the work never sees."),
    value("--schema", meta="FILE", help="A JSON Schema that the result must fit."),
    switch("--require-verified", help="Exit 1 if any pass was judged and not executed."),
    value(
        "--model", meta="PROVIDER:NAME", help="Default: the provider whose key is set, or local."
    ),
    value("--base-url", meta="URL", help="The model's server."),
    value("--judge", meta="MODEL", help="The model for criteria that code cannot decide."),
    value("--fallback", meta="MODEL", help="Takes over in an outage."),
    value("--escalate", meta="MODEL", help="Takes over when the first model is stuck."),
    value("--system", meta="TEXT", help="The system prompt for the work."),
    value("--temperature", meta="T", kind=float, help="From 0 to 2."),
    value("--max-output-tokens", meta="N", kind=int, help="The limit for one reply."),
    value("--reasoning-effort", meta="LEVEL", help="Such as low, medium or high."),
    value("--seed", meta="N", kind=int, help="For repeatable runs, where the model takes one."),
    value("--max", "max_iterations", meta="N", kind=int, help="The most iterations."),
    value("--token-budget", meta="N", kind=int, help="Prompts plus replies, for the whole run."),
    value("--max-cost", meta="USD", kind=float, help="For the whole run."),
    value("--timeout", meta="TIME", help="For the run, or each --agent attempt. Default: 30m."),
    value("--check-timeout", meta="TIME", help="For one check or command. Default: 10m."),
    value("--dir", meta="DIR", help="The workspace."),
    repeated("--protect", meta="GLOB", help="Paths that the work may not change."),
    repeated("--allow-edit", meta="GLOB", help="Paths that it may change, though they judge it."),
    repeated("--allow-write", meta="PATH", help="A place outside the workspace to write to."),
    switch("--allow-network", help="Let commands use the network."),
    repeated("--env", meta="NAME", help="A key-like variable that commands may see."),
    switch("--no-sandbox", help="Run commands with all your own rights."),
    switch("--approve", help="Ask before each command."),
    *CONFIG,
    *JSON,
    switch("--yes", "-y", help="Confirm inferred criteria."),
]
ITERATE = [
    value("--agent", meta="CMD", help="A command that does the work in place of a model."),
    value("--retry", meta="repair|fresh|auto", help="The move after a failure. Default: auto."),
    repeated("--fix", meta="CMD", help="A command that mends a failed attempt, such as a linter."),
    click.option(
        "--exact-fixes/--no-exact-fixes",
        default=None,
        help="Let rules mend case, commas and the like. Default: on.",
    ),
    value("--parallel", meta="N", kind=int, help="Drafts at once in each iteration. Default: 1."),
]
GOAL = [
    value("--reflection-interval", meta="N", kind=int, help="Reflect every N iterations."),
    value(
        "--threshold",
        "completion_confidence_threshold",
        meta="C",
        kind=float,
        help="The least confidence to accept. Default: 0.8.",
    ),
    click.option(
        "--memory/--no-memory", default=None, help="Keep and recall lessons. Default: on."
    ),
]
EXPLORE = [
    value("--max-paths", meta="N", kind=int, help="The most paths at once. Default: 3."),
    value("--keep-threshold", meta="S", kind=float, help="Revise paths below it. Default: 0.7."),
    switch("--compute", help="Simulate paths by running Python in the sandbox."),
]
