"""Which tools and arguments a small model is offered for a goal. These are pure functions."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from iterant.models.base import ToolSpec
from iterant.task import heuristics

MOST_LISTED = 30  # files
MOST_REWRITTEN = 2500  # bytes; a longer file would not come back whole in one reply
WRITERS = ("write_file", "edit_file")
_ASKS_FOR_A_COMMAND = re.compile(r"`|\b(?:run|execute|command|shell|install|delete|rename)\b", re.I)

Step = tuple[str, str]  # a task, and the tool that does it


@dataclass(frozen=True)
class Folder:
    """The workspace, as far as it bears on the goal."""

    files: list[str] = field(default_factory=list)  # empty where there are too many to list
    named: list[str] = field(default_factory=list)  # those that the goal names
    long: list[str] = field(default_factory=list)  # those of them that cannot be rewritten whole
    product: str | None = None  # the file that the goal asks for


def for_planning(
    specs: Sequence[ToolSpec], goal: str, folder: Folder | None, *, plain: bool
) -> list[ToolSpec]:
    """Given a shell, a small model plans everything with it, and then cannot write the commands."""
    if folder is None:
        return list(specs)
    left_out = {"edit_file"}  # it takes the place of write_file where the file is long
    if folder.files:
        left_out |= {"list_files", "search_files"}
    if plain and not _ASKS_FOR_A_COMMAND.search(goal):
        left_out.add("shell")
    return [spec for spec in specs if spec.name not in left_out]


def up_to(final_tool: object, steps: Sequence[Step]) -> list[Step]:
    """A small model goes on listing steps while it has tools left, harmful ones too."""
    needed = [at for at, (_, tool) in enumerate(steps) if tool == final_tool]
    writes = [at for at, (_, tool) in enumerate(steps) if tool in WRITERS]
    return list(steps[: max(needed + writes) + 1] if needed else steps)


def sound(steps: Sequence[Step], folder: Folder | None, read: Collection[str]) -> list[Step]:
    """No task twice; the goal's files are read first, and the one that it asks for is written."""
    steps = list(dict(steps).items())
    if folder is None:
        return steps
    steps = _one_write_each(steps, folder)
    if folder.product and all(tool == "read_file" for _, tool in steps):
        steps.append((f"Write {folder.product}", "write_file"))
    reading = next((at for at, (_, tool) in enumerate(steps) if tool != "read_file"), len(steps))
    covered = [_first_named(task, folder.named) for task, _ in steps[:reading]]
    missing = [path for path in folder.named if path not in read and path not in covered]
    return [*steps[:reading], *((f"Read {p}", "read_file") for p in missing), *steps[reading:]]


def _one_write_each(steps: Sequence[Step], folder: Folder) -> list[Step]:
    """A write replaces the whole file, so of two in a row the second would undo the first."""
    merged: list[Step] = []
    for task, tool in steps:
        before, path = merged[-1] if merged else ("", ""), target(task, folder)
        if path and tool == before[1] == "write_file" and path == target(before[0], folder):
            merged[-1] = (f"{before[0].rstrip('.')}. {task}", tool)
        else:
            merged.append((task, tool))
    return merged


def is_needless(step: Step, folder: Folder | None, read: Collection[str]) -> bool:
    """A small model plans to read one file several times, once for each thing to find in it."""
    task, tool = step
    if folder is None or tool != "read_file":
        return False
    named = _all_named(task, [*folder.files, *folder.named])
    return bool(named or folder.files) and set(named or folder.files) <= set(read)


def arguments(
    spec: ToolSpec, task: str, folder: Folder | None, read: Collection[str], target: str | None
) -> dict[str, Any]:
    """The schema of the call's arguments, with its path held to the files that fit the task."""
    schema = {"type": "object", **spec.parameters}
    if "properties" not in schema:
        return schema
    properties, paths = dict(schema["properties"]), []
    if folder and "path" in properties and spec.name == "read_file":
        unread = [path for path in folder.files if path not in read]
        named = _first_named(task, [*unread, *(p for p in folder.named if p not in read)])
        paths = [named] if named else unread or folder.files
        properties = {"path": properties["path"]}
    elif folder and "path" in properties and spec.name in WRITERS:
        # Left free, it makes up a folder such as /path/to.
        paths = [target] if target else heuristics.file_names(task)
    if paths:
        properties["path"] = {"type": "string", "enum": paths}
    return {"additionalProperties": False, **schema, "properties": properties}


def target(task: str, folder: Folder) -> str | None:
    """The file to write. It is never an input, if the goal asks for a file of its own."""
    mentioned = re.findall(r"[\w./-]*\w\.[A-Za-z]\w{0,4}\b", task)
    if folder.product is None:
        existing = [path for path in mentioned if path in (*folder.named, *folder.files)]
        return existing[0] if len(set(mentioned)) == len(set(existing)) == 1 else None
    others = set(mentioned) - {folder.product}
    return None if others and folder.product not in mentioned else folder.product


def blamed(
    faults: str, goal: str, folder: Folder, written: Sequence[str], *, on_files: bool
) -> str | None:
    """The file that failing checks point to. It is never an input, which they may name too."""
    missing = [path for path in heuristics.file_names(goal) if path not in folder.named]
    named = _first_named(faults, written) or _first_named(faults, missing)
    return named or (written[-1] if on_files and written else None)


def only_arguments(schema: dict[str, Any]) -> dict[str, Any] | None:
    """The arguments, where the schema leaves the model no choice."""
    paths = schema.get("properties", {}).get("path", {}).get("enum", ())
    return {"path": paths[0]} if len(paths) == len(schema.get("properties", ())) == 1 else None


def _first_named(task: str, paths: Sequence[str]) -> str | None:
    return next(iter(_all_named(task, paths)), None)


def _all_named(task: str, paths: Sequence[str]) -> list[str]:
    words = [word.rstrip(".") for word in re.findall(r"[\w./-]+", task)]
    return [word for word in words if word in paths]
