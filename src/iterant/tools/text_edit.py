"""Reading and changing text files without disturbing their encoding, BOM or line ends.

Callers see text with "\\n" line ends and no BOM. A file that is not text, or is too large, raises
UsageError; the system's own refusals raise OSError.
"""

import bisect
import contextlib
import difflib
import errno
import itertools
import os
import re
import stat
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from iterant.errors import UsageError
from iterant.text_files import CRLF, Decoded, declared_encoding, decode, normalized

LARGEST = 10_000_000  # bytes
_MOST_LINES_COMPARED = 2_000
_LINE_NUMBER = re.compile(r" *(\d{1,9})(?:\t|→|[:|] ?|$)")  # as this tool and others show it

Vet = Callable[[Path, bytes], str | None]  # why a file may not be given this content


class NotText(UsageError):
    """A file that is binary or too large to be read as text."""


class SeveralMatches(UsageError):
    """The text to replace is not unique. The sentence is left open for more advice."""


def read_source(path: Path) -> str:
    source = _load(path)
    return normalized(source.raw, source.line_end)


def write_source(path: Path, text: str, vet: Vet | None = None) -> None:
    """Replace or create a file in one step. Lines that stay the same keep their bytes."""
    try:
        source = _load_to_write(path)
    except (FileNotFoundError, NotText):
        source = Decoded()
    if source.raw or source.bom:
        text = text.removeprefix("\ufeff") if source.bom else text
        text = _restyle(source.raw, text.replace("\r\n", "\n"), source.line_end)
    _save(path, source, text, vet)


def edit_source(
    path: Path, old: str, new: str, vet: Vet | None = None, *, every: bool = False
) -> list[int]:
    """Replace the one occurrence of `old`, or `every` one. Returns the lines where they start."""
    source = _load_to_write(path)
    raw, line_end = source.raw, source.line_end
    text = normalized(raw, line_end)
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    line = None
    if old not in text and (copied := _without_numbers(old, new)):
        line, old, new = copied
    if old == new:
        raise UsageError("`old` and `new` are the same, so nothing would change.")
    places = _find(text, old, every=every, line=line)
    same = _shared_start(old, new)
    same_end = _shared_start(old[same:][::-1], new[same:][::-1])
    raw_index, pieces, last = _raw_indexes(raw), [], 0
    for start, _ in places:
        first, end = raw_index(start + same), raw_index(start + len(old) - same_end)
        middle = _restyle(raw[first:end], new[same : len(new) - same_end], line_end)
        pieces += [raw[last:first], middle]
        last = end
    _save(path, source, "".join([*pieces, raw[last:]]), vet)
    return [number for _, number in places]


def _without_numbers(old: str, new: str) -> tuple[int, str, str] | None:
    """The first line's number and both texts, where `old` was copied with its lines' numbers."""
    lines = split_lines(old)
    found = [(at, match) for at, line in enumerate(lines) if (match := _LINE_NUMBER.match(line))]
    firsts = {int(match[1]) - at for at, match in found}
    # A copy may begin in the middle of a line, after its number.
    if len(firsts) != 1 or sum(at > 0 for at, _ in found) < len(lines) - 1:
        return None
    (first,) = firsts
    # A line that was added may have no number, or may itself start with one, as in "404: ...".
    near = range(first, first + len(lines) + len(split_lines(new)))

    def bare(line: str) -> str:
        match = _LINE_NUMBER.match(line)
        return line[match.end() :] if match and int(match[1]) in near else line

    return first, "".join(map(bare, lines)), "".join(map(bare, split_lines(new)))


def _shared_start(one: str, other: str) -> int:
    differing = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _find(text: str, old: str, *, every: bool, line: int | None) -> list[tuple[int, int]]:
    """The position and the line of each occurrence to replace. A `line` says which is meant."""
    if not old and text:
        raise UsageError("`old` is empty: give the text to replace, or use write_file.")
    found = _occurrences(text, old, overlapping=not every)
    if line and not every:  # an earlier edit may have moved it from there
        places = [p for p in itertools.takewhile(lambda p: p[1] <= line, found) if p[1] == line]
        found = iter(places) if places else _occurrences(text, old, overlapping=True)
    places = list(found if every else itertools.islice(found, 6))
    if len(places) > 1 and not every:
        lines = ", ".join(str(number) for _, number in places)
        raise SeveralMatches(
            f"`old` occurs more than once (lines {lines}): add nearby lines to make it unique"
        )
    if not places:
        raise UsageError(f"`old` is not in the file. It must match exactly.{_closest(text, old)}")
    return places


def _occurrences(text: str, old: str, *, overlapping: bool) -> Iterator[tuple[int, int]]:
    at, before, line = text.find(old), 0, 1
    while at >= 0:
        line += text.count("\n", before, at)
        yield at, line
        before, at = at, text.find(old, at + (1 if overlapping or not old else len(old)))


def _closest(text: str, old: str) -> str:
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    anchor = max(wanted, key=lambda line: len(line.strip()))
    bare = [line.strip()[:200] for line in lines[:20_000]]
    close = difflib.get_close_matches(anchor.strip()[:200], set(bare), n=1)
    if not close:
        return ""
    first = max(bare.index(close[0]) - wanted.index(anchor), 0)
    excerpt = "\n".join(lines[first : first + len(wanted)])[:2000]
    return f" The closest text starts at line {first + 1}:\n{excerpt}"


def _raw_indexes(raw: str) -> Callable[[int], int]:
    """From a position in the view to that in the raw text, whose line ends are longer."""
    ends, extra = [], [0]
    for crlf in CRLF.finditer(raw):
        ends.append(crlf.start() - extra[-1])
        extra.append(extra[-1] + len(crlf[0]) - 1)
    return lambda index: index + extra[bisect.bisect_left(ends, index)]


def _restyle(raw: str, text: str, line_end: str) -> str:
    """`text` in the style of `raw`, which it replaces."""
    if line_end == "\r":
        return _restyle(raw.replace("\r", "\n"), text, "\n").replace("\n", "\r")
    if normalized(raw, line_end).replace("\n", line_end) == raw:
        return text.replace("\n", line_end)
    before, after = split_lines(raw), split_lines(text)
    seen = [normalized(line, line_end) for line in before]
    if max(len(seen), len(after)) > _MOST_LINES_COMPARED:  # comparing takes quadratic time
        originals: dict[str, list[str]] = {}
        for line, original in zip(reversed(seen), reversed(before), strict=True):
            originals.setdefault(line, []).append(original)
        return "".join(
            originals[line].pop() if originals.get(line) else line.replace("\n", line_end)
            for line in after
        )
    pieces = []
    for tag, i, j, k, m in difflib.SequenceMatcher(None, seen, after).get_opcodes():
        if tag == "equal":
            pieces += before[i:j]
            continue
        for at, line in enumerate(after[k:m], i):
            replaced = before[at] if at < j else ""  # a changed line keeps its own end
            end = re.search(r"\r?\n\Z", replaced)
            pieces.append(line.replace("\n", end[0] if end else line_end))
    return "".join(pieces)


def split_lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)  # `splitlines` also breaks at form feeds


def _load(path: Path) -> Decoded:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        what = "a folder" if stat.S_ISDIR(status.st_mode) else "not a regular file"
        raise UsageError(f"{path.name} is {what}.")
    if status.st_size > LARGEST:
        raise NotText(f"{path.name} is over {LARGEST // 10**6} MB: use the shell on parts of it.")
    source = decode(path.read_bytes())
    if source is None:
        raise NotText(f"{path.name} is a binary file ({status.st_size:,} bytes).")
    return source


def _load_to_write(path: Path) -> Decoded:
    source, data = _load(path), path.read_bytes()
    # In a file that is ASCII so far, a declaration says how to write what is added.
    if data.isascii() and (declared := declared_encoding(data)):
        with contextlib.suppress(UnicodeError, LookupError):
            if source.raw.encode(declared) == data:
                return replace(source, encoding=declared)
    if (source.bom + source.raw).encode(source.encoding, "surrogateescape") != data:
        raise UsageError(f"A write would change other bytes of {path.name}: use the shell on it.")
    return source


def _save(path: Path, source: Decoded, raw: str, vet: Vet | None) -> None:
    try:
        data = (source.bom + raw).encode(source.encoding, "surrogateescape")
    except UnicodeEncodeError as error:
        raise UsageError(
            f"{path.name} is encoded as {source.encoding}, which has no "
            f"{error.object[error.start]!r}: use an escape or another character."
        ) from None
    path = Path(os.path.realpath(path))
    if vet and (reason := vet(path, data)):
        raise UsageError(reason)
    before = path.stat() if path.exists() else None
    if before and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    # The same name each time, so that a write after a crash clears away the last one's file.
    temporary = path.with_name(f".iterant-{zlib.crc32(os.fsencode(path.name)):08x}.tmp")
    temporary.unlink(missing_ok=True)
    try:
        with temporary.open("xb") as file:
            if before:
                with contextlib.suppress(OSError):
                    os.fchown(file.fileno(), before.st_uid, before.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(before.st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
