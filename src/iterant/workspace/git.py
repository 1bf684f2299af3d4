"""Running git, so that neither the environment nor the user's settings change what it does."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from iterant.errors import MachineError

# Any name that a file system takes is stored as it is, and a snapshot is on disk before it is used.
SETTINGS = (
    "core.ignoreCase=false",
    "core.protectNTFS=false",
    "core.protectHFS=false",
    f"core.hooksPath={os.devnull}",
    f"core.attributesFile={os.devnull}",
    "core.compression=1",
    "core.bigFileThreshold=16m",
    "core.fsync=committed",
    "fastimport.unpackLimit=0",
)
_DROPPED = ("GIT_", "ITERANT_STORE")  # the store's URL may hold a password


def _environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_DROPPED)}
    return kept | {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0"}


def ask_user_repository(folder: Path, *arguments: str) -> str | None:
    """The answer to a read-only question about the repository at `folder`, if there is one."""
    # A repository's config can name a file monitor, which is a program that git would run.
    command = ["git", "-c", "core.fsmonitor=false", "-c", "safe.directory=*", *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, env=_environment(), stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError:
        return None
    return os.fsdecode(done.stdout).removesuffix("\n") if done.returncode == 0 else None


@contextlib.contextmanager
def talk(store: Path, *arguments: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The input and output of a git command in iterant's own repository."""
    settings = [word for setting in SETTINGS for word in ("-c", setting)]
    alone = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
    with tempfile.TemporaryFile(dir=store) as errors:
        try:
            process = subprocess.Popen(
                ["git", "--git-dir=.", *settings, *arguments],
                cwd=store,
                env=_environment() | alone,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,  # Ctrl-C is for iterant, which then stops in good order
            )
        except FileNotFoundError:
            raise MachineError("Snapshots need git, which is not on PATH: install git.") from None
        assert process.stdin and process.stdout
        # When git goes away early, its own words say why better than the broken pipe does.
        with contextlib.suppress(BrokenPipeError, EOFError), process:
            try:
                yield process.stdin, process.stdout
            except (BrokenPipeError, EOFError):
                raise
            except BaseException:
                process.kill()
                with contextlib.suppress(BrokenPipeError):
                    process.stdin.close()
                raise
        if process.wait():
            errors.seek(0)
            said = errors.read(2000).decode(errors="replace").strip().partition("\n")[0]
            raise MachineError(
                f"git failed in {store} ({said or 'no message, as on a full disk'}): "
                "check that the disk has free space and the folder is writable."
            )


def run(store: Path, *arguments: str) -> bytes:
    with talk(store, *arguments) as (requests, answers):
        requests.close()
        return answers.read()
