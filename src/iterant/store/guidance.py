"""Guidance that waits for a run at work. Only a run's owner can write to its journal."""

import secrets

from iterant.store.database import Database, marks

_OF_RUN = "run = (SELECT number FROM runs WHERE id = ?)"


class Inbox:
    def __init__(self, database: Database, run: str) -> None:
        self._database = database
        self._run = run

    def add(self, text: str) -> bool:
        """False if the run has ended."""
        mark = secrets.token_hex(6)
        under_way = "FROM runs WHERE id = ? AND status IN ('running', 'waiting')"
        insert = f"INSERT INTO guidance (run, id, text) SELECT number, ?, ? {under_way}"
        added = self._database.write(
            (f"{insert} ON CONFLICT DO NOTHING", (mark, text, self._run)),
            ("SELECT 1 FROM guidance WHERE id = ?", (mark,)),
        )
        return bool(added[-1])

    def waiting(self) -> dict[str, str]:
        """By id, oldest first."""
        sql = f"SELECT id, text FROM guidance WHERE {_OF_RUN} ORDER BY number"
        return {row["id"]: row["text"] for row in self._database.query(sql, (self._run,))}

    def rewrite(self, mark: str, text: str) -> None:
        self._database.write(("UPDATE guidance SET text = ? WHERE id = ?", (text, mark)))

    def remove(self, ids: list[str]) -> None:
        self._database.write((f"DELETE FROM guidance WHERE id IN ({marks(ids)})", ids))
