"""The runs in a store. Only the holder of a run's lease can write to it.

Each write leaves a random mark in the run's row. A write that is sent again, because the
connection dropped before its answer came, finds its own mark and does not take effect twice.
"""

import functools
import json
import os
import re
import secrets
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from iterant.durations import parse_duration
from iterant.errors import MachineError, UsageError
from iterant.store import blobs
from iterant.store.database import Database, Row, Statement, marks

LEASE_SECONDS = 60
STARTED_IN = "started_in"  # in a run's stored settings
LABEL = "label"  # there too, if its caller has a name for it
# Kept in memory, since it is needed just when the store cannot be written to.
_disowned: set[tuple[str, int]] = set()
_RUNS = "SELECT *, clock() AS now FROM runs"
_HELD = "number = ? AND fence = ?"
# A checkpoint repeats what grows with a run, such as its log, and only the newest is ever read.
_KEEP_CHECKPOINT = (
    f"INSERT INTO checkpoints SELECT number, length - ?, ? FROM runs WHERE {_HELD}"
    " ON CONFLICT (run) DO UPDATE SET position = excluded.position, state = excluded.state"
)
_BY_ID = ("binary_blobs", "submissions", "tasks")  # tables whose rows go with their run
_MOST_VALUES = 500  # in one query
_json = json.JSONEncoder(separators=(",", ":")).encode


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
    position: int = field(default=0, compare=False)  # from 1, once it is stored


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
    length: int = 0  # of its journal
    cancel_requested: bool = False

    @property
    def folder(self) -> str | None:
        folder: str | None = self.settings.get("dir") or self.settings.get(STARTED_IN)
        return folder

    @property
    def workspace(self) -> str | None:
        """Where its snapshots were taken: in `dir`, or in a copy of that."""
        folder: str | None = self.settings.get("copy") or self.settings.get("dir")
        return folder

    @property
    def plan(self) -> str | None:
        """The run of the plan that this is, or that it is a task of."""
        return self.id if self.strategy == "plan" else self.settings.get("part_of")

    @property
    def label(self) -> str | None:
        label: str | None = self.settings.get(LABEL)
        return label

    def belongs_here(self) -> bool:
        """Whether it was started from the current folder, or works in it or in one above it."""
        here = _folders_from_here()
        return self.settings.get(STARTED_IN) in here[:1] or self.settings.get("dir") in here


class Store:
    def __init__(self, database: Database, folder: Path) -> None:
        self.database = database
        self.folder = folder  # for what is kept beside the database, such as snapshots
        self.lease_seconds = _lease_seconds()

    @staticmethod
    def new_id() -> str:
        return secrets.token_hex(6)

    def create(
        self,
        run: str,
        title: str,
        settings: dict[str, Any],
        tag: str | None = None,
        label: str | None = None,
    ) -> Lease:
        """`tag` groups runs, such as those of one conversation."""
        mark = self.new_id()
        settings = settings | {STARTED_IN: next(iter(_folders_from_here()), None)}
        settings |= {LABEL: label} if label else {}
        named = (run, settings["strategy"], title, settings["caller"], tag, _json(settings))
        insert = (
            "INSERT INTO runs (id, strategy, title, caller, tag, settings, owner, last_write,"
            " lease_until, status, created, updated, fence) VALUES (?, ?, ?, ?, ?, ?, ?, ?,"
            " clock() + ?, 'running', clock(), clock(), 1) ON CONFLICT DO NOTHING",
            (*named, this_process(), mark, self.lease_seconds),
        )
        return self._take(run, mark, insert, "exists already; resume it instead")

    def claim(self, record: Record, settings: dict[str, Any]) -> Lease:
        """Take over a run that has not changed hands since `record` was read."""
        rows = self.database.query(f"{_RUNS} WHERE id = ?", (record.id,))
        # A holder that wakes and writes between these two calls changes the mark, and keeps it.
        seen = rows[0]["last_write"] if rows and _status(rows[0]) != "running" else None
        mark = self.new_id()
        settings = settings | {STARTED_IN: record.settings.get(STARTED_IN)}
        settings |= {LABEL: record.label} if record.label else {}
        holder = (this_process(), mark, self.lease_seconds)
        update = (
            "UPDATE runs SET settings = ?, owner = ?, last_write = ?, lease_until = clock() + ?,"
            " status = 'running', fence = fence + 1, cancel_requested = 0"
            " WHERE id = ? AND fence = ? AND last_write = ?",
            (_json(settings), *holder, record.id, record.fence, seen),
        )
        return self._take(record.id, mark, update, "is running; wait for it or cancel it first")

    def renew(self, lease: Lease) -> None:
        self._write(lease, ())

    def append(self, lease: Lease, entries: Sequence[Entry]) -> None:
        """Add all of the entries to the journal, or none."""
        self._write(lease, entries)

    def release(
        self, lease: Lease, status: str, outcome: dict[str, Any], entries: Sequence[Entry]
    ) -> None:
        sql = f"UPDATE runs SET status = ?, outcome = ?, owner = NULL WHERE {_HELD}"
        self._write(lease, entries, (sql, (status, _json(outcome), lease.number, lease.fence)))

    def abandon(self, lease: Lease) -> None:
        """Leave a run as a crash would, for anyone to resume at once. The lease writes no more."""
        sql = f"UPDATE runs SET fence = fence + 1, lease_until = 0 WHERE {_HELD} AND status = ?"
        self.database.write((sql, (lease.number, lease.fence, "running")))

    def disown(self, lease: Lease) -> None:
        """Give up a run whose end could not be written, so that it can be resumed at once."""
        _disowned.add((lease.run, lease.fence))

    def request_cancel(self, run: str) -> None:
        self.database.write(("UPDATE runs SET cancel_requested = 1 WHERE id = ?", (run,)))

    def cancel_requested(self, lease: Lease) -> bool:
        """Raises if the lease is lost, so that its work stops before it next tries to write."""
        sql = f"SELECT cancel_requested FROM runs WHERE {_HELD}"
        rows = self.database.query(sql, (lease.number, lease.fence))
        if not rows:
            raise _lost(lease)
        return bool(rows[0]["cancel_requested"])

    def find(self, reference: str) -> Record:
        """The run with this id or unique prefix, or for "last" this folder's newest, if any."""
        prefix = reference.strip().lower()
        if prefix == "last":
            found = self._newest_here() or self.newest(1)
            found = [self.get(each.plan or each.id) or each for each in found]
        elif prefix and prefix.isascii() and prefix.isprintable():
            sql = f"{_RUNS} WHERE id >= ? AND id < ? LIMIT 4"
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
        rows = self.database.query(f"{_RUNS} WHERE id = ?", (run,))
        return _record(rows[0]) if rows else None

    def newest(
        self,
        limit: int | None = None,
        *,
        caller: str | None = None,
        tag: str | None = None,
        under_way: bool = False,
        before: str | None = None,
        statuses: Sequence[str] = (),
        containing: str | None = None,
    ) -> list[Record]:
        """`under_way` keeps only the runs that are running or interrupted, which `statuses` both
        calls running. `before` is a run's id. `containing` is a search; see `is_found`."""
        wanted: dict[str, Sequence[str | None]] = {
            "caller = ?": [caller],
            "tag = ?": [tag],
            "number < (SELECT number FROM runs WHERE id = ?)": [before],
            f"status IN ({marks(statuses)})": statuses or [None],
            "status = 'running'": [] if under_way else [None],
        }
        given = [(test, values) for test, values in wanted.items() if None not in values]
        # The task is inside JSON, which spells only such pieces as they are. They narrow the scan.
        pieces = re.findall(r"[a-z0-9]+", (containing or "").lower())
        anywhere = "mentions(id || ' ' || title || ' ' || settings, ?)"
        given += [(anywhere, [piece]) for piece in sorted(pieces, key=len)[-3:]]
        tests = "".join(f" AND {test}" for test, _ in given)
        sql = f"{_RUNS} WHERE number < ?{tests} ORDER BY number DESC LIMIT ?"
        values = [value for _, values in given for value in values]
        found: list[Record] = []
        below = most = 2**62
        size = limit or most
        while True:
            rows = self.database.query(sql, (below, *values, size))
            found += [
                run
                for run in map(_record, rows)
                if not containing
                or is_found(containing, run.id, run.title, run.settings.get("task"), run.label)
            ]
            if len(rows) < size or len(found) >= (limit or most):
                return found[:limit]
            below, size = rows[-1]["number"], _MOST_VALUES

    def lengths(self, runs: Iterable[str]) -> dict[str, int]:
        """How long these runs' journals are: one query tells which of many have news."""
        rows = self._among("SELECT id, length FROM runs WHERE id", list(runs))
        return {row["id"]: row["length"] for row in rows}

    def entries(
        self, run: str, after: int = 0, *, kind: str | None = None, step: str = ""
    ) -> list[Entry]:
        """The journal, without its first `after` entries. Superseded checkpoints hold None.

        `step` keeps only the entries that were keyed by that name.
        """
        of_run = "WHERE run = (SELECT number FROM runs WHERE id = ?)"
        rows = self.database.query(
            "SELECT position, kind, key, at, elapsed, coalesce(state, data) AS data"
            f" FROM entries LEFT JOIN checkpoints USING (run, position) {of_run}"
            " AND position > ? AND kind = coalesce(?, kind)"
            " AND coalesce(key, '') LIKE ? ORDER BY position",
            (run, after, kind, f"{step}#%" if step else "%"),
        )
        digests = list({digest for row in rows for digest in blobs.named_in(row["data"])})
        found = self._among(f"SELECT digest, text FROM blobs {of_run} AND digest", digests, run)
        texts = {row["digest"]: row["text"] for row in found}
        try:
            return [_entry(row, texts) for row in rows]
        except (KeyError, ValueError):
            raise MachineError(
                f"Run {run} is damaged in the store at {self.database.name}; "
                "restore the store from a backup, or start a new run."
            ) from None

    def untouched_since(self, moment: float) -> Iterator[Record]:
        """The runs last written before that time, oldest first, read a page at a time."""
        sql, after = f"{_RUNS} WHERE number > ? AND updated < ? ORDER BY number LIMIT ?", 0
        while rows := self.database.query(sql, (after, moment, _MOST_VALUES)):
            after = rows[-1]["number"]
            yield from map(_record, rows)

    def delete(self, run: str, fence: int | None = None) -> bool:
        """Says whether the run is gone. With `fence`, it stays if it was resumed since."""
        there = "SELECT 1 FROM runs WHERE id = ?"
        return not self.database.write(
            ("DELETE FROM runs WHERE id = ? AND fence = coalesce(?, fence)", (run, fence)),
            *(
                (f"DELETE FROM {t} WHERE run = ? AND NOT EXISTS ({there})", (run, run))
                for t in _BY_ID
            ),
            (there, (run,)),
        )[-1]

    def close(self) -> None:
        self.database.close()

    def _newest_here(self) -> list[Record]:
        # As JSON spells them. A task's text cannot match, since its quotes are escaped.
        here = [_json(folder) for folder in _folders_from_here()]
        texts = [f'"dir":{folder}' for folder in here] + [f'"{STARTED_IN}":{f}' for f in here[:1]]
        tests = " OR ".join(["replace(settings, ?, '') <> settings"] * len(texts)) or "FALSE"
        sql = f"{_RUNS} WHERE {tests} ORDER BY number DESC LIMIT 1"
        return [_record(row) for row in self.database.query(sql, texts)]

    def _among(self, sql: str, values: Sequence[str], *first: str) -> list[Row]:
        parts = [values[at : at + _MOST_VALUES] for at in range(0, len(values), _MOST_VALUES)]
        found = (self.database.query(f"{sql} IN ({marks(p)})", (*first, *p)) for p in parts)
        return [row for rows in found for row in rows]

    def _take(self, run: str, mark: str, statement: Statement, otherwise: str) -> Lease:
        marked = ("SELECT number, fence FROM runs WHERE id = ? AND last_write = ?", (run, mark))
        _, rows = self.database.write(statement, marked)
        if not rows:
            raise UsageError(f"Run {run} {otherwise}.")
        return Lease(run, **rows[0])

    def _write(self, lease: Lease, entries: Sequence[Entry], *then: Statement) -> None:
        """The first statement locks the run's row, and each one tests the fence for itself."""
        mark, held = self.new_id(), (lease.number, lease.fence)
        if_held = f"FROM runs WHERE {_HELD} ON CONFLICT DO NOTHING"
        steps: list[Statement] = [
            (
                "UPDATE runs SET length = length + CASE last_write WHEN ? THEN 0 ELSE ? END,"
                f" last_write = ?, updated = clock(), lease_until = clock() + ? WHERE {_HELD}",
                (mark, len(entries), mark, self.lease_seconds, *held),
            )
        ]
        texts: dict[str, str] = {}
        for index, entry in enumerate(entries, 1):
            data = _json(blobs.take_out(entry.data, texts))
            if entry.kind == "checkpoint":
                steps.append((_KEEP_CHECKPOINT, (len(entries) - index, data, *held)))
                data = "null"
            values = (len(entries) - index, entry.kind, entry.key, entry.at, entry.elapsed, data)
            sql = f"INSERT INTO entries SELECT number, length - ?, ?, ?, ?, ?, ? {if_held}"
            steps.append((sql, (*values, *held)))
        sql = f"INSERT INTO blobs SELECT number, ?, ? {if_held}"
        steps += [(sql, (*blob, *held)) for blob in texts.items()]
        if not self.database.write(*steps, *then, (f"SELECT 1 FROM runs WHERE {_HELD}", held))[-1]:
            raise _lost(lease)


def is_found(search: str, run: str, *texts: str | None) -> bool:
    """Whether each word of the search starts the run's id or is in one of the texts."""
    text = " ".join(filter(None, texts)).casefold()
    return all(word in text or run.startswith(word) for word in search.casefold().split())


def _folders_from_here() -> list[str]:
    """The current folder and those above it. There are none if it was deleted."""
    try:
        return [str(folder) for folder in (Path.cwd(), *Path.cwd().parents)]
    except OSError:
        return []


def _lease_seconds() -> float:
    named = os.environ.get("ITERANT_LEASE", "").strip()
    try:
        seconds = parse_duration(named) if named else LEASE_SECONDS
    except UsageError:
        seconds = 0
    if not 1 <= seconds <= 86400:
        raise UsageError(f"ITERANT_LEASE is {named!r}; set it from 1s to 24h, or unset it.")
    return seconds


def _lost(lease: Lease) -> LeaseLostError:
    return LeaseLostError(f"Another process has taken over run {lease.run}; follow it there.")


def _status(row: Row) -> str:
    status: str = row["status"]
    if status != "running":
        return status
    lapsed = row["lease_until"] < row["now"] or (row["id"], row["fence"]) in _disowned
    return "interrupted" if lapsed or is_gone(row["owner"]) else status


def _entry(row: Row, texts: dict[str, str]) -> Entry:
    data = blobs.put_back(json.loads(row["data"]), texts)
    return Entry(row["kind"], data, row["key"], row["elapsed"], row["at"], row["position"])


def _record(row: Row) -> Record:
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
        length=row["length"],
        cancel_requested=bool(row["cancel_requested"]),
    )


def this_process() -> str:
    return _describe_process(os.getpid())


@functools.cache  # by number, since a forked child is another process
def _describe_process(pid: int) -> str:
    return json.dumps([_machine(), pid, psutil.Process(pid).create_time()])


def is_gone(owner: str) -> bool:
    """True only when that is certain. A process on another machine is judged by its lease."""
    machine, pid, started = json.loads(owner)
    if machine != _machine():
        return False
    try:
        process = psutil.Process(pid)
        # Start times move a little when the clock is set; a reused number is further off.
        reused = bool(abs(process.create_time() - started) > 5)
        return reused or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except psutil.Error:
        return False


@functools.cache
def _machine() -> str:
    # Machines made from one image share a host name, and containers on one machine number their
    # processes differently.
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return socket.gethostname()
