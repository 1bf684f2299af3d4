"""Every task of a batch and its latest result, kept on disk so that memory stays flat."""

import asyncio
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from iterant.errors import UsageError
from iterant.fronts.batch.defaults import TaskDefaults, digest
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


class Manifest:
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
        """Take a result from an earlier invocation. False if its task is no longer in the sheet."""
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


async def yield_to_loop(position: int) -> None:
    """Let Ctrl-C, and whatever else shares the event loop, in on a long sheet."""
    if position % 500 == 0:
        await asyncio.sleep(0)


async def read_into(
    manifest: Manifest, tasks: Iterable[Task], defaults: Callable[[str], TaskDefaults], name: str
) -> list[Task]:
    """Returns the first good task of each strategy. `name` is what errors call the sheet."""
    samples: dict[str, Task] = {}
    first_bad: Task | None = None
    unchecked, first_unchecked = 0, ""
    for position, given in enumerate(tasks, 1):
        await yield_to_loop(position)
        task = _validated(manifest, given, defaults)
        if task.problem:
            first_bad = first_bad or task
            manifest.add(Item(position, digest("bad row", position), task))
            continue
        has_criteria = task.criteria or task.schema or defaults(task.strategy).has_criteria
        if task.strategy == "iterate" and not has_criteria:
            if task.is_request:  # as at OpenAI, it gets one answer
                task = replace(task, strategy="ask")
            else:
                unchecked, first_unchecked = unchecked + 1, first_unchecked or task.place
        samples.setdefault(task.strategy, task)
        request = (task.system, task.schema) if task.is_request else ()
        content = digest(defaults(task.strategy).meaning, task.text, task.criteria, *request)
        # Without an id a row is known by its content, so that rows can be put in above it.
        identity = manifest.count_content(content) if task.id is None else str(task.id)
        manifest.add(Item(position, digest(content, identity), task))
    if unchecked:
        others = f" (nor have {unchecked - 1:,} more)" * (unchecked > 1)
        raise UsageError(
            f"{name}, {first_unchecked} has no criteria{others}; fill in `criteria`, "
            "give --criterion, --check or --schema for all rows, or use the strategy ask."
        )
    if not samples and first_bad:
        raise UsageError(f"No row can be run. {name}, {first_bad.place}: {first_bad.problem}")
    if not samples:
        raise UsageError(f"{name} holds no tasks; add some.")
    return list(samples.values())


def _validated(manifest: Manifest, task: Task, defaults: Callable[[str], TaskDefaults]) -> Task:
    if task.id is not None and (other := manifest.place_of(task.id)):
        problem = f"Its id {task.id!r:.60} is also that of {other}; give each row its own."
        return replace(task, id=None, problem=problem)
    if task.problem:
        return task
    common = defaults(task.strategy)
    try:
        common.examine(task)
    except UsageError as error:
        return replace(task, problem=str(error))
    return task
