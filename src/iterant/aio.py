"""The async twins of the functions in `iterant`. Cancelling one cancels its run."""

from iterant.api.functions import ask, explore, goal, iterate, resume
from iterant.fronts.batch import batch_async as batch

__all__ = ["ask", "batch", "explore", "goal", "iterate", "resume"]
