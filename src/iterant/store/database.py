"""What the store asks of a database. Its SQL is written once, for SQLite and PostgreSQL alike.

Both give that SQL two functions: `clock()`, the database's time in seconds, and
`mentions(text, part)`, which ignores case.
"""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from iterant.errors import MachineError
from iterant.store import migrations

Row = dict[str, Any]
Statement = tuple[str, Sequence[Any]]  # SQL with a ? for each value

PATIENCE = 30  # seconds to wait for another writer, or for a server to come back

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
