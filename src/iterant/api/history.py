"""What can be done with a stored run without running it: read, steer, cancel and prune."""

import re
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from iterant import events, keys
from iterant.api.arguments import text_of
from iterant.engine import codec
from iterant.engine.budget import Budget
from iterant.engine.state import RunState
from iterant.errors import UsageError
from iterant.models.base import Tokens
from iterant.outcome import Outcome
from iterant.registry import worker_kind
from iterant.spec import RunSpec
from iterant.store.guidance import Inbox
from iterant.store.runs import Entry, Record, Store

CANCEL_WAIT = 15  # seconds
LONGEST_GUIDANCE = 10_000  # characters; it goes into every later prompt
MOST_WAITING = 20
UNDER_WAY = ("running", "interrupted", "waiting")  # the last, for an open agent to stop
_STILL_WANTED = ("running", "needs_input")


def summary(record: Record) -> dict[str, Any]:
    """A row of `iterant runs`. It reads nothing from the journal, so that a long list is quick."""
    ended = record.outcome or {}
    return {
        "run": record.id,
        "strategy": record.strategy,
        "status": record.status,
        "verified": ended.get("verified", False),
        "task": record.title,
        "iterations": ended.get("iterations", 0),
        "usage": ended.get("usage"),
        "created": timestamp(record.created),
        "updated": timestamp(record.updated),
    }


def outcome_of(record: Record, entries: Sequence[Entry]) -> Outcome:
    """How the run ended. For one that has not, how it would if it were cancelled now."""
    if record.outcome and record.status not in UNDER_WAY:
        return codec.load(Outcome, record.outcome)
    settings = codec.load(RunSpec, record.settings)
    budget = Budget(settings, 0.0)
    standing = RunState()
    for entry in entries:
        if entry.kind == "call" and "tokens" in entry.data:
            budget.charge(codec.load(Tokens, entry.data["tokens"]), entry.data["cost"])
        elif entry.kind == "checkpoint" and entry.data:
            standing = codec.load(RunState, entry.data["standing"])
    return standing.outcome(record.id, settings, "cancelled", "", budget.usage, [])


def document(record: Record, entries: Sequence[Entry]) -> dict[str, Any]:
    """What `show --json` prints: the outcome, and all that led to it."""
    happened = [
        {**entry.data, "at": timestamp(entry.at), "elapsed": round(entry.elapsed, 3)}
        for entry in entries
        if entry.kind == "event"
    ]
    return outcome_of(record, entries).to_dict() | {
        "status": record.status,
        "task": record.settings["task"],
        "model": record.settings["model"],
        "workspace": record.settings["dir"],
        "created": timestamp(record.created),
        "updated": timestamp(record.updated),
        "elapsed": round(entries[-1].elapsed, 3) if entries else 0.0,
        "events": happened,
    }


def stored_events(record: Record, entries: Sequence[Entry]) -> list[events.Event]:
    """Those that this release knows."""
    kinds = [(getattr(events, e.data["event"], None), e.data) for e in entries if e.kind == "event"]
    return [replace(codec.load(kind, data), run=record.id) for kind, data in kinds if kind]


def steer(store: Store, record: Record, text: str) -> None:
    """Leave guidance for the next iteration of a run that is running or was interrupted."""
    text, inbox = text_of(text, "guidance").strip(), Inbox(store.database, record.id)
    if not text:
        raise UsageError("The guidance is empty; say what the work should do.")
    if len(text) > LONGEST_GUIDANCE:
        raise UsageError(
            f"The guidance is over {LONGEST_GUIDANCE:,} characters; name a file that holds it."
        )
    if record.status in UNDER_WAY and len(inbox.waiting()) >= MOST_WAITING:
        raise UsageError(f"Run {record.id} has yet to take {MOST_WAITING} messages; wait for it.")
    # The run may have keys that this process has not, so their shape must give them away.
    pasted = [
        key for word in (text, *re.findall(r"[\w-]+", text)) for key in keys.secrets_in({"": word})
    ]
    if not inbox.add(keys.redact(text, keys.known_secrets(*pasted))):
        status, resume = store.find(record.id).status, f'`iterant resume {record.id} --answer "…"`'
        remedy = "start a new run" if status == "done" else f"use {resume}"
        raise UsageError(
            f"Run {record.id} has ended as {status}, so it cannot be steered; {remedy}.",
            plain="The run has ended, so it cannot be steered.",
        )


def waiting_guidance(store: Store, record: Record) -> list[str]:
    return list(Inbox(store.database, record.id).waiting().values())


def cancel(store: Store, record: Record) -> Record:
    """Ask a live run to stop and wait for it; mark a waiting or dead one as cancelled."""
    if record.status == "running":
        store.request_cancel(record.id)
        give_up = time.monotonic() + CANCEL_WAIT
        while (record := store.find(record.id)).status == "running" and time.monotonic() < give_up:
            time.sleep(0.05)
    if record.status in ("interrupted", "needs_input", "waiting"):
        outcome = outcome_of(record, store.entries(record.id))
        outcome = replace(outcome, status="cancelled", reason="The run was cancelled.")
        last: Sequence[Entry] = ()
        if record.status in UNDER_WAY and worker_kind(record.settings.get("agent")).attended:
            from iterant.api.attended import as_the_files_stand

            outcome, last = as_the_files_stand(store, record, outcome)
        store.release(store.claim(record, record.settings), "cancelled", outcome.to_dict(), last)
    return store.find(record.id)


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def old_runs(store: Store, moment: float) -> Iterator[Record]:
    """Those last worked on before that time, but for those that are still wanted.

    Such a run is running, or waits for an answer, or was killed with work that only its copy has.
    """
    from iterant.workspace.copies import copies_of

    for record in store.untouched_since(moment):
        killed = record.status == "interrupted" or record.settings.get("branch")
        found = copies_of(store.folder, record.id) if killed else []
        holds_work = any(copy.note.sweepable and copy.holds_work() for copy in found)
        plan = store.get(record.plan) if record.plan else None  # its diff needs its tasks' files
        in_use = plan and (plan.updated >= moment or plan.status in _STILL_WANTED)
        answered = record.plan and record.status != "running"  # a task's question is its plan's
        if (answered or record.status not in _STILL_WANTED) and not (holds_work or in_use):
            yield record


def plan_folder(store: Store, run: str) -> Path:
    """Where a plan keeps versions of its file."""
    return store.folder / "plans" / run


def prune(store: Store, moment: float) -> int:
    """Returns how many runs went. A folder of the user's own is never touched."""
    from iterant.workspace import copies
    from iterant.workspace.branches import Branch
    from iterant.workspace.snapshots import Snapshots

    removed = 0
    for record in old_runs(store, moment):
        # The record goes first, so that a run that was resumed just now keeps its files.
        if store.delete(record.id, record.fence):
            removed += 1
            shutil.rmtree(plan_folder(store, record.id), ignore_errors=True)
            if folder := record.workspace:
                Snapshots(Path(folder), store.folder, record.id).forget()
            if branch := Branch.stored(store.folder, record.id):
                branch.forget()
            for copy in copies.copies_of(store.folder, record.id):
                copy.remove()
    copies.sweep(store.folder)
    # SQLite reuses free space but gives none back unless it is rewritten, which stalls other runs.
    busy = (record.status == "running" for record in store.newest(under_way=True))
    if removed and store.database.dialect == "sqlite" and not any(busy):
        store.database.query("VACUUM")
    return removed
