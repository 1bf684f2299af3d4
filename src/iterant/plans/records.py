"""Plans in JSON or YAML, such as `prd.json`: a list of records, perhaps in groups."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from iterant.checks.shell_lines import commands_in, is_command
from iterant.plans.base import ParsedPlan, ParsedTask, Step
from iterant.plans.fields import as_text, bullets, fields, first_text, labelled, members, plain
from iterant.plans.ordering import PRIORITIES, priority_of
from iterant.plans.status import FLAGS, STATUS, Marker, is_done, skip_reason
from iterant.wording import one_line
from iterant.yaml_tree import Entries, Entry, Items, Node, Problem, Scalar

_TASKS = "userstories stories tasks features items todos todo backlog issues requirements"
_GROUPS = "phases epics milestones sprints sections groups categories"
_ID = "id taskid storyid key"
_TITLE = "title name task summary story feature description desc text content"
_STEPS = "steps subtasks tasks checklist"
_CRITERIA = (
    "acceptancecriteria acceptance criteria successcriteria completioncriteria donewhen "
    "definitionofdone"
)
# Each holds commands or words, as its author pleased.
_CHECKS = "validation validate verification verify checks check qualitygates qualitychecks"
_COMMANDS = (
    "validationcommands validationcommand verificationcommands verificationcommand "
    "verifycommands verifycommand testcommands testcommand"
)
_NEEDS = "dependencies dependson depends deps blockedby needs after"
_NOTHING = ("", "none", "na")
_BOOKKEEPING = f"{_ID} {FLAGS} {STATUS} {_NEEDS} priority started category createdat updatedat"


class _Found(NamedTuple):
    record: Node
    headings: tuple[str, ...]
    key: str = ""  # where tasks are a mapping from their ids


def read_records(root: Node, text: str, *, is_json: bool) -> ParsedPlan:
    plan = ParsedPlan()
    holder = _holder(root, plan.warnings)
    listed = _list_of(holder)
    found = list(_find(listed.value if listed else holder, ()))
    key = "passes" if listed and "stories" in plain(listed.key) else "done"
    marker = Marker(text, [each.record for each in found], is_json=is_json, key=key)
    plan.tasks = [_task(each, marker) for each in found]
    # Beside "high" and "low", a task that says nothing is in the middle.
    if any(plain(first_text(each.record, "priority")) in PRIORITIES for each in found):
        for task in plan.tasks:
            task.priority = PRIORITIES["medium"] if task.priority is None else task.priority
    sections = [root] if holder is root else [root, holder]
    entries = [e for each in sections if isinstance(each, Entries) for e in each.entries]
    around = [entry for entry in entries if entry is not listed and not _list_of(entry.value)]
    plan.title = first_text(Entries(1, around), "title name project projectname feature")
    plan.context = "\n".join(filter(None, map(labelled, around)))
    plan.commands = shared_commands(Entries(1, around))
    plan.warnings += [
        f"line {entry.line}: the list {entry.key!r} is read as context, not as tasks."
        for entry in around
        if any(fields(item, f"{FLAGS} {STATUS}") for item in members(entry.value))
    ]
    return plan


def shared_commands(record: Node) -> list[str]:
    return [
        command
        for entry in fields(record, f"{_COMMANDS} {_CHECKS}")
        for text in _texts(entry.value)
        if plain(entry.key) in _COMMANDS.split() or is_command(text)
        for command in commands_in(text)
    ]


def _texts(node: Node) -> list[str]:
    if isinstance(node, Scalar):
        return [as_text(node)] if as_text(node) else []
    if isinstance(node, Items):
        return [text for item in node.items for text in _texts(item)]
    if command := first_text(node, "command cmd run"):
        return [command]
    return [text for entry in node.entries for text in _texts(entry.value)]


def _holder(root: Node, warnings: list[str]) -> Node:
    """The record with the list. It may be wrapped, as Task Master wraps each list in its tag."""
    if _list_of(root) or not isinstance(root, Entries):
        return root
    inner = [entry for entry in root.entries if _list_of(entry.value)]
    inner.sort(key=lambda entry: entry.key != "master")
    warnings += [
        f"line {entry.line}: the tasks under {entry.key!r} are not read, only {inner[0].key!r}."
        for entry in inner[1:]
    ]
    return inner[0].value if inner else Items(root.line, [])


def _list_of(record: Node) -> Entry | None:
    """Of several lists, the one that is most like tasks: `features` may be only a summary."""

    def likeness(entry: Entry) -> tuple[bool, bool]:
        records = [item for _, item in _items(entry.value)]
        return (
            any(fields(each, f"{FLAGS} {STATUS}") for each in records),
            any(isinstance(each, Entries) for each in records),
        )

    lists = [entry for entry in fields(record, f"{_TASKS} {_GROUPS}") if _items(entry.value)]
    return max(lists, key=likeness) if lists[1:] else next(iter(lists), None)


def _items(node: Node) -> list[tuple[str, Node]]:
    if isinstance(node, Entries):
        is_keyed = not any(isinstance(entry.value, Scalar) for entry in node.entries)
        return [(entry.key, entry.value) for entry in node.entries] if is_keyed else []
    return [("", item) for item in members(node)] if isinstance(node, Items) else []


def _find(node: Node, headings: tuple[str, ...]) -> Iterator[_Found]:
    for key, item in _items(node):
        if isinstance(item, Items):
            yield from _find(item, (*headings, key) if key else headings)
        elif (inner := _list_of(item)) and _is_group(item, inner):
            name = first_text(item, f"{_TITLE} phase category {_ID}") or key
            yield from _find(inner.value, (*headings, name) if name else headings)
        else:
            yield _Found(item, headings, key)


def _is_group(record: Node, inner: Entry) -> bool:
    """If not, it is a task, and what it lists are its steps."""
    has_records = any(not isinstance(item, Scalar) for _, item in _items(inner.value))
    return has_records and not fields(record, f"{FLAGS} {_CRITERIA}")


def _task(found: _Found, marker: Marker) -> ParsedTask:
    record = found.record
    name = _wording(record) or found.key
    if not name:
        raise Problem(record.line, "this task has no title or description; give it one.")
    steps = [step for entry in fields(record, _STEPS) for step in members(entry.value)]
    criteria = [item for entry in fields(record, _CRITERIA) for item in members(entry.value)]
    category = first_text(record, "category")
    task = ParsedTask(
        line=record.line,
        id=first_text(record, _ID) or found.key,
        title=one_line(re.split(r"\n|(?<=\w\w\w\.) (?=[A-Z])", name)[0]),
        headings=(*found.headings, category) if category else found.headings,
        steps=[Step(_wording(step) or _described(step), is_done(step)) for step in steps],
        criteria=[words for item in criteria for words in _criteria(item)] + _checks(record),
        needs=[name for entry in fields(record, _NEEDS) for name in _needs(entry.value)],
        priority=_priority(record),
        done=is_done(record),
        skip=skip_reason(record),
        tick=marker.edits(record),
    )
    task.body = _described(record, task.title)
    for part in steps + criteria:
        task.tick += [] if skip_reason(part) else marker.changes(part)
    return task


def _wording(node: Node) -> str:
    return as_text(node) if isinstance(node, Scalar) else first_text(node, _TITLE)


def _described(node: Node, title: str = "") -> str:
    """All that it says besides its title, without the fields that track progress."""
    if isinstance(node, Scalar):
        return "" if as_text(node) == title else as_text(node)
    if isinstance(node, Items):
        return bullets(map(_described, node.items))
    parts = []
    for entry in node.entries:
        if plain(entry.key) in _BOOKKEEPING.split() or not (text := _described(entry.value, title)):
            continue
        if plain(entry.key) in _TITLE.split():
            parts.append(text)
        else:
            gap = " " if isinstance(entry.value, Scalar) else "\n"
            parts.append(f"{entry.key}:{gap}{text}")
    return "\n".join(parts)


def _criteria(item: Node) -> list[str]:
    if not isinstance(item, Scalar):
        untracked = item
        if isinstance(item, Entries) and len(item.entries) > 1:
            tracking = fields(item, _BOOKKEEPING)
            untracked = replace(item, entries=[e for e in item.entries if e not in tracking])
        return [first_text(item, f"criterion {_TITLE}") or as_text(untracked)]
    # One string may hold a whole list.
    return [w.strip() for w in re.split(r"(?m)^[-*] (?:\[.\] )?", as_text(item)) if w.strip()]


def _checks(record: Node) -> list[str]:
    words = [text for entry in fields(record, _CHECKS) for text in _texts(entry.value)]
    commands = [f"passes: {command}" for command in shared_commands(record)]
    is_setting = re.compile(r"(?i)true|false").fullmatch
    return commands + [text for text in words if not is_command(text) and not is_setting(text)]


def _needs(node: Node) -> list[str]:
    names = [first_text(item, f"{_ID} dependsonid") or as_text(item) for item in members(node)]
    if isinstance(node, Scalar):
        names = [part.strip() for name in names for part in name.split(",")]
    return [name for name in names if plain(name) not in _NOTHING]


def _priority(record: Node) -> float | None:
    written = first_text(record, "priority")
    if plain(written) not in _NOTHING and priority_of(written) is None:
        raise Problem(
            fields(record, "priority")[0].line,
            f"the priority {written!r:.60} is unknown; give a number, or high, medium or low.",
        )
    return priority_of(written)
