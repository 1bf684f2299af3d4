"""What changed from one attempt to the next, as lines to draw with the changed words marked."""

import codecs
import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import Any, Literal, TypedDict

from iterant import keys
from iterant.errors import IterantError, UsageError
from iterant.fronts.page.feed import is_capture
from iterant.store.runs import Entry, Record, Store
from iterant.workspace.snapshots import Snapshots

Against = Literal["previous", "start"]
GONE = "This run's snapshots cannot be read; they were pruned, or are on another machine."
MOST_FILES = 200
MOST_LINES = 3000  # of one comparison
LONGEST_LINE = 20_000
# Matching is quadratic, so longer passages are marked by the line alone.
MOST_WORDS = 2000
ALIKE = 0.4
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@ ?(.*)", re.DOTALL)
_STATES = {"new file": "added", "deleted file": "deleted", "new mode": "mode changed"}


@dataclass(frozen=True)
class _Attempt:
    position: int  # 0 for the files as they were before the work
    snapshot: str | None = None
    text: str = ""
    # Of a start: the stretches of work before it, after each of which the user edited the files.
    earlier: Sequence[Sequence[str]] = ()


class Comparisons:
    """An attempt is named by the position of its `Evaluated` event, or else of its capture."""

    def __init__(self, store: Store, record: Record, entries: Sequence[Entry]) -> None:
        folder = record.workspace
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
            return found | of_texts(base.text, attempt.text)
        try:
            stretches = [
                *(base.earlier if against == "start" else ()),
                (base.snapshot, attempt.snapshot),
            ]
            patch = "".join(self._snapshots.diff(*stretch) for stretch in stretches)
        except IterantError:  # its words name paths, and this may be for a stranger to read
            return found | {"error": GONE}
        # Unlike the journal, snapshots hold files as they were, with any key in them.
        return found | _of_files(keys.redact(patch, keys.known_secrets()))


def _pairs(entries: Sequence[Entry]) -> dict[int, tuple[_Attempt, _Attempt, _Attempt]]:
    """Each attempt, with the one that it was made from and the start."""
    pairs = {}
    start = previous = _Attempt(0)
    made: dict[int, _Attempt] = {}
    iteration, best, has_criteria = 0, 0, False
    for position, entry in enumerate(entries, 1):
        data, attempt = entry.data, None
        event = data["event"] if entry.kind == "event" else None
        if entry.kind == "files" and data["start"] != start.snapshot:
            start = previous = _Attempt(0, data["start"], earlier=data.get("earlier", ()))
        elif event == "CriteriaStated":
            has_criteria = True
        elif event == "IterationStarted":
            iteration = data["iteration"]
        elif event == "RolledBack":
            previous = made.get(data["to"], start)
        elif event == "Measured":  # `optimize` goes on from its best
            best = data["iteration"] if data["kept"] else best
            previous = made.get(best, start)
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


class Line(TypedDict):
    sign: str  # "+", "-", " ", or "@" for the start of a hunk
    number: int  # in the old text for "-", else in the new
    parts: list[str]  # kept and changed text by turns


def _of_files(patch: str) -> dict[str, Any]:
    """Read a patch that git wrote."""
    sections = re.split(r"(?m)^diff --git ", patch)[1:]
    files, room = [], MOST_LINES
    for section in sections[:MOST_FILES]:
        header, hunk, body = section.partition("\n@@ ")
        rows = (hunk[1:] + body).split("\n")
        lines = _marked(islice(_lines(rows), room))
        room -= len(lines)
        states = (state for words, state in _STATES.items() if f"\n{words}" in header)
        files.append(
            {
                "path": _path(header.partition("\n")[0]),
                "state": next(states, ""),
                "binary": "\nBinary files " in header,
                "added": sum(row.startswith("+") for row in rows),
                "removed": sum(row.startswith("-") for row in rows),
                "lines": lines,
            }
        )
    return {"files": files, "cut": not room or len(sections) > MOST_FILES}


def of_texts(old: str, new: str) -> dict[str, Any]:
    before, after = old.split("\n"), new.split("\n")
    rows = difflib.unified_diff(before[:MOST_LINES], after[:MOST_LINES], n=MOST_LINES, lineterm="")
    lines = [line for line in _marked(_lines(islice(rows, 2, None))) if line["sign"] != "@"]
    return {"lines": lines, "cut": max(len(before), len(after)) > MOST_LINES}


def _path(names: str) -> str:
    """From `a/PATH b/PATH`. Snapshots know no renames, so the two halves are as long."""
    name = names[len(names) // 2 + 1 :]
    if name.startswith('"'):  # git writes unusual bytes as C escapes
        raw = codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1")
        name = raw.decode(errors="replace")
    return name.removeprefix("b/")


def _lines(rows: Iterable[str]) -> Iterator[Line]:
    old = new = 0
    for row in rows:
        sign, text = row[:1], row[1:LONGEST_LINE] + "…" * (len(row) > LONGEST_LINE)
        if hunk := _HUNK.match(row):
            old, new = int(hunk[1]), int(hunk[2])
            yield Line(sign="@", number=new, parts=[hunk[3]])
        elif sign in ("+", "-", " "):
            yield Line(sign=sign, number=old if sign == "-" else new, parts=[text])
            old, new = old + (sign != "+"), new + (sign != "-")


def _marked(lines: Iterable[Line]) -> list[Line]:
    kept = list(lines)
    for changed, group in groupby(kept, lambda line: line["sign"] in "+-"):
        if changed:
            block = list(group)
            _mark_words(*([line for line in block if line["sign"] == sign] for sign in "-+"))
    return kept


def _mark_words(removed: list[Line], added: list[Line]) -> None:
    old, new = _words(removed), _words(added)
    if not old or not new or max(len(old), len(new)) > MOST_WORDS:
        return
    matcher = difflib.SequenceMatcher(None, old, new)
    if matcher.ratio() >= ALIKE:
        same = matcher.get_matching_blocks()
        _split(removed, old, {m.a + step for m in same for step in range(m.size)})
        _split(added, new, {m.b + step for m in same for step in range(m.size)})


def _words(lines: list[Line]) -> list[str]:
    # A space goes with the word after it, or spaces alone would make any two texts look alike.
    text = "".join(line["parts"][0] + "\n" for line in lines)
    return re.findall(r"\n| ?\w+| ?.", text)


def _split(lines: list[Line], words: list[str], kept: set[int]) -> None:
    waiting, parts = iter(lines), [""]
    for index, word in enumerate(words):
        if word == "\n":
            next(waiting)["parts"], parts = parts, [""]
        elif (index in kept) == (len(parts) % 2 == 1):
            parts[-1] += word
        else:
            parts.append(word)
