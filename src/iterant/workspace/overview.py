"""A repository at a glance, for a model: a map of its files, and its instructions for agents."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence

from iterant.text_files import as_text
from iterant.wording import some
from iterant.workspace.git import LINK
from iterant.workspace.snapshots import Snapshots

MAP_SIZE, INSTRUCTIONS_SIZE = 2500, 12_000  # characters
INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md")  # the second is mostly a copy of the first
_LINE_SIZE = 500


def overview(snapshots: Snapshots, snapshot: str, *, is_shown: Callable[[str], bool]) -> str:
    """A snapshot holds no ignored file. Empty where there is nothing to show."""
    paths = list(filter(is_shown, snapshots.files(snapshot)))
    nested = [p for p in paths if "/" in p and posixpath.basename(p) in INSTRUCTION_FILES]
    parts = [
        _file_map(paths),
        _instructions(snapshots, snapshot, set(paths)),
        nested and f"Before you work in one of their folders, read: {some(nested)}.",
    ]
    return "\n\n".join(part for part in parts if part)


def _file_map(paths: Sequence[str]) -> str:
    """A line for each folder, nearest the top first, for as many as there is room."""
    files: defaultdict[str, list[str]] = defaultdict(list)
    folders: defaultdict[str, list[str]] = defaultdict(list)
    counts: Counter[str] = Counter()
    for path in paths:
        parent, (*names, name) = "", path.split("/")
        for folder in names:
            child = f"{parent}{folder}/"
            if child not in counts:
                folders[parent].append(child)
            counts[child] += 1
            parent = child
        files[parent].append(name)

    def deepest(folder: str) -> str:
        """src/main/java/ is one step."""
        while not files[folder] and len(folders[folder]) == 1:
            (folder,) = folders[folder]
        return folder

    lines, room, waiting = [], MAP_SIZE, [""]
    for folder in waiting if paths else ():
        below = sorted(map(deepest, folders[folder]), key=lambda each: -counts[each])
        names = [f"{each.removeprefix(folder)} ({counts[each]:,})" for each in below]
        names = sorted([*names, *files[folder]], key=lambda name: name.startswith("."))
        line = f"{some([folder or './'])}: {_as_many_as_fit(names)}"
        if len(line) > room:
            break
        lines.append(line)
        room -= len(line) + 1
        waiting += [each for each in below if not each.removeprefix(folder).startswith(".")]
    title = "The files at the start, by folder (a number counts a folder's files):"
    return "\n".join([title, *lines]) if lines else ""


def _as_many_as_fit(names: Sequence[str]) -> str:
    count = 1
    while count < len(names) and len(some(names, count + 1)) <= _LINE_SIZE:
        count += 1
    return some(names, count)


def _instructions(snapshots: Snapshots, snapshot: str, paths: Collection[str]) -> str:
    for name in INSTRUCTION_FILES:
        path, entry = name, snapshots.entry(snapshot, name)
        if entry and entry.mode == LINK:
            target = snapshots.read(snapshot, name) or b""
            path = posixpath.normpath(target.decode(errors="replace"))
        content = snapshots.read(snapshot, path) if path in paths else None
        if text := (as_text(content or b"") or "").rstrip():
            return f"The project's instructions, from {name}:\n{_beginning(text, name)}"
    return ""


def _beginning(text: str, name: str) -> str:
    if len(text) > INSTRUCTIONS_SIZE:
        text = text[:INSTRUCTIONS_SIZE].rsplit("\n", 1)[0]
        following = text.count("\n") + 2
        text += f"\n[cut: read {name} from start_line={following} for the rest]"
    return f"<instructions>\n{text}\n</instructions>"
