"""What a run did to its folder, noted beside its snapshots: what it took back, and when it died."""

import contextlib
import hashlib
import json
import os
import threading
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from iterant.workspace.git import write_whole

BEAT_SECONDS = 0.05

# "check" is anything written while no worker was at work. "unsure" was only saved, on a resume.
# "overlap" is what the user changed in a file while a draft changed it in a copy.
Why = Literal["rollback", "check", "protected", "unfinished", "unsure", "undo", "draft", "overlap"]


@dataclass(frozen=True)
class Saved:
    """Files as they were just before iterant replaced them."""

    why: Why
    snapshot: str
    paths: list[str]
    iteration: int = 0
    draft: int = 0

    @property
    def id(self) -> str:
        return hashlib.sha256(json.dumps([self.snapshot, self.paths]).encode()).hexdigest()[:10]


@dataclass(frozen=True)
class Undoing:
    """What `undo` left of a run's work."""

    left: Literal["start", "attempt", "part", "no branch"]
    redo: str  # the command that takes it back
    attempt: int = 0


class Trail:
    """A file of JSON lines, since it is written from the threads that change files."""

    def __init__(self, file: Path) -> None:
        self._file = file

    def save(self, saved: Saved) -> None:
        self._add("saved", asdict(saved))

    def brought_back(self, snapshot: str) -> None:
        self._add("resumed", snapshot)

    def taken_up(self, iteration: int, draft: int, snapshot: str) -> None:
        self._add("taken up", [iteration, draft, snapshot])

    def reached(self, iteration: int, snapshot: str) -> None:
        self._add("reached", [iteration, snapshot])

    def undid(self, undoing: Undoing | None) -> None:
        """None where the files are once more as the run left them."""
        if self._file.parent.exists():  # a branch can outlive its snapshots
            self._add("undone", undoing and asdict(undoing))

    def undoing(self) -> Undoing | None:
        """The latest, unless the run has worked since."""
        last = [line for line in self._lines() if line[0] in ("undone", "reached")][-1:]
        return next((Undoing(**data) for kind, data in last if kind == "undone" and data), None)

    def saved(self) -> list[Saved]:
        """Oldest first, less the unfinished work and the drafts that the run went on with."""
        found: dict[str, Saved] = {}
        for kind, data in self._lines():
            if kind == "saved":
                each = Saved(**data)
                found[f"{each.id} {each.why} {each.iteration} {each.draft}"] = each
            elif kind == "resumed":
                resumed = ("unfinished", data)
                found = {key: s for key, s in found.items() if (s.why, s.snapshot) != resumed}
            elif kind == "taken up":
                taken = ("draft", *data)
                found = {
                    key: s
                    for key, s in found.items()
                    if (s.why, s.iteration, s.draft, s.snapshot) != taken
                }
        return list(found.values())

    def iterations(self) -> dict[int, str]:
        """The last snapshot that each one took."""
        return dict(data for kind, data in self._lines() if kind == "reached")

    def _add(self, kind: str, data: object) -> None:
        with self._file.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps([kind, data]))  # so a line cut short spoils no other

    def _lines(self) -> list[tuple[str, Any]]:
        lines = []
        for line in self._file.read_bytes().split(b"\n") if self._file.exists() else []:
            with contextlib.suppress(ValueError):
                lines.append(json.loads(line))
        return lines


@dataclass(frozen=True)
class LastSeen:
    """What a process last knew of the files."""

    process: str  # its name in the ledger
    snapshot: str
    wanted: str | None = None  # it has since begun to give `paths` their state in this one
    paths: list[str] = field(default_factory=list)


class Pulse:
    """A file that is touched while the process lives, so its time is that of a crash."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._stopped = threading.Event()

    def read(self) -> tuple[LastSeen, float] | None:
        try:
            return LastSeen(**json.loads(self._file.read_bytes())), self._file.stat().st_mtime
        except (OSError, ValueError):
            return None

    def write(self, seen: LastSeen) -> None:
        write_whole(self._file, json.dumps(asdict(seen)))

    def start(self) -> None:
        def beat() -> None:
            while not self._stopped.wait(BEAT_SECONDS):
                with contextlib.suppress(OSError):
                    os.utime(self._file)

        threading.Thread(target=beat, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
