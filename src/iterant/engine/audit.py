"""The audit log: one line of JSON for each completion, lowered threshold, tampering and end."""

import json
import logging
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iterant import events
from iterant.engine import codec

if TYPE_CHECKING:
    from iterant.engine.run import Run

FILE_NAME = "audit.jsonl"
_AUDITED = ("CompletionDecided", "ThresholdLowered", "FilesPutBack", "WriteRefused", "RunEnded")
_OF_AN_OUTCOME = ("status", "verified", "reason", "iterations")
logger = logging.getLogger("iterant")


def audit(run: "Run", event: events.Event) -> None:
    """Call this once the journal holds the event. Most events leave no record."""
    path, name = run.store.folder / FILE_NAME, type(event).__name__
    try:
        if name in _AUDITED:
            _append(path, _record(run, name, codec.dump(event)))
        elif isinstance(event, events.RunStarted) and event.resumed:
            _catch_up(run, path)
    except OSError as error:
        logger.warning("The audit log %s cannot be written (%s).", path, error.strerror)


def _catch_up(run: "Run", path: Path) -> None:
    """A crash can fall between storing an event and logging it, and then that event is last."""
    for data in run.journal.past("event")[-1:]:
        if data["event"] in _AUDITED:
            record = _record(run, data["event"], data)
            if not _last_line(path, run.id).endswith(json.dumps(record)[1:] + "\n"):
                _append(path, record)


def _record(run: "Run", name: str, data: dict[str, Any]) -> dict[str, Any]:
    details = {key: value for key, value in data.items() if key not in ("event", "run")}
    if name == "CompletionDecided":
        kind = "completion_accepted" if details.pop("accepted") else "completion_rejected"
    elif name == "ThresholdLowered":
        kind = "threshold_lowered"
    elif name == "RunEnded":
        kind, details = "termination", {key: data["outcome"][key] for key in _OF_AN_OUTCOME}
    else:
        kind, details["action"] = "tampering", "put back" if name == "FilesPutBack" else "refused"
    settings = run.settings
    who = {"strategy": settings.strategy, "agent": settings.agent_name, "caller": settings.caller}
    return {"event": kind, "run": run.id, **who, **run.journal.redacted(details)}


def _append(path: Path, record: dict[str, Any]) -> None:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # One write to a file opened for appending, so that lines of runs at once never mix.
    with open(path, "ab", buffering=0, opener=lambda name, how: os.open(name, how, 0o600)) as log:
        log.write(json.dumps({"at": now, **record}).encode() + b"\n")


def _last_line(path: Path, run: str) -> str:
    last, mark = "", f'"run": {json.dumps(run)}'
    if path.exists():
        with path.open(encoding="ascii", errors="replace") as log:
            for line in log:
                last = line if mark in line else last
    return last
