"""Each suite's tasks, budget and arms."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import bugs, commands, goals, ifeval, literal, mbpp, ours, peers, plain, reasoning, tool_loop
from .plain import Ending, Job
from .tasks import Task

Arm = Callable[[Job], Awaitable[Ending]]


@dataclass(frozen=True)
class Suite:
    load: Callable[[Path], Iterator[Task]]
    budget: int  # tokens for each task
    longest: int  # tokens in one reply
    arms: dict[str, Arm]


PEERS = {"aider", "dspy", "smolagents"}
_CRITERIA = {
    "once": plain.once,
    "resample": plain.resample,
    "iterant": ours.iterate,
    "no-fixes": partial(ours.iterate, exact_fixes=False),
    "literal": literal.iterate,
    "dspy": peers.refine,
}
_SEARCH = {
    "iterant": ours.explore,
    "compute": partial(ours.explore, compute=True),
    "literal": literal.expand,
}
_GOALS = {
    "once": tool_loop.once,
    "resample": tool_loop.resample,
    "iterant": ours.goal,
    "literal": literal.goal,
    "smolagents": peers.code_agent,
}
_BUGS = {
    "iterant": commands.iterant,
    "once": commands.once,
    "resample": commands.resample,
    "tools": commands.tools,
    "literal": literal.fix,
    "aider": commands.aider,
}
SUITES = {
    "bugs": Suite(bugs.load, 3000, 1000, _BUGS),
    "ifeval": Suite(ifeval.load, 1200, 800, _CRITERIA),
    "mbpp": Suite(mbpp.load, 1000, 400, _CRITERIA),
    "gsm8k": Suite(
        reasoning.load_gsm8k, 1500, 400, {"once": plain.once, "vote": plain.vote} | _SEARCH
    ),
    "game24": Suite(
        reasoning.load_game24, 1500, 400, {"once": plain.once, "resample": plain.resample} | _SEARCH
    ),
    "goals": Suite(goals.load, 16_000, 250, _GOALS),
}
