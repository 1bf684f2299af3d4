"""The criteria loop: work, evaluate every criterion, decide, diagnose."""

from iterant.strategies.iterate.loop import iterate

__all__ = ["iterate"]
