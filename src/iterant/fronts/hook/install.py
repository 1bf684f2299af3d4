"""Putting the hook and the skill into a project, and taking them out without a trace."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from iterant import paths
from iterant.errors import UsageError
from iterant.fronts.hook import json_text, markers, settings
from iterant.fronts.hook.settings import LAYOUTS, Layout

SKILL = "iterate/SKILL.md"


@dataclass
class _Receipt:
    """What `install` did to a file. While nobody else has edited it, that can be undone exactly."""

    digest: str = ""  # of the text that it left
    made: bool = False  # there was no file
    added: list[list[int]] = field(default_factory=list)  # start and end, in order

    @classmethod
    def of(cls, file: Path, text: str) -> "_Receipt | None":
        with suppress(OSError, ValueError, TypeError):
            receipt = cls(**json.loads(cls.place(file).read_bytes()))
            return receipt if receipt.digest == _digest(text) else None
        return None

    @staticmethod
    def place(file: Path) -> Path:
        return markers.folder() / "installed" / _digest(str(paths.real(file)))

    def write(self, file: Path, text: str) -> None:
        self.digest = _digest(text)
        with suppress(OSError):  # without one, `uninstall` only tidies less exactly
            _write(self.place(file), json.dumps(asdict(self)))
        _write(file, text)


def install(agent: str, root: Path) -> list[str]:
    """Returns a sentence for each file."""
    layout = LAYOUTS[agent]
    said = [_add_hook(layout, root / layout.file), _add_skill(root / layout.skills / SKILL)]
    if not shutil.which("iterant"):
        said.append("Warning: iterant is not on your PATH, where the agent will look for it.")
    return [*said, layout.next_step]


def uninstall(agent: str, root: Path) -> list[str]:
    layout = LAYOUTS[agent]
    file, skill = root / layout.file, root / layout.skills / SKILL
    said = [*_remove_hook(layout, file), *_remove_skill(skill)]
    for folder in (*skill.parents[:3], file.parent) if said else ():
        with suppress(OSError):  # it holds something else
            folder.rmdir()
    return said or [f"Nothing of iterant's is installed for {layout.title} in {root}."]


def _add_hook(layout: Layout, file: Path) -> str:
    before = text = settings.read(file)
    settings.parse(text, file)
    if not layout.has_comments and json_text.blanked(text)[1:] != text[1:]:
        raise UsageError(f"{file} has comments, which {layout.title} cannot read; take them out.")
    receipt = _Receipt(made=not file.exists())
    while addition := _next_addition(layout, file, text):
        at, added = addition
        text = text[:at] + added + text[at:]
        receipt.added.append([at, at + len(added)])
    if text == before:
        return f"The hook is in {file} already."
    if any(settings.ours(settings.parse(before, file).get("hooks"))):
        _write(file, text)  # to undo just this would leave the rest of the hook
    else:
        receipt.write(file, text)
    return f"Added the hook to {file}."


def _next_addition(layout: Layout, file: Path, text: str) -> tuple[int, str] | None:
    if not json_text.blanked(text).strip():
        return len(text), "\n" * ("//" in text) + "{}" + ("\r\n" if "\r\n" in text else "\n")
    found = settings.parse(text, file)
    required: dict[str, Any] = {**layout.required, "hooks": {}}
    for key, value in required.items():
        if key not in found:
            return json_text.insertion(text, (), key, value)
    for event, entry in layout.hooks.items():
        if event not in found["hooks"]:
            return json_text.insertion(text, ("hooks",), event, [entry])
        if not isinstance(found["hooks"][event], list):
            raise UsageError(f'In {file}, "{event}" must hold a list; correct it first.')
        if not any(settings.ours(found["hooks"][event])):
            return json_text.insertion(text, ("hooks", event), None, entry)
    return None


def _remove_hook(layout: Layout, file: Path) -> Iterator[str]:
    before = text = settings.read(file)
    if receipt := _Receipt.of(file, text):
        for start, end in reversed(receipt.added):
            text = text[:start] + text[end:]
    while path := next(settings.ours((found := settings.parse(text, file)).get("hooks")), None):
        while len(path) > 1 and _is_alone(found, path):
            path = path[:-1]
        text = json_text.without(text, path)
    if text == before:
        return
    is_bare = found == layout.required and json_text.blanked(text) == text
    if (receipt.made if receipt else is_bare) and not file.is_symlink():
        file.unlink()
    else:
        _write(file, text)
    _Receipt.place(file).unlink(missing_ok=True)
    yield f"Took the hook out of {file}."


def _is_alone(found: Any, path: json_text.Path) -> bool:
    """A group's other keys, such as its matcher, only describe its hooks."""
    return len(reduce(getitem, path[:-1], found)) == 1 or path[-1] == "hooks"


def _add_skill(file: Path) -> str:
    found = settings.read(file)
    if _is_current(found):
        return f"The skill is in {file} already."
    if found and not _Receipt.of(file, found):
        return f"Left {file} as it is, since it differs from iterant's; delete it to get ours."
    _Receipt().write(file, _skill())
    return f"Wrote the skill to {file}."


def _remove_skill(file: Path) -> Iterator[str]:
    if not (found := settings.read(file)):
        return
    # A link leads to a copy that other agents or projects may use.
    is_linked = file.is_symlink() or file.parent.is_symlink()
    if is_linked or not (_is_current(found) or _Receipt.of(file, found)):
        yield f"Left {file} as it is, since iterant did not make it so."
        return
    file.unlink()
    _Receipt.place(file).unlink(missing_ok=True)
    yield f"Removed {file}."


def _is_current(skill: str) -> bool:
    return skill.splitlines() == _skill().splitlines()


def _skill() -> str:
    package = Path(paths.__file__).parent
    home = package if (package / "skills").is_dir() else package.parents[1]  # a source checkout
    return (home / "skills" / SKILL).read_text(encoding="utf-8")


def _write(file: Path, text: str) -> None:
    """Whole or not at all, through a link, and no more readable than it was."""
    file = paths.real(file)
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.exists() and not os.access(file, os.W_OK):
        raise UsageError(f"{file} is read-only; make it writable first.")
    partial = file.with_name(f"{file.name}.{os.getpid()}")
    try:
        partial.touch()
        if file.exists():
            shutil.copymode(file, partial)
        partial.write_bytes(text.encode())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
