"""Which files of a folder a command opens, as Linux's inotify reports it."""

import ctypes
import os
import struct
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

_CLOSE_WRITE, _CLOSE_NOWRITE, _MOVED_TO, _OVERFLOW, _IS_FOLDER = 0x8, 0x10, 0x80, 0x4000, 1 << 30
_EVENT = struct.Struct("iIII")  # the watch, what happened, a cookie, and the name's length


@dataclass
class Opened:
    read: set[str] = field(default_factory=set)  # before any write to the same file
    written: set[str] = field(default_factory=set)
    complete: bool = False  # whether every folder was watched and every event was heard


@contextmanager
def watching(root: Path, skipped: Collection[str]) -> Iterator[Opened]:
    """What it yields is filled in as the block ends. `skipped` are names of folders."""
    opened, libc = Opened(), ctypes.CDLL(None)
    handle = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1
    if handle < 0:
        yield opened
        return
    try:
        folders = []
        for folder, inner, _ in os.walk(root):
            inner[:] = [name for name in inner if name not in skipped]
            folders.append(folder)
        mask = _CLOSE_WRITE | _CLOSE_NOWRITE | _MOVED_TO
        watches = {libc.inotify_add_watch(handle, os.fsencode(f), mask): f for f in folders}
        opened.complete = -1 not in watches
        yield opened
        for watch, what, name in _events(handle):
            if what & _OVERFLOW:
                opened.complete = False
            elif name and not what & _IS_FOLDER:
                path = os.path.relpath(os.path.join(watches[watch], name), root)
                if not what & _CLOSE_NOWRITE:
                    opened.written.add(path)
                elif path not in opened.written:
                    opened.read.add(path)
    finally:
        os.close(handle)


def _events(handle: int) -> Iterator[tuple[int, int, str]]:
    with suppress(BlockingIOError):
        while data := os.read(handle, 1 << 16):
            at = 0
            while at < len(data):
                watch, what, _, length = _EVENT.unpack_from(data, at)
                at += _EVENT.size + length
                yield watch, what, os.fsdecode(data[at - length : at].rstrip(b"\0"))
