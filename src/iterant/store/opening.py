"""From what a user calls a store to the store itself."""

import atexit
import functools
import os
import shutil
import tempfile
from pathlib import Path

from iterant import paths
from iterant.errors import UsageError
from iterant.store.database import Database
from iterant.store.runs import Store

FILE_NAME = "runs.db"
FILE_ENDINGS = (".db", ".sqlite", ".sqlite3")


def open_store(where: str | os.PathLike[str] | None = None) -> Store:
    """Open a folder, a database file, a `sqlite:///` URL or ":memory:"; else the default."""
    named = os.fspath(where or os.environ.get("ITERANT_STORE") or paths.home())
    named = named.removeprefix("sqlite:///")
    if named == ":memory:":
        return _in_memory()
    if "://" in named:
        scheme = named.partition("://")[0]  # the rest may hold a password
        raise UsageError(
            f"This release cannot store runs in {scheme}; name a folder or a SQLite file instead."
        )
    path = Path(named).expanduser().absolute()
    if path != paths.home() and (path.is_file() or path.suffix in FILE_ENDINGS):
        return Store(Database(path), path.with_name(f"{path.name}-files"))
    return Store(Database(path / FILE_NAME), path)


@functools.cache
def _in_memory() -> Store:
    """One for the process, so that a run stored in it can be resumed."""
    folder = tempfile.mkdtemp(prefix="iterant-store-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Store(Database(None), Path(folder))
