"""Whether a run that is at work is only waiting for a usage limit."""

import time
from typing import Any

from iterant.api import history
from iterant.store.runs import Record, Store

RECENT = 200  # entries; drafts that are still at work may write after one has begun the wait


def usage_wait(store: Store, record: Record) -> dict[str, Any] | None:
    """Its `reason` and `until`. A plan waits when the task that it has started does."""
    if record.status != "running":
        return None
    if record.strategy == "plan":
        tasks = history.outcome_of(record, store.entries(record.id, kind="checkpoint")).tasks
        started = (store.get(task.run) for task in tasks if task.run and task.status == "started")
        return next((usage_wait(store, each) for each in started if each), None)
    for entry in reversed(store.entries(record.id, max(0, record.length - RECENT), kind="event")):
        data = entry.data
        if data["event"] == "Waiting" and data["until"] > time.time():
            return {"reason": data["reason"], "until": data["until"]}
        if data["event"] == "RunStarted":
            break
    return None
