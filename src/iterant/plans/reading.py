"""From a file of any of the formats to a `Plan`."""

import functools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from iterant import json_tree, yaml_tree
from iterant.errors import UsageError
from iterant.plans.base import ParsedPlan, Plan, Task
from iterant.plans.markdown import read_markdown
from iterant.plans.ordering import identify, in_working_order
from iterant.plans.records import read_records
from iterant.plans.source import MAX_BYTES, Source
from iterant.text_files import read_file_bytes
from iterant.yaml_tree import Problem

MAX_TASKS = 2_000


def read_plan(path: Path) -> Plan:
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise UsageError(f"{path} is not a file, so no task could be ticked in it; save it first.")
    return parse_plan(read_file_bytes(path, limit=MAX_BYTES), str(path))


def parse_plan(content: bytes, name: str) -> Plan:
    """`name` is the file's, which tells its format and is given in errors."""
    parsed = parse_source(Source(content, name), name)
    with _located(name):
        if not parsed.tasks:
            raise Problem(
                1,
                'no tasks were found; write each as "- [ ] what to do", '
                'or in JSON or YAML list them under "tasks".',
            )
        ordered = in_working_order(parsed.tasks)
    tasks = (
        Task(
            id=task.id,
            number=number,
            title=task.title,
            headings=task.headings,
            body=task.body,
            steps=tuple(task.steps),
            criteria=tuple(dict.fromkeys(task.criteria)),
            depends_on=tuple(needs),
            done=task.done,
            skip="" if task.done else task.skip,
            file=name,
            line=task.line,
        )
        for number, (task, needs) in enumerate(ordered, 1)
    )
    return Plan(
        file=name,
        title=parsed.title or Path(name).name,
        context=parsed.context,
        commands=tuple(dict.fromkeys(parsed.commands)),
        tasks=tuple(tasks),
        warnings=tuple(f"{name}, {warning}" for warning in parsed.warnings),
    )


def is_plan(path: Path) -> bool:
    """Whether it lists tasks and tracks them, which a list of named things does not."""
    try:
        source = Source(read_file_bytes(path, limit=MAX_BYTES), path.name)
        plan = parse_source(source, path.name)
    except UsageError:
        return False
    return any(
        plan.context
        or task.done
        or task.steps
        or task.criteria
        or task.needs
        or any(edit.end > edit.start for edit in task.tick)
        for task in plan.tasks
    )


def parse_source(source: Source, name: str) -> ParsedPlan:
    """Its tasks have ids. Whether they fit together has not been looked at."""
    return _parse_text(source.text, name)


@functools.lru_cache(maxsize=2)  # each task of a plan reads it, ticks it, and ticks its commit
def _parse_text(text: str, name: str) -> ParsedPlan:
    suffixes = {suffix.lower() for suffix in Path(name).suffixes}
    with _located(name):
        if suffixes & {".yaml", ".yml"}:
            plan = read_records(yaml_tree.parse(text), text, is_json=False)
        elif text.strip() and (
            suffixes & {".json", ".jsonc"} or re.match(r'\s*(?:\{\s*"|\[\s*\{)', text)
        ):
            plan = read_records(json_tree.parse(text), text, is_json=True)
        else:
            plan = read_markdown(text)
        if len(plan.tasks) > MAX_TASKS:
            line = plan.tasks[MAX_TASKS].line
            raise Problem(line, f"it has over {MAX_TASKS:,} tasks; split the plan.")
    identify(plan.tasks)
    return plan


@contextmanager
def _located(name: str) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        raise UsageError(f"{name}, line {problem.line}: {problem}") from None
