"""Bringing into a copy what no commit or snapshot holds: installed packages and ignored files.

A folder of packages is rebuilt, not linked whole. Its packages are links, but the folder is the
copy's own, so `npm ci` or `rm -rf node_modules/` removes only links. What names the original,
such as an editable install, a script's first line or a workspace's link, names the copy.
"""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from iterant import keys
from iterant.workspace.ignore import CACHES, DEPENDENCIES, PARTIAL

MOST_BYTES, MOST_FILES = 32 << 20, 2_000  # of one ignored file or folder that is copied
_SMALL = 1 << 20  # bytes; a larger file in a folder of packages is linked, and none is rewritten
_PACKAGES = (*DEPENDENCIES, "vendor", "Pods", "deps", ".yarn", ".bundle")
_NEVER = (*CACHES, PARTIAL, ".git", ".hg", ".svn", ".jj", ".cache", ".vite", ".vite-temp")
_BUILT = ("build", "_build", "dist", "target", "out", "coverage", "htmlcov", ".next", ".gradle")
# In a folder of packages, the folders that lead to the packages or hold their scripts.
_LAYOUT = re.compile(r"\.?bin|@.*|lib(64)?|(python|pypy)\d[\d.]*t?|site-packages|composer")


def holds_packages(folder: Path) -> bool:
    return folder.is_dir() and (folder.name in _PACKAGES or _is_environment(folder))


def is_never_stored(path: Path) -> bool:
    """Whether snapshots leave it out though no ignore rule does."""
    return path.name in DEPENDENCIES or _is_environment(path) or keys.is_env_file(path)


def _is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def _is_small(path: Path) -> bool:
    size, waiting = 0, [path]
    for count, each in enumerate(waiting):
        size += each.lstat().st_size
        if size > MOST_BYTES or count > MOST_FILES:
            return False
        if each.is_dir() and not each.is_symlink():
            waiting += each.iterdir()
    return True


class Dependencies:
    """From `source` into `target`, which will be renamed `final`. Without `link`, it copies."""

    def __init__(self, source: Path, target: Path, final: Path, *, link: bool) -> None:
        self._source, self._target, self._final, self._link = source, target, final, link
        self._source_in_text = re.compile(
            rb"(?<![\w.-])" + re.escape(os.fsencode(source)) + rb"(?![\w.-])"
        )
        self.linked: list[str] = []  # the real paths that the copy has links into
        self.copied: list[str] = []  # folders of packages that it has whole
        self.left_out: list[str] = []  # for their size

    def bring(self, paths: Iterable[str], home: Path) -> None:
        for path in sorted({path.rstrip("/") for path in paths}):
            source, target = self._source / path, self._target / path
            free = not os.path.lexists(target) and Path(os.path.realpath(target)) == target
            if not free or source.name in _NEVER or home.is_relative_to(source):
                continue
            try:
                self._bring(path, source, target)
            except (FileNotFoundError, PermissionError, NotADirectoryError, FileExistsError):
                self.left_out.append(path)  # such as a database's folder, which root owns

    def _bring(self, path: str, source: Path, target: Path) -> None:
        packages = holds_packages(source)
        if not packages and (source / "CACHEDIR.TAG").exists():
            return
        small = not packages and _is_small(source)
        if not (packages or small) and (source.name in _BUILT or not self._link):
            self.left_out.append(path)
            return
        if not small and source.is_dir():
            self.bring_folder(source.resolve(), target, link=self._link)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        self._place(source, target, link=not small)
        self.linked += [] if small else [str(source)]

    def bring_folder(self, source: Path, target: Path, *, link: bool) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        self._rebuild(source, target, link=link)
        (self.linked if link else self.copied).append(str(source))

    def _rebuild(self, source: Path, target: Path, *, link: bool) -> None:
        target.mkdir()
        for name in os.listdir(source):
            if name not in _NEVER:
                self._place(source / name, target / name, link=link)

    def _place(self, source: Path, target: Path, *, link: bool) -> None:
        if source.is_symlink():
            target.symlink_to(self._destination(source, target))
        elif source.is_dir():
            if link and not _LAYOUT.fullmatch(source.name) and not _is_environment(source):
                target.symlink_to(source)
            else:
                self._rebuild(source, target, link=link)
        elif source.is_file():
            if source.stat().st_size <= _SMALL:
                self._copy_small(source, target)
            elif link and source.parent.name != "bin":  # an interpreter finds its packages by path
                target.symlink_to(source)
            else:
                shutil.copy2(source, target)

    def _copy_small(self, source: Path, target: Path) -> None:
        data = source.read_bytes()
        if b"\0" not in data:
            data = self._source_in_text.sub(lambda _: os.fsencode(self._final), data)
            if data.startswith(b"#!" + os.fsencode(self._final)) and " " in str(self._final):
                data = self._with_quoted_interpreter(data)
        target.write_bytes(data)
        shutil.copystat(source, target)

    def _with_quoted_interpreter(self, script: bytes) -> bytes:
        """A first line cannot hold a space, as macOS's `Application Support` has. pip does this."""
        line, _, rest = script.partition(b"\n")
        return b"#!/bin/sh\n'''exec' \"%s\" \"$0\" \"$@\"\n' '''\n%s" % (line[2:], rest)

    def _destination(self, link: Path, target: Path) -> str:
        leads = Path(os.path.normpath(link.parent / os.readlink(link)))
        if not leads.is_relative_to(self._source):
            return str(leads)
        return os.path.relpath(self._target / leads.relative_to(self._source), target.parent)
