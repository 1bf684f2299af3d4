"""A SQLite database that several processes and threads can share."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from iterant.errors import MachineError
from iterant.store import migrations
from iterant.store.database import PATIENCE, Database, Row, Statement


class SQLite(Database):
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
                self.name, timeout=PATIENCE, isolation_level=None, check_same_thread=False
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
        give_up = time.monotonic() + PATIENCE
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
