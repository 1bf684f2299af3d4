"""The runs whose end the user has yet to hear of, in files that are quicker to read than a store.

They lie in iterant's home and never in a workspace, where an agent's sandbox could write them.
"""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from iterant import paths
from iterant.fronts.hook.protocol import Call


def folder() -> Path:
    return paths.home() / "hook"


@dataclass
class Marker:
    run: str
    root: str
    sessions: list[str]  # with none, the run goes to the first session that stops in its folder
    settings: dict[str, str]  # for each file that decides which hooks run, a digest of that part
    message: str = ""  # the agent's last, where it comes apart from the stop
    heard: str = ""  # the last stop's message, where the next one repeats it
    unanswered: int = 0  # stops in a row whose hook was killed
    replies: dict[str, list[str]] = field(default_factory=dict)  # the last one, by `Call.turn`

    @property
    def file(self) -> Path:
        return folder() / f"{self.run}.json"

    def overlaps(self, other: Path) -> bool:
        return other.is_relative_to(self.root) or Path(self.root).is_relative_to(other)

    def is_for(self, call: Call) -> bool:
        if self.sessions and call.session:
            return call.session in self.sessions
        return self.overlaps(call.folder)

    def concerns(self, call: Call) -> bool:
        return self.is_for(call) or call.folder.is_relative_to(self.root)

    def save(self) -> None:
        partial = self.file.with_suffix(f".{os.getpid()}")
        partial.write_text(json.dumps(asdict(self)))
        partial.replace(self.file)

    def remove(self) -> None:
        self.file.unlink(missing_ok=True)
        self.file.with_suffix(".lock").unlink(missing_ok=True)


def read(file: Path) -> Marker | None:
    with suppress(OSError, ValueError, TypeError):
        return Marker(**json.loads(file.read_bytes()))
    return None


def read_all() -> list[Marker]:
    return list(filter(None, map(read, sorted(folder().glob("*.json")))))
