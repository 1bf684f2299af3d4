"""Which process holds a run, and whether it is still there."""

import functools
import json
import os
import socket
from pathlib import Path

import psutil


def this_process() -> str:
    return _described(os.getpid())


@functools.cache  # by number, since a forked child is another process
def _described(pid: int) -> str:
    return json.dumps([_machine(), pid, psutil.Process(pid).create_time()])


def is_gone(owner: str) -> bool:
    """True only when that is certain. A process on another machine is judged by its lease."""
    machine, pid, started = json.loads(owner)
    if machine != _machine():
        return False
    try:
        process = psutil.Process(pid)
        # Start times move a little when the clock is set; a reused number is further off.
        reused = bool(abs(process.create_time() - started) > 5)
        return reused or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except psutil.Error:
        return False


@functools.cache
def _machine() -> str:
    # Machines made from one image share a host name, and containers on one machine number their
    # processes differently.
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return socket.gethostname()
