"""The strategies, one row each."""

import importlib
from dataclasses import dataclass

from iterant.api import keywords
from iterant.engine.driver import Strategy


@dataclass(frozen=True)
class Row:
    module: str  # holds a function of the strategy's name; imported when it is used
    iterations: int  # the default limit
    keywords: frozenset[str]


STRATEGIES = {
    "iterate": Row("iterate", 5, keywords.IterateOptions.__optional_keys__),
    "goal": Row("goal", 10, keywords.GoalOptions.__optional_keys__),
    "explore": Row("explore", 5, keywords.ExploreOptions.__optional_keys__),
    "ask": Row("ask", 25, keywords.Options.__optional_keys__),
    "check": Row("check", 1, keywords.Options.__optional_keys__),
}


def load_strategy(name: str) -> Strategy:
    module = importlib.import_module(f"iterant.strategies.{STRATEGIES[name].module}")
    strategy: Strategy = getattr(module, name)
    return strategy
