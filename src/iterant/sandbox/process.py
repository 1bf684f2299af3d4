"""Starting one supervised process, and capturing the head and tail of its output."""

import asyncio
import codecs
import contextlib
import marshal
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from iterant.errors import MachineError
from iterant.keys import redact
from iterant.sandbox import confine, supervisor
from iterant.threads import in_thread

# The code is read now and sent over the socket. Read from disk for each command, it could be
# rewritten by the command before, when iterant is installed inside the workspace.
_CODE = [
    module.__loader__.get_code(module.__name__)  # type: ignore[union-attr]
    for module in (supervisor, confine)
]
_BOOT = """
import marshal, sys
control = int(sys.argv[1])
codes, command, limits = marshal.load(open(control, "rb", closefd=False))
modules = supervisor, confine = {}, {}
for code, module in zip(codes, modules): exec(code, module)
supervisor["supervise"](control, *command, limits and (lambda: confine["confine"](**limits)))
"""
_LONGEST_LINE = 64 << 20  # bytes
_PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))  # not a venv's copy


class Capture:
    """Holds at most `limit` characters. Keys are masked before the cut, which could split one."""

    def __init__(
        self,
        limit: int,
        secrets: Sequence[str] = (),
        on_output: Callable[[str], None] | None = None,
        on_line: Callable[[str], None] | None = None,  # is given each line with its keys unmasked
    ) -> None:
        self._on_line = on_line
        self._line = bytearray()
        self._limit = limit
        self._secrets = secrets
        self._on_output = on_output
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = self._head = self._tail = ""
        self._length = 0

    def feed(self, data: bytes) -> None:
        if self._on_line:
            first, *more = data.split(b"\n")
            self._line += first[: _LONGEST_LINE - len(self._line)]
            for start in more:
                self._end_line(start)
        text = redact(self._held + self._decoder.decode(data), self._secrets)
        safe = min((_start_of_partial(text, key) for key in self._secrets), default=len(text))
        self._held = text[safe:]
        self._keep(text[:safe])

    def close(self) -> None:
        self._keep(self._held + self._decoder.decode(b"", final=True))
        self._held = ""
        if self._line:
            self._end_line(b"")

    def text(self) -> str:
        if self._length <= self._limit:
            return self._head
        return _join(self._head, self._tail, self._length, self._limit)

    def _end_line(self, start_of_next: bytes) -> None:
        line, self._line = self._line, bytearray(start_of_next)
        if self._on_line:
            self._on_line(line.decode(errors="replace"))

    def _keep(self, text: str) -> None:
        text = text.replace("\0", "\ufffd")  # PostgreSQL and some providers refuse a NUL
        self._length += len(text)
        self._head += text[: self._limit - len(self._head)]
        self._tail = (self._tail + text)[-self._limit :]
        if text and self._on_output:
            self._on_output(text)


@dataclass(frozen=True)
class Confinement:
    wrapper: Sequence[str] = ()  # a program that the supervisor runs inside
    limits: dict[str, Any] | None = None  # the arguments of `confine.confine`


class NotStarted(MachineError):
    """The command did not run at all."""


class Process:
    """A command under its supervisor. Leaving the `with` block ends every process it started."""

    def __init__(self, confinement: Confinement, stdin: IO[bytes] | None, *, merge: bool) -> None:
        self._limits = confinement.limits
        self.seconds = 0.0  # that the command itself ran, once it has finished
        self._control, theirs = socket.socketpair()
        try:
            self.child = subprocess.Popen(
                [*confinement.wrapper, _PYTHON, "-I", "-S", "-c", _BOOT, str(theirs.fileno())],
                stdin=stdin or subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if merge else subprocess.PIPE,
                cwd="/",
                env={k: v for k, v in os.environ.items() if k == "LD_LIBRARY_PATH"},
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # no terminal to prompt on
            )
        except OSError:
            self._control.close()
            raise
        finally:
            theirs.close()

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self._end()
        self._control.close()
        for pipe in filter(None, (self.child.stdout, self.child.stderr)):
            pipe.close()

    def start(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        """Hand the command to the supervisor. Blocks until that has read it."""
        plan = (_CODE, (list(argv), str(cwd), dict(env)), self._limits)
        with contextlib.suppress(ConnectionError):  # the wrapper failed, and says why in the output
            self._control.sendall(marshal.dumps(plan))

    async def finish(
        self, timeout: float, out: Capture, errors: Capture | None = None
    ) -> int | None:
        """The exit code, or None if time ran out."""
        with _reading(self.child.stdout, out), _reading(self.child.stderr, errors):
            in_time = await self._exits_within(timeout)
            if not in_time:
                with contextlib.suppress(OSError):
                    self._control.send(b"stop")
                await self._exits_within(supervisor.GRACE)
            self._end()
        if not in_time:
            return None
        if not self._started():
            reason = (errors or out).text().strip() or "no reason was given"
            raise NotStarted(f"The command could not be started ({reason}).")
        code = self.child.returncode
        return code if code >= 0 else 128 - code

    async def _exits_within(self, seconds: float) -> bool:
        try:
            await asyncio.wait_for(in_thread(self.child.wait), seconds)
        except TimeoutError:
            return False
        return True

    def _started(self) -> bool:
        try:
            said = self._control.recv(17, socket.MSG_DONTWAIT)
        except OSError:
            return False
        self.seconds = max(0, int.from_bytes(said[9:]) - int.from_bytes(said[1:9])) / 1e9
        return said.startswith(supervisor.STARTED)

    def _end(self) -> None:
        # This blocks, for some milliseconds, so that a second cancellation cannot cut it short.
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)
        try:
            if self.child.wait(6) >= 0:
                return
        except subprocess.TimeoutExpired:
            pass
        # The supervisor was itself killed or stopped, so its session is all there is to go by.
        import psutil

        for pid in psutil.pids():
            with contextlib.suppress(OSError):
                if os.getsid(pid) == self.child.pid:
                    os.kill(pid, 9)


@contextlib.contextmanager
def _reading(pipe: IO[bytes] | None, capture: Capture | None) -> Iterator[None]:
    """Feed a pipe to a capture, never waiting for an end that a stray process could hold back."""
    if pipe is None or capture is None:
        yield
        return
    loop, handle = asyncio.get_running_loop(), pipe.fileno()
    feed: Callable[[bytes], None] = capture.feed

    def read() -> bool:
        try:
            data = os.read(handle, 1 << 16)
        except BlockingIOError:
            return False
        if data:
            feed(data)
        else:
            loop.remove_reader(handle)
        return bool(data)

    os.set_blocking(handle, False)
    loop.add_reader(handle, read)
    try:
        yield
        for _ in range(32):  # more than a pipe holds
            if not read():
                break
        capture.close()
    finally:
        loop.remove_reader(handle)


def shorten(text: str, limit: int) -> str:
    """The text, or its head and tail with a note of what was cut, in `limit` characters."""
    return text if len(text) <= limit else _join(text, text, len(text), limit)


def _join(head: str, tail: str, length: int, limit: int) -> str:
    note = "\n[... {:,} characters cut ...]\n"
    room = max(limit - len(note.format(length)), 0)
    first = room // 3  # programs put their verdict at the end
    last = room - first
    return head[:first] + note.format(length - room) + tail[len(tail) - last :]


def _start_of_partial(text: str, secret: str) -> int:
    """Where the text ends in what may be the beginning of the secret, else its length."""
    start = text.find(secret[0], max(len(text) - len(secret) + 1, 0))
    while start >= 0 and not secret.startswith(text[start:]):
        start = text.find(secret[0], start + 1)
    return start if start >= 0 else len(text)
