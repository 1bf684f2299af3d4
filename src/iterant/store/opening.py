"""From what a user calls a store to the store itself."""

import atexit
import functools
import os
import re
import shutil
import tempfile
from pathlib import Path

from iterant import paths
from iterant.errors import UsageError
from iterant.store.database import SQLite
from iterant.store.runs import Store

FILE_NAME = "runs.db"
FILE_ENDINGS = (".db", ".sqlite", ".sqlite3")
_POSTGRES = re.compile(r"\s*postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
_CONNECTION_STRING = re.compile(r"(?:^|\s)(?:host|dbname|password)\s*=|^postgres(?:ql)?:")


def open_store(where: str | os.PathLike[str] | None = None) -> Store:
    """Open a folder, a SQLite file, a database URL or ":memory:"; else the default."""
    named = os.fspath(where or os.environ.get("ITERANT_STORE") or paths.home())
    named = named.removeprefix("sqlite:///")
    if named == ":memory:":
        return _in_memory()
    if found := _POSTGRES.match(named):
        return _on_postgres(f"postgresql://{named[found.end() :].strip()}")
    if "://" in named or _CONNECTION_STRING.search(named):  # not repeated: it may hold a password
        raise UsageError(
            "The store is named in a form that iterant does not take; "
            "give a folder, a SQLite file or a postgresql:// URL."
        )
    path = Path(named).expanduser().absolute()
    if path != paths.home() and (path.is_file() or path.suffix in FILE_ENDINGS):
        return Store(SQLite(path), path.with_name(f"{path.name}-files"))
    return Store(SQLite(path / FILE_NAME), path)


def _on_postgres(url: str) -> Store:
    try:
        from iterant.store.postgres import Postgres
    except ImportError:
        raise UsageError(
            "A PostgreSQL store needs psycopg; install iterant with its postgres extra."
        ) from None
    return Store(Postgres(url), paths.home())


@functools.cache
def _in_memory() -> Store:
    """One for the process, so that a run stored in it can be resumed."""
    folder = tempfile.mkdtemp(prefix="iterant-store-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Store(SQLite(None), Path(folder))
