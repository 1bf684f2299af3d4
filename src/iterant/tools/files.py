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
from iterant.text_files import read_file_bytes
from iterant.tools import images, text_edit
from iterant.tools.base import Tool, ToolResult
from iterant.tools.functions import LIMIT, function_tool
from iterant.wording import some

_PAGE = LIMIT - 200  # leaves room for the note on how to go on
# Whoever opens a file of many pages mostly wants one part, and pays for the page at every turn.
_LONG_FILE, _GLANCE = 3 * _PAGE, 3000
_MOST_CONTEXT = 50  # lines on each side
_MOST_LISTED, _MOST_MATCHES, _MATCH_WIDTH = 300, 100, 200
_SEARCH_SECONDS = 10.0
_MOST_REPEATS, _MOST_GLOBS = 100_000, 100
_CLUTTER = {"node_modules", "__pycache__", ".hg", ".svn", ".tox", ".hypothesis"}
_CLUTTER_MARKS = ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta")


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


class FileTools:
    """The docstrings of the tools' methods are what the model reads."""

    plain = False  # no line numbers, and no word of replace_all

    def __init__(
        self,
        root: Path,
        *,
        refuse_write: Callable[[str], str | None],
        refuse_content: Callable[[str, bytes], str | None] = lambda path, content: None,
        hidden: Sequence[Path] = (),
        secrets: Sequence[str] = (),
    ) -> None:
        """Each `refuse_` gets a resolved path relative to `root`, and returns a reason or None."""
        self._root = real(root)
        self._refuse_write = refuse_write
        self._refuse_content = refuse_content
        self._secrets = keys.known_secrets(*secrets)
        self._off_limits = OffLimits(root, hidden)
        self._writing = threading.Lock()

    def tools(self) -> list[Tool]:
        return [
            dataclasses.replace(function_tool(self.read_file), read_only=True),
            function_tool(self.write_file),
            function_tool(self.edit_file),
            dataclasses.replace(function_tool(self.list_files), read_only=True),
            dataclasses.replace(function_tool(self.search_files), read_only=True),
        ]

    def read_file(self, path: str, start_line: int = 1, end_line: int = -1) -> str | ToolResult:
        """Read a text file or a range of its lines, each after its number and a tab. \
In a long file, search first. Also shows an image (PNG, JPEG, GIF, WebP)."""
        with _explained(path):
            file = self.resolve(path)
            if file.suffix.lower() in images.SUFFIXES and file.is_file():
                return images.image_result(read_file_bytes(file, limit=images.LARGEST), path)
            text = self._read(file)
        if not text:
            return "(the file is empty)"
        lines = text_edit.split_lines(text)
        first = max(start_line, 1)
        last = len(lines) if end_line < 1 else min(end_line, len(lines))
        if first > last:
            raise UsageError(f"That range is empty: {path} has {len(lines)} lines.")
        wanted = lines[first - 1 : min(last, first + _PAGE)]
        if not self.plain:
            wanted = [f"{number}\t{line}" for number, line in enumerate(wanted, first)]
        glance = first == 1 and end_line < 1 and len(text) > _LONG_FILE
        room = _GLANCE if glance else _PAGE
        fitting = sum(size <= room for size in itertools.accumulate(map(len, wanted)))
        page = "".join(wanted[:fitting]) or f"{wanted[0][:room]}[... line cut]\n"
        following = first + max(fitting, 1)
        if following > last:
            return page
        search = "find the part you need with search_files, or " if glance else ""
        return f"{page}[{len(lines)} lines in all; {search}read on with start_line={following}]"

    def write_file(self, path: str, content: str) -> str:
        """Create a file, or replace all of it."""
        with _explained(path), self._writing:
            target = self._resolve_for_writing(path)
            if keys.MASK in content and target.exists():
                current = text_edit.read_source(target)
                if any(secret in current for secret in self._secrets):
                    raise UsageError(f"That would replace a key with {keys.MASK}: use edit_file.")
            text_edit.write_source(target, content, self._vet)
        return f"Wrote {path}.{self._if_numbered(content, 1)}"

    def edit_file(self, path: str, old: str, new: str, replace_all: bool = False) -> str:
        """Replace `old` with `new`, both without line numbers. \
`old` must occur exactly once in the file, unless `replace_all` is set."""
        with _explained(path), self._writing:
            target = self._resolve_for_writing(path)
            try:
                lines = text_edit.edit_source(target, old, new, self._vet, every=replace_all)
            except text_edit.SeveralMatches as error:
                otherwise = "" if self.plain else ", or set replace_all"
                raise UsageError(f"{error}{otherwise}.") from None
            except UsageError as error:  # it may quote the file
                raise UsageError(keys.redact(str(error), self._secrets)) from None
        if len(lines) > 1:
            return f"Edited {path} in {len(lines):,} places, at lines {some([*map(str, lines)])}."
        note = "" if "\t" in old else self._if_numbered(new, lines[0])
        return f"Edited {path} at line {lines[0]}.{note}"

    def _if_numbered(self, text: str, first: int) -> str:
        """Only the model knows whether the numbers are meant, as a table's first column is."""
        lines = enumerate(text_edit.split_lines(text), first)
        if text and not self.plain and all(line.startswith(f"{at}\t") for at, line in lines):
            return " Each line now starts with its number: if that is not meant, take them out."
        return ""

    def list_files(self, path: str = ".") -> str:
        """List the files under a folder."""
        with _explained(path):
            found = list(itertools.islice(self._walk(self.resolve(path)), _MOST_LISTED + 1))
        names = sorted(self._name(p) + "/" * os.path.isdir(p) for p in found[:_MOST_LISTED])
        if len(found) > _MOST_LISTED:
            names.append("[there are more: list a folder to see them]")
        return "\n".join(names) or "(no files)"

    def search_files(self, pattern: str, path: str = ".", glob: str = "*", context: int = 0) -> str:
        """Find lines that match a regular expression, with `context` lines before and after."""
        found: list[str] = []
        around, size = min(max(context, 0), _MOST_CONTEXT), 0
        with _explained(path):
            try:
                for match in self._search(pattern, self.resolve(path), glob, around):
                    size += len(match) + 1
                    if len(found) == _MOST_MATCHES or (found and size > _PAGE):
                        found.append("[there are more: narrow the search]")
                        break
                    found.append(match)
            except TimeoutError:
                found.append("[the search took too long: simplify the pattern or narrow the path]")
        if not found and re.search(r"\n|(?<!\\)\\n", pattern):
            return "No matches. A match cannot span lines: search for one, with `context`."
        return "\n".join(found).removeprefix("--\n") or "No matches."

    def _search(self, pattern: str, top: Path, glob: str, around: int) -> Iterator[str]:
        """Each match with its context, as grep prints it."""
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
        is_wanted, searched = _glob_filter(glob), False
        for file in self._walk(top):
            name = self._name(file)
            _time_left(deadline)
            if not is_wanted(name):
                continue
            searched = True
            try:
                text = self._read(self.resolve(str(file)))
            except (UsageError, OSError):
                if file == top:
                    raise
                continue
            lines = text.removesuffix("\n").split("\n")
            hits: dict[int, int] = {}
            for at, line in enumerate(lines):
                if found := compiled.search(line, timeout=_time_left(deadline), concurrent=True):
                    hits[at] = max(found.start() - 50, 0) if len(line) > _MATCH_WIDTH else 0
                    if len(hits) > _MOST_MATCHES:
                        break
            yield from _with_context(name, lines, hits, around)
        if not searched and glob != "*":
            yield f"No file's name fits the glob {glob!r}, so nothing was searched."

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

    def resolve(self, name: str) -> Path:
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
        path = self.resolve(name)
        if name.endswith("/") or path == self._root:
            raise UsageError(f"{name or '.'} is a folder: name a file.")
        if reason := self._refuse_write(self._name(path)):
            raise UsageError(reason)
        return path

    def _vet(self, path: Path, content: bytes) -> str | None:
        return self._refuse_content(self._name(path), content)

    def _is_hidden(self, path: Path) -> bool:
        return self._off_limits.covers(self._name(path))


def _glob_filter(glob: str) -> Callable[[str], bool]:
    """Models write globs as for ripgrep, with `{a,b}` and a leading `!`."""
    parts = re.split(r"\{([^{}]*,[^{}]*)\}", glob.removeprefix("!").removeprefix("./"))
    choices = [part.split(",") if at % 2 else [part] for at, part in enumerate(parts)]
    if math.prod(map(len, choices)) > _MOST_GLOBS:
        raise UsageError("The glob has too many choices: shorten it.")
    plain = map("".join, itertools.product(*choices))
    globs = [each for one in plain for each in (one, f"*/{one}", one.replace("**/", ""))]
    leaves_out = glob.startswith("!")
    return lambda name: any(fnmatch.fnmatchcase(name, each) for each in globs) != leaves_out


def _with_context(name: str, lines: list[str], hits: dict[int, int], around: int) -> Iterator[str]:
    """`hits` has, for the index of each line that matches, the column to show it from."""
    shown = -1  # the index after the last line that was shown
    for hit, following in itertools.pairwise([*hits, len(lines)]):
        start, end = max(hit - around, shown, 0), min(hit + around + 1, following)
        rows = ["--"] if around and start > shown else []
        for at in range(start, end):
            mark, column = (":", hits[at]) if at == hit else ("-", 0)
            rows.append(f"{name}{mark}{at + 1}{mark} {lines[at][column : column + _MATCH_WIDTH]}")
        shown = end
        yield "\n".join(rows)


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
