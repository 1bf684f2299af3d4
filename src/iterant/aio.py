"""The async twins of the functions in `iterant`. Cancelling one cancels its run."""

from iterant.api.functions import ask, explore, goal, iterate, optimize, resume
from iterant.fronts.batch import batch_async as batch
from iterant.fronts.plan import plan_async as plan

__all__ = ["ask", "batch", "explore", "goal", "iterate", "optimize", "plan", "resume"]
