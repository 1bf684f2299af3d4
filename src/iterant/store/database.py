"""What the store asks of a database, and the SQLite implementation; see also `postgres`.

The store's SQL is written once for both. Each gives it two functions: `clock()`, the database's
time in seconds, and `mentions(text, part)`, which ignores case.
"""

import re
import sqlite3
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from iterant.errors import MachineError
from iterant.store import migrations

Row = dict[str, Any]
Statement = tuple[str, Sequence[Any]]  # SQL with a ? for each value

WAIT_SECONDS = 30  # for another writer, or for a server to come back

# Neither database holds a lone surrogate, nor PostgreSQL a NUL. U+FFFF is no character, so it
# can frame their codes, and all text comes back as it went in.
_UNSTORABLE = re.compile("[\0\ud800-\udfff\uffff]")
_FRAMED = re.compile("\uffff([0-9a-f]{4})\uffff")


class Database(ABC):
    dialect: migrations.Dialect
    name: str  # for messages, so it holds no password
    path: Path | None = None  # of the file, where there is one

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        with self._lock:
            return _restored(self._read((sql, _storable(values))))

    def write(self, *statements: Statement, alone: bool = False) -> list[list[Row]]:
        """Run all of the statements or none, in one round trip, and give the rows of each.

        They are sent again if the connection drops, so running them twice must do no harm.
        `alone` makes them take turns with others that ask for that.
        """
        storable = [(sql, _storable(values)) for sql, values in statements]
        with self._lock:
            return [_restored(rows) for rows in self._write(storable, alone)]

    @cached_property
    def identity(self) -> str:
        """Tells this store from any other, by whatever address it is reached."""
        return str(self.query("SELECT identity FROM about")[0]["identity"])

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _read(self, statement: Statement) -> list[Row]: ...

    @abstractmethod
    def _write(self, statements: Sequence[Statement], alone: bool) -> list[list[Row]]: ...

    def _steps_after(self, version: int) -> list[str]:
        if version > len(migrations.MIGRATIONS):
            raise MachineError(f"A newer iterant wrote the store at {self.name}; upgrade iterant.")
        return migrations.after(version, self.dialect)


class SQLite(Database):
    """A file that several processes and threads can share."""

    dialect = "sqlite"

    def __init__(self, path: Path | None) -> None:
        """Open the file at `path`, or a database in memory, and bring its schema up to date."""
        super().__init__()
        self.path = path
        self.name = str(path or ":memory:")
        with self._explained():
            if path is not None:
                # Runs hold users' prompts and files, so other accounts are kept out.
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if not path.exists():
                    path.touch(mode=0o600)
            self._connection = sqlite3.connect(
                self.name, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                self._set_up()
                self._migrate()
            except BaseException:
                self._connection.close()
                raise

    def close(self) -> None:
        if self.path is not None:  # the one in memory serves the whole process
            with self._lock:
                self._connection.close()

    def _read(self, statement: Statement) -> list[Row]:
        with self._explained():
            return self._rows(statement)

    def _write(self, statements: Sequence[Statement], alone: bool) -> list[list[Row]]:
        with self._explained(), self._transaction():
            return [self._rows(statement) for statement in statements]

    def _rows(self, statement: Statement) -> list[Row]:
        cursor = self._connection.execute(*statement)
        names = [column[0] for column in cursor.description or ()]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._connection.execute("BEGIN IMMEDIATE")
        try:
            yield
            self._connection.execute("COMMIT")
        finally:
            if self._connection.in_transaction:
                self._connection.execute("ROLLBACK")

    def _set_up(self) -> None:
        # A commit writes whole pages, and most rows are small. It has no effect on an older file.
        self._connection.execute("PRAGMA page_size = 1024")
        self._use_write_ahead_log()
        # With a write-ahead log this survives any crash of the process, and a power cut can
        # lose only the last moments.
        self._connection.execute("PRAGMA synchronous = NORMAL")
        # Counted in pages. Each checkpoint waits for the disk twice, with every run held up.
        self._connection.execute("PRAGMA wal_autocheckpoint = 16000")
        self._connection.execute("PRAGMA foreign_keys = ON")
        self._connection.create_function("clock", 0, lambda: time.time())
        self._connection.create_function(
            "mentions", 2, lambda text, part: part.casefold() in text.casefold()
        )

    def _use_write_ahead_log(self) -> None:
        # Changing the journal mode ignores the busy timeout, so first openers can collide.
        give_up = time.monotonic() + WAIT_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > give_up:
                    raise
                time.sleep(0.01)

    def _steps_due(self) -> list[str]:
        return self._steps_after(self._connection.execute("PRAGMA user_version").fetchone()[0])

    def _migrate(self) -> None:
        if self._steps_due():
            with self._transaction():
                # Read again under the lock: another process may have migrated meanwhile.
                for statement in self._steps_due():
                    self._connection.execute(statement)
                self._connection.execute(f"PRAGMA user_version = {len(migrations.MIGRATIONS)}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise MachineError(self._explain(error)) from error

    def _explain(self, error: Exception) -> str:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")) or "No space" in str(error):
            remedy = "the disk may be full, so free some space and try again"
        elif code.startswith("SQLITE_BUSY"):
            remedy = "close the program that holds it and try again"
        else:
            remedy = "repair it, or set ITERANT_HOME to another folder"
        return f"The store at {self.name} cannot be used ({error}); {remedy}."


def marks(values: Iterable[Any]) -> str:
    return ", ".join("?" for _ in values)


def _storable(values: Sequence[Any]) -> list[Any]:
    return [
        _UNSTORABLE.sub(lambda found: f"\uffff{ord(found[0]):04x}\uffff", value)
        if isinstance(value, str) and (not value.isascii() or "\0" in value)
        else value
        for value in values
    ]


def _restored(rows: list[Row]) -> list[Row]:
    for row in rows:
        for name, value in row.items():
            if isinstance(value, str) and "\uffff" in value:
                row[name] = _FRAMED.sub(lambda found: chr(int(found[1], 16)), value)
    return rows
