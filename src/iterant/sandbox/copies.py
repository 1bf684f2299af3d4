"""A workspace that is a copy, and the installs that still lead to the folder it was copied from.

Under bubblewrap, commands find the copy's files at the original's path. No other sandbox can do
that, so there a check that could load the original's code is refused.
"""

import contextlib
import json
import os
import re
import shutil
import site
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from iterant.paths import real, within

# What pip, uv, Poetry, Hatch, PDM and the like leave of an editable install.
_EDITABLE = re.compile(r".*\.(pth|egg-link)|_.*editable.*\.py")
_SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "PATH")


@dataclass(frozen=True)
class Note:
    """What is known of a copy. It lies beside it, out of the work's reach."""

    root: str  # of the original
    linked: list[str] = field(default_factory=list)  # what the copy has links into
    copied: list[str] = field(default_factory=list)  # folders of packages that it has whole
    history: list[str] = field(default_factory=list)  # git folders whose objects it borrows
    prefix: str = ""  # from the copy's top to the workspace
    left_out: list[str] = field(default_factory=list)  # ignored, and too large or not readable
    sweepable: bool = False
    disposable: bool = False

    @classmethod
    def of(cls, copy: Path) -> Self | None:
        try:
            return cls(**json.loads(note_of(copy).read_text()))
        except FileNotFoundError:
            return None

    def write(self, copy: Path) -> None:
        partial = copy.with_name(f"{copy.name}.new")
        partial.write_text(json.dumps(asdict(self)))
        partial.replace(note_of(copy))


@dataclass(frozen=True)
class Origin:
    root: Path
    copy: Path  # the folder that stands for `root`
    shared: tuple[Path, ...] = ()  # the folders that the copy uses in place of its own
    history: tuple[Path, ...] = ()
    copied: tuple[Path, ...] = ()

    def in_copy(self, path: Path) -> Path:
        """The copy's own, where it has one."""
        own = self.copy / path.relative_to(self.root) if path.is_relative_to(self.root) else path
        return own if os.path.exists(own) and not path.is_relative_to(self.copy) else path

    def variables(self) -> dict[str, str]:
        """Those that name the original, such as an active environment's, made to name the copy."""

        def moved(entry: str) -> str:
            inside = os.path.isabs(entry) and Path(entry).is_relative_to(self.root)
            return str(self.in_copy(Path(entry))) if inside else entry

        return {
            name: os.pathsep.join(map(moved, value.split(os.pathsep)))
            for name, value in os.environ.items()
            if str(self.root) in value and not name.startswith(("ITERANT_", "GIT_", "PWD"))
        }

    def way_back(self) -> str | None:
        """What would make a command in the copy load the original's code."""
        for name, target in self._leads():
            if target.is_relative_to(self.root) and not within(target, (*self.shared, self.copy)):
                return name
        return None

    def _leads(self) -> Iterator[tuple[str, Path]]:
        variables = os.environ | self.variables()
        for name in _SEARCH_PATHS:
            entries = filter(os.path.isabs, variables.get(name, "").split(os.pathsep))
            yield from ((f"${name}", real(entry)) for entry in entries)
        sites = [Path(site.getusersitepackages())]
        for prefix in {*self.shared, *_environments()}.difference(self.copied):
            sites += prefix.glob("lib*/*/*-packages")
            sites += prefix.glob("*/lib*/*/*-packages") if prefix in self.shared else ()  # tox
        # Composer's loader finds the project from its own real path.
        loaders = [folder / "autoload.php" for folder in self.shared]
        yield from ((str(file), self.root) for file in loaders if file.exists())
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
    return copy.with_name(f"{copy.name}.origin")


def copy_around(folder: Path, home: Path) -> Path | None:
    """The top of the copy that the folder is, or lies in."""
    home = home.resolve()
    inside = (path for path in (*reversed(folder.parents), folder) if home in path.parents)
    return next((path for path in inside if note_of(path).exists()), None)


def origin_of(folder: Path, home: Path) -> Origin | None:
    copy = copy_around(folder, home)
    if not copy or not (note := Note.of(copy)):
        return None
    root, copied = Path(note.root), tuple(map(Path, note.copied))
    inside = (path for path in _environments() if root in path.parents and path not in copied)
    shared = {*(root / name for name in note.linked), *inside}
    history = filter(os.path.isdir, map(Path, note.history))
    return Origin(root, copy, tuple(sorted(filter(os.path.exists, shared))), (*history,), copied)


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
