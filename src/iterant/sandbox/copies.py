"""A workspace that is a copy, and the installs that still lead to the folder it was copied from."""

import contextlib
import json
import os
import re
import shutil
import site
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from iterant.paths import real, within

# What pip, uv, Poetry, Hatch, PDM and the like leave of an editable install.
_EDITABLE = re.compile(r".*\.(pth|egg-link)|_.*editable.*\.py")
_SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "PATH")


@dataclass(frozen=True)
class Origin:
    root: Path
    shared: tuple[Path, ...]  # the folders in it that the copy uses in place of its own

    def way_back(self) -> str | None:
        """What would make a command in the copy load the original's code."""
        for name, target in self._leads():
            if target.is_relative_to(self.root) and not within(target, self.shared):
                return name
        return None

    def _leads(self) -> Iterator[tuple[str, Path]]:
        for name in _SEARCH_PATHS:
            entries = filter(os.path.isabs, os.environ.get(name, "").split(os.pathsep))
            yield from ((f"${name}", real(entry)) for entry in entries)
        sites = [Path(site.getusersitepackages())]
        for prefix in {*self.shared, *_environments()}:
            sites += prefix.glob("lib*/*/*-packages")
            sites += prefix.glob("*/lib*/*/*-packages") if prefix in self.shared else ()  # tox
        scopes = [scope for folder in self.shared for scope in folder.glob("@*")]
        bins = [folder / ".bin" for folder in self.shared]
        for folder in (*sites, *self.shared, *scopes, *bins):
            with contextlib.suppress(OSError):
                for path in folder.iterdir():
                    if path.is_symlink():
                        yield str(path), real(path)
                    elif _EDITABLE.fullmatch(path.name):
                        yield from ((str(path), target) for target in self._named_in(path))

    def _named_in(self, file: Path) -> Iterator[Path]:
        text = os.fsdecode(file.read_bytes())
        for name in (*text.splitlines(), *re.findall(r"""['"](/[^'"\n]+)['"]""", text)):
            if name.startswith(("/", "..")):
                target = real(file.parent / name.strip())
                yield self.root if self.root.is_relative_to(target) else target


def note_of(copy: Path) -> Path:
    """Beside the copy, out of the work's reach."""
    return copy.with_name(f"{copy.name}.origin")


def record_origin(copy: Path, root: Path, linked: Sequence[str]) -> None:
    note_of(copy).write_text(json.dumps({"root": str(real(root)), "linked": list(linked)}))


def origin_of(copy: Path) -> Origin | None:
    try:
        note = json.loads(note_of(copy).read_text())
    except FileNotFoundError:
        return None
    root = Path(note["root"])
    inside = (path for path in _environments() if root in path.parents)
    shared = {*(root / name for name in note["linked"]), *inside}
    return Origin(root, tuple(sorted(filter(os.path.isdir, shared))))


def _environments() -> set[Path]:
    """The Python environments that a command may use without naming them."""
    named = [os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX")]
    programs = filter(None, map(shutil.which, ("python", "python3", "pytest")))
    found = {real(Path(program).parent.parent) for program in programs}
    found = {path for path in found if any(path.glob("lib*/*/*-packages"))}
    # Version managers keep theirs behind shims; Poetry's and Pipenv's are found by the project.
    managed = (".pyenv/versions", ".cache/pypoetry/virtualenvs", ".local/share/virtualenvs")
    found |= {real(path) for folder in managed for path in (Path.home() / folder).glob("*")}
    return found | {real(path) for path in (*named, sys.prefix, sys.base_prefix) if path}
