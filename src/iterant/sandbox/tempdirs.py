"""The private folders that commands get: temporary files, a home, and caches."""

import contextlib
import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from iterant.paths import real, within

_PREFIX = "iterant-sh-"
_INSTALLED = re.compile(r"(?:site|dist)-packages|(?:python|pypy)3\.\d+t?")
# Tools make their own folders in these, so the private home has real ones, not links.
_OPEN_FOLDERS = (".config", ".local", ".local/share", ".local/state")
# What these hold was downloaded, and cannot be made again without the network.
_DOWNLOADS = "pypoetry huggingface torch ms-playwright puppeteer Cypress node deno selenium yarn"


class TempRoot:
    """One shell's folder in the system's temporary folder."""

    def __init__(self) -> None:
        _remove_abandoned()
        self.path = real(tempfile.mkdtemp(prefix=_PREFIX))
        self._lock = _lock(self.path)

    @contextlib.contextmanager
    def for_command(self) -> Iterator[Path]:
        folder = Path(tempfile.mkdtemp(prefix="", dir=self.path))
        try:
            yield folder
        finally:
            _remove(folder)

    def cache(self, name: str) -> Path:
        """A cache that lasts from one command to the next."""
        cache = self.path / name
        cache.mkdir(exist_ok=True)
        _forget_bytecode(cache / "bytecode")
        return cache

    def close(self) -> None:
        _remove(self.path)
        os.close(self._lock)


def make_home(home: Path, cache: Path, writable: Collection[Path]) -> None:
    """A stand-in for the user's home: links to what is there, and room for what tools add."""
    actual = real(Path.home())
    home.mkdir()
    (home / ".cache").symlink_to(cache)
    opened = [Path(name) for name in _OPEN_FOLDERS if not within(real(actual / name), writable)]
    for folder in opened:
        (home / folder).mkdir()
    for folder in (Path(), *opened):
        with contextlib.suppress(OSError):
            for name in os.listdir(actual / folder):
                _link(home / folder / name, actual / folder / name)
    caches = Path(os.environ.get("XDG_CACHE_HOME") or actual / ".cache")
    allowed = [p.relative_to(caches).parts[:1] for p in writable if p.is_relative_to(caches)]
    for name in (*_DOWNLOADS.split(), *(part for parts in allowed for part in parts)):
        if os.path.exists(caches / name):
            _link(cache / name, caches / name)


def read_report(path: Path, folder: Path, limit: int) -> str | None:
    """The text of a file that a command left, unless it is a link, a device or too large."""
    try:
        if not real(path).is_relative_to(folder):
            return None
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_size <= limit:
                return file.read(limit).decode(errors="replace")
    except OSError:
        pass
    return None


def _link(link: Path, target: Path) -> None:
    with contextlib.suppress(OSError):
        link.symlink_to(target)


def _forget_bytecode(prefix: Path) -> None:
    """Keep only the bytecode of installed code: Python trusts any whose size and second match."""
    with contextlib.suppress(OSError):
        if prefix.is_symlink():
            prefix.unlink()
        for _, folders, files, handle in os.fwalk(prefix):
            folders[:] = [name for name in folders if not _INSTALLED.fullmatch(name)]
            for name in (*files, *folders):
                with contextlib.suppress(OSError):  # real folders stay, links to folders go
                    os.unlink(name, dir_fd=handle)


def _remove_abandoned() -> None:
    """Clear up after processes that were killed. A folder in use is locked."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            status = folder.lstat()
            if status.st_uid != os.getuid() or time.time() - status.st_mtime < 60:
                continue
            os.close(_lock(folder))
            _remove(folder)


def _lock(folder: Path) -> int:
    import fcntl  # absent on Windows, where the rest of iterant must still import

    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(handle)
        raise
    return handle


def _remove(folder: Path) -> None:
    with contextlib.suppress(OSError, RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
        if folder.exists():  # some tools make their folders read-only
            folder.chmod(0o700)
            for parent, names, _ in os.walk(folder):
                for path in (Path(parent, name) for name in names):
                    if not path.is_symlink():
                        path.chmod(0o700)
            shutil.rmtree(folder, ignore_errors=True)
