"""The small process that stands between iterant and one command, and outlives neither.

It runs in a bare interpreter, so it imports only the quick parts of the standard library.
It holds one end of a socket. A byte from iterant asks it to stop the command politely. The end of
the stream, which the kernel delivers even if iterant is killed, makes it stop the command at once.
It sends back when the command began and when it ended, which the command itself cannot forge.
"""

from __future__ import annotations

import ctypes
import os
import select
import signal
import sys
import time

TYPE_CHECKING = False  # importing `typing` would double the start-up time
if TYPE_CHECKING:
    from collections.abc import Callable

STARTED = b"+"
GRACE = 1.0
_PR_SET_CHILD_SUBREAPER = 36


def supervise(
    control: int, argv: list[str], cwd: str, env: dict[str, str], confine: Callable[[], None] | None
) -> None:
    os.set_inheritable(control, False)
    if sys.platform == "linux":  # orphans become our children, however they detach
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)

    child = os.fork()
    if child == 0:
        _become(control, argv, cwd, env, confine)
    try:
        code = _wait(child, control, woken)
        ended = _now()
    finally:
        _signal(-child, signal.SIGKILL)
        _kill_descendants()
    try:
        os.write(control, ended)
    finally:  # iterant may have gone
        os._exit(code if code >= 0 else 128 - code)


def _now() -> bytes:
    return time.monotonic_ns().to_bytes(8)


def _become(
    control: int, argv: list[str], cwd: str, env: dict[str, str], confine: Callable[[], None] | None
) -> None:
    try:
        os.setpgid(0, 0)
        if confine:
            confine()
        os.chdir(cwd)
        os.write(control, STARTED + _now())
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these; programs expect not
            signal.signal(number, signal.SIG_DFL)
        os.execve(argv[0], argv, env)
    except BaseException as error:
        os.write(2, f"{error}\n".encode(errors="replace"))
    finally:
        os._exit(126)


def _wait(child: int, control: int, woken: int) -> int:
    poller = select.poll()
    poller.register(control, select.POLLIN)
    poller.register(woken, select.POLLIN)
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == child:
            return os.waitstatus_to_exitcode(status)
        if pid:
            continue
        for ready, _ in poller.poll():
            received = os.read(ready, 4096)
            if ready == control and not received:
                return -signal.SIGKILL
            if ready == control or set(received) != {signal.SIGCHLD}:
                _signal(-child, signal.SIGTERM)


def _kill_descendants() -> None:
    """Kill our children, then those that they leave to us, until there are none."""
    deadline = time.monotonic() + 5  # a child that changed user cannot be killed
    while time.monotonic() < deadline:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        for pid in _children():
            _signal(pid, signal.SIGKILL)
            _signal(-pid, signal.SIGKILL)
        time.sleep(0.001)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else []):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                parent = int(file.read().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue
        if parent == os.getpid():
            found.append(int(name))
    return found


def _signal(target: int, number: int) -> None:
    try:
        os.kill(target, number)
    except (ProcessLookupError, PermissionError):
        return
