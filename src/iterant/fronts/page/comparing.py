"""What changed from one attempt to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from iterant import keys
from iterant.errors import IterantError, UsageError
from iterant.fronts.page import patches
from iterant.fronts.page.feed import is_capture
from iterant.store.runs import Entry, Record, Store
from iterant.workspace.snapshots import Snapshots

Against = Literal["previous", "start"]
GONE = "This run's snapshots cannot be read; they were pruned, or are on another machine."


@dataclass(frozen=True)
class _Attempt:
    position: int  # 0 for the files as they were before the work
    snapshot: str | None = None
    text: str = ""


class Comparisons:
    """An attempt is named by the position of its `Evaluated` event, or else of its capture."""

    def __init__(self, store: Store, record: Record, entries: Sequence[Entry]) -> None:
        folder = record.settings.get("dir")
        self._snapshots = Snapshots(Path(folder), store.folder, record.id) if folder else None
        self._pairs = _pairs(entries)

    def wanted(self) -> list[tuple[int, Against]]:
        """Every comparison that the page can ask for."""
        sides: list[Against] = ["previous", "start"] if self._snapshots else ["previous"]
        return [(position, against) for position in self._pairs for against in sides]

    def compare(self, position: int, against: Against) -> dict[str, Any]:
        if position not in self._pairs:
            raise UsageError(f"Entry {position} of this run is not an attempt.")
        attempt, previous, start = self._pairs[position]
        base = previous if against == "previous" else start
        found: dict[str, Any] = {"base": base.position}
        if not (self._snapshots and base.snapshot and attempt.snapshot):
            return found | patches.of_texts(base.text, attempt.text)
        try:
            patch = self._snapshots.diff(base.snapshot, attempt.snapshot)
        except IterantError:  # its words name paths, and this may be for a stranger to read
            return found | {"error": GONE}
        # Unlike the journal, snapshots hold files as they were, with any key in them.
        return found | patches.of_files(keys.redact(patch, keys.known_secrets()))


def _pairs(entries: Sequence[Entry]) -> dict[int, tuple[_Attempt, _Attempt, _Attempt]]:
    """Each attempt, with the one that it was made from and the start."""
    pairs = {}
    start = previous = _Attempt(0)
    made: dict[int, _Attempt] = {}
    iteration, has_criteria = 0, False
    for position, entry in enumerate(entries, 1):
        data, attempt = entry.data, None
        event = data["event"] if entry.kind == "event" else None
        if entry.kind == "files" and data["start"] != start.snapshot:
            start = previous = _Attempt(0, data["start"])
        elif event == "CriteriaStated":
            has_criteria = True
        elif event == "IterationStarted":
            iteration = data["iteration"]
        elif event == "RolledBack":
            previous = made.get(data["to"], start)
        elif event == "Evaluated" and data["iteration"]:
            attempt = _Attempt(position, data["snapshot"], data["result"])
        elif is_capture(entry) and not has_criteria:
            attempt = _Attempt(position, data["snapshot"])
        if attempt:
            pairs[position] = (attempt, previous, start)
            made[iteration] = previous = attempt
    for position, parent in _revisions(entries).items():
        pairs[position] = (pairs[position][0], pairs[parent][0], pairs[position][2])
    return pairs


def _revisions(entries: Sequence[Entry]) -> dict[int, int]:
    """In a search, an attempt is made from that of its path's parent, not from the one before."""
    parents, attempts, latest = {}, {}, 0
    for position, entry in enumerate(entries, 1):
        data = entry.data if entry.kind == "event" else {"event": None}
        if data["event"] == "PathProposed":
            parents[data["path"]] = data["parent"]
        elif data["event"] == "Evaluated" and data["iteration"]:
            latest = position
        elif data["event"] == "PathScored" and data["scored_by"] == "checks" and latest:
            attempts[data["path"]], latest = latest, 0
    return {
        at: attempts[parents[path]] for path, at in attempts.items() if parents[path] in attempts
    }
