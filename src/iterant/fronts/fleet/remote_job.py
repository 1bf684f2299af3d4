"""A job in the form that goes through the store to another machine."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from iterant import checks, keys
from iterant.api import arguments, history
from iterant.api.launch import Job
from iterant.api.policy import NO_KEY
from iterant.checks.base import Criterion
from iterant.engine import codec
from iterant.errors import UsageError
from iterant.fronts.fleet.bundles import Bundle
from iterant.fronts.handover import fence_of, has_begun
from iterant.store.blobs import map_strings
from iterant.store.runs import Record


@dataclass(frozen=True)
class RemoteJob:
    job: Job  # without `dir`
    folder: str | None  # the workspace, on the submitter's machine
    # Where the run stood. Anything later is this job's doing.
    fence: int
    length: int
    parcel: Bundle | None = None  # the workspace as it was handed over; a stored name

    @classmethod
    def of(cls, job: Job, record: Record | None) -> "RemoteJob":
        options = _portable(job.strategy, job.options)
        folder = options.pop("dir", None)
        if record:
            if folder not in (None, record.settings["dir"]):
                raise UsageError(f"Run {job.run} cannot change its workspace; start a new run.")
            folder = record.settings["dir"]
        elif folder and not os.path.isdir(folder):
            raise UsageError(f"The workspace {folder} is not a folder; create it or correct --dir.")
        job = replace(job, text=arguments.text_of(job.text, "task"), options=options)
        return cls(job, folder, fence_of(record), record.length if record else 0)

    @classmethod
    def load(cls, document: Any) -> "RemoteJob":
        return codec.load(cls, document)

    def dump(self) -> Any:
        secrets = keys.known_secrets()
        return map_strings(codec.dump(self), lambda text: keys.redact(text, secrets))

    def has_ended(self, record: Record | None) -> bool:
        ended = record is not None and record.status not in history.UNDER_WAY
        return ended and has_begun(record, self.fence)

    def job_left(self, record: Record | None) -> Job:
        """An answer that the run has had must not be given to a later question too."""
        options = dict(self.job.options)
        if "criteria" in options:
            options["criteria"] = [
                item if isinstance(item, str) else codec.load(Criterion, item)
                for item in options["criteria"]
            ]
        heard = record is not None and record.length > self.length
        return replace(self.job, options=options, answer=None if heard else self.job.answer)


def _portable(strategy: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options as plain data. Refuses those that mean something only in this process."""
    options = arguments.normalize(strategy, given)
    if options.get("api_key", NO_KEY) != NO_KEY:
        raise UsageError("api_key is never sent to workers; set the key in their environment.")
    if isinstance(schema := options.get("schema"), str | os.PathLike):
        from iterant.checks.rules.schemas import read_schema

        checks.schema(schema)  # names its faults by the file
        options["schema"] = read_schema(Path(schema).expanduser())
    if "criteria" in options:
        options["criteria"] = [
            codec.dump(item) if isinstance(item, Criterion) else item
            for item in options["criteria"]
        ]
    for name, value in options.items():
        try:
            json.dumps(value)
        except (TypeError, ValueError):
            raise UsageError(
                f"{name} holds Python code or objects, which cannot go to a worker; "
                "use words, a command, a JSON Schema or a name instead."
            ) from None
    return options
