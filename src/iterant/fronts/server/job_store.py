"""The jobs that the server has accepted. They are stored, so that a restart loses nothing."""

import json
import time
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from iterant.api.launch import Job
from iterant.fronts.handover import has_begun
from iterant.store.runs import Record, Store

# `waiting`: the server owes the run work. The last three are ends that the run had no part in.
State = Literal["waiting", "settled", "cancelled", "rejected", "error"]
UNDER_WAY = ("queued", "running", "interrupted")


@dataclass(frozen=True)
class StoredJob:
    job: Job
    context: str = ""  # empty where the run did not come by A2A
    messages: list[dict[str, Any]] = field(default_factory=list)  # in A2A's JSON
    state: State = "waiting"
    fence: int = 0  # the run's, when the job was accepted
    reason: str = ""
    created: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    requests: tuple[str, ...] = ()  # digests of the caller's messages; the first started the job

    def status(self, record: Record | None) -> str:
        begun = has_begun(record, self.fence)
        return _status(self.state, record.status if record else None, begun)

    def is_queued(self, record: Record | None) -> bool:
        """Whether it waits for its turn, to start its run or to go on with it."""
        settled = record is not None and record.status in ("done", "running")
        return self.state == "waiting" and not settled and not has_begun(record, self.fence)

    def refusal(self, record: Record | None) -> str:
        """Why it could not begin when its turn came, unless the run has moved on since."""
        failed = self.state in ("rejected", "error") and not has_begun(record, self.fence)
        return self.reason if failed else ""

    def changed(self, record: Record | None) -> float:
        return max(self.updated, record.updated if record else 0)


def _status(state: str, status: str | None, begun: bool) -> str:
    """The run's status, or `queued` or `rejected`."""
    if status is None:
        return "queued" if state == "waiting" else state
    if status != "done" and not begun:
        return {"waiting": "running", "rejected": "error", "error": "error"}.get(state, status)
    return status


class JobStore:
    """The jobs of one agent. Several agents can share a store."""

    def __init__(self, store: Store, agent: str) -> None:
        self._database = store.database
        self._agent = agent

    def save(self, stored: StoredJob, **changes: Any) -> StoredJob:
        stored = replace(stored, updated=time.time(), **changes)
        job = stored.job
        data = {"job": asdict(job), "messages": stored.messages, "reason": stored.reason}
        data["requests"] = stored.requests
        names = (
            job.run,
            self._agent,
            job.caller,
            stored.context,
            next(iter(stored.requests), None),
        )
        sql = (
            "INSERT INTO tasks"
            " (run, agent, caller, context, request, state, fence, created, updated, data)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (run) DO UPDATE SET"
            " state = excluded.state, fence = excluded.fence, updated = excluded.updated,"
            " data = excluded.data"
        )
        rest = (stored.state, stored.fence, stored.created, stored.updated, json.dumps(data))
        self._database.write((sql, (*names, *rest)))
        return stored

    def remove(self, run: str) -> None:
        self._database.write(("DELETE FROM tasks WHERE run = ?", (run,)))

    def get(self, run: str) -> StoredJob | None:
        found = self._select("run = ?", run) if run.isascii() and run.isprintable() else []
        return found[0] if found else None

    def last_started_by(self, request: str) -> StoredJob | None:
        test = "request = ? AND agent = ? ORDER BY created DESC LIMIT 1"
        return next(iter(self._select(test, request, self._agent)), None)

    def waiting(self) -> list[StoredJob]:
        return self._select("agent = ? AND state = 'waiting' ORDER BY created", self._agent)

    def latest(self, caller: str, context: str, most: int) -> list[StoredJob]:
        test = "caller = ? AND context = ? AND agent = ? ORDER BY created DESC LIMIT ?"
        return self._select(test, caller, context, self._agent, most)

    def listing(self, caller: str, context: str) -> list[tuple[float, str, str]]:
        """When each of a caller's A2A tasks last changed, its id and its status; newest first."""
        rows = self._database.query(
            "SELECT t.run, t.state, t.updated, r.status, r.fence > t.fence AS begun,"
            " r.updated AS run_updated FROM tasks t LEFT JOIN runs r ON r.id = t.run"
            f" WHERE t.caller = ? AND t.agent = ? AND t.context {'=' if context else '<>'} ?",
            (caller, self._agent, context),
        )
        listed = [
            (
                max(row["updated"], row["run_updated"] or 0),
                row["run"],
                _status(row["state"], row["status"], bool(row["begun"])),
            )
            for row in rows
        ]
        return sorted(listed, reverse=True)

    def _select(self, test: str, *values: Any) -> list[StoredJob]:
        found = []
        for row in self._database.query(f"SELECT * FROM tasks WHERE {test}", values):
            data = json.loads(row["data"])
            job = Job(**data["job"] | {"scopes": tuple(data["job"]["scopes"])})
            columns = {name: row[name] for name in ("state", "fence", "created", "updated")}
            columns |= {"reason": data["reason"], "requests": tuple(data.get("requests", ()))}
            found.append(StoredJob(job, row["context"], data["messages"], **columns))
        return found
