"""A stored job and its run, as an A2A task."""

import mimetypes
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import quote

from a2a import types as a2a
from google.protobuf.json_format import ParseDict
from google.protobuf.timestamp_pb2 import Timestamp
from pydantic.alias_generators import to_camel

from iterant.api import workspaces
from iterant.fronts.handover import fence_of
from iterant.fronts.server.a2a.messages import sendable
from iterant.fronts.server.job_store import StoredJob
from iterant.outcome import StopDetail
from iterant.store.runs import Entry, Record, Store

INLINE_BYTES = 1_000_000  # of all of a task's files together; the rest are given by URL
_STATES = {
    "queued": a2a.TaskState.TASK_STATE_SUBMITTED,
    "running": a2a.TaskState.TASK_STATE_WORKING,
    "interrupted": a2a.TaskState.TASK_STATE_WORKING,
    "needs_input": a2a.TaskState.TASK_STATE_INPUT_REQUIRED,
    "done": a2a.TaskState.TASK_STATE_COMPLETED,
    "cancelled": a2a.TaskState.TASK_STATE_CANCELED,
    "rejected": a2a.TaskState.TASK_STATE_REJECTED,
}
AT_WORK = (a2a.TaskState.TASK_STATE_SUBMITTED, a2a.TaskState.TASK_STATE_WORKING)
_camel = lru_cache(to_camel)
UNVERIFIED = "The work is done, but not verified by executed checks alone, which is required."


def state_of(status: str) -> a2a.TaskState:
    return _STATES.get(status, a2a.TaskState.TASK_STATE_FAILED)


def timestamp(seconds: float) -> Timestamp:
    stamp = Timestamp()
    stamp.FromMicroseconds(round(seconds * 1e6))
    return stamp


@dataclass(frozen=True)
class TaskView:
    store: Store
    stored: StoredJob
    record: Record | None
    base_url: str

    @property
    def id(self) -> str:
        return self.stored.job.run

    @property
    def length(self) -> int:
        """Of the run's journal."""
        return self.record.length if self.record else 0

    @cached_property
    def state(self) -> a2a.TaskState:
        ended = (self.record and self.record.outcome) or {}
        if self.stored.state == "waiting" and ended.get("changed_files"):
            return a2a.TaskState.TASK_STATE_WORKING  # a worker's files may still be on their way
        return state_of("unverified" if self._unverified else self.stored.status(self.record))

    @cached_property
    def outcome(self) -> dict[str, Any]:
        """Empty while there is work to come, when any stored outcome is an earlier stop's."""
        return {} if self.state in AT_WORK else (self.record and self.record.outcome) or {}

    @property
    def _unverified(self) -> bool:
        record = self.record
        if not record or record.status != "done" or not record.outcome:
            return False
        return bool(record.settings["require_verified"] and not record.outcome["verified"])

    def task(self, *, artifacts: bool = True) -> a2a.Task:
        history = [ParseDict(message, a2a.Message()) for message in self.stored.messages]
        if last := self.final_message():
            history.append(last)
        return a2a.Task(
            id=self.id,
            context_id=self.stored.context,
            status=self.status(),
            artifacts=self.artifacts() if artifacts else (),
            history=history,
            metadata=self.metadata(),
        )

    def status(self) -> a2a.TaskStatus:
        at = timestamp(self.stored.changed(self.record))
        return a2a.TaskStatus(state=self.state, message=self.final_message(), timestamp=at)

    def metadata(self) -> dict[str, Any] | None:
        rest = {
            k: v for k, v in self.outcome.items() if k not in ("result", "data", StopDetail.KEY)
        }
        return {"iterant": _camel_case(sendable(rest))} if rest else None

    def final_message(self) -> a2a.Message | None:
        """The result, the question that the run waits on, or why it ended short."""
        if self.state in AT_WORK:
            return None
        own = self.stored.reason if self.stored.state in ("rejected", "error") else ""
        text = (
            (UNVERIFIED if self._unverified else own)
            or self.outcome.get("reason")
            or self.outcome.get("result")
            or self.stored.reason
        )
        if self.state == a2a.TaskState.TASK_STATE_INPUT_REQUIRED:
            stop = StopDetail.of(self.outcome)  # without flags: the next message is the answer
            answers = f"\nAnswer {' or '.join(stop.answers)}." if stop.answers else ""
            text = (stop.cause or text) + answers
        # Parts of their own, so that the first is still the result alone.
        warnings = [f"Warning: {each['text']}" for each in self.outcome.get("warnings", ())]
        texts = list(filter(None, [text, *warnings]))
        return self.message(f"stop-{fence_of(self.record)}", *texts) if texts else None

    def message(self, name: str, *texts: str) -> a2a.Message:
        return a2a.Message(
            message_id=f"{self.id}-{name}",
            task_id=self.id,
            context_id=self.stored.context,
            role=a2a.Role.ROLE_AGENT,
            parts=[a2a.Part(text=sendable(text)) for text in texts],
        )

    def artifacts(self) -> list[a2a.Artifact]:
        """The best attempt, whether or not it passed, and the files that it changed."""
        if self.state == a2a.TaskState.TASK_STATE_INPUT_REQUIRED:
            return []
        parts = [a2a.Part(text=sendable(text))] if (text := self.outcome.get("result")) else []
        if (data := self.outcome.get("data")) is not None:
            parts.insert(0, ParseDict({"data": sendable(data)}, a2a.Part()))
        artifacts = (
            [a2a.Artifact(artifact_id="result", name="result", parts=parts)] if parts else []
        )
        room = INLINE_BYTES
        for name in self.outcome.get("changed_files", ()):
            path = workspaces.changed_file(self.store, self.id, name)
            if path is None or not name.isprintable():
                continue
            media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
            part = a2a.Part(filename=name, media_type=media_type)
            if (size := path.stat().st_size) <= room:
                part.raw, room = path.read_bytes(), room - size
            else:
                part.url = f"{self.base_url.rstrip('/')}/tasks/{self.id}/files/{quote(name)}"
            artifacts.append(a2a.Artifact(artifact_id=f"file:{name}", name=name, parts=[part]))
        return artifacts

    def update(
        self, status: a2a.TaskStatus, metadata: dict[str, Any] | None
    ) -> a2a.TaskStatusUpdateEvent:
        return a2a.TaskStatusUpdateEvent(
            task_id=self.id, context_id=self.stored.context, status=status, metadata=metadata
        )

    def progress(self, entry: Entry) -> a2a.TaskStatusUpdateEvent | None:
        if not (line := _line(entry.data)):
            return None
        status = a2a.TaskStatus(
            state=a2a.TaskState.TASK_STATE_WORKING,
            message=self.message(str(entry.position), line),
            timestamp=timestamp(entry.at),
        )
        return self.update(status, {"iterant": _camel_case(sendable(entry.data))})


def _camel_case(value: Any) -> Any:
    """As the protocol spells names. Those of a tool's arguments are the tool's own."""
    if isinstance(value, list):
        return [_camel_case(item) for item in value]
    if isinstance(value, dict):
        return {_camel(k): v if k == "arguments" else _camel_case(v) for k, v in value.items()}
    return value


def _line(event: dict[str, Any]) -> str | None:
    """Those events that tell a caller how the work is going."""
    match event["event"]:
        case "IterationStarted":
            return f"Iteration {event['iteration']} of {event['limit']}"
        case "CriteriaStated":
            return "Criteria: " + "; ".join(each["text"] for each in event["criteria"])
        case "Evaluated" if event["criteria"]:
            failed = [
                f"{c['text']} ({c['evidence']})" for c in event["criteria"] if not c["passed"]
            ]
            return "Not met: " + "; ".join(failed) if failed else "Every criterion is met"
        case "ToolCalled":
            return f"Using {event['name']}"
        case "Planned":
            return "Plan: " + "; ".join(f"{t['text']} ({t['state']})" for t in event["tasks"])
        case "Reflected":
            return f"Reflection: {event['progress']}"
        case "PathProposed":
            return f"Path {event['path']}: {event['text']}"
        case "RolledBack":
            return f"Iteration {event['iteration']} was worse, and was undone"
    return None
