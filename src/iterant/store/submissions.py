"""What a submitter leaves in the store for a worker: the job, and the files that go with it."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from iterant.errors import MachineError
from iterant.store.blobs import digest_of
from iterant.store.database import Database

PIECE = 1 << 20  # bytes; other runs share the connection, and wait while a piece is sent


@dataclass(frozen=True)
class Submission:
    """A run has one at most. It stays until its submitter has collected the result."""

    run: str
    ticket: str  # tells it from the run's earlier and later submissions
    document: Any
    cancelled: bool = False
    refusal: Any = None  # why a worker could not start it


class Submissions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, new: Submission) -> Submission:
        """Returns the one that stands, which is another's if that came first."""
        insert = (
            "INSERT INTO submissions (run, ticket, document) VALUES (?, ?, ?)"
            " ON CONFLICT DO NOTHING",
            (new.run, new.ticket, json.dumps(new.document)),
        )
        _, rows = self._database.write(insert, _select(new.run))
        return _submission(rows) or new

    def get(self, run: str) -> Submission | None:
        return _submission(self._database.query(*_select(run)))

    def of_ended_runs(self) -> list[Submission]:
        sql = "SELECT submissions.* FROM submissions JOIN runs ON id = run WHERE status != ?"
        return [_from_row(row) for row in self._database.query(sql, ("running",))]

    def cancel(self, submission: Submission) -> None:
        self._change("UPDATE submissions SET cancelled = 1", submission)

    def refuse(self, submission: Submission, refusal: Any) -> None:
        self._change("UPDATE submissions SET refusal = ?", submission, json.dumps(refusal))

    def remove(self, submission: Submission) -> None:
        self._change("DELETE FROM submissions", submission)

    def _change(self, sql: str, submission: Submission, *values: str) -> None:
        which = (submission.run, submission.ticket)
        self._database.write((f"{sql} WHERE run = ? AND ticket = ?", (*values, *which)))


class BinaryBlobs:
    """A blob is named by its content and means nothing until a journal entry or a submission
    names it, so writing one needs no lease."""

    def __init__(self, database: Database, run: str) -> None:
        self._database = database
        self._run = run

    def put(self, source: IO[bytes]) -> list[str]:
        digests = []
        while piece := source.read(PIECE):
            digests.append(digest_of(piece))
            sql = "INSERT INTO binary_blobs VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
            self._database.write((sql, (self._run, digests[-1], piece)))
        return digests

    def get(self, digests: Iterable[str]) -> Iterator[bytes]:
        for digest in digests:
            sql = "SELECT data FROM binary_blobs WHERE run = ? AND digest = ?"
            rows = self._database.query(sql, (self._run, digest))
            if not rows:
                raise MachineError(f"The store has lost files of run {self._run}; start a new run.")
            yield rows[0]["data"]

    def drop_if_unused(self) -> None:
        """For a job that was refused or cancelled before it became a run."""
        sql = (
            "DELETE FROM binary_blobs WHERE run = ? AND NOT EXISTS"
            " (SELECT 1 FROM runs WHERE id = ? UNION SELECT 1 FROM submissions WHERE run = ?)"
        )
        self._database.write((sql, [self._run] * 3))


def _select(run: str) -> tuple[str, list[str]]:
    return "SELECT * FROM submissions WHERE run = ?", [run]


def _submission(rows: list[dict[str, Any]]) -> Submission | None:
    return _from_row(rows[0]) if rows else None


def _from_row(row: dict[str, Any]) -> Submission:
    document, refusal = json.loads(row["document"]), json.loads(row["refusal"] or "null")
    return Submission(row["run"], row["ticket"], document, bool(row["cancelled"]), refusal)
