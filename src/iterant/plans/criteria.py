"""What a task's acceptance criteria become: a command, the run's own checks, or a judgement.

None becomes a rule. "Includes a date column" is about the code, and not about a reply's text.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from iterant import checks
from iterant.checks.command_words import Asked, commands_asked
from iterant.plans.base import Plan, Task
from iterant.runners.project import kinds_of


@dataclass(frozen=True)
class TaskCriterion:
    text: str  # as the file words it
    kind: Literal["command", "covered", "judged"]
    commands: tuple[str, ...] = ()  # those that it names, or the shared checks that cover it
    lacks: tuple[str, ...] = ()  # the kinds of shared check that would save it from being judged

    def for_run(self) -> list[checks.Criterion]:
        """What a task's run needs besides the shared checks."""
        if self.kind == "judged":
            return [checks.judged(self.text)]
        own = self.commands if self.kind == "command" else ()
        return [replace(checks.command(command), origin=self.text) for command in own]


def task_criteria(
    task: Task,
    shared: Sequence[str] = (),
    files: Collection[str] = (),
    read: Callable[[str], str] = lambda path: "",
    find: Callable[[str], str | None] = lambda kind: None,
) -> list[TaskCriterion]:
    """`shared` are the run's own checks. With the project's `files`, and `read` for the text of
    one, a check such as `make test` or `npm run lint` is followed to what it really runs.
    `find` gives the project's own command for a kind of check that none of those is.
    """
    kinds = {check: kinds_of(check, files, read) for check in shared} if task.criteria else {}
    return [_read(words, kinds, find) for words in task.criteria]


def named_commands(plan: Plan) -> list[str]:
    """Every command that working through the plan would take from the file, to be confirmed."""
    open_tasks = (task for task in plan.tasks if not task.done and not task.skip)
    own = (c for task in open_tasks for words in task.criteria for c in _asked(words).commands)
    return list(dict.fromkeys([*plan.commands, *own]))


def _read(
    words: str, shared: dict[str, set[str]], find: Callable[[str], str | None]
) -> TaskCriterion:
    asked = _asked(words)
    commands, lacks = [*asked.commands], []
    for kind in asked.kinds:
        if covering := [check for check in shared if kind in shared[check]]:
            commands += covering
        elif own := find(kind):
            commands.append(own)
        else:
            lacks.append(kind)
    if lacks or not commands:
        return TaskCriterion(words, "judged", lacks=tuple(lacks))
    is_shared = all(command in shared for command in commands)
    return TaskCriterion(words, "covered" if is_shared else "command", (*dict.fromkeys(commands),))


def _asked(words: str) -> Asked:
    return commands_asked(words, listed=True) or Asked()
