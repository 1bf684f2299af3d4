"""A stored run as the JSON that the page reads."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import PurePath
from typing import Any

from iterant.api import history
from iterant.api.undoing import undoing_of
from iterant.engine import codec
from iterant.fronts import report, verdict
from iterant.fronts.page.waits import usage_wait
from iterant.options import LIMITS
from iterant.outcome import Outcome
from iterant.store.runs import Entry, Record, Store


def row(store: Store, record: Record) -> dict[str, Any]:
    ended = {} if record.status in history.UNDER_WAY else record.outcome or {}
    return history.summary(record) | {
        "label": record.label,
        "plan": record.settings.get("part_of"),
        "warnings": sum(len(each.get("warnings", ())) for each in (ended, *ended.get("tasks", ()))),
        "paused": usage_wait(store, record),
        "undone": _undone(store, record),
    }


def heading(store: Store, record: Record, *, whole_path: bool) -> dict[str, Any]:
    """Settings are picked by name, as others (a base URL, say) are not for every reader."""
    settings, folder = record.settings, record.settings.get("dir")
    outcome = None if record.status in history.UNDER_WAY else record.outcome
    return row(store, record) | {
        "task": settings["task"],
        "workspace": folder if whole_path or not folder else PurePath(folder).name,
        "limits": {name: settings.get(name) for name in LIMITS},
        **_criteria_in_force(store, record),
        "outcome": outcome,
        **_verdict(outcome),
        "undone": _undone(store, record, with_command=whole_path),
        "report": _report(store, record) if record.strategy == "plan" else None,
    }


def _criteria_in_force(store: Store, record: Record) -> dict[str, Any]:
    statements = store.entries(record.id, kind="event", step="CriteriaStated")
    last: dict[str, Any] = (
        statements[-1].data if statements else {"criteria": [], "inferred": False}
    )
    held = (record.outcome or {}).get("criteria", [])
    # 0.1.0 did not state the criteria that the user gave in place of inferred ones.
    if last["inferred"] and {each["text"] for each in held} - {c["text"] for c in last["criteria"]}:
        own = [{"text": each["text"], "basis": each["basis"]} for each in held]
        return {"criteria": own, "inferred": False}
    return {"criteria": last["criteria"], "inferred": last["inferred"]}


def _report(store: Store, record: Record) -> dict[str, Any]:
    outcome = history.outcome_of(record, store.entries(record.id, kind="checkpoint"))
    return asdict(report.describe(outcome, record))


def _verdict(stored: dict[str, Any] | None) -> dict[str, str]:
    if not stored:
        return {}
    outcome = codec.load(Outcome, stored)
    unverified = outcome.status == "done" and not outcome.verified
    return {
        # Runs of 0.1.0 sought no proof, so their having none says nothing.
        "proof": verdict.proof_in_words(outcome) if "proof" in stored else "",
        "unverified": verdict.why_unverified(outcome) if unverified else "",
    }


def _undone(store: Store, record: Record, *, with_command: bool = False) -> dict[str, Any] | None:
    """The command may name a folder, and is of use only on this machine."""
    undoing = undoing_of(store, record)
    return asdict(undoing) | ({} if with_command else {"redo": ""}) if undoing else None


def items(entries: Sequence[Entry], after: int = 0) -> list[dict[str, Any]]:
    """What the page shows of the entries that follow the journal's first `after`."""
    # Each checkpoint repeats the result so far, and the next one supersedes it.
    latest = next((entry for entry in reversed(entries) if entry.kind == "checkpoint"), None)
    return [
        item | {"position": position, "elapsed": round(entry.elapsed, 2), "at": entry.at}
        for position, entry in enumerate(entries, after + 1)
        if (entry.kind != "checkpoint" or entry is latest) and (item := _item(entry))
    ]


def is_capture(entry: Entry) -> bool:
    """Whether the entry holds the snapshot after a piece of work."""
    step = (entry.key or "").rpartition("/")[2]
    return entry.kind == "step" and step.startswith("capture#")


def as_json(value: Any) -> str:
    """ASCII, so that half a surrogate pair gets through, and without NaN, which browsers refuse."""
    try:
        return json.dumps(value, separators=(",", ":"), allow_nan=False)
    except ValueError:
        return as_json(json.loads(json.dumps(value), parse_constant=str))


def _item(entry: Entry) -> dict[str, Any] | None:
    data = entry.data
    if entry.kind == "event":
        item = {name: value for name, value in data.items() if name not in ("event", "workspace")}
        if data["event"] == "RunEnded":
            item = {name: data["outcome"][name] for name in ("status", "verified", "reason")}
            item["reason"] = data.get("cause") or item["reason"]
        if data["event"] == "Diagnosed" and "source" not in data:
            # 0.1.0 stored a line of evidence and the detail as one text.
            item["detail"] = data["cause"].partition("\n")[2]
        return item | {"kind": data["event"]}
    if entry.kind == "message":
        item = {name: value for name, value in data.items() if name != "native"}
        images = [image["media_type"] for image in data.get("images", ())]
        return item | {"kind": "message", "images": images}
    if entry.kind in ("call", "usage"):  # the second is what an agent's call has used so far
        return {**data, "kind": entry.kind}
    if entry.kind == "checkpoint":
        return {**data["standing"], "kind": "standing"}
    if entry.kind == "guidance":
        return {"kind": "guidance", "text": data}
    if is_capture(entry):
        return {"kind": "capture", "snapshot": data["snapshot"]}
    return None
