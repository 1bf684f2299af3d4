"""One run at a time in a folder."""

import contextlib
import json
import os
import tempfile
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

from iterant.errors import MachineError, UsageError

if TYPE_CHECKING:
    from filelock import BaseFileLock


def _registry() -> Path:
    """Where this user's runs announce their folders, whatever their ITERANT_HOME or TMPDIR."""
    if os.name != "posix":
        folder = Path(tempfile.gettempdir(), "iterant-locks")
        folder.mkdir(exist_ok=True)
        return folder
    shared = "/tmp" if os.access("/tmp", os.W_OK) else tempfile.gettempdir()
    folder = Path(shared, f"iterant-locks-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.is_symlink() or folder.stat().st_uid != os.getuid():
        raise MachineError(f"{folder} belongs to another user: have it removed.")
    return folder


def _lies_in(inner: Path, outer: Path) -> bool:
    """By identity as well as by name, for bind mounts and file systems that ignore case."""
    with contextlib.suppress(OSError):
        return any(map(outer.samefile, [inner, *inner.parents]))
    return inner.is_relative_to(outer)


class FolderLock:
    """The system holds the lock for the process, so a dead process has none."""

    def __init__(self, root: Path, run_id: str) -> None:
        self._root = root.resolve()
        self._run_id = run_id
        self._held: BaseFileLock | None = None

    def acquire(self) -> None:
        from filelock import FileLock

        if self._held:
            return
        try:
            registry = _registry()
            with FileLock(registry / "turn"):
                for claim in registry.glob("*.json"):
                    self._check_claim(claim)
                claim = registry / f"{uuid.uuid4().hex}.json"
                claim.write_text(json.dumps({"root": str(self._root), "run": self._run_id}))
                self._held = FileLock(claim.with_suffix(".lock"), thread_local=False)
                self._held.acquire()
        except OSError as error:
            raise MachineError(
                f"Could not lock {self._root} ({error}): free some space in the temporary folder."
            ) from error

    def release(self) -> None:
        if self._held:
            self._held.release()
            self._held = None

    def _check_claim(self, claim: Path) -> None:
        """Refuse if this claim is live and overlaps ours; clear it away if it is dead."""
        from filelock import FileLock, Timeout

        try:
            with FileLock(claim.with_suffix(".lock"), timeout=0):
                claim.unlink()
            claim.with_suffix(".lock").unlink(missing_ok=True)
        except Timeout:
            other = json.loads(claim.read_text())
            folder, run = Path(other["root"]), other["run"]
            if _lies_in(self._root, folder) or _lies_in(folder, self._root):
                raise UsageError(
                    f"Run {run} is already working in {folder}: wait for it, "
                    f"or stop it with `iterant cancel {run}`."
                ) from None
