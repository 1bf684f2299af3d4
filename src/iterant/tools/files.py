"""The file tools. They run in iterant's own process, so they keep to the workspace themselves."""

import contextlib
import dataclasses
import fnmatch
import itertools
import math
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from iterant import keys, paths
from iterant.errors import UsageError
from iterant.paths import real
from iterant.sandbox.secrets import credential_paths
from iterant.tools import text_edit
from iterant.tools.base import Tool
from iterant.tools.functions import LIMIT, function_tool

_PAGE = LIMIT - 200  # leaves room for the note on how to go on
_MOST_LISTED, _MOST_MATCHES, _MATCH_WIDTH = 300, 100, 200
_SEARCH_SECONDS = 10.0
_MOST_REPEATS = 100_000
_CLUTTER = {"node_modules", "__pycache__", ".hg", ".svn", ".tox", ".hypothesis"}
_CLUTTER_MARKS = ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta")


def file_tools(
    root: Path,
    *,
    refuse_write: Callable[[str], str | None],
    refuse_content: Callable[[str, bytes], str | None] = lambda path, content: None,
    hidden: Sequence[Path] = (),
    secrets: Sequence[str] = (),
) -> list[Tool]:
    """Each `refuse_` gets a resolved path relative to `root`, and returns a reason or None."""
    files = _Files(real(root), refuse_write, refuse_content, hidden, keys.known_secrets(*secrets))
    return [
        dataclasses.replace(function_tool(files.read_file), read_only=True),
        function_tool(files.write_file),
        function_tool(files.edit_file),
        dataclasses.replace(function_tool(files.list_files), read_only=True),
        dataclasses.replace(function_tool(files.search_files), read_only=True),
    ]


class OffLimits:
    """What no model may see in a workspace: .git, and whatever may hold keys."""

    def __init__(self, root: Path, hidden: Sequence[Path]) -> None:
        self._root = root = real(root)
        every = [real(root / path) for path in (*hidden, paths.home(), *credential_paths())]
        every += [
            real(path) for path in root.glob(".env*") if keys.is_env_file(path) and path.is_file()
        ]
        self._hidden = tuple(
            f"{path.relative_to(root).as_posix()}/" for path in every if root in path.parents
        )

    def covers(self, name: str) -> bool:
        """`name` is relative to the root."""
        parts = name.lower().split("/")
        if ".git" in parts or f"{name}/".startswith(self._hidden):
            return True
        is_env = parts[-1].startswith(".") and keys.is_env_file(Path(name))
        return is_env and not os.path.isdir(self._root / name)


class _Files:
    """The docstrings of the public methods are what the model reads."""

    def __init__(
        self,
        root: Path,
        refuse_write: Callable[[str], str | None],
        refuse_content: Callable[[str, bytes], str | None],
        hidden: Sequence[Path],
        secrets: Sequence[str],
    ) -> None:
        self._root = root
        self._refuse_write = refuse_write
        self._refuse_content = refuse_content
        self._secrets = secrets
        self._off_limits = OffLimits(root, hidden)
        self._writing = threading.Lock()

    def read_file(self, path: str, start_line: int = 1, end_line: int = -1) -> str:
        """Read a text file, or a range of its lines."""
        with _explained(path):
            text = self._read(self._resolve(path))
        if not text:
            return "(the file is empty)"
        lines = text_edit.split_lines(text)
        first = max(start_line, 1)
        last = len(lines) if end_line < 1 else min(end_line, len(lines))
        if first > last:
            raise UsageError(f"That range is empty: {path} has {len(lines)} lines.")
        wanted = lines[first - 1 : last]
        fitting = sum(size <= _PAGE for size in itertools.accumulate(map(len, wanted)))
        if fitting == len(wanted):
            return "".join(wanted)
        page = "".join(wanted[:fitting]) or f"{wanted[0][:_PAGE]}[... line cut]\n"
        following = first + max(fitting, 1)
        if following > last:
            return page
        return f"{page}[{len(lines)} lines in all; read on with start_line={following}]"

    def write_file(self, path: str, content: str) -> str:
        """Create a file, or replace all of it."""
        with _explained(path), self._writing:
            target = self._resolve_for_writing(path)
            if keys.MASK in content and target.exists():
                current = text_edit.read_source(target)
                if any(secret in current for secret in self._secrets):
                    raise UsageError(f"That would replace a key with {keys.MASK}: use edit_file.")
            text_edit.write_source(target, content, self._vet)
        return f"Wrote {path}."

    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace `old`, which must occur exactly once in the file, with `new`."""
        if old == new:
            raise UsageError("`old` and `new` are the same, so nothing would change.")
        with _explained(path), self._writing:
            try:
                line = text_edit.edit_source(self._resolve_for_writing(path), old, new, self._vet)
            except UsageError as error:  # it may quote the file
                raise UsageError(keys.redact(str(error), self._secrets)) from None
        return f"Edited {path} at line {line}."

    def list_files(self, path: str = ".") -> str:
        """List the files under a folder."""
        with _explained(path):
            found = list(itertools.islice(self._walk(self._resolve(path)), _MOST_LISTED + 1))
        names = sorted(self._name(p) + "/" * os.path.isdir(p) for p in found[:_MOST_LISTED])
        if len(found) > _MOST_LISTED:
            names.append("[there are more: list a folder to see them]")
        return "\n".join(names) or "(no files)"

    def search_files(self, pattern: str, path: str = ".", glob: str = "*") -> str:
        """Find lines that match a regular expression."""
        matches: list[str] = []
        with _explained(path):
            try:
                for match in self._search(pattern, self._resolve(path), glob):
                    if len(matches) == _MOST_MATCHES:
                        matches.append("[there are more: narrow the search]")
                        break
                    matches.append(match)
            except TimeoutError:
                matches.append(
                    "[the search took too long: simplify the pattern or narrow the path]"
                )
        return "\n".join(matches) or "No matches."

    def _search(self, pattern: str, top: Path, glob: str) -> Iterator[str]:
        import regex

        # Compiling has no time limit, and unrolls counted repeats.
        counts = [max(int(count), 1) for count in re.findall(r"\{(\d{1,20})", pattern)]
        if len(pattern) > 2000 or math.prod(counts) > _MOST_REPEATS:
            raise UsageError("The pattern is too large: shorten it or lower its repeat counts.")
        try:
            compiled = regex.compile(pattern)
        except regex.error:  # such as "parse(", which is meant as it stands
            compiled = regex.compile(regex.escape(pattern))
        deadline = time.monotonic() + _SEARCH_SECONDS
        globs = (glob, f"*/{glob}", glob.replace("**/", ""))
        for file in self._walk(top):
            name = self._name(file)
            _time_left(deadline)
            if not any(fnmatch.fnmatchcase(name, each) for each in globs):
                continue
            try:
                text = self._read(self._resolve(str(file)))
            except (UsageError, OSError):
                if file == top:
                    raise
                continue
            for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
                if found := compiled.search(line, timeout=_time_left(deadline), concurrent=True):
                    start = max(found.start() - 50, 0) if len(line) > _MATCH_WIDTH else 0
                    yield f"{name}:{number}: {line[start : start + _MATCH_WIDTH]}"

    def _walk(self, top: Path) -> Iterator[Path]:
        """Files and folders, nearest first. Links, dependencies and caches are not entered."""
        if not top.is_dir():
            top.stat()
            yield top
            return
        folders = [top]
        for folder in folders:
            with contextlib.suppress(OSError):
                for path in sorted(folder.iterdir()):
                    if self._is_hidden(path):
                        continue
                    yield path
                    if not path.is_symlink() and path.is_dir() and not _is_clutter(path):
                        folders.append(path)

    def _read(self, path: Path) -> str:
        return keys.redact(text_edit.read_source(path), self._secrets)

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()

    def _resolve(self, name: str) -> Path:
        if "\0" in name:
            raise UsageError("A path cannot contain a NUL character.")
        given = self._root / name
        path = real(given)
        # At a loop of links `realpath` gives up, and leaves the rest of the path unresolved.
        if name.startswith("~/") or not path.is_relative_to(self._root) or real(path) != path:
            raise UsageError(f"{name} is outside the workspace: give a path inside it.")
        if self._is_hidden(path) or (keys.is_env_file(given) and not os.path.isdir(path)):
            raise UsageError(f"{name} is off limits: it is part of .git or may hold keys.")
        return path

    def _resolve_for_writing(self, name: str) -> Path:
        path = self._resolve(name)
        if name.endswith("/") or path == self._root:
            raise UsageError(f"{name or '.'} is a folder: name a file.")
        if reason := self._refuse_write(self._name(path)):
            raise UsageError(reason)
        return path

    def _vet(self, path: Path, content: bytes) -> str | None:
        return self._refuse_content(self._name(path), content)

    def _is_hidden(self, path: Path) -> bool:
        return self._off_limits.covers(self._name(path))


def _is_clutter(folder: Path) -> bool:
    return folder.name in _CLUTTER or any(os.path.exists(folder / mark) for mark in _CLUTTER_MARKS)


def _time_left(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise UsageError(f"{name} does not exist: list_files shows what does.") from None
    except OSError as error:
        raise UsageError(f"{name}: {error.strerror}.") from None
