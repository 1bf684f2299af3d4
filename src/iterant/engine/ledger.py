"""Which snapshots mark a run's work on its folder."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from iterant.engine import codec
from iterant.store.runs import Entry
from iterant.workspace.protection import Protection


@dataclass
class Ledger:
    start: str  # the files as the user handed them over
    # The (start, end) of earlier stretches of work, after each of which the user edited files.
    earlier: list[tuple[str, str]] = field(default_factory=list)
    end: str | None = None  # as the run left them; None while it works, and after a crash
    parked: str | None = None  # the unfinished attempt that a resumed run goes on with
    commands: list[str] | None = None  # the checks that `protection` was chosen for
    protection: Protection = field(default_factory=Protection)

    @classmethod
    def latest(cls, entries: Iterable[Entry]) -> "Ledger | None":
        written = [entry.data for entry in entries if entry.kind == "files"]
        return codec.load(cls, written[-1]) if written else None

    def stretches(self, now: str) -> list[tuple[str, str]]:
        return [*self.earlier, (self.start, self.end or now)]
