"""Writing stored files back into a workspace, without following a link or losing a byte."""

import contextlib
import io
import itertools
import os
import shutil
import stat
from collections.abc import Callable, Collection, Container, Mapping
from pathlib import Path
from typing import IO

from iterant.workspace.git import LINK, Entry
from iterant.workspace.globs import folders_of
from iterant.workspace.ignore import CACHES, PARTIAL, list_folder


def _is_folder(location: Path) -> bool:
    return location.is_dir() and not location.is_symlink()


def _make_writable(folder: Path) -> None:
    """The work may have made a folder read-only, to keep what it wrote there."""
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        folder.chmod(folder.stat().st_mode | stat.S_IRWXU)


def _remove_if_empty(folder: Path) -> None:
    """Caches do not count: a folder left with only bytecode would still import, as a package."""
    names = list_folder(folder)
    if all(name.endswith("/") and name[:-1] in CACHES for name in names):
        for name in names:
            shutil.rmtree(folder / name, ignore_errors=True)
        with contextlib.suppress(OSError):
            folder.rmdir()


def _clear(location: Path) -> None:
    """Make room. What stands here is in no snapshot, so it is renamed, never deleted."""
    if _is_folder(location):
        for folder, _, _ in os.walk(location, topdown=False):
            _remove_if_empty(Path(folder))
    if os.path.lexists(location):
        names = (location.with_name(f"{location.name}.displaced-{n}") for n in itertools.count(1))
        location.rename(next(name for name in names if not os.path.lexists(name)))


def _make_folders(root: Path, path: str) -> None:
    for folder in folders_of(path):
        if not _is_folder(root / folder):
            _clear(root / folder)
            (root / folder).mkdir()
        _make_writable(root / folder)


def _merge(source: Path, target: Path) -> None:
    _make_writable(source.parent)
    if _is_folder(source) and _is_folder(target):
        _make_writable(target)
        for name in list_folder(source):
            _merge(source / name, target / name)
        source.rmdir()
    else:
        _clear(target)
        source.rename(target)


def carry(root: Path, moves: Mapping[str, str], keep_folders: Container[str]) -> None:
    """Rename each path to its target, in order. Nothing is overwritten."""
    for source, target in moves.items():
        folders = folders_of(source)
        if os.path.lexists(root / source) and all(_is_folder(root / each) for each in folders):
            if (root / target).is_relative_to(root / source):
                continue
            _make_folders(root, target)
            _merge(root / source, root / target)
            _tidy(root, [source], keep_folders)


def _tidy(root: Path, removed: Collection[str], keep_folders: Container[str]) -> None:
    for folder in sorted({f for path in removed for f in folders_of(path)}, reverse=True):
        if folder not in keep_folders:
            _remove_if_empty(root / folder)


def _drop_bytecode(source: Path) -> None:
    """Python trusts bytecode whose source has the same size and the same time, to the second."""
    cache = source.parent / "__pycache__"
    if source.suffix == ".py" and _is_folder(cache):
        for name in list_folder(cache):
            if name.startswith(source.stem + ".") and name.endswith(".pyc"):
                _make_writable(cache)
                (cache / name).unlink(missing_ok=True)


def _create(location: Path, entry: Entry, copy: Callable[[str, IO[bytes]], None]) -> None:
    if entry.mode == LINK:
        target = io.BytesIO()
        copy(entry.blob, target)
        os.symlink(os.fsdecode(target.getvalue()), location)
    else:
        with open(location, "xb") as file:
            location.chmod(entry.mode)
            copy(entry.blob, file)


def _write(location: Path, entry: Entry, copy: Callable[[str, IO[bytes]], None]) -> None:
    partial = location.with_name(PARTIAL)
    if os.path.lexists(partial) and not _is_folder(partial):
        partial.unlink()
    _clear(partial)
    try:
        _create(partial, entry, copy)
        partial.replace(location)
    finally:
        partial.unlink(missing_ok=True)


def fill(root: Path, files: Mapping[str, Entry], copy: Callable[[str, IO[bytes]], None]) -> None:
    """For a new folder, where nothing is in the way and nothing can be lost."""
    for folder in sorted({folder for path in files for folder in folders_of(path)}):
        (root / folder).mkdir(exist_ok=True)
    for path, entry in files.items():
        _create(root / path, entry, copy)


def rewrite(
    root: Path,
    paths: Collection[str],
    now: Mapping[str, Entry],
    wanted: Mapping[str, Entry],
    copy: Callable[[str, IO[bytes]], None],
    keep_folders: Container[str],
) -> None:
    """Bring `paths` from `now`, which a snapshot has just taken, to `wanted`."""
    root.mkdir(exist_ok=True)
    _make_writable(root)
    # Removals go first, since a file may be giving its name to a folder.
    removed = [path for path in paths if path not in wanted]
    for path in removed:
        _make_writable((root / path).parent)
        _drop_bytecode(root / path)
        (root / path).unlink(missing_ok=True)
    _tidy(root, removed, keep_folders)
    for path in sorted(path for path in paths if path in wanted):
        location = root / path
        _make_folders(root, path)
        if path not in now:
            _clear(location)
        _drop_bytecode(location)
        _write(location, wanted[path], copy)
