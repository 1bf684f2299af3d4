"""The goal loop: decompose, execute, observe, reflect, decide."""

from iterant.strategies.goal.loop import goal

__all__ = ["goal"]
