"""One llama.cpp for each GGUF file, shared by every model object and event loop of this process.

It lives in a child process because xllamacpp holds the interpreter's lock for as long as a model
takes to load, prints some errors whatever its log level, and aborts on others. Here that would
freeze every run and Ctrl-C, spoil the terminal, and take the user's program down.
"""

import atexit
import contextlib
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from iterant.models.base import ModelError
from iterant.models.local.job import Job

if TYPE_CHECKING:
    import httpx2

_SECRET = re.compile("KEY|TOKEN|SECRET|PASSWORD|ITERANT_STORE", re.IGNORECASE)


@dataclass(frozen=True)
class Settings:
    file: Path
    context: int
    parallel: int
    threads: int


class Server:
    def __init__(self, settings: Settings) -> None:
        self.schemas: dict[str, dict[str, Any]] = {}  # what it can enforce of each that it has met
        self._file = settings.file
        self._key = secrets.token_urlsafe(32)
        self._address = ""
        self._settled = threading.Event()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("host.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            env={name: value for name, value in os.environ.items() if not _SECRET.search(name)},
            start_new_session=True,  # Ctrl-C is for the parent to act on
        )
        told = vars(settings) | {"file": str(self._file), "key": self._key}
        cast(IO[bytes], self._process.stdin).write(json.dumps(told).encode() + b"\n")
        threading.Thread(target=self._await_address, daemon=True).start()

    def _await_address(self) -> None:
        with cast(IO[bytes], self._process.stdout) as answer:
            self._address = answer.readline().decode().strip()
        if not self._address:
            self._process.wait()
        self._settled.set()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def wait_until_loaded(self, job: Job) -> None:
        while not self._settled.wait(0.05):
            job.pause(0)
        if not self._address:
            raise ModelError(
                "unknown_model",
                f"llama.cpp cannot load {self._file} ({self.failure_reason()}): check that it is a "
                "whole GGUF file of a chat model that fits in memory, or upgrade xllamacpp.",
            )

    def client(self) -> "httpx2.AsyncClient":
        """A new client, since one cannot move between event loops."""
        import httpx2

        return httpx2.AsyncClient(
            base_url=self._address,
            headers={"Authorization": f"Bearer {self._key}"},
            timeout=None,  # a long prompt takes minutes on a CPU; the run has the time limit
            trust_env=False,  # never through a proxy
            verify=False,  # plain HTTP, so loading certificates would only cost time
        )

    def failure_reason(self) -> str:
        """The likeliest cause of its death."""
        # Its connections break before it is gone, and a retry must not find it still alive.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        causes = [line for line in lines if re.search("error|invalid|failed", line, re.I)] or lines
        if not causes:
            return f"exit status {self._process.poll()}"
        return re.sub(r"^[\d.]+ E (\w+: )?", "", causes[0]).strip()[:200]

    def stop(self) -> None:
        self._process.kill()  # it holds nothing that needs saving
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        cast(IO[bytes], self._process.stdin).close()
        self._log.close()


_servers: dict[Settings, Server] = {}
_lock = threading.Lock()


def shared(settings: Settings, job: Job) -> Server:
    with _lock:
        if settings not in _servers or not _servers[settings].alive:
            _servers[settings] = Server(settings)
        server = _servers[settings]
    server.wait_until_loaded(job)
    return server


@atexit.register
def _stop_all() -> None:
    for server in list(_servers.values()):
        server.stop()


def usual_threads() -> int:
    import psutil

    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # A core's second thread helps only where there are very few cores.
    return min(usable or 1, max(psutil.cpu_count(logical=False) or 1, 4))
