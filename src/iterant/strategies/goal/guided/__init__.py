"""Leading a small model: one task at a time, and only the action that the task needs.

Offered every tool at once, such a model declares itself done, repeats itself or overwrites its
inputs. So each task of the plan names its tool, and a turn only fills in the arguments, under a
schema. Far more servers enforce a schema than a choice of tool, and since no tools are sent, the
conversation still grows only at its end.
"""

from iterant.strategies.goal.guided.acting import execute, opening
from iterant.strategies.goal.guided.planning import decompose
from iterant.strategies.goal.guided.reviewing import reflect, take_results

__all__ = ["decompose", "execute", "opening", "reflect", "take_results"]
