"""Iterative reflective expansion: a search over lines of reasoning."""

from iterant.strategies.explore.loop import explore

__all__ = ["explore"]
