"""Ticking a task, and seeing what a worker did to the file."""

from dataclasses import dataclass

from iterant.errors import UsageError
from iterant.plans.base import Task
from iterant.plans.reading import parse_source
from iterant.plans.source import Source


@dataclass(frozen=True)
class Changes:
    ticked: tuple[str, ...] = ()  # the ids of our open tasks that the other version has as done
    proposed: tuple[str, ...] = ()  # the titles of the tasks that only it has
    removed: tuple[str, ...] = ()  # the ids of the tasks that only ours has
    problem: str = ""  # why the other version cannot be read


def marked(content: bytes, task: Task) -> bytes:
    """`content` is the file as it is now, which may have been edited since `task` was read."""
    source = Source(content, task.file)
    found = next((t for t in parse_source(source, task.file).tasks if t.id == task.id), None)
    if found is None:
        raise UsageError(
            f"{task.file} no longer has the task {task.title!r:.80}; if it was reworded or "
            "moved to another heading, tick it yourself."
        )
    return content if found.done else source.edited(found.tick)


def compare(ours: bytes, theirs: bytes, name: str) -> Changes:
    before = parse_source(Source(ours, name), name).tasks
    try:
        after = parse_source(Source(theirs, name), name).tasks
    except UsageError as error:
        return Changes(problem=str(error))
    known, kept = {task.id for task in before}, {task.id: task for task in after}
    new = [task for task in after if task.id not in known]
    ticked, removed = [], []
    for task in before:
        # Moving it under a heading such as "Done" changes an id that was made for it.
        found = kept.get(task.id) or next((t for t in new if t.title == task.title), None)
        new = [each for each in new if each is not found]
        if found is None:
            removed.append(task.id)
        elif found.done and not task.done:
            ticked.append(task.id)
    return Changes(tuple(ticked), tuple(task.title for task in new), tuple(removed))
