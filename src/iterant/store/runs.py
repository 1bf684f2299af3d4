"""The runs in a store. Only the holder of a run's lease can write to it."""

import json
import secrets
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from iterant.errors import MachineError, UsageError
from iterant.store import blobs, owner
from iterant.store.database import Database

LEASE_SECONDS = 60
# Kept in memory, since it is needed just when the store cannot be written to.
_disowned: set[tuple[str, int]] = set()


class LeaseLostError(MachineError):
    """Another process has taken the run over."""


@dataclass(frozen=True)
class Lease:
    run: str
    number: int
    fence: int  # grows with each claim, so that an earlier holder's writes are refused


@dataclass(frozen=True)
class Entry:
    kind: str
    data: Any
    key: str | None = None
    elapsed: float = 0.0  # the run's working time so far, in seconds
    at: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Record:
    id: str
    strategy: str
    title: str
    caller: str
    tag: str | None
    status: str
    created: float
    updated: float
    settings: dict[str, Any]
    outcome: dict[str, Any] | None  # from the last time that the run ended
    fence: int


class Store:
    def __init__(self, database: Database, folder: Path) -> None:
        self.database = database
        self.folder = folder  # for what is kept beside the database, such as snapshots

    @staticmethod
    def new_id() -> str:
        return secrets.token_hex(6)

    def create(
        self, run: str, title: str, settings: dict[str, Any], tag: str | None = None
    ) -> Lease:
        """`tag` groups runs, such as those of one conversation."""
        now = time.time()
        named = (run, settings["strategy"], title, settings["caller"], tag)
        with self.database.transaction() as db:
            cursor = db.execute(
                "INSERT INTO runs (id, strategy, title, caller, tag, status, created, updated,"
                " settings, owner, lease_until, fence)"
                " VALUES (?, ?, ?, ?, ?, 'running', ?, ?, ?, ?, ?, 1) ON CONFLICT DO NOTHING",
                (*named, now, now, _json(settings), *_holder()),
            )
            if not cursor.rowcount:
                raise UsageError(f"Run {run} exists already; resume it instead.")
            return Lease(run, cursor.lastrowid or 0, 1)

    def claim(self, record: Record, settings: dict[str, Any]) -> Lease:
        """Take over a run that has not changed hands since `record` was read."""
        with self.database.transaction() as db:
            row = db.execute("SELECT * FROM runs WHERE id = ?", (record.id,)).fetchone()
            if row is None or row["fence"] != record.fence or _status(row) == "running":
                raise UsageError(f"Run {record.id} is running; wait for it or cancel it first.")
            db.execute(
                "UPDATE runs SET status = 'running', settings = ?, owner = ?, lease_until = ?,"
                " fence = fence + 1, cancel_requested = 0 WHERE id = ?",
                (_json(settings), *_holder(), record.id),
            )
            return Lease(record.id, row["number"], record.fence + 1)

    def renew(self, lease: Lease) -> None:
        self.append(lease, ())

    def append(self, lease: Lease, entries: Sequence[Entry]) -> None:
        """Add all of the entries to the journal, or none."""
        with self.database.transaction() as db:
            _append(db, lease, entries)

    def release(
        self, lease: Lease, status: str, outcome: dict[str, Any], entries: Sequence[Entry]
    ) -> None:
        with self.database.transaction() as db:
            _append(db, lease, entries)
            db.execute(
                "UPDATE runs SET status = ?, outcome = ?, owner = NULL WHERE number = ?",
                (status, _json(outcome), lease.number),
            )

    def disown(self, lease: Lease) -> None:
        """Give up a run whose end could not be written, so that it can be resumed at once."""
        _disowned.add((lease.run, lease.fence))

    def request_cancel(self, run: str) -> None:
        with self.database.transaction() as db:
            db.execute("UPDATE runs SET cancel_requested = 1 WHERE id = ?", (run,))

    def cancel_requested(self, lease: Lease) -> bool:
        sql = "SELECT 1 FROM runs WHERE number = ? AND cancel_requested"
        return bool(self.database.query(sql, (lease.number,)))

    def find(self, reference: str) -> Record:
        """The run with this id or unique prefix, or the newest for "last"."""
        prefix = reference.strip().lower()
        if prefix == "last":
            found = self.newest(1)
        elif prefix and prefix.isascii() and prefix.isprintable():
            sql = "SELECT * FROM runs WHERE id >= ? AND id < ? LIMIT 4"
            found = [_record(row) for row in self.database.query(sql, (prefix, prefix + "~"))]
        else:
            found = []
        if not found:
            raise UsageError(f"No run matches {reference!r}; `iterant runs` lists them.")
        if len(found) > 1:
            ids = ", ".join(record.id for record in found)
            raise UsageError(f"{reference!r} starts several ids ({ids}); give more of it.")
        return found[0]

    def get(self, run: str) -> Record | None:
        rows = self.database.query("SELECT * FROM runs WHERE id = ?", (run,))
        return _record(rows[0]) if rows else None

    def newest(
        self,
        limit: int | None = None,
        *,
        caller: str | None = None,
        tag: str | None = None,
        under_way: bool = False,
    ) -> list[Record]:
        """`under_way` keeps only the runs that are running or interrupted."""
        wanted = {"caller": caller, "tag": tag}
        given = {name: value for name, value in wanted.items() if value is not None}
        tests = [*(f"{name} = ?" for name in given), "status = 'running'" if under_way else "TRUE"]
        sql = f"SELECT * FROM runs WHERE {' AND '.join(tests)} ORDER BY number DESC LIMIT ?"
        return [_record(row) for row in self.database.query(sql, (*given.values(), limit or 2**62))]

    def entries(self, run: str, after: int = 0) -> list[Entry]:
        """The journal, without its first `after` entries."""
        of_run = "WHERE run = (SELECT number FROM runs WHERE id = ?)"
        # Entries first: a live run may add more, and their blobs are never written after them.
        sql = f"SELECT * FROM entries {of_run} AND position > ? ORDER BY position"
        rows = self.database.query(sql, (run, after))
        if not rows:
            return []
        texts = {
            row["digest"]: row["text"]
            for row in self.database.query(f"SELECT digest, text FROM blobs {of_run}", (run,))
        }
        return [
            Entry(
                row["kind"],
                blobs.put_back(json.loads(row["data"]), texts),
                row["key"],
                row["elapsed"],
                row["at"],
            )
            for row in rows
        ]

    def delete(self, run: str) -> None:
        with self.database.transaction() as db:
            db.execute("DELETE FROM runs WHERE id = ?", (run,))

    def close(self) -> None:
        if self.database.path is not None:  # the one in memory serves the whole process
            self.database.close()


def _append(db: sqlite3.Connection, lease: Lease, entries: Sequence[Entry]) -> None:
    now = time.time()
    held = db.execute(
        "UPDATE runs SET updated = ?, lease_until = ? WHERE number = ? AND fence = ?",
        (now, now + LEASE_SECONDS, lease.number, lease.fence),
    )
    if not held.rowcount:
        raise LeaseLostError(f"Another process has taken over run {lease.run}; follow it there.")
    sql = "SELECT coalesce(max(position), 0) FROM entries WHERE run = ?"
    last = db.execute(sql, (lease.number,)).fetchone()[0]
    texts: dict[str, str] = {}
    for position, entry in enumerate(entries, last + 1):
        data = _json(blobs.take_out(entry.data, texts))
        db.execute(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)",
            (lease.number, position, entry.kind, entry.key, entry.at, entry.elapsed, data),
        )
    db.executemany(
        "INSERT INTO blobs VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        [(lease.number, digest, text) for digest, text in texts.items()],
    )


def _holder() -> tuple[str, float]:
    return owner.this_process(), time.time() + LEASE_SECONDS


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _status(row: sqlite3.Row) -> str:
    status: str = row["status"]
    if status != "running":
        return status
    lapsed = row["lease_until"] < time.time() or (row["id"], row["fence"]) in _disowned
    return "interrupted" if lapsed or owner.is_gone(row["owner"]) else status


def _record(row: sqlite3.Row) -> Record:
    return Record(
        id=row["id"],
        strategy=row["strategy"],
        title=row["title"],
        caller=row["caller"],
        tag=row["tag"],
        status=_status(row),
        created=row["created"],
        updated=row["updated"],
        settings=json.loads(row["settings"]),
        outcome=json.loads(row["outcome"]) if row["outcome"] else None,
        fence=row["fence"],
    )
