"""The plan file while a plan is at work: only iterant ticks it, and only the user edits it."""

import hashlib
import os
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from iterant import plans
from iterant.errors import UsageError


@dataclass(frozen=True)
class PutBack:
    proposed: tuple[str, ...]
    restore: str  # a command that gives the edited file; empty if it had only ticks


class PlanFile:
    """`known` is its content as last trusted. Each version is saved in `folder`, by its digest."""

    def __init__(self, path: Path, folder: Path, version: str) -> None:
        self.path, self._folder = path, folder
        saved = folder / version
        self.known = saved.read_bytes() if saved.is_file() else self.read() or b""

    def read(self) -> bytes | None:
        return self.path.read_bytes() if self.path.is_file() else None

    def save(self, checkpoint: Callable[[str], None]) -> None:
        """Store `known`, have its name recorded, and drop the earlier versions."""
        version = self._keep(self.known, "known").name
        checkpoint(version)
        for old in self._folder.glob("known-*"):
            if old.name != version:
                old.unlink()

    def is_edited(self) -> bool:
        return self.read() != self.known

    def accept(self, *, with_ticks: bool) -> bool:
        """Take an edit for the user's. A check runs the worker's code, so its ticks are suspect."""
        if (content := self.read()) is None:
            return False
        if not with_ticks and plans.compare(self.known, content, self.path.name).ticked:
            return False
        self.known = content
        return True

    def put_back(self) -> PutBack:
        content, proposed, restore = self.read(), tuple[str, ...](), ""
        if content is not None:
            proposed = plans.compare(self.known, content, self.path.name).proposed
            if _unticked(content) != _unticked(self.known):
                restore = shlex.join(["cp", str(self._keep(content, "edited")), str(self.path)])
        self.write(self.known)
        return PutBack(proposed, restore)

    def ticked(self, task: plans.Task) -> bytes | None:
        """None if the file no longer has the task."""
        with suppress(UsageError):
            return plans.marked(self.known, task)
        return None

    def write(self, content: bytes) -> None:
        """In place, so that its mode and its links stay. After a kill, `known` is put back."""
        if self.path.is_symlink():
            self.path.unlink()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.write(content)
            file.truncate()

    def _keep(self, content: bytes, kind: str) -> Path:
        saved = self._folder / f"{kind}-{hashlib.sha256(content).hexdigest()[:16]}"
        if not saved.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            (partial := self._folder / "partial").write_bytes(content)
            partial.replace(saved)
        return saved


def _unticked(content: bytes) -> bytes:
    return re.sub(rb"\[[xX]\]", b"[ ]", content).replace(b"true", b"false")
