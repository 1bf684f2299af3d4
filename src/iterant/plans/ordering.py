"""Giving tasks their ids, and putting them in working order."""

import graphlib
import hashlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from iterant.plans.base import ParsedTask
from iterant.wording import some
from iterant.yaml_tree import Problem

PRIORITIES = {
    word: rank
    for rank, words in enumerate(
        [
            "critical urgent highest blocker",
            "high must musthave",
            "medium med normal should shouldhave",
            "low could couldhave nicetohave",
            "lowest optional",
        ]
    )
    for word in words.split()
}


def priority_of(written: str) -> float | None:
    if number := re.match(r"(?i)p?(-?\d+(?:\.\d+)?)\b", written):
        return float(number[1])
    return PRIORITIES.get(re.sub(r"[\W_]", "", written).casefold())


def identify(tasks: Sequence[ParsedTask]) -> None:
    """Give an id to each task that has none. No other task's place has a part in it."""
    seen: Counter[str] = Counter()
    for task in tasks:
        if not task.id:
            # Headings get renumbered, and gain counts such as (2/5).
            headings = [re.findall(r"[^\W\d]+", heading.casefold()) for heading in task.headings]
            digest = hashlib.sha256(repr((headings, task.title.split())).encode()).hexdigest()
            words = "-".join(re.findall(r"\w+", task.title.casefold())[:4])[:32]
            name = f"{words}-{digest[:6]}".lstrip("-")
            seen[name] += 1
            task.id = name if seen[name] == 1 else f"{name}-{seen[name]}"


def in_working_order(tasks: Sequence[ParsedTask]) -> list[tuple[ParsedTask, list[str]]]:
    """Each task, with the ids of those that it depends on."""
    by_id: dict[str, ParsedTask] = {}
    for task in tasks:
        if (first := by_id.setdefault(task.id, task)) is not task:
            raise Problem(
                task.line, f"the id {task.id!r:.60} is also on line {first.line}; change one."
            )
    names: dict[str, list[ParsedTask]] = defaultdict(list)
    for task in tasks:
        for name in {task.id, task.ordinal, task.title} - {""}:
            names[name.casefold()].append(task)
    needs = {task.id: _dependencies(task, by_id, names) for task in tasks}
    _refuse_cycles(needs, by_id)
    ranked = sorted(tasks, key=lambda task: math.inf if task.priority is None else task.priority)
    rank = {task.id: place for place, task in enumerate(ranked)}
    # What an urgent task waits for is as urgent as it is.
    placed: dict[str, None] = {}
    waiting = [task.id for task in reversed(ranked)]
    while waiting:
        if unplaced := [name for name in needs[waiting[-1]] if name not in placed]:
            waiting += sorted(unplaced, key=rank.__getitem__, reverse=True)
        else:
            placed[waiting.pop()] = None
    return [(by_id[name], needs[name]) for name in placed]


def _dependencies(
    task: ParsedTask, by_id: dict[str, ParsedTask], names: dict[str, list[ParsedTask]]
) -> list[str]:
    found = []
    for name in task.needs:
        meant = [by_id[name]] if name in by_id else names.get(name.casefold(), [])
        if not meant and (step := re.fullmatch(r"(.+)\.\d+", name)):  # 3.2 is a step of task 3
            meant = names.get(step[1].casefold(), [])
            if any(each is task for each in meant):
                continue
        if len(meant) > 1:  # numbers may start again under each heading
            meant = [each for each in meant if each.headings == task.headings] or meant
        if len(meant) != 1:
            fault = f"{len(meant)} tasks" if meant else "no task"
            raise Problem(
                task.line,
                f"this task depends on {name!r:.60}, which names {fault}; give one task's id.",
            )
        found.append(meant[0].id)
    return list(dict.fromkeys(found))


def _refuse_cycles(needs: dict[str, list[str]], by_id: dict[str, ParsedTask]) -> None:
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        cycle = [by_id[name] for name in reversed(error.args[1][1:])]
        names = some([f"{task.ordinal or task.id} (line {task.line})" for task in cycle])
        raise Problem(
            min(task.line for task in cycle),
            f"the dependencies form a cycle through {names}; remove one of them.",
        ) from None
