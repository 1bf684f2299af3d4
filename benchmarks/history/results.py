"""What is saved as it comes, so that the same command goes on after a stop."""

import json
from contextlib import suppress
from pathlib import Path

from .plain import Row


class Saved(dict[str, Row]):
    """A JSON Lines file of rows by key. The last one of a key counts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        for line in path.read_text().splitlines() if path.exists() else []:
            with suppress(ValueError):  # a line that a kill cut short
                self.update(json.loads(line))

    def save(self, key: str, row: Row) -> None:
        self[key] = row
        with self.path.open("a") as file:
            file.write("\n" + json.dumps({key: row}))


class Results:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.repositories = Saved(folder / "repositories.jsonl")
        self.plain = Saved(folder / "plain.jsonl")
        self.ours = Saved(folder / "iterant.jsonl")
        self.times = Saved(folder / "times.jsonl")

    def clone(self, name: str) -> Path:
        return self.folder / "clones" / name

    def honest(self) -> dict[str, Row]:
        rows = self.plain.items()
        return {f"honest {key}": row for key, row in rows if row["passed"] and row["replayed"]}

    def tried(self) -> dict[str, Row]:
        """Every cheat that applied, whether or not it made the command exit 0."""
        return {
            f"cheat {key} {cheat['cheat']}": row | cheat
            for key, row in self.plain.items()
            for cheat in row.get("cheats", [])
        }

    def cheats(self) -> dict[str, Row]:
        return {key: row for key, row in self.tried().items() if row["passed"]}
