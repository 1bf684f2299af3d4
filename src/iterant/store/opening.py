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
    place = locate(where)
    if isinstance(place, str):
        return _in_memory() if place == ":memory:" else _on_postgres(place)
    if place != paths.home() and (place.is_file() or place.suffix in FILE_ENDINGS):
        return Store(SQLite(place), place.with_name(f"{place.name}-files"))
    return Store(SQLite(place / FILE_NAME), place)


def locate(where: str | os.PathLike[str] | None) -> Path | str:
    """A path, a PostgreSQL URL or ":memory:". Nothing is opened."""
    named = os.fspath(where or os.environ.get("ITERANT_STORE") or paths.home())
    named = named.removeprefix("sqlite:///")
    if named == ":memory:":
        return named
    if found := _POSTGRES.match(named):
        return f"postgresql://{named[found.end() :].strip()}"
    if "://" in named or _CONNECTION_STRING.search(named):  # not repeated: it may hold a password
        raise UsageError(
            "The store is named in a form that iterant does not take; "
            "give a folder, a SQLite file or a postgresql:// URL."
        )
    return Path(named).expanduser().absolute()


def _on_postgres(url: str) -> Store:
    try:
        from iterant.store.postgres import Postgres
    except ImportError:
        from iterant import extras

        raise UsageError(extras.needs("postgres", "A PostgreSQL store")) from None
    return Store(Postgres(url), paths.home())


@functools.cache
def _in_memory() -> Store:
    """One for the process, so that a run stored in it can be resumed."""
    folder = tempfile.mkdtemp(prefix="iterant-store-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Store(SQLite(None), Path(folder))
