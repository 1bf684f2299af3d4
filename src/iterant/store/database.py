"""A SQLite database that several processes and threads can share."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from iterant.errors import MachineError
from iterant.store.migrations import MIGRATIONS

BUSY_SECONDS = 30


class Database:
    def __init__(self, path: Path | None) -> None:
        """Open the file at `path`, or a database in memory, and bring its schema up to date."""
        self.path = path
        self._lock = threading.RLock()
        with self._explained():
            if path is not None:
                # Runs hold users' prompts and files, so other accounts are kept out.
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if not path.exists():
                    path.touch(mode=0o600)
            self._connection = sqlite3.connect(
                path or ":memory:",
                timeout=BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            self._connection.row_factory = sqlite3.Row
            self._use_write_ahead_log()
            # With a write-ahead log this survives any crash of the process, and a power cut
            # can lose only the last moments.
            self._connection.execute("PRAGMA synchronous = NORMAL")
            self._connection.execute("PRAGMA foreign_keys = ON")
        self._migrate()

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[sqlite3.Row]:
        with self._lock, self._explained():
            return self._connection.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """A write transaction. Keep it short: every other writer waits for it."""
        with self._lock, self._explained():
            self._connection.execute("BEGIN IMMEDIATE")
            try:
                yield self._connection
                self._connection.execute("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self._connection.execute("ROLLBACK")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _use_write_ahead_log(self) -> None:
        # Changing the journal mode ignores the busy timeout, so first openers can collide.
        give_up = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > give_up:
                    raise
                time.sleep(0.01)

    def _version(self) -> int:
        version: int = self.query("PRAGMA user_version")[0][0]
        if version > len(MIGRATIONS):
            raise MachineError(f"A newer iterant wrote the store at {self.path}; upgrade iterant.")
        return version

    def _migrate(self) -> None:
        if self._version() == len(MIGRATIONS):
            return
        with self.transaction() as connection:
            # Read again under the lock: another process may have migrated meanwhile.
            for step in MIGRATIONS[self._version() :]:
                for statement in step:
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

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
        return f"The store at {self.path} cannot be used ({error}); {remedy}."
