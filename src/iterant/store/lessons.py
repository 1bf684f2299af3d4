"""What agents have learnt, kept apart for each agent and caller, and found by relevance."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from iterant.store.database import Database

MOST_WORDS = 64
# These would make every lesson relevant to every goal.
_COMMON = frozenset(
    re.findall(
        r"\w+",
        "a about all an and are as at be by can do each for from how i if in into is it its me my"
        " not of on or please so than that the their them then there these this to up use was we"
        " what when which with you your",
    )
)


@dataclass(frozen=True)
class Lesson:
    number: int
    agent: str
    caller: str
    goal: str
    text: str
    run: str  # where it was learnt; either can outlive the other
    created: float
    expires: float


class Lessons:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self,
        agent: str,
        caller: str,
        *,
        run: str,
        goal: str,
        texts: Sequence[str],
        ttl_hours: float,
        max_entries: int,
    ) -> None:
        """Learning a lesson again renews it. Past `max_entries`, the oldest go."""
        now, own = time.time(), "agent = ? AND caller = ?"
        with self._database.transaction() as db:
            db.execute("DELETE FROM lessons WHERE expires <= ?", (now,))
            for text in texts:
                db.execute(f"DELETE FROM lessons WHERE {own} AND text = ?", (agent, caller, text))
                db.execute(
                    "INSERT INTO lessons (agent, caller, goal, text, run, created, expires)"
                    " VALUES (?, ?, ?, ?, ?, ?, ?)",
                    (agent, caller, goal, text, run, now, now + ttl_hours * 3600),
                )
            db.execute(
                f"DELETE FROM lessons WHERE {own} AND number NOT IN"
                f" (SELECT number FROM lessons WHERE {own} ORDER BY number DESC LIMIT ?)",
                (agent, caller, agent, caller, max_entries),
            )

    def recall(
        self, agent: str, caller: str, about: str, *, ttl_hours: float, limit: int
    ) -> list[Lesson]:
        """The live lessons that share most with the text, best first."""
        found = dict.fromkeys(re.findall(r"[^\W_]+", about.lower()))
        words = [word for word in found if word not in _COMMON][:MOST_WORDS]
        if not words:
            return []
        now = time.time()
        rows = self._database.query(
            "SELECT lessons.* FROM lesson_words JOIN lessons ON number = lesson_words.rowid"
            " WHERE lesson_words MATCH ? AND agent = ? AND caller = ? AND expires > ?"
            " AND created > ? ORDER BY rank, number DESC LIMIT ?",
            (
                " OR ".join(f'"{w}"' for w in words),
                agent,
                caller,
                now,
                now - ttl_hours * 3600,
                limit,
            ),
        )
        return [_lesson(row) for row in rows]

    def newest(self, agent: str | None = None) -> list[Lesson]:
        sql = "SELECT * FROM lessons WHERE expires > ? ORDER BY number DESC"
        lessons = map(_lesson, self._database.query(sql, (time.time(),)))
        return [lesson for lesson in lessons if agent in (None, lesson.agent)]

    def forget(self, numbers: Sequence[int]) -> None:
        with self._database.transaction() as db:
            db.executemany("DELETE FROM lessons WHERE number = ?", [(n,) for n in numbers])


def _lesson(row: Any) -> Lesson:
    return Lesson(**{name: row[name] for name in Lesson.__dataclass_fields__})
