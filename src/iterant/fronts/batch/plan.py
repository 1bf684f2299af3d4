"""Every task of a sitting and its latest result, kept on disk so that memory stays flat."""

import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from iterant.fronts.batch.tasks import Task

Result = dict[str, Any]
_PAGE = 200
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -512;
CREATE TABLE tasks (
    position INTEGER PRIMARY KEY, name TEXT UNIQUE, fingerprint TEXT UNIQUE, task TEXT NOT NULL
);
CREATE TABLE results (position INTEGER PRIMARY KEY, result TEXT NOT NULL);
CREATE TABLE waiting (position INTEGER PRIMARY KEY);
CREATE TABLE contents (digest TEXT PRIMARY KEY, seen INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE failures (text TEXT PRIMARY KEY, tasks INTEGER NOT NULL);
"""


@dataclass
class Item:
    position: int  # from 1, in the order of the sheet
    fingerprint: str
    task: Task
    result: Result | None = field(default=None, repr=False)

    @property
    def id(self) -> str | int:
        return f"row-{self.position}" if self.task.id is None else self.task.id


class Plan:
    def __init__(self) -> None:
        # With no name, SQLite uses a file that is gone when the process is.
        self._db = sqlite3.connect("", isolation_level=None)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def place_of(self, name: str | int) -> str | None:
        found = self._db.execute("SELECT task FROM tasks WHERE name = ?", (str(name),)).fetchone()
        return json.loads(found[0])["place"] if found else None

    def count_content(self, digest: str) -> int:
        """How many rows with this content there have been, this one included."""
        sql = (
            "INSERT INTO contents VALUES (?, 1)"
            " ON CONFLICT (digest) DO UPDATE SET seen = seen + 1 RETURNING seen"
        )
        return int(self._db.execute(sql, (digest,)).fetchall()[0][0])

    def add(self, item: Item) -> None:
        name = None if item.task.id is None else str(item.task.id)
        row = (item.position, name, item.fingerprint, json.dumps(vars(item.task)))
        self._db.execute("INSERT INTO tasks VALUES (?, ?, ?, ?)", row)

    def adopt(self, result: Result) -> bool:
        """Take a result from an earlier sitting. False if its task is not in this one."""
        sql = "REPLACE INTO results SELECT position, ? FROM tasks WHERE fingerprint = ?"
        return bool(self._db.execute(sql, (json.dumps(result), result["fingerprint"])).rowcount)

    def save(self, item: Item) -> None:
        row = (item.position, json.dumps(item.result))
        self._db.execute("REPLACE INTO results VALUES (?, ?)", row)

    def mark_waiting(self, item: Item) -> None:
        self._db.execute("INSERT INTO waiting VALUES (?)", (item.position,))

    def items(self) -> Iterator[Item]:
        return self._items("TRUE")

    def waiting(self) -> Iterator[Item]:
        return self._items("EXISTS (SELECT 1 FROM waiting WHERE waiting.position = tasks.position)")

    def results(self, *, settled_only: bool = False) -> Iterator[Result]:
        test = "position NOT IN waiting" if settled_only else "TRUE"
        sql = f"SELECT result FROM results WHERE {test} ORDER BY position"
        return (json.loads(text) for (text,) in self._db.execute(sql))

    def count_failure(self, criterion: str) -> None:
        sql = (
            "INSERT INTO failures VALUES (?, 1) ON CONFLICT (text) DO UPDATE SET tasks = tasks + 1"
        )
        self._db.execute(sql, (json.dumps(criterion),))

    def commonest_failures(self, limit: int) -> dict[str, int]:
        sql = "SELECT text, tasks FROM failures ORDER BY tasks DESC, rowid LIMIT ?"
        return {json.loads(text): tasks for text, tasks in self._db.execute(sql, (limit,))}

    def _items(self, test: str) -> Iterator[Item]:
        """In pages, because the tables are written to meanwhile."""
        sql = (
            "SELECT position, fingerprint, task, result FROM tasks LEFT JOIN results"
            f" USING (position) WHERE position > ? AND {test} ORDER BY position LIMIT {_PAGE}"
        )
        position = 0
        while page := self._db.execute(sql, (position,)).fetchall():
            for position, fingerprint, task, result in page:
                yield Item(
                    position, fingerprint, Task(**json.loads(task)), json.loads(result or "null")
                )
