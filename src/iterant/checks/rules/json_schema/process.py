"""Validating in another process, which is kept for the next reply.

jsonschema-rs holds the GIL and has no time limit. A pattern with a lookahead can take quadratic
time, and the errors of a recursive union exponential time, so in this process one reply could stop
every run, its time limit and Ctrl-C.
"""

import atexit
import contextlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import Any

from iterant.checks.rules.json_schema import validator
from iterant.checks.rules.json_schema.portable import Portable

SECONDS_TO_DECIDE = 5.0
SECONDS_TO_EXPLAIN = 2.0
_MOST_PROCESSES = 4


class Undecided(Exception):
    """The validator gave no verdict."""


def errors_in(value: Any, schema: Portable) -> list[str] | None:
    """None if the value fits. Empty if it does not, and its errors took too long to list."""
    request = [schema.text, schema.draft, value, SECONDS_TO_DECIDE, SECONDS_TO_EXPLAIN]
    with _pool.borrowed() as process:
        assert process.stdin and process.stdout
        with contextlib.suppress(BrokenPipeError):  # then there is no answer either
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
        verdict = _answer(process)
        errors: list[str] | None = (_answer(process) or []) if verdict is False else None
    if verdict is None:
        raise Undecided(f"the validator stopped, or took over {SECONDS_TO_DECIDE:g} s")
    if isinstance(verdict, str):
        raise Undecided(verdict)
    return errors


def _answer(process: subprocess.Popen[bytes]) -> Any:
    assert process.stdout
    if (line := process.stdout.readline()).endswith(b"\n"):
        return json.loads(line)
    process.wait()
    return None


class _Pool:
    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self._owner = os.getpid()
        self._turns = threading.Semaphore(_MOST_PROCESSES)
        self._started: set[subprocess.Popen[bytes]] = set()
        self._idle: list[subprocess.Popen[bytes]] = []

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[subprocess.Popen[bytes]]:
        if self._owner != os.getpid():  # after a fork, the answers would go to either process
            self._forget()
        with self._turns:
            process = self._take()
            try:
                yield process
            except BaseException:  # its answer would be taken for the next request's
                self._stop(process)
                raise
            self._idle.append(process)

    def close(self) -> None:
        for process in list(self._started) if self._owner == os.getpid() else ():
            self._stop(process)

    def _take(self) -> subprocess.Popen[bytes]:
        with contextlib.suppress(IndexError):
            while (process := self._idle.pop()).poll() is not None:
                self._stop(process)
            return process
        process = subprocess.Popen(
            [sys.executable, "-P", validator.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._started.add(process)
        return process

    def _stop(self, process: subprocess.Popen[bytes]) -> None:
        self._started.discard(process)
        with contextlib.suppress(BrokenPipeError), process:
            process.kill()


_pool = _Pool()
atexit.register(_pool.close)
