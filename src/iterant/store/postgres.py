"""A PostgreSQL database, which many machines can share."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import dict_row

from iterant.errors import MachineError, UsageError
from iterant.store import migrations
from iterant.store.database import WAIT_SECONDS, Database, Row, Statement

T = TypeVar("T")

# The URL may set these otherwise. Without them a dead network holds a call for many minutes.
_DEFAULTS: dict[str, Any] = {
    "application_name": "iterant",
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": WAIT_SECONDS * 1000,
}
# Each transaction starts with these. A pooler such as PgBouncer may give it any connection, so a
# setting for the session would be lost to us and left to others.
_SETTINGS = (
    "SET TRANSACTION ISOLATION LEVEL READ COMMITTED",
    "SET LOCAL search_path = iterant",
    f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s'",
)
_TAKE_TURN = "SELECT pg_advisory_xact_lock(hashtext('iterant'))"


class Postgres(Database):
    dialect = "postgres"

    def __init__(self, url: str) -> None:
        super().__init__()
        self._address = _read_url(url)
        host, port, database = (self._address.get(n, "") for n in ("host", "port", "dbname"))
        self.name = f"postgresql://{host}{port and f':{port}'}/{database}"
        self._closed = False
        with self._explained():
            self._connection = self._connect()
            try:
                self._migrate()
            except BaseException:
                self._connection.close()
                raise

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._connection.close()

    def _read(self, statement: Statement) -> list[Row]:
        return self._write([statement], False)[0]

    def _write(self, statements: Sequence[Statement], alone: bool) -> list[list[Row]]:
        # One message is one transaction, which the server ends with no more word from us. So a
        # process that is paused at any moment holds no lock that would keep its successor out.
        texts = [sql.replace("%", "%%").replace("?", "%s") for sql, _ in statements]
        values = [value for _, given in statements for value in given]
        opening = [*_SETTINGS, *[_TAKE_TURN] * alone]
        message = "; ".join(opening + texts)

        def send() -> list[list[Row]]:
            cursor = self._connection.execute(message, values)
            return [each.fetchall() if each.description else [] for each in cursor.results()]

        with self._explained():
            return self._reconnecting(send)[len(opening) :]

    def _reconnecting(self, send: Callable[[], T]) -> T:
        give_up, pause = time.monotonic() + WAIT_SECONDS, 0.0
        while True:
            try:
                if self._connection.closed and not self._closed:
                    self._connection = self._connect()
                return send()
            except psycopg.OperationalError:
                if self._closed or not self._connection.closed or time.monotonic() > give_up:
                    raise
            time.sleep(pause)
            pause = min(pause + 0.1, 1.0)

    def _connect(self) -> psycopg.Connection[Row]:
        options: dict[str, Any] = _DEFAULTS | self._address | {"client_encoding": "utf8"}
        return psycopg.connect(
            **options,
            autocommit=True,
            cursor_factory=psycopg.ClientCursor,
            row_factory=dict_row,
        )

    def _steps_due(self) -> list[str]:
        exists = "SELECT 1 FROM pg_tables WHERE schemaname = 'iterant' AND tablename = 'about'"
        if not self._connection.execute(exists).fetchall():
            return self._steps_after(0)
        (about,) = self._connection.execute("SELECT version FROM iterant.about")
        return self._steps_after(about["version"])

    def _migrate(self) -> None:
        if not self._steps_due():
            return
        connection = self._connection
        encoding = connection.info.parameter_status("server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise UsageError(
                f"The database at {self.name} holds {encoding} text only; "
                "create one with `createdb --encoding UTF8 --template template0`."
            )
        with connection.transaction():
            connection.execute("; ".join([*_SETTINGS, _TAKE_TURN]))
            # An administrator may have made the schema, for a role that could not.
            if not connection.execute(
                "SELECT FROM pg_namespace WHERE nspname = 'iterant'"
            ).rowcount:
                connection.execute("CREATE SCHEMA iterant")
            # Read again in our turn: another process may have migrated meanwhile.
            for statement in self._steps_due():
                connection.execute(statement)
            connection.execute("UPDATE about SET version = %s", [len(migrations.MIGRATIONS)])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = error.diag.message_primary or str(error).strip().partition("\n")[0]
            if isinstance(error, psycopg.errors.LockNotAvailable):
                remedy = "end the session that holds it and try again"
            elif isinstance(error, psycopg.errors.DiskFull):
                remedy = "free some space on the server and try again"
            else:
                remedy = "check the server, the role's rights and the URL in ITERANT_STORE"
            sentence = f"The store at {self.name} cannot be used ({cause}); {remedy}."
            # The driver's error holds the connection, and with it the password.
            raise MachineError(sentence) from None


def _read_url(url: str) -> dict[str, Any]:
    """No message repeats the URL, or any part that a slip could have taken from its password."""
    credentials = url.partition("://")[2].rpartition("@")[0]
    try:
        # With a bare @ or / in a password, the driver would take the rest of it for a host.
        if not re.search("[@/]", credentials):
            return dict(conninfo_to_dict(url))
    except (psycopg.Error, ValueError):
        pass
    raise UsageError(
        "The store's URL cannot be read; write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE,"
        " with any @, / or % inside a part as %40, %2F or %25."
    )
