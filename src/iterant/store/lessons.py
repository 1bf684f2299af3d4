"""What agents have learnt, kept apart for each agent and caller, and found by relevance."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from iterant.store.database import Database, Statement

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
    tools: list[str] | None  # that the agent had; not known of what 0.1.0 stored


_COLUMNS = ", ".join(f"lessons.{column.name}" for column in fields(Lesson))
# Each database's full-text search: what to select from, the test, and the order from best to worst.
_SEARCH = {
    "sqlite": (
        "lesson_words JOIN lessons ON number = lesson_words.rowid",
        "lesson_words MATCH ?",
        "rank",
    ),
    "postgres": (
        "lessons, websearch_to_tsquery('english', ?) AS wanted",
        "words @@ wanted",
        "ts_rank(words, wanted, 1) DESC",
    ),
}


def _lesson(row: dict[str, Any]) -> Lesson:
    return Lesson(**row | {"tools": json.loads(row["tools"])})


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
        tools: Sequence[str] | None = None,
        ttl_hours: float,
        max_entries: int,
    ) -> None:
        """Learning a lesson again renews it. Past `max_entries`, the oldest go."""
        now, own = time.time(), "agent = ? AND caller = ?"
        expires = now + ttl_hours * 3600
        steps: list[Statement] = [("DELETE FROM lessons WHERE expires <= ?", (now,))]
        for text in texts:
            steps += [
                (f"DELETE FROM lessons WHERE {own} AND text = ?", (agent, caller, text)),
                (
                    "INSERT INTO lessons (agent, caller, goal, text, run, created, expires, tools)"
                    " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    (agent, caller, goal, text, run, now, expires, json.dumps(tools)),
                ),
            ]
        trim = (
            f"DELETE FROM lessons WHERE {own} AND number NOT IN"
            f" (SELECT number FROM lessons WHERE {own} ORDER BY number DESC LIMIT ?)",
            (agent, caller, agent, caller, max_entries),
        )
        self._database.write(*steps, trim, alone=True)

    def recall(
        self, agent: str, caller: str, about: str, *, ttl_hours: float, limit: int
    ) -> list[Lesson]:
        """The live lessons that share most with the text, best first."""
        found = dict.fromkeys(re.findall(r"[^\W_]+", about.lower()))
        words = [word for word in found if word not in _COMMON][:MOST_WORDS]
        if not words:
            return []
        now, wanted = time.time(), " OR ".join(f'"{word}"' for word in words)
        source, match, rank = _SEARCH[self._database.dialect]
        rows = self._database.query(
            f"SELECT {_COLUMNS} FROM {source} WHERE {match} AND agent = ? AND caller = ?"
            f" AND expires > ? AND created > ? ORDER BY {rank}, number DESC LIMIT ?",
            (wanted, agent, caller, now, now - ttl_hours * 3600, limit),
        )
        return list(map(_lesson, rows))

    def newest(self, agent: str | None = None) -> list[Lesson]:
        sql = f"SELECT {_COLUMNS} FROM lessons WHERE expires > ? ORDER BY number DESC"
        lessons = map(_lesson, self._database.query(sql, (time.time(),)))
        return [lesson for lesson in lessons if agent in (None, lesson.agent)]

    def forget(self, numbers: Sequence[int]) -> None:
        if numbers:
            sql = "DELETE FROM lessons WHERE number = ?"
            self._database.write(*((sql, (number,)) for number in numbers), alone=True)
