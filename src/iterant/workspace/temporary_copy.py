"""A copy that does not outlive its process, even one that is killed."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from iterant.sandbox.copies import note_of
from iterant.workspace.copies import Copy, Original
from iterant.workspace.snapshots import Snapshots

# Its input ends when iterant does. It then lets the workers be stopped before it removes their
# folder. The lock goes last, so `sweep` finds whatever is left.
_REMOVER = 'read _; sleep 1; rm -rf -- "$1" "$1.partial" && rm -f -- "$2" "$1.lock"'


@contextmanager
def temporary_copy(
    original: Original, home: Path, name: str, snapshot: tuple[Snapshots, str]
) -> Iterator[Path]:
    """Gives the workspace in it. No later copy may have the same name. It blocks."""
    copy, nothing = Copy(home, name), subprocess.DEVNULL
    command = ["/bin/sh", "-c", _REMOVER, "sh", str(copy.top), str(note_of(copy.top))]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=nothing, stderr=nothing, start_new_session=True
    ) as remover:
        try:
            with copy.held():
                try:
                    yield copy.make(original, snapshot=snapshot, disposable=True)
                finally:
                    copy.remove()
        finally:
            remover.kill()
