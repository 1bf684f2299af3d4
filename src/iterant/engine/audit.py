"""The audit log: one line of JSON for each completion, lowered threshold, tampering and end."""

import json
import logging
import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from iterant import events
from iterant.engine import codec
from iterant.engine.journal import Journal
from iterant.spec import RunSpec

FILE_NAME = "audit.jsonl"
_AUDITED = ("CompletionDecided", "ThresholdLowered", "FilesPutBack", "WriteRefused", "RunEnded")
_OF_ANY_EVENT = ("event", "run", "draft")
_OF_AN_OUTCOME = ("status", "verified", "reason", "iterations")
logger = logging.getLogger("iterant")


@dataclass(frozen=True)
class AuditLog:
    folder: Path
    run: str
    settings: RunSpec
    journal: Journal

    def note(self, event: events.Event) -> None:
        """Call this once the journal holds the event. Most events leave no record."""
        name = type(event).__name__
        try:
            if name in _AUDITED:
                _append(self.folder / FILE_NAME, self._record(name, codec.dump(event)))
            elif isinstance(event, events.RunStarted) and event.resumed:
                self._catch_up(self.folder / FILE_NAME)
        except OSError as error:
            path = self.folder / FILE_NAME
            logger.warning("The audit log %s cannot be written (%s).", path, error.strerror)

    def _catch_up(self, path: Path) -> None:
        """A crash can fall between storing an event and logging it, and then that event is last."""
        for data in self.journal.past("event")[-1:]:
            if data["event"] in _AUDITED:
                record = self._record(data["event"], data)
                if not _last_line(path, self.run).endswith(json.dumps(record)[1:] + "\n"):
                    _append(path, record)

    def _record(self, name: str, data: dict[str, Any]) -> dict[str, Any]:
        details = {key: value for key, value in data.items() if key not in _OF_ANY_EVENT}
        if name == "CompletionDecided":
            kind = "completion_accepted" if details.pop("accepted") else "completion_rejected"
        elif name == "ThresholdLowered":
            kind = "threshold_lowered"
        elif name == "RunEnded":
            kind, details = "termination", {key: data["outcome"][key] for key in _OF_AN_OUTCOME}
        else:
            kind, details["action"] = (
                "tampering",
                "put back" if name == "FilesPutBack" else "refused",
            )
        settings = self.settings
        who = {
            "strategy": settings.strategy,
            "agent": settings.agent_name,
            "caller": settings.caller,
        }
        return {"event": kind, "run": self.run, **who, **self.journal.redacted(details)}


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
