"""Plan files: reading the task lists that people have, and ticking a task in one.

Nothing here runs a command or writes a file.
"""

from iterant.plans.base import Plan, Step, Task
from iterant.plans.criteria import TaskCriterion, named_commands, task_criteria
from iterant.plans.marking import Changes, compare, marked
from iterant.plans.reading import is_plan, parse_plan, read_plan

__all__ = [
    "Changes",
    "Plan",
    "Step",
    "Task",
    "TaskCriterion",
    "compare",
    "is_plan",
    "marked",
    "named_commands",
    "parse_plan",
    "read_plan",
    "task_criteria",
]
